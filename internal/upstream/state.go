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
	return keep != nil && conn.holdsState() && keep(conn.client.endpoint.Account)
}

// promisesState reports whether the user expects the server's state to last between calls.
// Commands never share a connection that has a token_command.
func (c *Client) promisesState() bool {
	e := &c.endpoint
	return e.KeepAlive && len(e.TokenCommand) == 0 || e.Command != "" && c.pool.opts.Keep != nil
}

// noteToolCall records that a tool call is about to be sent on the connection.
func (conn *connection) noteToolCall() {
	c, p := conn.client, conn.client.pool
	e := &c.endpoint
	if conn.ranTool.Swap(true) || !conn.holdsState() || !c.promisesState() {
		return
	}
	// With keep_alive, the earlier server may have been that of a daemon which has ended.
	usedBefore := false
	if e.KeepAlive && p.opts.Keep == nil {
		mark := diskcache.At[bool](p.opts.CacheDir, e.Lineage()+".used")
		usedBefore, _ = mark.Load()
		mark.Store(true)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	at := seat{e.Lineage(), e.Account}
	_, known := p.restarted[at]
	p.restarted[at] = usedBefore || known
}

// restarted reports, once, that a server whose state was meant to last has started
// afresh since it ran a tool.
func (c *Client) restarted() bool {
	if !c.promisesState() {
		return false
	}
	c.pool.mu.Lock()
	defer c.pool.mu.Unlock()
	at := seat{c.endpoint.Lineage(), c.endpoint.Account}
	restarted := c.pool.restarted[at]
	if restarted {
		c.pool.restarted[at] = false
	}
	return restarted
}

// A Connection describes one that is open.
type Connection struct {
	Server  string `json:"server"`
	Account string `json:"account,omitempty"`
	// Dir and PID are those of a stdio server, or else zero.
	Dir string `json:"cwd,omitempty"`
	PID int    `json:"pid,omitempty"`
	// Used is when a call last ended on it, or the present if one is under way.
	Used time.Time `json:"used"`
}

// Connections lists those that are open, by server.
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
