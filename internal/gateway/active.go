package gateway

import (
	lru "container/list"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/mcprt/mcprt/internal/gateway/identity"
)

// This file keeps a client for each caller who is active, and none for the rest.

// linger is how long a client that holds nothing outlasts its last request.
const linger = time.Minute

// active holds the clients of people, and of programs from mcprt client add. Tokens with
// different groups have different clients, so no session, task or waiting call changes hands.
type active struct {
	mu        sync.Mutex
	byKey     map[string]*client // by the caller's key
	byAccount map[string]*activeAccount
	byUse     lru.List // of *client, the latest first

	connecting  sync.Mutex
	connected   map[string]bool // the accounts that have a connection to a server
	connectedAt time.Time
}

// An activeAccount is what the clients of one account share.
type activeAccount struct {
	clients []*client
	meter   *identity.Meter
}

// An activeEntry is what only an active caller's client has.
type activeEntry struct {
	key, account string
	meter        *identity.Meter
	place        *lru.Element
	timer        *time.Timer
}

// enterAs returns a caller's client, with one more request counted. It returns nil if max_users are all busy.
func (g *Gateway) enterAs(caller *identity.Caller) *client {
	a := &g.active
	a.mu.Lock()
	defer a.mu.Unlock()
	c := a.byKey[caller.Key()]
	switch {
	case c == nil && len(a.byKey) >= g.settings.Load().MaxUsers && !g.makeRoom():
		return nil
	case c == nil:
		c = g.activate(caller)
	case c.caller.Load().Name != caller.Name:
		c.caller.Store(caller)
		c.applyGroups()
	}
	a.byUse.MoveToFront(c.active.place)
	c.enter()
	return c
}

// activate makes a caller's client. g.active.mu is held.
func (g *Gateway) activate(caller *identity.Caller) *client {
	a, account := &g.active, caller.Account()
	c := g.newClient("_"+caller.ID, account) // no entry's name starts with _
	c.caller.Store(caller)
	c.applyGroups()
	held := a.byAccount[account.Key]
	if held == nil {
		held = &activeAccount{meter: g.callers.NewMeter(account.Key)}
	}
	c.active = &activeEntry{key: caller.Key(), account: account.Key, meter: held.meter, place: a.byUse.PushFront(c)}
	c.active.timer = time.AfterFunc(g.linger(), func() { g.dropIfDone(c) })
	held.clients = append(held.clients, c)
	a.byKey[caller.Key()], a.byAccount[account.Key] = c, held
	return c
}

func (g *Gateway) linger() time.Duration { return min(linger, g.settings.Load().SessionTimeout) }

// makeRoom drops the client that has been idle longest, and reports whether it found one. g.active.mu is held.
func (g *Gateway) makeRoom() bool {
	const tries = 64
	for range min(tries, g.active.byUse.Len()) {
		last := g.active.byUse.Back()
		if c := last.Value.(*client); !c.isBusy() {
			g.drop(c, errRemoved)
			return true
		}
		g.active.byUse.MoveToFront(last)
	}
	return false
}

func (c *client) isBusy() bool { return c.activity.open.Load() > 0 || c.calls.n.Load() > 0 }

// drop ends a client, unless that has been done. g.active.mu is held.
func (g *Gateway) drop(c *client, why error) {
	a, s := &g.active, c.active
	if a.byKey[s.key] != c {
		return
	}
	delete(a.byKey, s.key)
	a.byUse.Remove(s.place)
	s.timer.Stop()
	held := a.byAccount[s.account]
	if held.clients = slices.DeleteFunc(held.clients, func(other *client) bool { return other == c }); len(held.clients) == 0 {
		delete(a.byAccount, s.account)
		go g.core.Forget(s.account, time.Now()) // the pool takes a.mu while it holds its own
		go s.meter.Close(g.ctx)                 // at worst, a tenth of the rate is not counted
	}
	c.disconnect(why)
}

// dropIfDone drops a client that is revoked, or is idle and holds nothing. Otherwise it looks again later.
func (g *Gateway) dropIfDone(c *client) {
	if g.ctx.Err() != nil {
		return
	}
	timeout := g.settings.Load().SessionTimeout
	c.sessions.expire(timeout)
	revoked := g.callers.IsRevoked(g.ctx, c.caller.Load())
	hasServer := c.activity.within(timeout) && g.isConnected(c.active.account)
	g.active.mu.Lock()
	defer g.active.mu.Unlock()
	if revoked || !hasServer && !c.isBusy() && !c.activity.within(g.linger()) && c.sessions.count()+c.tasks.count() == 0 {
		g.drop(c, errRemoved)
	} else if c.ctx.Err() == nil {
		c.active.timer.Reset(g.linger())
	}
}

// isConnected reports whether an account had a connection to a server a moment ago.
func (g *Gateway) isConnected(account string) bool {
	a := &g.active
	a.connecting.Lock()
	defer a.connecting.Unlock()
	if time.Since(a.connectedAt) > time.Second {
		a.connected, a.connectedAt = map[string]bool{}, time.Now()
		for _, connection := range g.core.Connections() {
			a.connected[connection.Account] = true
		}
	}
	return a.connected[account]
}

func (a *active) of(account string) []*client {
	a.mu.Lock()
	defer a.mu.Unlock()
	if held := a.byAccount[account]; held != nil {
		return slices.Clone(held.clients)
	}
	return nil
}

func (a *active) all() []*client {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.Collect(maps.Values(a.byKey))
}

// followRevocations ends the clients whose tokens are revoked or replaced, here or in another process.
// It also has a client list its tools again after a change to its logins.
func (g *Gateway) followRevocations() {
	for ticks := time.Tick(time.Second); ; {
		select {
		case <-g.ctx.Done():
			return
		case <-ticks:
		}
		if g.allowed.Load() == nil {
			continue
		}
		_ = g.readToken() // the last token serves until the storage answers
		for _, account := range g.callers.Poll(g.ctx) {
			for _, c := range g.active.of(account) {
				g.dropIfDone(c)
				c.recheck()
			}
		}
	}
}

// updateActive applies new settings to the active clients. If the issuer is another, people must come anew.
func (g *Gateway) updateActive(hasOtherIssuer bool) {
	g.active.mu.Lock()
	defer g.active.mu.Unlock()
	for _, c := range g.active.byKey {
		if hasOtherIssuer && c.caller.Load().IsPerson {
			g.drop(c, errRemoved)
		} else {
			c.applyGroups()
			c.recheck()
		}
	}
}
