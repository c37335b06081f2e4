package gateway

import (
	"cmp"
	"context"
	"reflect"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcprt/mcprt/internal/core"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/text/rawjson"
)

// capabilities returns what the gateway offers. It cannot wait to see what its servers have.
func capabilities() *mcp.ServerCapabilities {
	return &mcp.ServerCapabilities{
		Tools:       &mcp.ToolCapabilities{ListChanged: true},
		Prompts:     &mcp.PromptCapabilities{ListChanged: true},
		Resources:   &mcp.ResourceCapabilities{ListChanged: true, Subscribe: true},
		Completions: &mcp.CompletionCapabilities{},
		Extensions:  map[string]any{core.AppsExtension: map[string]any{"mimeTypes": []string{core.AppType}}, core.TasksExtension: struct{}{}},
	}
}

// receive answers what concerns the integrations, and leaves the rest of the protocol to the SDK.
func (c *client) receive(next mcp.MethodHandler) mcp.MethodHandler {
	return func(ctx context.Context, method string, req mcp.Request) (mcp.Result, error) {
		switch req := req.(type) {
		case *mcp.ServerRequest[*mcp.InitializeParams]:
			return c.initialize(ctx, req, func() (mcp.Result, error) { return next(ctx, method, req) })
		case *mcp.ServerRequest[*mcp.DiscoverParams]:
			// Given a version, the SDK takes a probe for the handshake. It would then refuse
			// the initialize of a client that has not waited for the answer.
			abilities := abilitiesOf(req.ClientCapabilities())
			delete(req.Params.Meta, mcp.MetaKeyProtocolVersion)
			result, err := next(ctx, method, req)
			if found, ok := result.(*mcp.DiscoverResult); ok && err == nil {
				found.Instructions, found.CacheScope = c.instructions(ctx, abilities), "private"
			}
			return result, err
		case *mcp.RootsListChangedRequest:
			c.peerOf(req.Session).forgetRoots()
		}
		area, _, _ := strings.Cut(method, "/")
		if !slices.Contains([]string{"tools", "resources", "prompts", "completion", "tasks", "subscriptions"}, area) {
			return next(ctx, method, req)
		}

		r, err := c.newRequest(ctx, req)
		if err != nil {
			return nil, err
		}
		if req.GetExtra() == nil { // over HTTP, httpHandler has counted the request already
			count, key, limit := c.gaugeFor(method)
			if !count.enter(limit) {
				if method == methodCall {
					r.asked.Method = core.CallTool
				}
				return orError(r.fail(ctx, fault.New(fault.Capacity, "this client has its %s of %d in use", key, limit)))
			}
			defer count.leave()
		}
		if listen, ok := req.(*mcp.SubscriptionsListenRequest); ok {
			return r.listen(ctx, listen, func(ctx context.Context) (mcp.Result, error) { return next(ctx, method, req) })
		}
		return orError(r.traced(ctx, method, func(ctx context.Context) (*rawResult, error) { return r.serve(ctx, method, req) }))
	}
}

// orError keeps a nil *rawResult from passing for a result.
func orError(result *rawResult, err error) (mcp.Result, error) {
	if err != nil {
		return nil, err
	}
	return result, nil
}

// A described request is any *mcp.ServerRequest.
type described interface {
	ProtocolVersion() string
	ClientCapabilities() *mcp.ClientCapabilities
	ClientInfo() *mcp.Implementation
}

func (c *client) newRequest(ctx context.Context, req mcp.Request) (_ *request, err error) {
	r := &request{
		client: c, session: req.GetSession().(*mcp.ServerSession),
		protocol: req.(described).ProtocolVersion(), capabilities: req.(described).ClientCapabilities(),
	}
	r.conversation, r.program = c.conversationOf(r.session), cmp.Or(req.(described).ClientInfo(), &mcp.Implementation{}).Name
	if extra := req.GetExtra(); extra != nil {
		r.isUnstreamed = extra.Header.Get(streamsHeader) == "false"
	}
	var meta mcp.Meta
	if params := req.GetParams(); params != nil && !reflect.ValueOf(params).IsNil() {
		meta = params.GetMeta()
	}
	r.progressToken, r.parent = meta["progressToken"], parentOf(req.GetExtra(), meta)
	r.via, err = c.gateway.extend(viaOf(meta))
	if _, isCall := req.(*mcp.CallToolRequest); isCall { // a call does not say whom it has come through
		r.via = c.via()
	}
	if err == nil && r.protocol < modernProtocol && abilitiesOf(r.capabilities).Roots {
		r.view = c.peerOf(r.session).viewWithRoots(ctx)
	} else {
		r.view = c.sharedView(r.capabilities)
	}
	return r, err
}

