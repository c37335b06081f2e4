// Package upstream talks to MCP servers, over Streamable HTTP, HTTP+SSE or stdio, in
// either era of the protocol, and to REST servers as if they spoke MCP. It knows nothing of WebAssembly.
//
// It keeps three promises. What a server sends comes back as raw JSON, bounded
// in size and scrubbed of secrets. A tool call that may have reached the server
// is never sent again. And no failure outlasts its call: the next call
// reconnects if it has to.
//
// A call goes from a [Client] through an operation, which owns the timeout, to a
// session, which matches answers to requests, and then to a transport.
package upstream

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcprt/mcprt/auth"
	"github.com/mcprt/mcprt/internal/config"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/files/diskcache"
	"github.com/mcprt/mcprt/internal/quota"
	"github.com/mcprt/mcprt/internal/text/rawjson"
)

// CodeOlderNotFound is the error for a missing resource before 2026-07-28.
const CodeOlderNotFound = -32002

// A Client reaches one server for one account. It connects when it first needs to,
// and is safe for concurrent use. Every error that it returns is a *fault.Error.
type Client struct {
	pool     *Pool
	endpoint config.Endpoint
	// abilities are what the server is told that its client can do.
	abilities Abilities
	log       *slog.Logger
	era       diskcache.Entry[era]
	catalog   catalogCache
	// firstPages holds the first Page of each List, as it was last fetched.
	firstPages sync.Map
	tenancy    tenancy
	// lastProgram is the last program with known roots that the pool returned the client for, or nil.
	lastProgram atomic.Pointer[Program]
	// account is the latest value that the pool was given for the account's key.
	account atomic.Pointer[auth.Account]
	// headerEntry is the latest HeaderEntry. Endpoints with one digest may have different functions.
	headerEntry atomic.Pointer[config.Server]
	// lateToken is the provider's error if the last wait for a token timed out, or else nil.
	// It is reported in place of the call's own timeout, which would blame the server.
	lateToken atomic.Pointer[fault.Error]
	// tokenRejected is when the server last rejected a token, or nil.
	tokenRejected atomic.Pointer[time.Time]

	// Watch asks the server to say when its lists change, from now on.
	Watch   func()
	watched chan struct{} // closed by Watch

	// The pool's mutex guards these.
	current   *connection // nil unless the client is connecting or connected
	lastAsked time.Time   // when the pool last returned the client
}

func newClient(p *Pool, source *config.Endpoint, user User) *Client {
	e := *source
	e.Account, e.Tokens, e.Identity = user.Account.Key, user.Tokens, user.Identity
	e.Redactor = e.Redactor.Fork() // a redactor remembers only so many tokens, so each account has its own
	c := &Client{
		pool: p, endpoint: e, abilities: user.Abilities, log: p.opts.Log.With("server", e.Name),
		era:     diskcache.At[era](p.opts.CacheDir, e.Key()+".era"),
		watched: make(chan struct{}),
	}
	if roots := c.abilities.roots; roots != "" {
		c.tenancy.first.Roots, c.tenancy.shared = json.RawMessage(roots), true
	}
	c.catalog = newCatalogCache(c)
	c.Watch = sync.OnceFunc(func() { close(c.watched) })
	return c
}

// Format keeps the credentials out of anything that prints a Client.
func (c *Client) Format(f fmt.State, verb rune) { c.endpoint.Format(f, verb) }

// transport returns what makes the client's HTTP requests.
func (c *Client) transport() http.RoundTripper {
	return cmp.Or(c.endpoint.Server.Transport, c.pool.opts.Transport)
}

// Connect starts to connect, if that is needed, and does not wait.
func (c *Client) Connect() {
	if conn := c.join(); conn != nil {
		conn.release()
	}
}

// Progress is a server's report on a call that is still running.
type Progress struct {
	Done    float64 `json:"progress"`
	Total   float64 `json:"total"` // 0 if unknown
	Message string  `json:"message"`
}

