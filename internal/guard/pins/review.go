package pins

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/upstream"
)

// This file has the changes that wait for a person, and their acceptance.

// A Kind says what has happened to a tool, or to the instructions.
type Kind string

// The kinds. Their strings are part of the command line's output.
const (
	Added   Kind = "added"
	Changed Kind = "changed"
	Removed Kind = "removed"
)

// A Change is one difference from the pins. runtime.Change documents the fields.
type Change struct {
	Tool      string          `json:"tool"`
	Kind      Kind            `json:"kind"`
	Before    json.RawMessage `json:"before"`
	After     json.RawMessage `json:"after"`
	ListedFor []string        `json:"listed_for"`

	id     digest
	text   string
	seenIn []sighting
}

// A sighting is a view that has a change.
type sighting struct {
	ledger, account, abilities string
	digest                     digest
	// replaces is what the view has pinned, or "".
	replaces digest
	isGone   bool
}

func (v *view) change(b *baseline, name string) Change {
	d, before := v.Changed[name], v.before(b, name)
	c := Change{Tool: name, Kind: Changed, ListedFor: []string{}, id: d.id(name), text: d.Text}
	if before != "" {
		c.Before = json.RawMessage(before)
	}
	switch {
	case d.Digest == "":
		c.Kind = Removed
		return c
	case before == "" && v.Pinned[name] == "" && name != instructions:
		c.Kind = Added
	}
	c.After = json.RawMessage(d.Text)
	return c
}

// IsListed is false for a new tool that its server has since stopped listing.
func (c Change) IsListed() bool {
	return slices.ContainsFunc(c.seenIn, func(in sighting) bool { return !in.isGone })
}

func (in sighting) String() string {
	who := cmp.Or(in.account, "a client")
	if in.abilities != "" {
		who += " with " + strings.ReplaceAll(in.abilities, " ", ", ")
	}
	if in.isGone {
		who += ", in an earlier session"
	}
	return who
}

// IsPinned reports whether the server has been used, or has a project's file.
func (s *Server) IsPinned(ctx context.Context) (bool, error) {
	for _, l := range s.ledgers {
		if b, err := baselines(s.store).Load(ctx, l.key()); b != nil || err != nil || l.kind == committed {
			return true, err
		}
	}
	return s.fileErr != nil, s.fileErr
}

// Unsettled returns the abilities under which the account last saw a change. It reads only the account's records.
func (s *Server) Unsettled(ctx context.Context, account string) (all []upstream.Abilities, _ error) {
	for _, l := range s.ledgers {
		stored, err := l.accounts().Load(ctx, l.accountKey(account))
		if err != nil {
			return nil, err
		}
		for name, v := range l.current(stored, account).Views {
			isListed := slices.ContainsFunc(s.waiting(&baseline{}, v), func(name string) bool { return v.Changed[name].Gone.IsZero() })
			if isListed && !slices.Contains(all, abilitiesNamed(name)) {
				all = append(all, abilitiesNamed(name))
			}
		}
	}
	return all, nil
}

// Changes returns the changes that wait, by name. They are those of the account that the
// verdict is for. For the process's own user, they are those of every account.
func (s *Server) Changes(ctx context.Context, asked *Verdict) ([]Change, error) {
	own, abilities := asked.listing.Account, nameOf(asked.listing.Client.Abilities())
	byID := map[digest]*Change{}
	for _, l := range s.ledgers {
		b, err := l.baseline(ctx, nil, true)
		if err != nil {
			return nil, err
		}
		b = cmp.Or(b, &baseline{})
		accounts, err := l.accountsFor(ctx, own)
		if err != nil {
			return nil, err
		}
		for _, a := range accounts {
			for _, viewName := range slices.Sorted(maps.Keys(a.Views)) {
				v := a.Views[viewName]
				for _, name := range s.waiting(b, v) {
					d := v.Changed[name]
					if byID[d.id(name)] == nil {
						byID[d.id(name)] = new(v.change(b, name))
					}
					c := byID[d.id(name)]
					c.seenIn = append(c.seenIn, sighting{l.key(), a.Account, viewName, d.Digest, v.Pinned[name], !d.Gone.IsZero()})
				}
			}
		}
	}
	changes := []Change{}
	for _, c := range byID {
		if !slices.ContainsFunc(c.seenIn, func(in sighting) bool { return in.account == own && in.abilities == abilities && !in.isGone }) {
			for _, in := range c.seenIn {
				c.ListedFor = append(c.ListedFor, in.String())
			}
			c.ListedFor = slices.Compact(slices.Sorted(slices.Values(c.ListedFor)))
		}
		changes = append(changes, *c)
	}
	slices.SortFunc(changes, func(a, b Change) int {
		return cmp.Or(cmp.Compare(a.Tool, b.Tool), cmp.Compare(len(a.ListedFor), len(b.ListedFor)), cmp.Compare(a.id, b.id))
	})
	return changes, nil
}

