package upstream

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"sync"
	"time"

	"github.com/mcprt/mcprt/auth"
	"github.com/mcprt/mcprt/internal/config"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/telemetry"
	"github.com/mcprt/mcprt/policies"
)

// Options holds what the clients of one pool share.
type Options struct {
	// Transport makes HTTP requests. See [NewTransport].
	Transport http.RoundTripper
	// CacheDir, unless empty, keeps catalogues and protocol eras between processes.
	CacheDir string
	// Changed, unless nil, is called when a list of one of an account's servers may have changed.
	// It must not block.
	Changed func(account string, what Change)
	// Keep, unless nil, reports whether the connections that may hold state for an account should stay
	// open, however long they are idle. roots is "" unless they are only for programs with those
	// roots. It must not block.
	Keep func(account, roots string) bool
	// Yields, unless nil, reports whether an account's kept child process may be ended to make room. It must not block.
	Yields func(account string) bool
	Limits policies.Pool
	Log    *slog.Logger
	// Observer, unless nil, is told of each request that a caller makes.
	Observer *telemetry.Observer
}

// A Change is a set of lists that may have changed.
type Change uint32

// The lists that can change. Resources include their templates.
const (
	ToolsChanged Change = 1 << iota
	PromptsChanged
	ResourcesChanged
)

func (c *Client) announce(what Change) {
	if changed := c.pool.opts.Changed; changed != nil {
		changed(c.endpoint.Account, what)
	}
}

// A User is the account that a client acts for, with the account's credentials.
type User struct {
	Account auth.Account
	// Tokens is nil if the endpoint holds all the credentials.
	Tokens auth.Provider
	// Identity names the login that the tokens must come from. It is "" if any token will do.
	Identity  string
	Abilities Abilities
	Program   Program
}

// A Pool keeps one client for each endpoint and account, and bounds their
// connections. It is safe for concurrent use.
type Pool struct {
	opts Options

	ctx        context.Context // ends with Close
	cancel     context.CancelFunc
	background sync.WaitGroup
	needsRoom  chan struct{} // wakes cleanUp when a connection is queued

	mu       sync.Mutex
	clients  map[clientKey]*Client
	keysOf   map[string]map[clientKey]bool // of each account's clients
	admitted map[*connection]bool          // opening, open or closing
	queue    []*connection                 // waiting for room, oldest first
	shares   map[string]*share             // by shareName
	// restarted has an entry, by lineage, for each server that has run a tool and whose state is
	// meant to last.
	restarted map[clientKey]*restart
}

// A clientKey names a client by its endpoint's digest or lineage, its account and its abilities.
type clientKey struct {
	endpoint, account string
	abilities         Abilities
}

var errClosed = fault.New(fault.Cancelled, "the runtime is closed")

// NewPool returns an empty pool, which the caller must close.
func NewPool(opts Options) *Pool {
	opts.Limits = opts.Limits.WithDefaults()
	p := &Pool{
		opts: opts, needsRoom: make(chan struct{}, 1),
		clients: map[clientKey]*Client{}, admitted: map[*connection]bool{}, shares: map[string]*share{},
		keysOf: map[string]map[clientKey]bool{}, restarted: map[clientKey]*restart{},
	}
	p.ctx, p.cancel = context.WithCancel(context.Background())
	p.background.Go(p.cleanUp)
	return p
}

// Format keeps the credentials out of anything that prints a Pool.
func (p *Pool) Format(f fmt.State, _ rune) { fmt.Fprint(f, "pool") }

// Close cancels the calls under way, and returns once every session has ended and
// every child process is gone.
func (p *Pool) Close() {
	p.mu.Lock()
	p.cancel()
	p.mu.Unlock()
	p.background.Wait()
}

