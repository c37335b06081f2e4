package upstream

import (
	"cmp"
	"slices"
	"time"

	"github.com/mcprt/mcprt/internal/files/diskcache"
)

// This file is about the state that a server may hold for a connection, such as a browser's page.

// holdsState reports whether closing an open connection might lose something. That is so if
// the connection has run a tool, and has a process or a session of its own.
func (conn *connection) holdsState() bool {
	s := conn.session
	return conn.ranTool.Load() && (s.child != nil || s.side != nil || s.stream != nil)
}

// isKept reports whether the connection outlasts the idle timeout. The pool's mutex is held.
func (conn *connection) isKept() bool {
	keep := conn.client.pool.opts.Keep
	return keep != nil && conn.holdsState() && keep(conn.client.endpoint.Account, conn.client.abilities.roots)
}

func (conn *connection) yields() bool {
	yields := conn.client.pool.opts.Yields
	return yields != nil && yields(conn.client.endpoint.Account)
}

// expectsState reports whether the user expects the server's state to last between calls.
// keep_alive does not apply with a token_command, because commands never share such a connection.
func (c *Client) expectsState() bool {
	e := &c.endpoint
	return e.KeepAlive && len(e.TokenCommand) == 0 || e.Command != "" && c.pool.opts.Keep != nil
}

// restartMemory is how long after its last call an account that has left is still told of a restart.
const restartMemory = 24 * time.Hour

// A restart is what the pool remembers of a server whose state is meant to last.
type restart struct {
	untold bool // from when a new session runs a tool until a caller is told
	used   time.Time
}

// noteToolCall records that a tool call is about to be sent on the connection.
func (conn *connection) noteToolCall() {
	c, p := conn.client, conn.client.pool
	e := &c.endpoint
	if conn.ranTool.Swap(true) || !conn.holdsState() || !c.expectsState() {
		return
	}
	// With keep_alive, an earlier daemon may have run this server. Only a mark on disk shows that.
	usedBefore := false
	if e.KeepAlive && p.opts.Keep == nil {
		mark := diskcache.At[bool](p.opts.CacheDir, e.Lineage()+".used")
		usedBefore, _ = mark.Load()
		mark.Store(true)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	key := clientKey{e.Lineage(), e.Account, c.abilities}
	_, known := p.restarted[key]
	p.restarted[key] = &restart{untold: usedBefore || known, used: time.Now()}
}

// restarted reports, once, that a server whose state was meant to last has started
// afresh since it ran a tool.
func (c *Client) restarted() bool {
	if !c.expectsState() {
		return false
	}
	c.pool.mu.Lock()
	defer c.pool.mu.Unlock()
	key := clientKey{c.endpoint.Lineage(), c.endpoint.Account, c.abilities}
	r := c.pool.restarted[key]
	if r == nil {
		return false
	}
	untold := r.untold
	*r = restart{used: time.Now()}
	return untold
}

// A Connection describes an open connection.
type Connection struct {
	Server  string `json:"server"`
	Account string `json:"account,omitempty"`
	// Dir and PID are zero unless the server is a child process.
	Dir string `json:"cwd,omitempty"`
	PID int    `json:"pid,omitempty"`
	// Used is when a call last ended on the connection, or the present if a call is under way.
	Used time.Time `json:"used"`
}

// Connections lists the open connections, sorted by server.
func (p *Pool) Connections() (open []Connection) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for conn := range p.admitted {
		if conn.session == nil || isClosed(conn.retired) {
			continue
		}
		e := &conn.client.endpoint
		described := Connection{Server: e.Name, Account: e.Account, Used: conn.used}
		if child := conn.session.child; child != nil {
			described.Dir, described.PID = e.Dir, child.process.PID()
		}
		if conn.busy > 0 {
			described.Used = time.Now()
		}
		open = append(open, described)
	}
	slices.SortFunc(open, func(a, b Connection) int {
		return cmp.Or(cmp.Compare(a.Server, b.Server), cmp.Compare(a.Account, b.Account), cmp.Compare(a.PID, b.PID))
	})
	return open
}
