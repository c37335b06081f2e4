package pins

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"
)

// This file compares one listing with one ledger.

const (
	// A withheld tool may exist only in the session that saw it. So it can still be accepted for
	// keptWhenGone after another session has lacked it, unless more than mostKept changes wait.
	keptWhenGone = 24 * time.Hour
	mostKept     = 1000
	// fewestReported is how many reports a baseline remembers at least.
	fewestReported = 1000
)

// A comparison is what one listing came to.
type comparison struct {
	view *view
	// changed has the names whose definitions are not pinned, and the tools that are missing.
	changed map[string]bool
	// news are those of the changes that the view had not seen.
	news []string
}

// compare returns the view as the listing leaves it. It changes nothing.
func (s *Server) compare(l ledger, b *baseline, a *account, in *listing) comparison {
	old, listed := a.Views[in.abilities], in.definitions()
	c := comparison{view: old.clone(), changed: map[string]bool{}}
	v, isWhole := c.view, true
	if !v.HasListed && len(listed) > 1 && l.kind == committed && in.Account == "" {
		for name, variants := range b.Pinned { // so that a tool which the file has, and the server lacks, is missed
			if len(variants) > 0 && v.Pinned[name] == "" {
				v.Pinned[name] = variants[0].Digest
			}
		}
	}
	note := func(name string, d definition) {
		if last, known := v.Changed[name]; !known || last.id(name) != d.id(name) {
			c.news, v.Changed[name] = append(c.news, name), seen{definition: d}
		} else {
			v.Changed[name] = seen{definition: last.definition}
		}
		c.changed[name] = true
	}

	for name, d := range listed {
		isFirst := old == nil || !v.HasListed && name != instructions
		switch {
		case v.Pinned[name].matches(d.Digest):
			delete(v.Changed, name)
		case in.isAsBefore(name):
			isWhole = false
		case b.has(name, d.Digest):
			v.pin(name, d.Digest)
			delete(v.Changed, name)
		case isFirst && s.trustsFirstUse(l, b, a, in, name):
			v.pin(name, d.Digest)
			v.Texts[name] = d.Text
		case in.matters(s, name):
			note(name, d)
		}
	}
	if len(listed) > 1 { // a server that is warming up lists nothing
		v.HasListed = true
		for name := range v.Pinned {
			switch _, isListed := listed[name]; {
			case isListed:
			case b.allows(name, ""):
				v.pin(name, "")
			case in.isAsBefore(name):
				isWhole = false
			case s.matters(name, v.before(b, name)):
				note(name, definition{})
			}
		}
		s.dropGone(c, listed)
	}
	// A sum is not replaced for each new spelling of the list, or a command in each folder would write it again.
	if !strings.HasPrefix(string(v.Sum), string(s.filtered)) && isWhole && len(v.Changed) == 0 {
		v.Sum = in.sum(s)
	}
	return c
}

// trustsFirstUse reports whether a view's first definition of a tool is pinned without a word. Servers
// show other tools to other accounts, and further tools and their apps to clients that can use them.
func (s *Server) trustsFirstUse(l ledger, b *baseline, a *account, in *listing, name string) bool {
	d := in.definitions()[name]
	if s.Mode == Hold || l.kind == committed || slices.Contains(b.Reported, d.id(name)) {
		return false
	}
	isKnown := false
	for _, other := range a.Views {
		if other.Pinned[name] == "" {
			continue
		}
		if other.Pinned[name].matches(d.Digest) || differsOnlyInMeta(definition{Text: other.before(b, name)}, d) {
			return true
		}
		isKnown = true
	}
	return !isKnown
}

// dropGone forgets the changes of tools that are neither listed nor missed.
func (s *Server) dropGone(c comparison, listed map[string]definition) {
	v := c.view
	keeps := s.Mode == Hold && len(v.Changed) <= mostKept
	for name, last := range v.Changed {
		switch _, isListed := listed[name]; {
		case isListed || c.changed[name]:
		case !keeps || last.Digest == "" || !last.Gone.IsZero() && time.Since(last.Gone) > keptWhenGone:
			delete(v.Changed, name)
		case last.Gone.IsZero():
			v.Changed[name] = seen{last.definition, time.Now()}
		}
	}
}

// A finding is the outcome of [Server.check].
type finding struct {
	changed map[string]bool
	// news are the changes that no process has reported.
	news []Change
	// unstored says why the finding could not be recorded, or is nil. The finding holds anyway.
	unstored error
}

// check compares a listing with a ledger, and records the outcome unless the listing is only looked at.
func (s *Server) check(ctx context.Context, l ledger, in *listing) (finding, error) {
	stored, err := l.accounts().Load(ctx, l.accountKey(in.Account))
	if err != nil {
		return finding{}, err
	}
	a := l.current(stored, in.Account)
	if v := a.Views[in.abilities]; v != nil && len(v.Changed) == 0 && v.Sum == in.sum(s) {
		return finding{}, nil
	}
	b, unstored := l.baseline(ctx, in.definitions(), in.OnlyLooks)
	if b == nil && unstored != nil {
		return finding{}, unstored
	}
	b = cmp.Or(b, &baseline{})
	c := s.compare(l, b, a, in)
	switch {
	case in.OnlyLooks:
		return finding{changed: c.changed}, nil
	case len(c.changed) > 0 && in.IsCached && in.Catalog.Fetched().Before(b.Accepted):
		return finding{}, ErrOutdated
	case unstored == nil && !c.view.equal(a.Views[in.abilities]):
		unstored = l.accounts().Update(ctx, l.accountKey(in.Account), func(stored *account) (*account, error) {
			a := l.current(stored, in.Account)
			c = s.compare(l, b, a, in)
			a.Views[in.abilities] = c.view
			return a, nil
		})
	}
	if unstored == nil && len(c.news) > 0 {
		c.news, unstored = l.claim(ctx, c)
	}
	f := finding{changed: c.changed, unstored: unstored}
	for _, name := range slices.Sorted(slices.Values(c.news)) {
		f.news = append(f.news, c.view.change(b, name))
	}
	return f, nil
}

// ErrOutdated says that a cached catalogue differs from pins that are newer than it is.
var ErrOutdated = errors.New("the catalogue is older than the pins")

// claim marks a comparison's news as reported, and returns those that no other view or process had marked.
func (l ledger) claim(ctx context.Context, c comparison) ([]string, error) {
	news := c.news
	err := baselines(l.store).Update(ctx, l.key(), func(b *baseline) (*baseline, error) {
		if b == nil {
			return nil, nil
		}
		reported := map[digest]bool{}
		for _, id := range b.Reported {
			reported[id] = true
		}
		news = nil
		for _, name := range c.news {
			if d := c.view.Changed[name]; !reported[d.id(name)] && !b.allows(name, d.Digest) {
				news, b.Reported = append(news, name), append(b.Reported, d.id(name))
			}
		}
		b.Reported = b.Reported[max(0, len(b.Reported)-max(fewestReported, len(c.changed))):]
		return b, nil
	})
	return news, err
}

// waiting returns the names of the view's changes that wait for a person, in order.
func (s *Server) waiting(b *baseline, v *view) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(v.Changed)), func(name string) bool {
		d := v.Changed[name]
		return b.allows(name, d.Digest) || s.filters.CheckTool(name, true) != nil && name != instructions ||
			!d.Gone.IsZero() && time.Since(d.Gone) > keptWhenGone
	})
}
