package upstream

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcprt/mcprt/internal/fault"
)

// A session is one handshake with a server, shared by every call.
type session struct {
	mcp   *mcp.ClientSession
	wire  *wire
	child *stdioConn  // nil over HTTP
	side  *sideStream // or nil

	// suspect is set when a stdio server was left with an unanswered request.
	// One that serves a request at a time may never answer another.
	suspect atomic.Bool
	retired chan struct{} // closed when no further call may use the session
	users   sync.WaitGroup
}

func (s *session) release() { s.users.Done() }

func (s *session) close() {
	if s.side != nil {
		s.side.close()
	}
	s.wire.inbox.close()
	if s.mcp != nil {
		_ = s.mcp.Close()
	}
	if s.child != nil {
		s.child.stop()
	}
}

// An attempt is one effort to connect, which any number of calls wait for.
type attempt struct {
	done    chan struct{}
	session *session // set under Client.mu
	failed  *failure
}

// acquire returns a working session, which the caller must release.
func (c *Client) acquire(ctx context.Context) (*session, *failure) {
	for {
		s, a := c.join()
		switch {
		case s != nil && (!s.suspect.Load() || c.responds(ctx, s)):
			return s, nil
		case s != nil:
			if ctx.Err() == nil {
				c.retire(s)
			}
			s.release()
		case a == nil:
			return nil, &failure{Error: fault.New(fault.Cancelled, "the runtime is closed")}
		default:
			select {
			case <-a.done:
				if a.failed != nil {
					return nil, new(*a.failed)
				}
			case <-ctx.Done():
			}
		}
		if ctx.Err() != nil {
			return nil, &failure{Error: fault.Interrupted(ctx)}
		}
	}
}

// join returns the open session, or else the attempt to wait for, or neither
// once the client is closed.
func (c *Client) join() (*session, *attempt) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.ctx.Err() != nil {
		return nil, nil
	}
	if c.current == nil {
		a := &attempt{done: make(chan struct{})}
		c.current = a
		c.background.Go(func() { c.serve(a) })
	}
	if s := c.current.session; s != nil {
		s.users.Add(1)
		return s, nil
	}
	return nil, c.current
}

// serve connects, and closes the session once it is retired and unused.
func (c *Client) serve(a *attempt) {
	s, failed := c.connect()
	c.mu.Lock()
	a.session, a.failed = s, failed
	if failed != nil {
		c.current = nil
	}
	c.mu.Unlock()
	close(a.done)
	if failed != nil {
		return
	}
	select {
	case <-s.retired:
	case <-c.ctx.Done():
		c.retire(s)
	}
	s.users.Wait()
	s.close()
}

// Disconnect ends the session once the calls under way have. A later call would
// connect again.
func (c *Client) Disconnect() {
	c.mu.Lock()
	a := c.current
	open := a != nil && a.session != nil
	c.mu.Unlock()
	if open {
		c.retire(a.session)
	}
}

// retire makes the next call connect again. Calls under way keep the session.
func (c *Client) retire(s *session) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.current != nil && c.current.session == s {
		c.current = nil
		close(s.retired)
	}
}

// responds reports whether a suspect server answers anything at all.
func (c *Client) responds(ctx context.Context, s *session) bool {
	ctx, cancel := context.WithTimeout(ctx, c.patience())
	defer cancel()
	var err error
	if s.wire.modern() {
		_, err = s.mcp.Discover(ctx, nil)
	} else {
		err = s.mcp.Ping(ctx, nil)
	}
	if _, answered := errors.AsType[*serverError](err); err != nil && !answered {
		return false
	}
	s.suspect.Store(false)
	return true
}