// accountsFor returns an account's record, or for the process's own user every record, in order.
func (l ledger) accountsFor(ctx context.Context, key string) (found []*account, _ error) {
	if key != "" {
		stored, err := l.accounts().Load(ctx, l.accountKey(key))
		return []*account{l.current(stored, key)}, err
	}
	all, err := l.accounts().All(ctx)
	for _, a := range all {
		if a.Ledger == l.key() {
			found = append(found, l.current(a, a.Account))
		}
	}
	slices.SortFunc(found, func(a, b *account) int { return cmp.Compare(a.Account, b.Account) })
	return found, err
}

// Accept pins changes that [Server.Changes] returned, whatever the server lists by now.
func (s *Server) Accept(ctx context.Context, changes []Change) error {
	for _, l := range s.ledgers {
		if err := l.accept(ctx, changes); err != nil {
			return err
		}
	}
	return noteAccept(ctx, s.store)
}

func (l ledger) accept(ctx context.Context, changes []Change) error {
	type accepted struct {
		Change
		sighting
	}
	byAccount := map[string][]accepted{}
	var all []accepted
	for _, c := range changes {
		for _, in := range c.seenIn {
			if in.ledger == l.key() {
				all, byAccount[in.account] = append(all, accepted{c, in}), append(byAccount[in.account], accepted{c, in})
			}
		}
	}
	if len(all) == 0 {
		return nil
	}
	err := baselines(l.store).Update(ctx, l.key(), func(b *baseline) (*baseline, error) {
		if b == nil || b.File != l.fileDigest || b.Pinned == nil {
			return nil, errReplaced
		}
		done := map[digest]bool{}
		for _, a := range all {
			done[a.id] = true
			b.Pinned[a.Tool] = slices.DeleteFunc(b.Pinned[a.Tool], func(d definition) bool { return d.Digest.matches(a.replaces) })
		}
		for _, a := range all {
			if a.digest != "" && !b.has(a.Tool, a.digest) {
				b.Pinned[a.Tool] = append(b.Pinned[a.Tool], definition{a.digest, a.text})
			}
			if a.isGone && !slices.Contains(b.Occasional, a.Tool) {
				b.Occasional = append(b.Occasional, a.Tool)
			}
		}
		b.Reported, b.Accepted = slices.DeleteFunc(b.Reported, func(id digest) bool { return done[id] }), time.Now()
		return b, nil
	})
	for key, own := range byAccount {
		if err != nil {
			break
		}
		err = l.accounts().Update(ctx, l.accountKey(key), func(stored *account) (*account, error) {
			record := l.current(stored, key)
			for name, v := range record.Views {
				record.Views[name] = v.clone()
			}
			for _, a := range own {
				if v := record.Views[a.abilities]; v != nil {
					v.pin(a.Tool, a.digest)
					if v.Changed[a.Tool].id(a.Tool) == a.id {
						delete(v.Changed, a.Tool)
					}
				}
			}
			return record, nil
		})
	}
	return err
}

var errReplaced = fault.New(fault.Config, "the pins were removed or replaced meanwhile, so nothing was accepted").WithHint("review the changes again")
