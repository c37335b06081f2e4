package pins

import (
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"time"

	"github.com/mcprt/mcprt/internal/config"
	"github.com/mcprt/mcprt/internal/guard/records"
	"github.com/mcprt/mcprt/state"
)

// This file has the stored records.

const recordVersion = 1

// A ledger is one baseline, and the accounts' views of it.
type ledger struct {
	store         state.Store
	server, place string
	kind          origin

	// These are set for a project's file.
	path       string
	file       []byte
	fileDigest digest
}

// An origin says what a baseline starts from.
type origin string

const (
	firstUse origin = "first-use"
	// inherited is for an entry that replaces an entry with a hold. It starts from the home's pins, if there are any.
	inherited origin = "inherited"
	committed origin = "committed"
)

// A baseline holds the definitions that any account may be shown.
type baseline struct {
	// File is the digest of the project's file that the baseline started from, or "".
	File digest `json:"file,omitempty"`
	// Pinned is by name. A name without definitions is a tool whose removal was accepted.
	Pinned map[string][]definition `json:"pinned,omitempty"`
	// Occasional names the tools that only some sessions have. Their absence is no change.
	Occasional []string `json:"occasional,omitempty"`
	// Reported holds the ids of the latest changes that were reported and not accepted.
	Reported []digest  `json:"reported,omitempty"`
	Accepted time.Time `json:"accepted,omitzero"`
}

// An account holds one account's views, by their abilities.
type account struct {
	Ledger  string           `json:"ledger"`
	Account string           `json:"account"`
	File    digest           `json:"file,omitempty"` // the baseline's
	Views   map[string]*view `json:"views"`
}

// A view is a server as it shows itself to one account with one set of abilities.
type view struct {
	// HasListed is true once a list had any tool.
	HasListed bool              `json:"has_listed"`
	Pinned    map[string]digest `json:"pinned"`
	// Texts holds the pinned definitions that the baseline lacks.
	Texts   map[string]string `json:"texts,omitempty"`
	Changed map[string]seen   `json:"changed,omitempty"`
	// Sum is the digest of a whole listing that had no change, or "". It spares most commands the comparison.
	Sum digest `json:"sum,omitempty"`
}

// seen is a definition that waits for a person. Its digest is "" if the tool was removed.
type seen struct {
	definition
	// Gone is when a new tool was first missing again, or zero.
	Gone time.Time `json:"gone,omitzero"`
}

// id is the same for a change, whoever sees it.
func (d definition) id(name string) digest {
	masked, _ := d.Digest.parts()
	return digestOf([]byte(masked + " " + name))
}

func baselines(store state.Store) records.Table[baseline] {
	return records.Table[baseline]{Store: store, Name: "pins", Version: recordVersion}
}

func (l ledger) accounts() records.Table[account] {
	return records.Table[account]{Store: l.store, Name: "pins-" + l.server, Version: recordVersion}
}

func (l ledger) key() string                  { return fmt.Sprintf("%s %s %q", l.server, l.kind, l.place) }
func (l ledger) accountKey(key string) string { return fmt.Sprintf("%s %q", l.key(), key) }

func (b *baseline) has(name string, d digest) bool {
	return slices.ContainsFunc(b.Pinned[name], func(pinned definition) bool { return pinned.Digest.matches(d) })
}

// allows reports whether a change has been accepted, for any view.
func (b *baseline) allows(name string, d digest) bool {
	if d != "" {
		return b.has(name, d)
	}
	left, known := b.Pinned[name]
	return known && len(left) == 0 || slices.Contains(b.Occasional, name)
}

// lacksFirstUse reports whether the listing would be the first of its instructions or of its tools. b may be nil.
func (b *baseline) lacksFirstUse(listed map[string]definition) bool {
	return b == nil || len(b.Pinned) <= 1 && len(listed) > 1
}

// baseline returns the baseline. If there is none, it starts one, which it stores unless
// onlyReads is set. The result is nil only if there is nothing to compare with.
func (l ledger) baseline(ctx context.Context, listed map[string]definition, onlyReads bool) (*baseline, error) {
	table := baselines(l.store)
	b, err := table.Load(ctx, l.key())
	isDone := func(b *baseline) bool {
		if l.kind == committed {
			return b != nil && b.File == l.fileDigest
		}
		return !b.lacksFirstUse(listed)
	}
	if err != nil || isDone(b) {
		return b, err
	}
	start, err := l.start(ctx)
	switch {
	case err != nil:
		return nil, err
	case onlyReads && start == nil:
		return b, nil
	case onlyReads:
		return start, nil
	}
	err = table.Update(ctx, l.key(), func(stored *baseline) (*baseline, error) {
		b = stored
		if !isDone(b) && start != nil {
			b = start
		}
		if !isDone(b) {
			b = b.withFirstUse(listed)
		}
		return b, nil
	})
	if err != nil && l.kind == committed {
		return start, err
	} else if err != nil {
		return nil, err
	}
	return b, nil
}

