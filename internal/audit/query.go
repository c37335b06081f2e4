package audit

import (
	"context"
	"slices"
	"strings"
	"time"
)

// A Reader is a log in files or in a database.
type Reader interface {
	// Select calls visit on each entry that q selects, oldest first. It returns how many entries
	// it skipped, because they are damaged or of a later format.
	Select(ctx context.Context, q Query, visit func(Entry)) (skipped int, err error)
}

// A Query selects entries. A field that is zero selects all. A database has an index for each field but Keep.
type Query struct {
	// Accounts, as [AccountOf] gives them, and Sessions are compared exactly.
	Accounts, Sessions []string
	// Since is the first moment that is selected, and Before is the first that no longer is.
	Since, Before time.Time
	// Keep is asked about the entries that the fields above select, in any order.
	Keep func(Entry) bool
	// Last keeps only that many of the latest entries.
	Last int
}

// PersonPrefix starts the identity of a gateway's person, which is their account, a space and their name.
const PersonPrefix = "user:"

// AccountOf returns an identity without a person's name, which may change.
func AccountOf(identity string) string {
	if strings.HasPrefix(identity, PersonPrefix) {
		identity, _, _ = strings.Cut(identity, " ")
	}
	return identity
}

// Selects applies each field but Last.
func (q Query) Selects(e Entry) bool {
	return (len(q.Accounts) == 0 || slices.Contains(q.Accounts, AccountOf(e.Identity))) && (len(q.Sessions) == 0 || slices.Contains(q.Sessions, e.Session)) &&
		!e.Time.Before(q.Since) && (q.Before.IsZero() || e.Time.Before(q.Before)) && (q.Keep == nil || q.Keep(e))
}

// Select implements [Reader].
func (s Settings) Select(ctx context.Context, q Query, visit func(Entry)) (skipped int, err error) {
	var held []Entry
	skipped, err = s.Each(ctx, func(e Entry) {
		switch {
		case !q.Selects(e):
		case q.Last > 0:
			held = append(held[max(0, len(held)-q.Last+1):], e)
		default:
			visit(e)
		}
	})
	for _, e := range held {
		visit(e)
	}
	return skipped, err
}
