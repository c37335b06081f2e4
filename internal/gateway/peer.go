package gateway

import (
	"context"
	"encoding/json"
	"sync"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcprt/mcprt/internal/core"
	"github.com/mcprt/mcprt/internal/text/rawjson"
)

// peers holds what the gateway keeps for a client's sessions from before 2026-07-28.
type peers struct {
	mu        sync.Mutex
	bySession map[*mcp.ServerSession]*peer
}

// A peer is one session that has roots or subscriptions.
type peer struct {
	client  *client
	session *mcp.ServerSession
	ctx     context.Context      // ends with the session
	view    atomic.Pointer[view] // nil until its roots have been asked for

	mu            sync.Mutex
	roots         json.RawMessage
	fetching      context.Context // ends when the roots have come or are late; nil if they must be asked for
	subscriptions map[string]context.CancelFunc
}

func (c *client) peerOf(session *mcp.ServerSession) *peer {
	c.peers.mu.Lock()
	defer c.peers.mu.Unlock()
	if known := c.peers.bySession[session]; known != nil {
		return known
	}
	ctx, end := context.WithCancel(c.ctx)
	p := &peer{client: c, session: session, ctx: ctx, roots: json.RawMessage(`{"roots":[]}`), subscriptions: map[string]context.CancelFunc{}}
	c.peers.bySession[session] = p
	go func() {
		_ = session.Wait() // however the session ends
		end()
		c.peers.mu.Lock()
		defer c.peers.mu.Unlock()
		delete(c.peers.bySession, session)
	}()
	return p
}

// have reports whether a session has the roots.
func (ps *peers) have(roots string) bool {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	for _, p := range ps.bySession {
		p.mu.Lock()
		has := string(p.roots) == roots
		p.mu.Unlock()
		if has {
			return true
		}
	}
	return false
}

func (p *peer) forgetRoots() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.fetching = nil
}

// viewWithRoots returns the session's own view, with its present roots. ctx is a request's,
// whose stream carries any question about them.
func (p *peer) viewWithRoots(ctx context.Context) *view {
	const rootsWait = 2 * time.Second // roots that come later count from then on
	p.mu.Lock()
	if p.fetching == nil {
		fetching, done := context.WithTimeout(p.ctx, rootsWait)
		p.fetching = fetching
		go func() {
			defer done()
			p.fetchRoots(context.WithoutCancel(ctx), fetching)
		}()
	}
	fetching := p.fetching
	p.mu.Unlock()
	<-fetching.Done()

	p.mu.Lock()
	defer p.mu.Unlock()
	if p.view.Load() == nil {
		abilities := p.client.usable(abilitiesOf(p.session.InitializeParams().Capabilities))
		p.view.Store(&view{client: p.client, abilities: abilities, program: core.Program{ID: p.session.ID(), Roots: p.roots}})
	}
	return p.view.Load()
}

// fetchRoots asks for the roots. It drops the answer if the roots have been asked for again.
func (p *peer) fetchRoots(ctx, fetching context.Context) {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	defer context.AfterFunc(p.ctx, cancel)()
	result, err := p.session.ListRoots(ctx, nil)
	if err != nil || result.Roots == nil {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.fetching == fetching || p.fetching == nil {
		p.roots, _ = rawjson.Marshal(result) // it was JSON
		if v := p.view.Load(); v != nil {
			v.setRoots(p.roots)
		}
	}
}
