package gateway

import (
	"context"
	"encoding/json"
	"net/http"
	"strings"
	"sync/atomic"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcprt/mcprt/internal/config"
	"github.com/mcprt/mcprt/internal/rawjson"
	"github.com/mcprt/mcprt/internal/version"
	"github.com/mcprt/mcprt/policies"
	"github.com/mcprt/mcprt/runtime"
)

// modernProtocol is the first revision without sessions.
const modernProtocol = "2026-07-28"

const methodListen = "subscriptions/listen"

// A client is whoever holds one token, however many programs that is. Each has a
// server of its own, so that no session or notice can cross to another.
type client struct {
	gateway *Gateway
	name    string // "" for the user
	token   tokenDigest
	runtime *runtime.Runtime // as its account has it
	all     *runtime.ToolSet
	tools   atomic.Pointer[runtime.ToolSet] // all, within its restriction

	server              *mcp.Server
	send                mcp.MethodHandler // the server's, without its checks
	stateless, stateful http.Handler

	ctx    context.Context // ends when it is removed, or the gateway stops
	cancel context.CancelFunc

	bodies, requests, streams, calls gauge
	sessions                         sessions
	parked                           parking
	listing                          listing
}

func (g *Gateway) newClient(name string, restriction policies.Restriction) *client {
	c := &client{gateway: g, name: name, runtime: g.runtime}
	if name != "" {
		c.runtime = g.runtime.As(config.ClientAccount(name))
	}
	c.all = g.toolSet(c.runtime)
	c.restrict(restriction)
	c.ctx, c.cancel = context.WithCancel(g.ctx)

	c.server = mcp.NewServer(&mcp.Implementation{Name: "mcprt", Version: version.String()},
		&mcp.ServerOptions{Capabilities: &mcp.ServerCapabilities{Tools: &mcp.ToolCapabilities{ListChanged: true}}})
	c.server.AddReceivingMiddleware(c.receive)
	c.server.AddSendingMiddleware(func(next mcp.MethodHandler) mcp.MethodHandler {
		c.send = next
		return next
	})
	handler := func(stateless bool) http.Handler {
		return mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return c.server }, &mcp.StreamableHTTPOptions{
			Stateless: stateless, PropagateRequestCancellation: true,
			DisableLocalhostProtection: true, MaxRequestBodyBytes: -1, // the front has seen to both
		})
	}
	c.stateless, c.stateful = handler(true), handler(false)

	c.listing.stale = make(chan struct{}, 1)
	return c
}

func (c *client) restrict(restriction policies.Restriction) {
	c.tools.Store(c.all.Narrow(restriction).Lenient(c.gateway.settings.Load().ListTimeout))
}

// dismiss cancels the client's calls, and ends its sessions and streams.
func (c *client) dismiss() {
	c.cancel()
	for session := range c.server.Sessions() {
		go session.Close() // it waits for the answers to be written
	}
}

// receive answers what concerns tools, and leaves the rest of the protocol to the SDK.
func (c *client) receive(next mcp.MethodHandler) mcp.MethodHandler {
	return func(ctx context.Context, method string, req mcp.Request) (mcp.Result, error) {
		switch req := req.(type) {
		case *mcp.ListToolsRequest:
			return c.listTools(ctx, req)
		case *mcp.CallToolRequest:
			return c.callTool(ctx, req)
		}
		switch area, _, _ := strings.Cut(method, "/"); area {
		case "resources", "prompts", "completion":
			return nil, &jsonrpc.Error{Code: jsonrpc.CodeMethodNotFound, Message: "this gateway offers only tools"}
		case "initialize":
			if session := req.GetSession().(*mcp.ServerSession); session.ID() != "" {
				if err := c.sessions.add(c.ctx, session, c.gateway.settings.Load().MaxSessions); err != nil {
					return nil, err
				}
			}
		case "subscriptions":
			if req.GetExtra() != nil { // over HTTP, it may have had its list from another replica
				c.follow()
				c.recheck()
			}
		}
		return next(ctx, method, req)
	}
}

// A rawResult is sent as it is written, with the _meta that the SDK gives it.
type rawResult struct {
	mcp.ResultBase
	members rawjson.Object
}

// complete returns a final result, as a revision of the protocol wants it.
func complete(protocol string, members rawjson.Object) *rawResult {
	if protocol >= modernProtocol {
		members = append(members, rawjson.Member{Name: "resultType", Value: json.RawMessage(`"complete"`)})
	}
	return &rawResult{members: members}
}

func (r *rawResult) MarshalJSON() ([]byte, error) {
	if len(r.Meta) == 0 {
		return r.members.JSON(), nil
	}
	meta, err := rawjson.Marshal(r.Meta)
	return append(r.members, rawjson.Member{Name: "_meta", Value: meta}).JSON(), err
}

func invalidParams(message string) error {
	return &jsonrpc.Error{Code: jsonrpc.CodeInvalidParams, Message: message}
}

// A gauge counts things under way.
type gauge struct{ n atomic.Int64 }

// enter counts one more unless that would pass limit, and reports whether it did.
func (g *gauge) enter(limit int) bool {
	if g.n.Add(1) > int64(limit) {
		g.leave()
		return false
	}
	return true
}

func (g *gauge) leave() { g.n.Add(-1) }
