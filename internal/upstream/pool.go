package upstream

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/mcprt/mcprt/auth"
	"github.com/mcprt/mcprt/internal/config"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/policies"
)

// Options holds what the clients of one pool share.
type Options struct {
	// Transport makes HTTP requests. See [NewTransport].
	Transport http.RoundTripper
	// CacheDir, unless empty, keeps catalogues and protocol eras between processes.
	CacheDir string
	// Elicit, unless nil, answers the servers' questions. Otherwise they are declined.
	Elicit Elicit
	// Changed, unless nil, is told that one of an account's servers has other tools.
	// It must not block.
	Changed func(account string)
	Limits  policies.Pool
	Log     *slog.Logger
}

// A User is on whose behalf a client acts, and with what.
type User struct {
	Account auth.Account
	// Tokens is nil if the endpoint holds all the credentials.
	Tokens auth.Provider
	// Identity is that of the tokens, or "" if any will do.
	Identity string
}

// A Pool keeps one client for each endpoint and account, and bounds their
// connections. It is safe for concurrent use.
type Pool struct {
	opts Options

	ctx        context.Context // ends with Close
	cancel     context.CancelFunc
	background sync.WaitGroup
	crowded    chan struct{} // wakes tend

	mu       sync.Mutex
	clients  map[seat]*Client
	admitted map[*connection]bool // opening, open or closing
	queue    []*connection        // waiting for room, oldest first
}

type seat struct{ endpoint, account string }

var errClosed = fault.New(fault.Cancelled, "the runtime is closed")

// NewPool returns an empty pool, which the caller must close.
func NewPool(opts Options) *Pool {
	opts.Limits = opts.Limits.WithDefaults()
	p := &Pool{opts: opts, crowded: make(chan struct{}, 1), clients: map[seat]*Client{}, admitted: map[*connection]bool{}}
	p.ctx, p.cancel = context.WithCancel(context.Background())
	p.background.Go(p.tend)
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

// Client returns the user's client for an endpoint, which must never change. It
// replaces one that has another identity. It does no I/O.
func (p *Pool) Client(e *config.Endpoint, user User) *Client {
	p.mu.Lock()
	defer p.mu.Unlock()
	at := seat{e.Digest, user.Account.Key}
	c := p.clients[at]
	if c == nil || c.endpoint.Identity != user.Identity {
		p.vacate(at)
		c = newClient(p, e, user)
		if changed := p.opts.Changed; changed != nil {
			c.catalog.changed = func() { changed(at.account) }
		}
		p.clients[at] = c
	}
	c.asked = time.Now()
	c.account.Store(&user.Account)
	return c
}

// Identity returns that of the account's client for an endpoint, and whether there is one.
func (p *Pool) Identity(e *config.Endpoint, account string) (string, bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if c := p.clients[seat{e.Digest, account}]; c != nil {
		return c.endpoint.Identity, true
	}
	return "", false
}

// Drop ends the account's session with an endpoint, once its calls have.
func (p *Pool) Drop(e *config.Endpoint, account string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.vacate(seat{e.Digest, account})
}

// Retire is Drop for every account, and every endpoint that is outdated.
func (p *Pool) Retire(outdated func(*config.Endpoint) bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for at, c := range p.clients {
		if outdated(&c.endpoint) {
			p.vacate(at)
		}
	}
}

func (p *Pool) vacate(at seat) {
	if c := p.clients[at]; c != nil && c.current != nil {
		c.current.retireLocked()
	}
	delete(p.clients, at)
}

// admit waits until there is room for conn. The caller must then call dismiss,
// even after a failure.
func (p *Pool) admit(conn *connection) *failure {
	p.mu.Lock()
	p.queue = append(p.queue, conn)
	p.advance()
	p.mu.Unlock()
	if isClosed(conn.admitted) {
		return nil
	}
	select {
	case p.crowded <- struct{}{}:
	default:
	}
	select {
	case <-conn.admitted:
		return nil
	case <-p.ctx.Done():
		return &failure{Error: errClosed}
	case <-time.After(p.opts.Limits.MaxWait):
		return &failure{Error: fault.New(fault.Capacity, "all %d connections have been busy for %s", p.opts.Limits.MaxConnections, p.opts.Limits.MaxWait).
			WithHint("try again, run fewer agents at once, or raise the gateway's max_connections or a program's Options.Pool.MaxConnections")}
	}
}

func (p *Pool) dismiss(conn *connection) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.admitted, conn)
	p.queue = slices.DeleteFunc(p.queue, func(queued *connection) bool { return queued == conn })
	p.advance()
}

// advance admits as many of the queue as there is room for.
func (p *Pool) advance() {
	for ; len(p.queue) > 0 && len(p.admitted) < p.opts.Limits.MaxConnections; p.queue = p.queue[1:] {
		p.admitted[p.queue[0]] = true
		close(p.queue[0].admitted)
	}
}

// tend closes idle connections, and forgets the clients of accounts that have left.
func (p *Pool) tend() {
	forgetting := time.NewTicker(p.opts.Limits.IdleTimeout)
	defer forgetting.Stop()
	for {
		select {
		case <-time.After(p.retireIdle()):
		case <-p.crowded:
		case <-forgetting.C:
			p.forgetUnused()
		case <-p.ctx.Done():
			return
		}
	}
}

// retireIdle retires the connections that have been idle too long, and as many more
// as the queue needs. It returns how soon to look again.
func (p *Pool) retireIdle() time.Duration {
	// A call takes its connection several times, and must not lose it in between.
	const settled = 25 * time.Millisecond
	p.mu.Lock()
	defer p.mu.Unlock()
	needed, next := len(p.queue), p.opts.Limits.IdleTimeout
	var idle []*connection
	for conn := range p.admitted {
		if conn.busy == 0 && isClosed(conn.retired) {
			needed--
		} else if conn.busy == 0 && conn.session != nil {
			idle = append(idle, conn)
		}
	}
	slices.SortFunc(idle, func(a, b *connection) int { return a.used.Compare(b.used) })
	for _, conn := range idle {
		if age := time.Since(conn.used); age >= p.opts.Limits.IdleTimeout || needed > 0 && age >= settled {
			conn.retireLocked()
			needed--
		} else {
			next = min(next, p.opts.Limits.IdleTimeout-age)
		}
	}
	if len(p.queue) > 0 {
		return min(next, settled)
	}
	return next
}

func (p *Pool) forgetUnused() {
	p.mu.Lock()
	defer p.mu.Unlock()
	maps.DeleteFunc(p.clients, func(_ seat, c *Client) bool {
		return c.current == nil && time.Since(c.asked) > max(p.opts.Limits.IdleTimeout, c.endpoint.CatalogTTL)
	})
}

func isClosed(signal <-chan struct{}) bool {
	select {
	case <-signal:
		return true
	default:
		return false
	}
}
