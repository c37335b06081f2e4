// Package core is what every front end of mcprt shares: the command line, the daemon, the
// gateway and the Go API. It has three values, each made once and passed down:
//
//   - A [Core] lives as long as the process. It holds the connections, the compiled guests,
//     the logins and the audit log.
//   - A [Session] is one caller's conversation. It says who calls, from which workspace,
//     under which restrictions, and how the caller's user is asked a question.
//   - A [Call] is one request. It holds the config as it was when the request began, and
//     the integration, server, credential and tool that were resolved from that config.
//
// A context carries only cancellation and the current span.
// Start reading at [Session.Respond], in call.go.
package core

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mcprt/mcprt/auth"
	"github.com/mcprt/mcprt/internal/config"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/guard/approvals"
	"github.com/mcprt/mcprt/internal/guard/flow"
	"github.com/mcprt/mcprt/internal/guests"
	"github.com/mcprt/mcprt/internal/oauth/awake"
	"github.com/mcprt/mcprt/internal/schema"
	"github.com/mcprt/mcprt/internal/upstream"
	"github.com/mcprt/mcprt/internal/upstream/network"
	"github.com/mcprt/mcprt/state"
)

// A Core holds what all sessions share. It is safe for concurrent use.
type Core struct {
	opts     Options // checked, and with its defaults filled in
	given    map[string]givenGuest
	settings map[string]config.GuestSettings // those of the options
	session  *Session
	// homeIsCommands is true if the mcprt command would use the same home.
	homeIsCommands bool

	pool      *upstream.Pool
	oauth     *auth.OAuth
	state     state.Store
	approvals *approvals.Book
	labels    *flow.Store
	guests    *guests.Loader
	public    *network.Public // the transport of tenants' servers
	schemas   schema.Cache
	auditLogs auditLogs
	listeners listeners
	links     links
	logged    recentMessages
	// closeTransport frees the HTTP transport, if the core made it.
	closeTransport func()

	ctx        context.Context // ends with Close
	cancel     context.CancelFunc
	entering   sync.Mutex // keeps a call from beginning while Close does
	calls      sync.WaitGroup
	id         string // the start of its calls' ids
	lastCallID atomic.Uint64
	closed     chan struct{}
	closeErr   error // set before closed is closed
}

// Session returns the session of the process's own user, in the workspace of the options.
// Every other session is derived from it.
func (c *Core) Session() *Session { return c.session }

// A Connection is one account's open session with a server.
type Connection = upstream.Connection

// Connections lists the connections that are open for all accounts, by server.
func (c *Core) Connections() []Connection { return append([]Connection{}, c.pool.Connections()...) }

// Forget frees the connections and catalogues of an account that left at the given time, unless a server holds state for it.
func (c *Core) Forget(account string, left time.Time) { c.pool.Forget(account, left) }

// IsClosed reports whether Close has been called.
func (c *Core) IsClosed() bool { return c.ctx.Err() != nil }

// Close cancels the calls under way, ends the connections, and returns once every child
// process is gone and every refreshed token is saved. If that takes longer than the
// pool's ShutdownTimeout, the work goes on, and another Close waits for it again.
func (c *Core) Close() error {
	c.entering.Lock()
	if !c.IsClosed() {
		c.cancel()
		go c.shutDown()
	}
	c.entering.Unlock()
	timeout := c.opts.Pool.WithDefaults().ShutdownTimeout
	late, cancel := awake.WithTimeout(context.Background(), timeout, nil) // a refresh may be waiting out a Ctrl-Z
	defer cancel()
	select {
	case <-c.closed:
		return c.closeErr
	case <-late.Done():
		return fault.New(fault.Timeout, "the runtime is still closing after %s", timeout).
			WithProgramHint("look for a server or a hook that does not stop; call Close again to wait, or raise Options.Pool.ShutdownTimeout")
	}
}

func (c *Core) shutDown() {
	defer close(c.closed)
	c.pool.Close()
	c.calls.Wait()
	// An issuer may already have spent the old refresh token, so the new one is worth a wait.
	saving, cancel := awake.WithTimeout(context.Background(), time.Minute, context.DeadlineExceeded)
	defer cancel()
	unsaved := c.oauth.Wait(saving)
	c.auditLogs.close()
	c.closeTransport()
	c.closeErr = errors.Join(unsaved, c.guests.Close())
}

// enter registers work that Close must wait for, and returns a context that Close cancels.
func (c *Core) enter(ctx context.Context) (_ context.Context, leave func(), _ error) {
	c.entering.Lock()
	defer c.entering.Unlock()
	if c.IsClosed() {
		return nil, nil, fault.New(fault.Cancelled, "the runtime is closed")
	}
	c.calls.Add(1)
	ctx, cancel := context.WithCancel(ctx)
	stop := context.AfterFunc(c.ctx, cancel)
	return ctx, func() {
		stop()
		cancel()
		c.calls.Done()
	}, nil
}

// Format keeps credentials out of anything that prints a Core.
func (c *Core) Format(f fmt.State, _ rune) { _, _ = fmt.Fprint(f, "mcprt runtime") }
