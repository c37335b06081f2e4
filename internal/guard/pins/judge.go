package pins

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/text/rawjson"
	"github.com/mcprt/mcprt/internal/upstream"
)

// A Listing is a catalogue, and who it is for.
type Listing struct {
	Catalog *upstream.Catalog
	Client  *upstream.Client
	Account string
	Program upstream.Program
	// UserHome is the user's own folder, or "".
	UserHome string
	// Tool is the one tool that the caller wants, or "".
	Tool string
	// IsCached is true if the caller can ask for a newer catalogue.
	IsCached bool
	// OnlyLooks has nothing recorded or reported. What is not pinned yet is then withheld under a hold.
	OnlyLooks bool
}

// A listing remembers what has been worked out from a Listing.
type listing struct {
	Listing
	abilities string
	// previous is the client's last verdict under the same terms, or nil.
	previous *Verdict

	defined map[string]definition
	summed  digest
}

// definitions returns the tools and the instructions, by name.
func (in *listing) definitions() map[string]definition {
	if in.defined == nil {
		m := newMask(in.Client.Paths(in.Program), in.UserHome)
		in.defined = map[string]definition{instructions: m.define(rawjson.String(in.Catalog.About.Instructions))}
		for _, tool := range in.Catalog.Tools {
			in.defined[tool.Name] = m.define(in.Client.Scrub(tool.Raw)) // a catalogue keeps a secret in an enum or a default
		}
	}
	return in.defined
}

// sum returns the digest of the filters, and then that of the listing as the server spelled it.
func (in *listing) sum(s *Server) digest {
	if in.summed == "" {
		hash := sha256.New()
		hash.Write(rawjson.AppendString(nil, in.Catalog.About.Instructions))
		for _, tool := range in.Catalog.Tools {
			hash.Write(rawjson.Compact(tool.Raw)) // as the cache keeps it
		}
		in.summed = s.filtered + ":" + digestOf(hash.Sum(nil))
	}
	return in.summed
}

func (in *listing) matters(s *Server, name string) bool {
	return name == instructions || s.filters.CheckTool(name, in.Catalog.Find(name).ReadOnly) == nil
}

// isAsBefore reports whether the client's last catalogue passed, and had the same for this name. A server
// that was started before an upgrade was accepted goes on listing the old definitions.
func (in *listing) isAsBefore(name string) bool {
	p := in.previous
	switch {
	case p == nil || p.changed[name] || p.Problem != nil:
		return false
	case name == instructions:
		return p.listing.Catalog.About.Instructions == in.Catalog.About.Instructions
	}
	before, now := p.listing.Catalog.Find(name), in.Catalog.Find(name)
	if before == nil || now == nil {
		return before == now && len(p.listing.Catalog.Tools) > 0
	}
	return bytes.Equal(canonical(before.Raw), canonical(now.Raw))
}

// nameOf returns abilities as words, such as "roots apps".
func nameOf(a upstream.Abilities) string {
	var words []string
	for word, has := range map[string]bool{"roots": a.Roots, "sampling": a.Sampling, "sampling-tools": a.SamplingTools, "apps": a.Apps} {
		if has {
			words = append(words, word)
		}
	}
	slices.Sort(words)
	return strings.Join(words, " ")
}

func abilitiesNamed(name string) upstream.Abilities {
	has := func(word string) bool { return slices.Contains(strings.Fields(name), word) }
	return upstream.Abilities{Roots: has("roots"), Sampling: has("sampling"), SamplingTools: has("sampling-tools"), Apps: has("apps")}
}

// A Verdict is what the pins make of one catalogue. It is never changed.
type Verdict struct {
	// Allowed is the catalogue, without what is withheld.
	Allowed *upstream.Catalog
	// Problem says why the catalogue could not be compared or recorded, or is nil.
	Problem error

	listing Listing
	terms   digest
	changed map[string]bool
	// lastAccept was read before the pins were.
	lastAccept int64
}

// A memory holds one client's last verdicts.
type memory struct {
	turn           chan struct{} // a lock that can be waited for with a context
	judged, looked atomic.Pointer[Verdict]
}

