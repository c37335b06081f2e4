package upstream

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/quota"
)

// A connection is a place in the pool. It starts as one attempt to connect, which any number of
// calls wait for. It then holds the session that the calls share.
type connection struct {
	client *Client
	share  *share

	admitted chan struct{} // closed when the pool has room for the connection
	done     chan struct{} // closed when the attempt to connect has ended
	retired  chan struct{} // closed when no further call may join
	users    sync.WaitGroup
	ranTool  atomic.Bool

	// The pool's mutex guards these fields. session and failed do not change once done is closed.
	session *session
	failed  *failure
	busy    int
	used    time.Time
}

// acquire returns a working session, which the caller must release.
func (c *Client) acquire(ctx context.Context, lease *quota.Lease) (*session, *failure) {
	for ctx.Err() == nil {
		conn := c.join()
		if conn == nil {
			return nil, &failure{Error: errClosed}
		}
		if failed := conn.await(ctx, lease); failed != nil {
			conn.release()
			return nil, failed
		}
		if !c.isHung(ctx, conn.session) {
			return conn.session, nil
		}
		if ctx.Err() == nil {
			conn.retire()
		}
		conn.release()
	}
	return nil, &failure{Error: fault.Interrupted(ctx)}
}

// join returns the client's connection, which the caller must release, or nil once
// the pool is closed.
func (c *Client) join() *connection {
	p := c.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.ctx.Err() != nil {
		return nil
	}
	if c.current == nil {
		c.current = &connection{client: c, share: p.shareOf(c.endpoint.Name), admitted: make(chan struct{}), done: make(chan struct{}), retired: make(chan struct{})}
		p.background.Go(c.current.serve)
	}
	c.current.busy++
	c.current.users.Add(1)
	return c.current
}

// await waits for the session. A call that waits for a silent HTTP server gives up early if other
// calls need its memory. It does not for a stdio server, which is often just slow to start.
func (conn *connection) await(ctx context.Context, lease *quota.Lease) *failure {
	p := conn.client.pool
	for !isClosed(conn.done) {
		select {
		case <-conn.done:
		case <-ctx.Done():
			return &failure{Error: fault.Interrupted(ctx)}
		case <-time.After(p.opts.Limits.MaxWait):
			if conn.client.endpoint.URL != "" && p.sinceOpened(conn) > p.opts.Limits.MaxWait && lease.IsWanted() {
				return &failure{Error: fault.New(fault.Capacity, "the server has not answered for %s, and other calls are waiting for memory", p.opts.Limits.MaxWait).
					WithHint("try again, or check that the server is running")}
			}
		}
	}
	if conn.session == nil {
		return new(*conn.failed)
	}
	return nil
}

func (conn *connection) release() {
	conn.client.pool.mu.Lock()
	defer conn.client.pool.mu.Unlock()
	conn.busy, conn.used = conn.busy-1, time.Now()
	conn.users.Done()
}

// retire makes the next call connect again. Calls under way keep the session.
func (conn *connection) retire() {
	conn.client.pool.mu.Lock()
	defer conn.client.pool.mu.Unlock()
	conn.retireLocked()
}

func (conn *connection) retireLocked() {
	if conn.client.current == conn {
		conn.client.current = nil
		close(conn.retired)
	}
}

// serve connects, and closes the session once it is retired and unused.
func (conn *connection) serve() {
	c, p := conn.client, conn.client.pool
	defer p.leave(conn)
	var s *session
	failed := p.admit(conn)
	began := time.Now()
	if failed == nil {
		s, failed = c.connect()
	}
	if failed != nil {
		conn.finishOpening(nil, failed)
		return
	}
	s.connection, s.inbox.opened = conn, time.Now()
	s.inbox.roots.settling = settlingAfter(time.Since(began))
	unsubscribe := c.subscribe(s)
	conn.finishOpening(s, nil)
	select {
	case <-conn.retired:
	case <-s.lost():
		conn.retire()
	case <-p.ctx.Done():
		conn.retire()
	}
	unsubscribe()
	conn.users.Wait()
	s.close()
}

// finishOpening tells the waiting calls how the attempt to connect has ended.
func (conn *connection) finishOpening(s *session, failed *failure) {
	conn.client.pool.mu.Lock()
	defer conn.client.pool.mu.Unlock()
	conn.session, conn.failed, conn.used = s, failed, time.Now()
	if failed != nil {
		conn.retireLocked()
	} else {
		conn.share.opened = conn.used
	}
	if p := conn.client.pool; p.admitted[conn] {
		conn.share.opening--
		p.admitQueued()
	}
	close(conn.done)
}
