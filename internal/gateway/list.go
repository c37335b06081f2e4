package gateway

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"slices"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcprt/mcprt/internal/text/rawjson"
)

// A listing tracks a client's list of tools, to tell the client when the list changes.
type listing struct {
	watching sync.Once
	stale    chan struct{} // wakes announce

	mu      sync.Mutex
	via     []string // the gateways that its last tools/list over stdio came through
	digest  []byte   // of the last list, or nil
	changed bool     // the list has changed, and the client has yet to be told
}

func (c *client) listTools(ctx context.Context, req *mcp.ListToolsRequest) (mcp.Result, error) {
	var callers []string
	if req.Params != nil {
		if req.Params.Cursor != "" {
			return nil, invalidParams("the cursor is not valid: the list has one page")
		}
		callers = viaOf(req.Params.Meta)
	}
	via, err := c.gateway.extend(callers)
	if err != nil {
		return nil, err
	}
	if req.Extra == nil {
		c.listing.mu.Lock()
		c.listing.via = callers
		c.listing.mu.Unlock()
	}
	c.watchTools()
	tools, err := c.list(ctx, via)
	if err != nil {
		return nil, err
	}
	// mcprt's commands share their catalogues with its gateway, so they get the marks too.
	info := req.ClientInfo()
	marked := len(callers) > 0 || info != nil && info.Name == "mcprt"
	definitions := make([]json.RawMessage, len(tools))
	for i, tool := range tools {
		if marked {
			tool = c.gateway.mark(tool)
		}
		definitions[i] = tool.JSON()
	}
	members := rawjson.Object{{Name: "tools", Value: rawjson.Array(definitions)}}
	if req.ProtocolVersion() >= modernProtocol {
		members = append(members,
			rawjson.Member{Name: "ttlMs", Value: json.RawMessage("0")}, rawjson.Member{Name: "cacheScope", Value: json.RawMessage(`"private"`)})
	}
	return complete(req.ProtocolVersion(), members), nil
}

// list returns the client's tools. If they have changed, all its sessions are told,
// since its other sessions hold an older list.
func (c *client) list(ctx context.Context, via []string) ([]rawjson.Object, error) {
	tools, err := c.session.Load().Offer(ctx, via...)
	if err != nil {
		return nil, err
	}
	var definitions []rawjson.Object
	hash := sha256.New()
	for _, tool := range tools {
		if d := definition(tool); !slices.Contains(marksOf(d), c.gateway.id) {
			definitions = append(definitions, d)
			hash.Write(d.JSON())
		}
	}
	l, digest := &c.listing, hash.Sum(nil)
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.digest != nil && !slices.Equal(l.digest, digest) {
		l.changed = true
		c.recheck()
	}
	l.digest = digest
	return append(definitions, readResultDefinition()), nil
}

// via returns the chain of gateways to name when this gateway lists tools for its own use.
func (c *client) via() []string {
	c.listing.mu.Lock()
	defer c.listing.mu.Unlock()
	return append(slices.Clip(c.listing.via), c.gateway.id)
}

// watchTools starts to watch the client's tools. Only its first call does anything.
func (c *client) watchTools() {
	c.listing.watching.Do(func() { go c.announce(c.account.Changes(c.ctx)) })
}

// recheck says that the client's tools may have changed. It does not wait.
func (c *client) recheck() {
	select {
	case c.listing.stale <- struct{}{}:
	default:
	}
}

// announce lists again whenever the tools may have changed, and tells the client if they have.
func (c *client) announce(changes <-chan struct{}) {
	for l := &c.listing; ; {
		select {
		case <-c.ctx.Done():
			return
		case <-changes:
		case <-l.stale:
		}
		if c.isConnected() { // or else it would start servers for nobody
			_, _ = c.list(c.ctx, c.via()) // the client's own listing reports a failure
		}
		l.mu.Lock()
		changed := l.changed
		l.changed = false
		l.mu.Unlock()
		if changed {
			c.notify()
		}
	}
}

func (c *client) isConnected() bool {
	for range c.server.Sessions() {
		return true
	}
	return false
}

// notify tells each session on a goroutine of its own, as a session may have stopped reading.
func (c *client) notify() {
	for session := range c.server.Sessions() {
		switch params := session.InitializeParams(); {
		case params == nil:
		case params.ProtocolVersion >= modernProtocol:
			go session.NotifyToolListChanged(c.ctx, nil) //nolint:errcheck // a client that has gone needs no notice
		default:
			notice := &mcp.ServerRequest[*mcp.ToolListChangedParams]{Session: session, Params: &mcp.ToolListChangedParams{}}
			go c.send(c.ctx, "notifications/tools/list_changed", notice) //nolint:errcheck // likewise
		}
	}
}