// serve answers a request by its type.
func (r *request) serve(ctx context.Context, method string, req mcp.Request) (*rawResult, error) {
	switch req := req.(type) {
	case *mcp.ListToolsRequest:
		return r.listTools(ctx, req)
	case *mcp.ListResourcesRequest:
		return r.listItems(ctx, core.ListResources, cmp.Or(req.Params, &mcp.ListResourcesParams{}).Cursor)
	case *mcp.ListResourceTemplatesRequest:
		return r.listItems(ctx, core.ListTemplates, cmp.Or(req.Params, &mcp.ListResourceTemplatesParams{}).Cursor)
	case *mcp.ListPromptsRequest:
		return r.listItems(ctx, core.ListPrompts, cmp.Or(req.Params, &mcp.ListPromptsParams{}).Cursor)
	case *mcp.CallToolRequest:
		p := req.Params
		r.asked, r.state, r.answers = core.Request{Method: core.CallTool, Name: p.Name, Arguments: p.Arguments}, p.RequestState, unwrapAnswers(p.InputResponses)
		return r.callTool(ctx)
	case *mcp.ReadResourceRequest:
		p := req.Params
		r.asked, r.state, r.answers = core.Request{Method: core.ReadResource, Name: p.URI}, p.RequestState, unwrapAnswers(p.InputResponses)
		return r.run(ctx)
	case *mcp.GetPromptRequest:
		p := req.Params
		r.asked, r.state, r.answers = core.Request{Method: core.GetPrompt, Name: p.Name}, p.RequestState, unwrapAnswers(p.InputResponses)
		if p.Arguments != nil {
			r.asked.Arguments, _ = rawjson.Marshal(p.Arguments) // strings always encode
		}
		return r.run(ctx)
	case *mcp.CompleteRequest:
		return r.complete(ctx, req.Params)
	case *mcp.SubscribeRequest:
		if err := r.subscribe(req.Params.URI); err != nil {
			return nil, err
		}
		return complete(r.protocol, nil), r.shareSubscription(ctx, req.Params.URI, true)
	case *mcp.UnsubscribeRequest:
		r.client.peerOf(r.session).unsubscribe(req.Params.URI)
		return complete(r.protocol, nil), r.shareSubscription(ctx, req.Params.URI, false)
	case *mcp.ServerRequest[*taskParams]:
		return r.serveTask(method, req)
	}
	return nil, &jsonrpc.Error{Code: jsonrpc.CodeMethodNotFound, Message: "the gateway does not offer " + method}
}

func (r *request) complete(ctx context.Context, p *mcp.CompleteParams) (*rawResult, error) {
	if p.Ref == nil {
		return nil, invalidParams("the request has no ref")
	}
	r.asked = core.Request{Method: core.CompletePrompt, Name: p.Ref.Name}
	if p.Ref.Type == "ref/resource" {
		r.asked = core.Request{Method: core.CompleteTemplate, Name: p.Ref.URI}
	}
	r.asked.Arguments = core.CompletionArguments(p.Argument.Name, p.Argument.Value, cmp.Or(p.Context, &mcp.CompleteContext{}).Arguments)
	return r.start(ctx, state{})
}

// initialize makes the older handshake, and counts any session that it opens.
func (c *client) initialize(ctx context.Context, req *mcp.ServerRequest[*mcp.InitializeParams], bySDK func() (mcp.Result, error)) (mcp.Result, error) {
	p := req.Params
	// A request's ProtocolVersion is the version that was asked for here, not the version agreed.
	p.ProtocolVersion = agreedProtocol(p.ProtocolVersion)
	if req.Session.ID() != "" && c.gateway.roaming == nil { // a stored session is counted before its handshake
		if err := c.sessions.add(c.ctx, req.Session, core.NewConversation(c.gateway.labels), nil, c.gateway.settings.Load().MaxSessions); err != nil {
			return nil, err
		}
	}
	if req.Session.InitializeParams() == nil { // the SDK refuses a second handshake, which some clients make
		if _, err := bySDK(); err != nil {
			return nil, err
		}
	}
	abilities, offered := abilitiesOf(p.Capabilities), capabilities()
	delete(offered.Extensions, core.TasksExtension) // it belongs to 2026-07-28
	if !abilities.Apps {                            // some older clients refuse a member that they do not know
		offered.Extensions = nil
	}
	return &mcp.InitializeResult{ProtocolVersion: p.ProtocolVersion, ServerInfo: implementation(), Capabilities: offered, Instructions: c.instructions(ctx, abilities)}, nil
}

// agreedProtocol returns the revision of a session whose client has asked for this one.
func agreedProtocol(asked string) string {
	if asked >= modernProtocol || !slices.Contains(mcp.SupportedProtocolVersions(), asked) {
		return sessionProtocol
	}
	return asked
}

func (c *client) instructions(ctx context.Context, abilities core.Abilities) string {
	if c.hasNothing() {
		return ""
	}
	return c.loginInstructions(ctx) + c.session.Load().With(c.usable(abilities), core.Program{}).Instructions(ctx)
}
