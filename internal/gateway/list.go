package gateway

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcprt/mcprt/internal/core"
	"github.com/mcprt/mcprt/internal/text/rawjson"
)

// A listing tracks what a client has listed, to tell the client when a list changes.
type listing struct {
	watching sync.Once
	stale    chan struct{} // wakes announce

	hearing      sync.Mutex
	streams      int // that are open for notices
	stopWatching context.CancelFunc

	mu      sync.Mutex
	via     []string    // the gateways that its last tools/list over stdio came through
	listed  core.Change // the lists that it has asked for
	changed core.Change // the lists that have changed, of which it has yet to be told
}

func (r *request) listTools(ctx context.Context, req *mcp.ListToolsRequest) (*rawResult, error) {
	c, callers := r.client, r.via[:len(r.via)-1]
	if req.Params != nil && req.Params.Cursor != "" {
		return nil, invalidParams("the cursor is not valid: the list has one page")
	}
	if req.Extra == nil {
		c.listing.mu.Lock()
		c.listing.via = callers
		c.listing.mu.Unlock()
	}
	c.watch(core.ToolsChanged)
	tools, err := c.list(ctx, r.view, r.caller(), r.via)
	if err != nil {
		return nil, c.account.ForCaller(err)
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
	return cacheable(r.protocol, rawjson.Object{{Name: "tools", Value: rawjson.Array(definitions)}}), nil
}

// listItems answers with a page of resources, templates or prompts.
func (r *request) listItems(ctx context.Context, method core.Method, cursor string) (*rawResult, error) {
	list, _ := method.List()
	r.client.watch(list.Change)
	definitions, next, err := r.caller().ListPage(ctx, method, cursor, r.via...)
	if err != nil {
		return nil, protocolError(r.client.account.ForCaller(err))
	}
	for i, sent := range definitions {
		definitions[i] = itemDefinition(sent, list.Key)
	}
	members := rawjson.Object{{Name: list.Member, Value: rawjson.Array(definitions)}}
	if next != "" {
		members = members.With("nextCursor", rawjson.String(next))
	}
	return cacheable(r.protocol, members), nil
}

// list returns a view's tools. If they have changed, all the client's sessions are told, since the
// others hold an older list. A server that has come or gone brings or takes its other lists too.
func (c *client) list(ctx context.Context, v *view, caller *core.Session, via []string) ([]rawjson.Object, error) {
	var tools []core.Tool
	own := []rawjson.Object{}
	if !c.hasNothing() {
		var err error
		if tools, err = caller.Offer(ctx, via...); err != nil {
			return nil, err
		}
		own = append(own, readResultDefinition())
	}
	var definitions []rawjson.Object
	hash := sha256.New()
	if missing := missingLogins(caller); len(missing) > 0 && c.hasPages() {
		own = append(own, logInDefinition(missing))
		fmt.Fprint(hash, missing)
	}
	for _, tool := range tools {
		if d := definition(tool); !slices.Contains(marksOf(d), c.gateway.id) {
			definitions = append(definitions, d)
			hash.Write(d.JSON())
		}
	}
	l, digest := &c.listing, hash.Sum(nil)
	l.mu.Lock()
	defer l.mu.Unlock()
	if v.digest != nil && !slices.Equal(v.digest, digest) {
		l.changed = core.AllChanged
		c.recheck()
	}
	v.digest = digest
	return append(definitions, own...), nil
}

// via returns the chain of gateways to name when this gateway lists tools for its own use.
func (c *client) via() []string {
	c.listing.mu.Lock()
	defer c.listing.mu.Unlock()
	return append(slices.Clip(c.listing.via), c.gateway.id)
}

// watch notes that the client wants to hear of changes to some lists.
func (c *client) watch(lists core.Change) {
	l := &c.listing
	if c.active == nil {
		l.watching.Do(func() { go c.announce(c.ctx, c.account.Watch(c.ctx, core.AllChanged)) })
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.listed |= lists
}

// hear counts a stream until done is called. An active caller's lists are watched only while it has a stream.
func (c *client) hear() (done func()) {
	l := &c.listing
	if c.active == nil {
		return func() {}
	}
	l.hearing.Lock()
	defer l.hearing.Unlock()
	if l.streams++; l.streams == 1 {
		ctx, stop := context.WithCancel(c.ctx)
		l.stopWatching = stop
		go c.announce(ctx, c.account.Watch(ctx, core.AllChanged))
		l.mu.Lock()
		if l.listed != 0 { // a list may have changed while nobody watched
			c.recheck()
		}
		l.mu.Unlock()
	}
	return func() {
		l.hearing.Lock()
		defer l.hearing.Unlock()
		if l.streams--; l.streams == 0 {
			l.stopWatching()
		}
	}
}

// recheck says that the client's tools may have changed. It does not wait.
func (c *client) recheck() {
	select {
	case c.listing.stale <- struct{}{}:
	default:
	}
}

// announce tells the client of changes. It lists the tools again first, to see whether they differ.
func (c *client) announce(ctx context.Context, watcher *core.Watcher) {
	for l := &c.listing; ; {
		suspected := core.ToolsChanged
		select {
		case <-ctx.Done():
			return
		case <-watcher.C:
			suspected = watcher.Take()
		case <-l.stale:
		}
		if ctx.Err() != nil {
			return
		}
		if suspected&core.ToolsChanged != 0 {
			for _, v := range c.connectedViews() { // any other view would start servers for nobody
				l.mu.Lock()
				if v == nil || v.digest == nil { // there is nothing to compare its tools with
					l.changed |= core.ToolsChanged
				}
				l.mu.Unlock()
				if v != nil {
					_, _ = c.list(c.ctx, v, v.session(), c.via()) // the client's own listing reports a failure
				}
			}
		}
		l.mu.Lock()
		changed := (l.changed | suspected&^core.ToolsChanged) & l.listed
		l.changed = 0
		l.mu.Unlock()
		for session := range c.server.Sessions() {
			if changed != 0 && session.InitializeParams() != nil {
				go c.notify(session, changed) // a session may have stopped reading
			}
		}
	}
}

// notify tells a session which lists have changed. A client that has gone needs no notice.
func (c *client) notify(session *mcp.ServerSession, changed core.Change) {
	tell := func(list core.Change, name string, onSubscriptions func() error) {
		switch {
		case changed&list == 0:
		case session.InitializeParams().ProtocolVersion >= modernProtocol:
			_ = onSubscriptions()
		default:
			c.tell(c.ctx, session, "notifications/"+name+"/list_changed", nil)
		}
	}
	tell(core.ToolsChanged, "tools", func() error { return session.NotifyToolListChanged(c.ctx, nil) })
	tell(core.PromptsChanged, "prompts", func() error { return session.NotifyPromptListChanged(c.ctx, nil) })
	tell(core.ResourcesChanged, "resources", func() error { return session.NotifyResourceListChanged(c.ctx, nil) })
}

// tell sends a notification. A client that has gone needs none.
func (c *client) tell(ctx context.Context, session *mcp.ServerSession, method string, params rawjson.Object) {
	_, _ = c.send(ctx, method, &mcp.ServerRequest[*rawParams]{Session: session, Params: &rawParams{json: params.JSON()}})
}