func memoryOf(client *upstream.Client) *memory {
	slot := client.Verdicts()
	if slot.Load() == nil {
		slot.CompareAndSwap(nil, &memory{turn: make(chan struct{}, 1)})
	}
	return slot.Load().(*memory)
}

// Last returns the verdict on the catalogue that the client last listed, or nil.
func Last(client *upstream.Client) *Verdict { return memoryOf(client).judged.Load() }

// Judge compares a catalogue with the pins, and pins it if this is the server's first use. It does that once
// for each catalogue. It then calls report with the verdict, and with the changes that no process has reported.
// Under a hold, Judge fails unless the catalogue could be compared. The error may be [ErrOutdated].
func (s *Server) Judge(ctx context.Context, l Listing, report func(*Verdict, []Change)) (*Verdict, error) {
	m := memoryOf(l.Client)
	if v := s.recall(ctx, m, l); v != nil {
		return v, nil
	}
	select {
	case m.turn <- struct{}{}:
		defer func() { <-m.turn }()
	case <-ctx.Done():
		return nil, fault.Interrupted(ctx)
	}
	if v := s.recall(ctx, m, l); v != nil {
		return v, nil
	}

	in := &listing{Listing: l, abilities: nameOf(l.Client.Abilities())}
	if last := m.judged.Load(); last != nil && last.terms == s.terms {
		in.previous = last
	}
	v, news, err := s.judge(ctx, in)
	if len(news) > 0 || err == nil && !l.OnlyLooks { // a change that has been claimed must be reported
		report(v, news)
	}
	switch {
	case err != nil:
		return nil, err
	case !l.OnlyLooks:
		m.judged.Store(v)
	case len(v.changed) == 0: // a first use may yet pin the rest
		m.looked.Store(v)
	}
	return v, nil
}

// recall returns an earlier verdict on the catalogue, or nil. A verdict that withholds what the
// caller wants holds only until the next accept.
func (s *Server) recall(ctx context.Context, m *memory, l Listing) *Verdict {
	isOn := func(v *Verdict) bool { return v != nil && v.listing.Catalog == l.Catalog && v.terms == s.terms }
	v := m.judged.Load()
	if !isOn(v) && l.OnlyLooks {
		v = m.looked.Load()
	}
	switch {
	case !isOn(v):
		return nil
	case s.Mode != Hold || len(v.changed) == 0 || l.Tool != "" && !v.changed[l.Tool]:
		return v
	}
	if last, err := LastAccept(ctx, s.store); err == nil && last != v.lastAccept {
		return nil
	}
	return v
}

// judge returns a verdict even beside an error.
func (s *Server) judge(ctx context.Context, in *listing) (v *Verdict, news []Change, _ error) {
	v = &Verdict{Allowed: in.Catalog, listing: in.Listing, terms: s.terms, changed: map[string]bool{}}
	uncompared := s.fileErr
	if s.Mode == Hold && uncompared == nil {
		v.lastAccept, uncompared = LastAccept(ctx, s.store)
	}
	reported := map[digest]bool{}
	for _, l := range s.ledgers {
		f, err := s.check(ctx, l, in)
		if errors.Is(err, ErrOutdated) {
			return v, news, err
		}
		uncompared, v.Problem = cmp.Or(uncompared, err), cmp.Or(v.Problem, f.unstored)
		maps.Copy(v.changed, f.changed)
		for _, change := range f.news {
			if !reported[change.id] {
				news, reported[change.id] = append(news, change), true
			}
		}
	}
	switch {
	case ctx.Err() != nil:
		return v, news, fault.Interrupted(ctx)
	case uncompared != nil && s.Mode == Hold:
		return v, news, fault.Wrap(uncompared, fault.Config, "withholding the tools of "+s.Name+", because they cannot be compared with their pins").WithRule(Hold.Rule())
	case uncompared != nil || v.Problem != nil:
		v.Problem = fault.Wrap(cmp.Or(uncompared, v.Problem), fault.Config, "cannot keep the pins of "+s.Name)
	}
	if s.Mode == Hold && len(v.changed) > 0 {
		v.Allowed = in.Catalog.Without(func(tool string) bool { return v.changed[tool] }, v.changed[instructions])
	}
	return v, news, nil
}
