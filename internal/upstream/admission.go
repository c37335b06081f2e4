package upstream

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/mcprt/mcprt/internal/config"
	"github.com/mcprt/mcprt/internal/fault"
)

// This file decides which connections the pool has room for.

// serverShare limits one server's part of the pool, if there are other servers. A server may hold
// four times as many connections as the pool has free places. Its connections that are still
// opening may number a quarter of the free places. A connection with a call under way cannot be
// evicted, so without these limits a server that never answers would come to fill the pool.
const serverShare = 4

// A share is what one server has of the pool, for all accounts.
type share struct {
	held     int       // connections that are opening, open or closing
	opening  int       // connections that are still opening
	opened   time.Time // when a connection last opened
	expected bool      // it is kept while unused
}

// Expect tells the pool of a server that may need connections later, so that others leave it room.
func (p *Pool) Expect(server string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.shareOf(server).expected = true
}

// shareName returns whose share an endpoint's connections count toward. All the servers of a
// tenant have one share, so a tenant gets no more of the pool by adding servers.
func shareName(e *config.Endpoint) string { return cmp.Or(e.Tenant, e.Name) }

// forgetShares forgets the shares that only clients who have left had. p.mu is held.
func (p *Pool) forgetShares() {
	inUse := map[string]bool{}
	for _, c := range p.clients {
		inUse[shareName(&c.endpoint)] = true
	}
	maps.DeleteFunc(p.shares, func(name string, s *share) bool { return !s.expected && s.held == 0 && !inUse[name] })
}

func (p *Pool) shareOf(server string) *share {
	if p.shares[server] == nil {
		p.shares[server] = &share{}
	}
	return p.shares[server]
}

// admit waits until there is room for conn. The caller must then call leave,
// even after a failure.
func (p *Pool) admit(conn *connection) *failure {
	p.mu.Lock()
	p.queue = append(p.queue, conn)
	p.admitQueued()
	p.mu.Unlock()
	if isClosed(conn.admitted) {
		return nil
	}
	select {
	case p.needsRoom <- struct{}{}:
	default:
	}
	for queued, wait := time.Now(), p.opts.Limits.MaxWait; wait > 0; wait = p.waitLeft(conn, queued) {
		select {
		case <-conn.admitted:
			return nil
		case <-p.ctx.Done():
			return &failure{Error: errClosed}
		case <-time.After(wait):
		}
	}
	return &failure{Error: p.fullError(conn)}
}

// waitLeft returns how much longer a queued connection may wait. The wait starts anew whenever
// another connection to the same server opens. If the pool has room, the connection is waiting
// only for those other connections, and it may do so for the whole connect_timeout.
func (p *Pool) waitLeft(conn *connection, queued time.Time) time.Duration {
	left := p.opts.Limits.MaxWait - p.sinceOpened(conn)
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.admitted[conn] || p.hasRoom(conn) {
		return max(left, conn.client.endpoint.ConnectTimeout-time.Since(queued))
	}
	return left
}

// sinceOpened returns how long ago any connection to conn's server opened.
func (p *Pool) sinceOpened(conn *connection) time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	return time.Since(conn.share.opened)
}

func (p *Pool) fullError(conn *connection) *fault.Error {
	p.mu.Lock()
	defer p.mu.Unlock()
	limits := p.opts.Limits
	e := fault.New(fault.Capacity, "all %d connections have been busy for %s", limits.MaxConnections, limits.MaxWait)
	if len(p.admitted) < limits.MaxConnections {
		e = fault.New(fault.Capacity, "the server's share of the connections, %d of %d, has been busy for %s", conn.share.held, limits.MaxConnections, limits.MaxWait)
	}
	return e.WithFix(fault.Fix{
		Advice:     "try again, run fewer agents at once, or raise the gateway's max_connections",
		ForProgram: "try again, run fewer agents at once, or raise the gateway's max_connections or a program's Options.Pool.MaxConnections",
	})
}

func (p *Pool) leave(conn *connection) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.admitted[conn] {
		conn.share.held--
	}
	delete(p.admitted, conn)
	p.queue = slices.DeleteFunc(p.queue, func(queued *connection) bool { return queued == conn })
	p.admitQueued()
}

// admitQueued admits as many queued connections as there is room for, oldest first. A server with
// too many connections that are still opening gets no more, even if there is room.
func (p *Pool) admitQueued() {
	p.queue = slices.DeleteFunc(p.queue, func(conn *connection) bool {
		if !p.hasRoom(conn) || len(p.shares) > 1 && conn.share.opening*serverShare > p.spare() {
			return false
		}
		p.admitted[conn] = true
		conn.share.held++
		conn.share.opening++
		close(conn.admitted)
		return true
	})
}

// spare returns how many places would be free after one more connection.
func (p *Pool) spare() int { return p.opts.Limits.MaxConnections - len(p.admitted) - 1 }

func (p *Pool) hasRoom(conn *connection) bool {
	return p.spare() >= 0 && (len(p.shares) <= 1 || conn.share.held <= serverShare*p.spare())
}

// retireIdle retires the connections that have been idle too long, and as many more
// as the queue needs. It returns how soon to look again.
func (p *Pool) retireIdle() time.Duration {
	// A call often follows a listing at once, and should not lose the connection in between.
	const minIdle = 25 * time.Millisecond
	p.mu.Lock()
	defer p.mu.Unlock()
	// A queued connection that has room is waiting only for its server to answer.
	waiting := slices.DeleteFunc(slices.Clone(p.queue), p.hasRoom)
	needed, next := len(waiting), p.opts.Limits.IdleTimeout
	var stateless, stateful []*connection
	for conn := range p.admitted {
		switch {
		case conn.busy > 0:
		case isClosed(conn.retired):
			needed--
		case conn.session == nil: // it is still opening
		case conn.holdsState():
			stateful = append(stateful, conn)
		default:
			stateless = append(stateless, conn)
		}
	}
	byLastUse := func(a, b *connection) int { return a.used.Compare(b.used) }
	slices.SortFunc(stateless, byLastUse)
	slices.SortFunc(stateful, byLastUse)
	for _, conn := range append(stateless, stateful...) {
		age, kept := time.Since(conn.used), conn.isKept()
		// An HTTP server may end a session at any time, so even a kept HTTP connection may be evicted.
		evict := needed > 0 && age >= minIdle && p.mayEvict(conn, waiting) && (!kept || conn.session.child == nil || conn.yields())
		if evict || !kept && age >= p.opts.Limits.IdleTimeout {
			conn.retireLocked()
			needed--
		} else if !kept {
			next = min(next, p.opts.Limits.IdleTimeout-age)
		}
	}
	if len(p.queue) > 0 {
		return min(next, minIdle)
	}
	return next
}

// mayEvict reports whether an idle connection should make room for a queued connection. A connection
// that holds state stays if each waiting server has a quarter of the pool already, and more than the idle
// connection's server has. Such a server may never answer.
func (p *Pool) mayEvict(idle *connection, queue []*connection) bool {
	many := max(idle.share.held, p.opts.Limits.MaxConnections/serverShare)
	return !idle.holdsState() || slices.ContainsFunc(queue, func(queued *connection) bool { return queued.share.held <= many })
}
