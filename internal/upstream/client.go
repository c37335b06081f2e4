// Package upstream talks to MCP servers, over Streamable HTTP or stdio, in
// either era of the protocol. It knows nothing of WebAssembly.
//
// It keeps three promises. What a server sends comes back as raw JSON, bounded
// in size and scrubbed of secrets. A tool call that may have reached the server
// is never sent again. And no failure outlasts its call: the next one
// reconnects if it has to.
package upstream

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"maps"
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
	"github.com/mcprt/mcprt/internal/text/rawjson"
)

// A Client reaches one server for one account. It connects when it first needs to,
// and is safe for concurrent use. Every error that it returns is a *fault.Error.
type Client struct {
	pool     *Pool
	endpoint config.Endpoint
	log      *slog.Logger
	era      diskcache.Entry[era]
	catalog  catalogCache
	// account is the one that was last given for its key.
	account atomic.Pointer[auth.Account]
	// lateToken is why the last wait for a token ran out, until another wait ends in
	// time. The SDK reports only the timeout that passed, which blames the server.
	lateToken atomic.Pointer[fault.Error]
	// tokenRejected is when the server last rejected a token, or nil.
	tokenRejected atomic.Pointer[time.Time]

	// Watch asks the server to say when its tools change, from now on.
	Watch   func()
	watched chan struct{} // closed by Watch

	// The pool's mutex guards these.
	current *connection // or nil
	asked   time.Time   // when the pool last gave it out
}

func newClient(p *Pool, source *config.Endpoint, user User) *Client {
	e := *source
	e.Account, e.Tokens, e.Identity = user.Account.Key, user.Tokens, user.Identity
	e.Redactor = e.Redactor.Fork() // or other accounts' tokens would crowd this one's out
	key := e.Key()
	c := &Client{
		pool: p, endpoint: e, log: p.opts.Log.With("server", e.Name),
		era:     diskcache.At[era](p.opts.CacheDir, key+".era"),
		catalog: catalogCache{disk: diskcache.At[savedCatalog](p.opts.CacheDir, key+".tools"), listing: make(chan struct{}, 1)},
		watched: make(chan struct{}),
	}
	c.Watch = sync.OnceFunc(func() { close(c.watched) })
	return c
}

// Format keeps the credentials out of anything that prints a Client.
func (c *Client) Format(f fmt.State, verb rune) { c.endpoint.Format(f, verb) }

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
	// IsError is true if a tool reported failure.
	IsError bool
	// Scrubbed is true if a secret was removed, so JSON is not what the server sent.
	Scrubbed bool
	// Grown is how many bytes longer that made it.
	Grown int
	// Restarted is true, even beside an error, if a server whose state was meant to last has
	// started afresh since the last tool call.
	Restarted bool
}

// CallTool calls a tool from the catalogue, and returns its MCP result. A tool
// that reports failure gives a result, not an error.
func (c *Client) CallTool(ctx context.Context, from *Caller, tool *Tool, arguments json.RawMessage) (Result, error) {
	limited, failed := c.connectedFor(ctx, from, c.endpoint.ToolTimeout, "tool_timeout")
	if failed != nil {
		return Result{}, c.report(failed)
	}
	defer limited.stop()

	started := time.Now()
	req := request{
		method: methodCallTool, params: params{Name: tool.Name, Arguments: arguments},
		header: tool.bindings.Header(arguments), from: from,
	}
	relay, refusal := from.Relay.claim(c.endpoint.Name, tool.Name)
	if refusal != nil {
		return Result{}, refusal
	}
	result, failed := c.complete(limited, req, relay)
	if failed != nil && failed.code == mcp.CodeHeaderMismatch && !failed.MayHaveRun {
		// Refused unread, because the schema that the headers came from is stale.
		if fresh, _ := c.Catalog(limited, from, started); fresh != nil && fresh.Find(tool.Name) != nil {
			if header := fresh.Find(tool.Name).bindings.Header(arguments); !maps.EqualFunc(header, req.header, slices.Equal) {
				req.header = header
				result, failed = c.complete(limited, req, relay)
			}
		}
	}
	if failed != nil && (failed.code == jsonrpc.CodeInvalidParams || failed.code == jsonrpc.CodeMethodNotFound) || rejectsCall(result.JSON) {
		c.catalog.forget() // it allowed a call that the server does not
	}
	if failed != nil {
		return Result{Restarted: c.restarted()}, c.report(failed)
	}
	result.Restarted = c.restarted()
	return result, nil
}

// rejectsCall recognizes the tool error with which the TypeScript SDK answers
// an unknown tool or bad arguments.
func rejectsCall(result json.RawMessage) bool {
	return bytes.Contains(result[:min(len(result), 128)], []byte("MCP error -32602"))
}