// A Result is an MCP result.
type Result struct {
	JSON json.RawMessage
	// Structured is the part of JSON that is its structured content. It may be nil even if there is some.
	Structured json.RawMessage
	// IsError is true if a tool reported failure.
	IsError bool
	// Scrubbed is true if a secret was removed, so JSON is not what the server sent.
	Scrubbed bool
	// Grown is how many bytes the scrubbing added.
	Grown int
	// Restarted is true, even beside an error, if a server whose state was meant to last has
	// started afresh since the last tool call.
	Restarted bool
	// Advice is set if the tool's failure may be due to the server's confinement.
	Advice string
}

// CallTool calls a tool from the catalogue, and returns its MCP result. A tool
// that reports failure gives a result, not an error.
func (c *Client) CallTool(ctx context.Context, from *Caller, tool *Tool, arguments json.RawMessage) (Result, error) {
	op, failed := c.beginCall(ctx, from)
	if failed != nil {
		return Result{}, c.report(failed)
	}
	defer op.end()
	if !c.endpoint.HasToolTimeout {
		op.extendOnProgress()
	}

	started := time.Now()
	req := request{method: methodCallTool, params: params{Name: tool.Name, Arguments: arguments}, header: tool.bindings.Header(arguments)}
	if tool.needsTask && !op.session.modern() { // a 2026-07-28 server starts a task unasked
		req.params.Others = rawjson.Object{{Name: "task", Value: json.RawMessage("{}")}}
	}
	relay, refusal := from.Relay.claim(c.endpoint.Name, tool.Name)
	if refusal != nil {
		return Result{}, refusal
	}
	result, failed := op.complete(req, relay)
	if failed != nil && failed.code == mcp.CodeHeaderMismatch && !failed.MayHaveRun {
		// The server refused the call unread, because the headers came from a stale schema.
		if fresh, _ := c.Catalog(op, from, started); fresh != nil && fresh.Find(tool.Name) != nil {
			if header := fresh.Find(tool.Name).bindings.Header(arguments); !maps.EqualFunc(header, req.header, slices.Equal) {
				req.header = header
				result, failed = op.complete(req, relay)
			}
		}
	}
	if failed != nil && (failed.code == jsonrpc.CodeInvalidParams || failed.code == jsonrpc.CodeMethodNotFound) || rejectsCall(result.JSON) {
		c.catalog.forget() // the catalogue allowed a call that the server does not
	}
	if failed != nil {
		return Result{Restarted: op.client.restarted()}, op.client.report(failed)
	}
	result.Restarted, result.Advice = op.client.restarted(), confinedAdvice(c.endpoint, result)
	return result, nil
}

// rejectsCall recognizes the tool error with which the TypeScript SDK answers
// an unknown tool or bad arguments.
func rejectsCall(result json.RawMessage) bool {
	return bytes.Contains(result[:min(len(result), 128)], []byte("MCP error -32602"))
}

// ReadResource returns the MCP result of reading uri.
func (c *Client) ReadResource(ctx context.Context, from *Caller, uri string) (Result, error) {
	return c.fetch(ctx, from, request{method: methodReadResource, params: params{URI: uri}}, "cannot read "+uri)
}

// GetPrompt returns the MCP result of filling in a prompt.
func (c *Client) GetPrompt(ctx context.Context, from *Caller, name string, arguments json.RawMessage) (Result, error) {
	return c.fetch(ctx, from, request{method: methodGetPrompt, params: params{Name: name, Arguments: arguments}}, "cannot get the prompt "+name)
}

