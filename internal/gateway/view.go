package gateway

import (
	"context"
	"encoding/json"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcprt/mcprt/internal/core"
	"github.com/mcprt/mcprt/internal/text/rawjson"
)

// A view is the integrations as they appear to a program with certain abilities. A server
// is told of those abilities, and may offer other tools for them.
type view struct {
	client    *client
	abilities core.Abilities
	digest    []byte // of its last list of tools, or nil; client.listing.mu guards it

	mu            sync.Mutex
	program       core.Program // zero unless it is one older session's view
	base, derived *core.Session
}

// session returns the view's session, under the client's present restriction.
func (v *view) session() *core.Session {
	base := v.client.session.Load()
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.base != base {
		v.base, v.derived = base, base.With(v.abilities, v.program)
	}
	return v.derived
}

func (v *view) setRoots(roots json.RawMessage) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.program.Roots, v.base = roots, nil
}

// abilitiesOf reads a client's capabilities, which may be nil.
func abilitiesOf(declared *mcp.ClientCapabilities) core.Abilities {
	if declared == nil {
		return core.Abilities{}
	}
	return core.Abilities{
		Roots:    declared.RootsV2 != nil,
		Sampling: declared.Sampling != nil, SamplingTools: declared.Sampling != nil && declared.Sampling.Tools != nil,
		Apps: declared.Extensions[core.AppsExtension] != nil,
	}
}

// usable returns those of a program's abilities that servers can use through the gateway.
func (c *client) usable(abilities core.Abilities) core.Abilities {
	abilities.Apps = abilities.Apps && !c.gateway.opts.Code // a script shows no app
	return abilities
}

// sharedView returns the view of all the client's programs that have these capabilities, and no roots of their own.
func (c *client) sharedView(declared *mcp.ClientCapabilities) *view {
	abilities := c.usable(abilitiesOf(declared))
	known, ok := c.views.Load(abilities)
	if !ok {
		known, _ = c.views.LoadOrStore(abilities, &view{client: c, abilities: abilities})
	}
	return known.(*view)
}

// connectedViews returns the views of the client's open sessions. A nil stands for sessions that have no view yet.
func (c *client) connectedViews() (views []*view) {
	for session := range c.server.Sessions() {
		var v *view
		switch params := session.InitializeParams(); {
		case params == nil:
			continue
		case params.ProtocolVersion < modernProtocol && abilitiesOf(params.Capabilities).Roots:
			v = c.peerOf(session).view.Load()
		default:
			v = c.sharedView(params.Capabilities)
		}
		if !slices.Contains(views, v) {
			views = append(views, v)
		}
	}
	return views
}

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
	const patience = 2 * time.Second // roots that come later count from then on
	p.mu.Lock()
	if p.fetching == nil {
		fetching, done := context.WithTimeout(p.ctx, patience)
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