// Client returns the user's client for an endpoint. The endpoint must never change. A client
// that belongs to another login is replaced. Client does no I/O.
func (p *Pool) Client(e *config.Endpoint, user User) *Client {
	c, program := p.client(e, user), user.Program
	if program.Roots == nil || e.Roots != nil || !c.abilities.Roots {
		return c
	}
	if c.tenancy.roots() != nil && !c.tenancy.admit(program) {
		return c.forRoots(program.Roots)
	}
	c.lastProgram.Store(&program)
	return c
}

func (p *Pool) client(e *config.Endpoint, user User) *Client {
	p.mu.Lock()
	defer p.mu.Unlock()
	key := keyOf(e, user)
	c := p.clients[key]
	if c == nil || c.endpoint.Identity != user.Identity {
		p.dropLocked(key)
		p.shareOf(shareName(e))
		user.Abilities = key.abilities
		c = newClient(p, e, user)
		if p.keysOf[key.account] == nil {
			p.keysOf[key.account] = map[clientKey]bool{}
		}
		p.clients[key], p.keysOf[key.account][key] = c, true
	}
	c.lastAsked = time.Now()
	c.account.Store(&user.Account)
	c.headerEntry.Store(e.HeaderEntry)
	return c
}

func keyOf(e *config.Endpoint, user User) clientKey {
	return clientKey{e.Digest, user.Account.Key, user.Abilities.towards(e)}
}

// Identity returns the identity of the user's client for an endpoint, and whether that client exists.
func (p *Pool) Identity(e *config.Endpoint, user User) (string, bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if c := p.clients[keyOf(e, user)]; c != nil {
		return c.endpoint.Identity, true
	}
	return "", false
}

// Drop ends the account's sessions with an endpoint, once their calls have ended.
func (p *Pool) Drop(e *config.Endpoint, account string) {
	p.dropOf(account, func(c *Client) bool { return c.endpoint.Digest == e.Digest })
}

// Forget frees what the pool holds for an account that left at the given time, apart from the connections that hold state.
func (p *Pool) Forget(account string, left time.Time) {
	p.dropOf(account, func(c *Client) bool {
		return !c.lastAsked.After(left) && (c.current == nil || !c.current.holdsState())
	})
}

func (p *Pool) dropOf(account string, drops func(*Client) bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for key := range p.keysOf[account] {
		if drops(p.clients[key]) {
			p.dropLocked(key)
		}
	}
}

// Retire ends the sessions with every endpoint that is outdated, once their calls have ended.
func (p *Pool) Retire(outdated func(*config.Endpoint) bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for key, c := range p.clients {
		if outdated(&c.endpoint) {
			p.dropLocked(key)
		}
	}
}

func (p *Pool) dropLocked(key clientKey) {
	if c := p.clients[key]; c != nil && c.current != nil {
		c.current.retireLocked()
	}
	delete(p.clients, key)
	delete(p.keysOf[key.account], key)
	if len(p.keysOf[key.account]) == 0 {
		delete(p.keysOf, key.account)
	}
}

// cleanUp closes idle connections, and forgets the clients of accounts that have left.
func (p *Pool) cleanUp() {
	forgetting := time.NewTicker(p.opts.Limits.IdleTimeout)
	defer forgetting.Stop()
	for {
		select {
		case <-time.After(p.retireIdle()):
		case <-p.needsRoom:
		case <-forgetting.C:
			p.forgetUnused()
		case <-p.ctx.Done():
			return
		}
	}
}

func (p *Pool) forgetUnused() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for key, c := range p.clients {
		if c.current == nil && time.Since(c.lastAsked) > max(p.opts.Limits.IdleTimeout, c.endpoint.CatalogTTL) {
			p.dropLocked(key)
		}
	}
	maps.DeleteFunc(p.restarted, func(key clientKey, r *restart) bool {
		return key.account != "" && p.keysOf[key.account] == nil && time.Since(r.used) > restartMemory
	})
	p.forgetShares()
}

func isClosed(signal <-chan struct{}) bool {
	select {
	case <-signal:
		return true
	default:
		return false
	}
}
