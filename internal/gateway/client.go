package gateway

import (
	"context"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcprt/mcprt/auth"
	"github.com/mcprt/mcprt/internal/core"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/gateway/identity"
	"github.com/mcprt/mcprt/internal/release/version"
	"github.com/mcprt/mcprt/policies"
)

// A client is whoever holds one token, however many programs that is. Each client has
// its own MCP server, so that no session or notice can reach another client.
type client struct {
	gateway *Gateway
	name    string // names its saved results and its labels; "" for the user
	token   tokenDigest
	// These three are nil for the user, and for a client of the config.
	caller atomic.Pointer[identity.Caller]
	rights atomic.Pointer[rights]
	active *activeEntry
	// account is the session of the client's account. Its calls use session, which adds the
	// client's restriction, and is replaced when the settings change.
	account *core.Session
	session atomic.Pointer[core.Session]
	views   sync.Map // the *view for each core.Abilities
	// conversation is that of its requests over stdio, or of those that have no session.
	conversation atomic.Pointer[core.Conversation]

	server              *mcp.Server
	send                mcp.MethodHandler // the server's, without its checks
	stateless, stateful http.Handler

	ctx    context.Context // ends when it is removed, or the gateway stops
	cancel context.CancelCauseFunc

	bodies, requests, streams, calls, resources gauge
	activity                                    activity
	sessions                                    sessions
	waiting                                     waitingCalls
	tasks                                       tasks
	peers                                       peers
	sessionless                                 atomic.Uint64 // counts the calls that have no session
	listing                                     listing
}

// newClient returns a client, which must be given its rights before it is used.
func (g *Gateway) newClient(name string, account auth.Account) *client {
	c := &client{gateway: g, name: name, account: g.sessionOf(account)}
	c.ctx, c.cancel = context.WithCancelCause(g.ctx)

	c.server = mcp.NewServer(implementation(), &mcp.ServerOptions{
		Capabilities: capabilities(),
		// The SDK wants these before it acknowledges a subscription, which receive has made already.
		SubscribeHandler:   func(context.Context, *mcp.SubscribeRequest) error { return nil },
		UnsubscribeHandler: func(context.Context, *mcp.UnsubscribeRequest) error { return nil },
	})
	addTaskMethods(c.server)
	c.server.AddReceivingMiddleware(c.receive)
	c.server.AddSendingMiddleware(func(next mcp.MethodHandler) mcp.MethodHandler {
		c.send = next
		return next
	})
	handler := func(stateless bool) http.Handler {
		return mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return c.server }, &mcp.StreamableHTTPOptions{
			Stateless: stateless, PropagateRequestCancellation: true,
			DisableLocalhostProtection: true, MaxRequestBodyBytes: -1, // httpHandler has checked both
		})
	}
	c.stateless, c.stateful = handler(true), handler(false)
	if g.roaming != nil {
		c.stateful = http.HandlerFunc(c.serveStored)
	}

	c.listing.stale = make(chan struct{}, 1)
	c.sessions.byID, c.waiting.byID, c.tasks.byID = map[string]*session{}, map[string]*waitingCall{}, map[string]*task{}
	c.peers.bySession = map[*mcp.ServerSession]*peer{}
	return c
}

func implementation() *mcp.Implementation {
	return &mcp.Implementation{Name: "mcprt", Version: version.String()}
}

func (c *client) restrict(restriction policies.Restriction) {
	c.session.Store(c.account.Narrow(restriction).Lenient(c.gateway.settings.Load().ListTimeout))
}

// Why the gateway cuts a call off. A call that has been sent ends as outcome_unknown.
var (
	errStopped = fault.New(fault.Transport, "the gateway was stopped")
	errRemoved = fault.New(fault.Transport, "the gateway no longer serves this client")
)

// disconnect cancels the client's calls, and ends its sessions and streams.
func (c *client) disconnect(why error) {
	c.cancel(why)
	for session := range c.server.Sessions() {
		if session.ID() != "" { // a session without an id ends by itself, and closing it would drop its answer
			go session.Close() // it waits for the calls
		}
	}
}

// gaugeFor returns what counts the requests of a method, and the setting that bounds them.
func (c *client) gaugeFor(method string) (count *gauge, key string, limit int) {
	settings := c.gateway.settings.Load()
	if method == methodListen {
		return &c.streams, "max_sessions", settings.MaxSessions
	}
	return &c.requests, "max_requests", settings.MaxRequests
}

// enter counts an HTTP request. A client that has been silent for session_timeout begins a new
// conversation, which keeps its labels if another replica has heard from the client meanwhile.
func (c *client) enter() {
	g, last := c.gateway, c.conversation.Load()
	if idle := g.settings.Load().SessionTimeout; last == nil || !c.activity.within(idle) {
		c.conversation.CompareAndSwap(last, core.SharedConversation(g.labels, c.name, idle))
	}
	c.activity.enter()
}

// conversationOf returns the conversation of a request on an MCP session, which may be nil.
func (c *client) conversationOf(session *mcp.ServerSession) *core.Conversation {
	if s := c.sessions.find(session); s != nil {
		return s.conversation
	}
	return c.conversation.Load()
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

// An activity records when a client last had an HTTP request open.
type activity struct {
	open atomic.Int64
	left atomic.Pointer[time.Time]
}

func (a *activity) enter() { a.open.Add(1) }

func (a *activity) leave() {
	a.left.Store(new(time.Now()))
	a.open.Add(-1)
}

func (a *activity) within(d time.Duration) bool {
	if a.open.Load() > 0 {
		return true
	}
	left := a.left.Load()
	return left != nil && time.Since(*left) < d
}
