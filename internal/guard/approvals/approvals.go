// Package approvals keeps the calls that needed a person's yes when no one could be asked.
package approvals

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/guard/records"
	"github.com/mcprt/mcprt/state"
)

const (
	// approvedLifetime is how long a caller has to use an approval.
	approvedLifetime = time.Hour
	// pendingLifetime is how long a request waits for its answer.
	pendingLifetime = 24 * time.Hour
	// maxPending bounds the requests that one account has waiting. The oldest makes way.
	maxPending = 100
	idLength   = 10
)

// A Request is a call that was not sent, as the person who answers it sees it.
type Request struct {
	ID      string    `json:"id"`
	Asked   time.Time `json:"asked"`
	Expires time.Time `json:"expires"`
	Question
}

// A Question is all that a person needs to know of a call. Its arguments have no secrets, and are bounded.
type Question struct {
	Account     string          `json:"account,omitempty"`
	Identity    string          `json:"identity"`
	Client      string          `json:"client,omitempty"`
	Session     string          `json:"session"`
	Script      string          `json:"script,omitempty"`
	Integration string          `json:"integration"`
	Operation   string          `json:"operation,omitempty"`
	Server      string          `json:"server"`
	Tool        string          `json:"tool,omitempty"`
	ReadOnly    bool            `json:"read_only,omitempty"`
	Prompt      string          `json:"prompt,omitempty"`
	URI         string          `json:"uri,omitempty"`
	Arguments   json.RawMessage `json:"arguments,omitempty"`
	Reasons     []string        `json:"reasons"`
}

// An entry is a request as it is stored.
type entry struct {
	Request
	// Digest stands for the caller and for the exact call.
	Digest string `json:"digest"`
	// By is who has approved the request, or "" while it waits.
	By string `json:"by,omitempty"`
}

func (e entry) isPending() bool { return e.By == "" }

// A Book holds the requests of all accounts.
type Book struct{ table records.Table[[]entry] }

// NewBook returns the book that is kept in a store.
func NewBook(in state.Store) *Book {
	return &Book{records.Table[[]entry]{Store: in, Name: "approvals", Version: 1}}
}

// current returns the entries of a record that have not expired. The record may be nil.
func current(record *[]entry) []entry {
	return slices.DeleteFunc(*cmp.Or(record, new([]entry)), func(e entry) bool { return time.Now().After(e.Expires) })
}

func (b *Book) update(ctx context.Context, account string, change func([]entry) []entry) error {
	return b.table.Update(ctx, account, func(record *[]entry) (*[]entry, error) {
		if entries := change(current(record)); len(entries) > 0 {
			return &entries, nil
		}
		return nil, nil
	})
}

// Add has a call wait for an answer, and returns the request's id. The same call keeps its id.
func (b *Book) Add(ctx context.Context, digest string, q Question) (id string, _ error) {
	err := b.update(ctx, q.Account, func(entries []entry) []entry {
		if at := slices.IndexFunc(entries, func(e entry) bool { return e.Digest == digest }); at >= 0 {
			id = entries[at].ID
			return entries
		}
		if oldest := slices.IndexFunc(entries, entry.isPending); len(entries) >= maxPending && oldest >= 0 {
			entries = slices.Delete(entries, oldest, oldest+1)
		}
		now := time.Now().UTC().Truncate(time.Millisecond)
		id = strings.ToLower(rand.Text()[:idLength])
		return append(entries, entry{Request: Request{id, now, now.Add(pendingLifetime), q}, Digest: digest})
	})
	return id, err
}

// Use spends an approval of the call. It returns the request's id and who approved it, or "" twice.
func (b *Book) Use(ctx context.Context, account, digest string) (id, by string, _ error) {
	isApproval := func(e entry) bool { return e.Digest == digest && !e.isPending() }
	record, err := b.table.Load(ctx, account) // most calls have none, and need no lock
	if err != nil || !slices.ContainsFunc(current(record), isApproval) {
		return "", "", err
	}
	var used entry
	err = b.update(ctx, account, func(entries []entry) []entry {
		used = entry{}
		if at := slices.IndexFunc(entries, isApproval); at >= 0 {
			used = entries[at]
			return slices.Delete(entries, at, at+1)
		}
		return entries
	})
	return used.ID, used.By, err
}

// A Scope says whose requests a person may see and answer.
type Scope struct {
	Account string
	// Everyone is true for the owner of the process, who answers for every account.
	Everyone bool
	// Prefix, unless "", adds the accounts whose keys start with it.
	Prefix string
}

// records returns the entries in the scope, by account.
func (b *Book) records(ctx context.Context, scope Scope) (map[string]*[]entry, error) {
	if scope.Everyone {
		return b.table.All(ctx)
	}
	if scope.Prefix != "" {
		all, err := b.table.All(ctx)
		maps.DeleteFunc(all, func(key string, _ *[]entry) bool {
			return key != scope.Account && !strings.HasPrefix(key, scope.Prefix)
		})
		return all, err
	}
	record, err := b.table.Load(ctx, scope.Account)
	return map[string]*[]entry{scope.Account: record}, err
}

// Pending returns the requests that wait for an answer, oldest first.
func (b *Book) Pending(ctx context.Context, scope Scope) ([]Request, error) {
	all, err := b.records(ctx, scope)
	pending := []Request{}
	for _, record := range all {
		for _, e := range current(record) {
			if e.isPending() {
				pending = append(pending, e.Request)
			}
		}
	}
	slices.SortStableFunc(pending, func(a, b Request) int { return a.Asked.Compare(b.Asked) })
	return pending, err
}

// Find returns a request that waits, or that is approved and not yet used.
func (b *Book) Find(ctx context.Context, scope Scope, id string) (Request, error) {
	all, err := b.records(ctx, scope)
	for _, record := range all {
		for _, e := range current(record) {
			if strings.EqualFold(e.ID, id) {
				return e.Request, nil
			}
		}
	}
	return Request{}, cmp.Or(err, notFound(id))
}

func notFound(id string) error {
	return fault.New(fault.NotFound, "there is no request %q; it may have been used or denied, or have expired", fault.Excerpt(id, 2*idLength)).
		WithCommand("to see those that wait, ", "approvals", "")
}

// Approve lets the caller make the request's call once, within an hour. by must not be "".
func (b *Book) Approve(ctx context.Context, r Request, by string) error {
	return b.answer(ctx, r, func(entries []entry, at int) []entry {
		entries[at].By, entries[at].Expires = by, time.Now().UTC().Add(approvedLifetime)
		return entries
	})
}

// Deny removes a request, even one that is approved and not yet used.
func (b *Book) Deny(ctx context.Context, r Request) error {
	return b.answer(ctx, r, func(entries []entry, at int) []entry { return slices.Delete(entries, at, at+1) })
}

func (b *Book) answer(ctx context.Context, r Request, change func(entries []entry, at int) []entry) error {
	at := -1
	err := b.update(ctx, r.Account, func(entries []entry) []entry {
		at = slices.IndexFunc(entries, func(e entry) bool { return e.ID == r.ID })
		if at < 0 {
			return entries
		}
		return change(entries, at)
	})
	if err == nil && at < 0 {
		return notFound(r.ID)
	}
	return err
}