// fetch sends a request for one resource or prompt. problem starts the error if the server has no such thing.
func (c *Client) fetch(ctx context.Context, from *Caller, req request, problem string) (Result, error) {
	op, failed := c.beginCall(ctx, from)
	if failed != nil {
		return Result{}, c.report(failed)
	}
	defer op.end()
	relay, refusal := from.Relay.claim(c.endpoint.Name, req.params.Name+req.params.URI)
	if refusal != nil {
		return Result{}, refusal
	}
	req.params.Meta = from.viaMeta()
	result, failed := op.complete(req, relay)
	switch {
	case failed == nil:
		return result, nil
	case failed.code == jsonrpc.CodeInvalidParams && req.method == methodGetPrompt: // its name or its arguments
		failed.Error = fault.In(failed.Error, problem)
	case failed.code == CodeOlderNotFound || failed.code == jsonrpc.CodeInvalidParams || failed.code == jsonrpc.CodeMethodNotFound:
		failed.Error = fault.New(fault.NotFound, "%s: %s", problem, failed.Message)
	}
	return Result{}, c.report(failed)
}

// Complete returns the MCP result of completion/complete, with the given params. A server
// that offers no completion has no suggestions.
func (c *Client) Complete(ctx context.Context, from *Caller, members rawjson.Object) (Result, error) {
	op, failed := c.begin(ctx, from, c.endpoint.DiscoveryTimeout, "discovery_timeout")
	if failed != nil {
		return Result{}, c.report(failed)
	}
	defer op.end()
	switch result, failed := op.complete(request{method: methodComplete, params: params{Meta: from.viaMeta(), Others: members}}, nil); {
	case failed == nil:
		return result, nil
	case failed.code == jsonrpc.CodeMethodNotFound:
		return Result{JSON: json.RawMessage(`{"completion":{"values":[]}}`)}, nil
	default:
		return Result{}, c.report(failed)
	}
}

// Via is the key in _meta that lists the gateways which a listing or a tool has come through.
const Via = "mcprt/via"

// A Caller is what one request brings from whoever makes it. Every field may be zero.
type Caller struct {
	// Token is the stored login's token, as it was read at TokenRead. It spares the request
	// a second read of the store.
	Token     auth.Token
	TokenRead time.Time
	// Allowance takes the place of a shorter tool_timeout.
	Allowance time.Duration
	// Lease pays for the result's memory.
	Lease *quota.Lease
	// Ask answers the server's questions. Without it they are declined.
	Ask     Ask
	Program Program
	// MaySample is called before a request for sampling is passed on, and may refuse it.
	MaySample func(ctx context.Context) error
	// TaskBegan is called if the server makes a task of a tool call. It must not block.
	TaskBegan func()
	// Subscribed is called once a server has accepted a subscription, and Updated
	// for each of its notices. Neither may block.
	Subscribed func()
	Updated    func(uri string)
	// Progress receives the server's reports until the request ends. It must not block.
	Progress func(done, total float64, message string)
	// Relay lets a request stop at a question, and go on from there.
	Relay *Relay
	// Via names the gateways that wait for the request, so that a gateway can tell that it is
	// being asked by itself.
	Via []string
	// Log gets what concerns this request alone. The default is the pool's log.
	Log *slog.Logger
}

// viaMeta returns the _meta of any request but a tool call.
func (from *Caller) viaMeta() rawjson.Object {
	if from.Via == nil {
		return nil
	}
	via, _ := json.Marshal(from.Via) // strings always encode
	return rawjson.Object{{Name: Via, Value: via}}
}

// logFor returns the log for a request, whose caller may be nil. Each record must name the server.
func (c *Client) logFor(from *Caller) *slog.Logger {
	if from != nil && from.Log != nil {
		return from.Log
	}
	return c.pool.opts.Log
}

// canReuseToken reports whether the token that a caller has read may still be sent.
func (c *Client) canReuseToken(from *Caller) bool {
	const longestReuse = 30 * time.Second // so that a long run notices a logout
	rejected, expiry := c.tokenRejected.Load(), from.Token.Expiry
	return !from.Token.Value.IsZero() && time.Since(from.TokenRead) < longestReuse &&
		(expiry.IsZero() || time.Until(expiry) > longestReuse) && (rejected == nil || rejected.Before(from.TokenRead))
}
