package upstream

import (
	"bytes"
	"encoding/json"
	"slices"
	"sync"
)

// This file keeps apart the programs that share an account, as those behind one HTTP gateway do.
// They share an older server until it wants roots, since it has one set for all of its session.

// A Program is one of the programs that use an account.
type Program struct {
	// ID is "" if the account has no other program.
	ID string
	// Roots is the program's roots/list result. If it is nil, the program must be asked.
	Roots json.RawMessage
}

// A tenancy says whose roots a client's server has. Its zero value is free for anyone's.
type tenancy struct {
	mu    sync.Mutex
	first Program
	// shared is true once a second program has these roots, so they must not change. changed is
	// true once they have, so no second program may come: a server may still honour the old roots.
	shared, changed bool
}

func (t *tenancy) roots() json.RawMessage {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.first.Roots
}

// admit reports whether the program can use the server, whose roots are then the program's.
func (t *tenancy) admit(p Program) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	isFirst, hasSame := p.ID == t.first.ID, bytes.Equal(p.Roots, t.first.Roots)
	switch {
	case t.first.Roots == nil:
		t.first = p
	case hasSame && isFirst:
	case hasSame && !t.changed:
		t.shared = true
	case isFirst && !t.shared:
		t.first, t.changed = p, true
	default:
		return false
	}
	return true
}

// forRoots returns the client of all the programs that have these roots, and that c has not admitted.
func (c *Client) forRoots(roots json.RawMessage) *Client {
	user := User{Account: *c.account.Load(), Tokens: c.endpoint.Tokens, Identity: c.endpoint.Identity, Abilities: c.abilities}
	user.Abilities.roots = string(roots)
	return c.pool.client(&c.endpoint, user)
}

// ofOneProgram reports whether all the calls come from the same program.
func ofOneProgram(calls []*operation) bool {
	return !slices.ContainsFunc(calls, func(op *operation) bool { return op.from.Program.ID != calls[0].from.Program.ID })
}