// start returns the baseline to start from, or nil if the first use decides.
func (l ledger) start(ctx context.Context) (*baseline, error) {
	switch l.kind {
	case committed:
		return l.parseFile()
	case inherited:
		return baselines(l.store).Load(ctx, ledger{server: l.server, kind: firstUse, place: homePlace}.key())
	}
	return nil, nil
}

// withFirstUse returns a copy of b, which may be nil, that pins each name which b lacks.
func (b *baseline) withFirstUse(listed map[string]definition) *baseline {
	next := &baseline{Pinned: map[string][]definition{}}
	for name, d := range listed {
		next.Pinned[name] = []definition{d}
	}
	if b != nil {
		maps.Copy(next.Pinned, b.Pinned)
		next.Reported, next.Accepted = b.Reported, b.Accepted
	}
	return next
}

// current returns a record of the account's, or an empty record if that is nil or belongs to another file.
func (l ledger) current(a *account, key string) *account {
	if a == nil || a.File != l.fileDigest || a.Views == nil {
		return &account{Ledger: l.key(), Account: key, File: l.fileDigest, Views: map[string]*view{}}
	}
	maps.DeleteFunc(a.Views, func(_ string, v *view) bool { return v == nil })
	return a
}

// pin makes a definition the one that the view expects. An empty definition removes the tool.
func (v *view) pin(name string, d digest) {
	delete(v.Texts, name)
	delete(v.Pinned, name)
	if d != "" {
		v.Pinned[name] = d
	}
	v.Sum = ""
}

// clone returns a copy whose maps are not nil. v may be nil.
func (v *view) clone() *view {
	c := &view{Pinned: map[string]digest{}, Texts: map[string]string{}, Changed: map[string]seen{}}
	if v != nil {
		c.HasListed, c.Sum = v.HasListed, v.Sum
		maps.Copy(c.Pinned, v.Pinned)
		maps.Copy(c.Texts, v.Texts)
		maps.Copy(c.Changed, v.Changed)
	}
	return c
}

func (v *view) equal(w *view) bool {
	return w != nil && v.HasListed == w.HasListed && v.Sum == w.Sum && maps.Equal(v.Pinned, w.Pinned) && maps.Equal(v.Changed, w.Changed)
}

// before returns the text that a change of the tool is compared with, or "".
func (v *view) before(b *baseline, name string) string {
	if text, ok := v.Texts[name]; ok {
		return text
	}
	variants := b.Pinned[name]
	if len(variants) == 0 {
		return ""
	}
	return variants[max(0, slices.IndexFunc(variants, func(d definition) bool { return d.Digest.matches(v.Pinned[name]) }))].Text
}

// lastAccept is the key of a record that has only the time of the last accept, of any server.
const lastAccept = "last accept"

// LastAccept returns a value that changes with each accept, in any process. It reads one small record.
func LastAccept(ctx context.Context, store state.Store) (int64, error) {
	b, err := baselines(store).Load(ctx, lastAccept)
	if b == nil {
		return 0, err
	}
	return b.Accepted.UnixNano(), nil
}

func noteAccept(ctx context.Context, store state.Store) error {
	return baselines(store).Update(ctx, lastAccept, func(last *baseline) (*baseline, error) {
		now := time.Now().Round(0)
		if last != nil && !now.After(last.Accepted) {
			now = last.Accepted.Add(time.Nanosecond)
		}
		return &baseline{Accepted: now}, nil
	})
}

// Forget deletes every account's pins of a server whose entry was in the folder.
func Forget(ctx context.Context, store state.Store, in config.Folder, server string) error {
	l := ledger{store: store, server: server, place: placeOf(in.Scope, filepath.Join(in.Dir, config.TOMLFile))}
	accounts, err := l.accounts().All(ctx)
	if err != nil {
		return err
	}
	for _, kind := range []origin{firstUse, inherited, committed} {
		l.kind = kind
		for key, a := range accounts {
			if a.Ledger != l.key() {
				continue
			}
			if err := l.accounts().Update(ctx, key, func(*account) (*account, error) { return nil, nil }); err != nil {
				return err
			}
		}
		b, err := baselines(store).Load(ctx, l.key())
		if b != nil {
			err = baselines(store).Update(ctx, l.key(), func(*baseline) (*baseline, error) { return nil, nil })
		}
		if err != nil {
			return err
		}
	}
	return nil
}