// ReadResource returns the MCP result of reading uri.
func (c *Client) ReadResource(ctx context.Context, from *Caller, uri string) (Result, error) {
	limited, failed := c.connectedFor(ctx, from, c.endpoint.ToolTimeout, "tool_timeout")
	if failed != nil {
		return Result{}, c.report(failed)
	}
	defer limited.stop()
	result, failed := c.complete(limited, request{method: methodReadResource, params: params{URI: uri}, from: from}, nil)
	if failed == nil {
		return result, nil
	}
	const olderNotFound = -32002
	if failed.code == olderNotFound || failed.code == jsonrpc.CodeInvalidParams || failed.code == jsonrpc.CodeMethodNotFound {
		failed.Error = fault.New(fault.NotFound, "cannot read %s: %s", uri, failed.Message)
	}
	return Result{}, c.report(failed)
}

// connectedFor connects, which has a timeout of its own, and then starts the
// timeout that the config key names.
func (c *Client) connectedFor(ctx context.Context, from *Caller, timeout time.Duration, key string) (*deadline, *failure) {
	s, failed := c.acquire(ctx, from.Lease)
	if failed != nil {
		return nil, failed
	}
	s.release()
	return newDeadline(ctx, from, timeout, key), nil
}

// complete sends a request, and follows it up for as long as the server asks
// for answers, or for its own state back. relay may be nil.
func (c *Client) complete(ctx *deadline, req request, relay *Relay) (Result, *failure) {
	const maxRounds = 10
	req.deadline = ctx
	for round := relay.resume(&req.params) + 1; ; round++ {
		result, failed := c.send(ctx, req)
		if failed != nil {
			if round > 1 {
				failed.Error = req.answered(failed.Error)
			}
			return Result{}, failed
		}
		head := headOf(result)
		var problem *fault.Error
		switch {
		case !rawjson.IsObject(result):
			problem = fault.New(fault.Protocol, "the server's result is not a JSON object")
		case head.resultType == "task" || head.hasTask && !head.hasContent:
			problem = fault.New(fault.Protocol, "the server started a background task, which mcprt cannot follow")
		case head.resultType == "" || head.resultType == "complete":
			scrub := c.endpoint.Redactor.Result
			if head.isError { // nobody writes a failure back, and one often quotes a connection string
				scrub = c.endpoint.Redactor.JSON
			}
			clean := scrub(result)
			return Result{JSON: clean, IsError: head.isError, Scrubbed: !bytes.Equal(clean, result), Grown: max(0, len(clean)-len(result))}, nil
		case head.resultType != "input_required":
			problem = fault.New(fault.Protocol, "the server's result has the unknown type %q", loggable(c.endpoint, head.resultType))
		case len(head.inputRequests) > 0 && round >= maxRounds:
			problem = fault.New(fault.ToolError, "the server keeps asking for input")
		case len(head.inputRequests) == 0 && head.requestState == nil || round >= maxRounds:
			problem = fault.New(fault.Capacity, "the server keeps putting the request off")
		case relay.suspend(c, head, round):
			problem = errSuspended
		default:
			req.params.RequestState = head.requestState
			if req.params.InputResponses, problem = c.answerAll(ctx, head.inputRequests); problem == nil {
				continue
			}
		}
		return Result{}, &failure{Error: req.answered(problem)}
	}
}

// A resultHead is what the client itself needs of a result.
type resultHead struct {
	resultType                   string
	requestState                 json.RawMessage
	inputRequests                rawjson.Object
	isError, hasTask, hasContent bool
}

// headOf takes a member of the wrong type for absent.
func headOf(result json.RawMessage) (head resultHead) {
	_ = rawjson.Scan(result, func(m rawjson.Member) bool {
		switch m.Name {
		case "resultType":
			head.resultType = rawjson.Text(m.Value)
		case "requestState":
			if m.Value[0] == '"' {
				head.requestState = m.Value
			}
		case "isError":
			head.isError = string(m.Value) == "true"
		case "task":
			head.hasTask = m.Value[0] == '{'
		case "content":
			head.hasContent = m.Value[0] == '['
		case "inputRequests":
			head.inputRequests, _ = rawjson.Parse(m.Value)
		}
		return true
	})
	return head
}

// send sends a request, and once more on a new session if the first is found
// to be gone and no tool can have run.
func (c *Client) send(ctx context.Context, req request) (json.RawMessage, *failure) {
	for try := 1; ; try++ {
		s, failed := c.acquire(ctx, req.from.Lease)
		if failed != nil {
			return nil, failed
		}
		result, failed := c.exchange(ctx, s, req)
		lost := failed != nil && failed.sessionLost && !failed.MayHaveRun
		if lost {
			s.retire()
		}
		s.release()
		if !lost || try == 2 {
			return result, failed
		}
		c.log.Debug("the session is gone; reconnecting")
	}
}
