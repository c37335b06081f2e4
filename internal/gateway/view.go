package gateway

import (
	"encoding/json"
	"slices"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcprt/mcprt/internal/core"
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
