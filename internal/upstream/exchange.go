package upstream

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/quota"
	"github.com/mcprt/mcprt/internal/text/rawjson"
)

const (
	// noticeTimeout bounds a message that nobody waits for, such as a cancellation.
	noticeTimeout = time.Second
	// replyTimeout bounds the sending of an answer to the server.
	replyTimeout = 10 * time.Second
	// linger lets a response stream end by itself after the result has come.
	// Cutting it would cost the HTTP connection that the next call could reuse.
	linger = 100 * time.Millisecond
)

type request struct {
	method string
	params params
	header http.Header
	from   *Caller
	// deadline is set on a request about which the server may ask the user.
	deadline *deadline
}

// answered returns err as it must be reported once the server may have acted.
func (r request) answered(err *fault.Error) *fault.Error {
	if r.method == methodCallTool {
		return fault.AfterSend(err)
	}
	return err
}

// An exchange is one request on its way. It travels in the context, through
// the SDK, to the transport, which alone knows whether the request left.
// The methods of a nil exchange, which the handshake has, do nothing.
type exchange struct {
	name      string // of the tool or resource, or ""
	header    http.Header
	abort     context.CancelCauseFunc
	cancelled chan struct{} // closed once the server has been told of a cancellation
	deadline  *deadline     // nil in a listing
	from      *Caller
	lease     *quota.Lease // pays for the result, unless it is nil

	// Only the goroutine that reads the response uses these.
	resumedFrom string
	resumes     int

	mu           sync.Mutex
	sent, sealed bool
	refusals     int             // how often the server has turned it away unread
	result       json.RawMessage // if it was kept from the SDK
	charged      int64           // how much of the result the lease has paid for
}

type exchangeKey struct{}

func withExchange(ctx context.Context, x *exchange) context.Context {
	return context.WithValue(ctx, exchangeKey{}, x)
}

func exchangeOf(ctx context.Context) *exchange {
	x, _ := ctx.Value(exchangeKey{}).(*exchange)
	return x
}

// setSent records whether the server may have the request. It returns false if
// the exchange is over, in which case the request must not leave.
func (x *exchange) setSent(sent bool) bool {
	if x == nil {
		return true
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	if !x.sealed {
		x.sent = sent
	}
	if !sent {
		x.refusals++
	}
	return !x.sealed
}

// sender returns a function that is like setSent(true), but records nothing after
// the next refusal: a transport may go on uploading what has been turned away.
func (x *exchange) sender() func() bool {
	if x == nil {
		return func() bool { return true }
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	refusals := x.refusals
	return func() bool {
		x.mu.Lock()
		defer x.mu.Unlock()
		x.sent = x.sent || !x.sealed && x.refusals == refusals
		return !x.sealed
	}
}

func (x *exchange) wasSent() bool {
	if x == nil {
		return false
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	return x.sent
}

// seal ends the exchange, and reports whether the server may have the request.
func (x *exchange) seal() (sent bool) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.sealed = true
	return x.sent
}

// maxDepth is how deeply the SDK lets a message nest.
const maxDepth = 1000

// receive decodes a message, and reports whether it answers call id. If so the
// exchange keeps the result, and the SDK gets only the envelope: it would go over
// a large result six times.
func (x *exchange) receive(message []byte, id jsonrpc.ID) (envelope []byte, answers bool, _ error) {
	const mostMembers = 8
	var members rawjson.Object
	var result json.RawMessage
	envelope = message
	if x != nil && rawjson.Scan(message, func(m rawjson.Member) bool {
		if m.Name == "result" {
			result, m.Value = m.Value, json.RawMessage("{}")
		}
		members = append(members, m)
		return len(members) <= mostMembers
	}) == nil && result != nil && rawjson.Depth(result) < maxDepth {
		envelope = members.JSON()
	} else {
		result = nil
	}
	msg, err := jsonrpc.DecodeMessage(envelope)
	if answer, ok := msg.(*jsonrpc.Response); !ok || answer.ID != id {
		return message, false, err
	}
	if result != nil {
		x.mu.Lock()
		defer x.mu.Unlock()
		x.result = result
	}
	return envelope, true, nil
}

func (x *exchange) kept() json.RawMessage {
	x.mu.Lock()
	defer x.mu.Unlock()
	return x.result
}

// exchange sends a request once, and waits for its result.
func (c *Client) exchange(caller context.Context, s *session, req request) (json.RawMessage, *failure) {
	x := &exchange{
		name: cmp.Or(req.params.Name, req.params.URI), header: req.header, cancelled: make(chan struct{}),
		deadline: req.deadline, from: req.from, lease: req.from.Lease,
	}
	var ctx context.Context
	ctx, x.abort = context.WithCancelCause(withExchange(context.WithoutCancel(caller), x))
	defer context.AfterFunc(caller, func() { x.abort(fault.Interrupted(caller)) })()
	defer context.AfterFunc(c.pool.ctx, func() { x.abort(nil) })()
	if caller.Err() != nil {
		return nil, &failure{Error: fault.Interrupted(caller)}
	}
	if req.method != methodListen {
		defer s.wire.traffic.add(x)()
	}
	if req.method == methodCallTool {
		s.noteTool()
	}
	if req.deadline != nil {
		defer s.wire.inbox.attend(req.deadline)()
	}
	if req.from.Progress != nil && req.method == methodCallTool {
		token, stop := s.wire.inbox.watchProgress(func(p Progress) { req.from.Progress(p.Done, p.Total, p.Message) })
		defer stop()
		req.params.Meta = mcp.Meta{"progressToken": token}
	}

	started := time.Now()
	result, err := mcp.CallCustomMethod[*params, *rawResult](ctx, s.mcp, rawPrefix+req.method, &req.params)
	if err == nil {
		x.seal() // over HTTP+SSE its POST may still be open, and must not be repeated
		if kept := x.kept(); kept != nil {
			result.raw = kept
		}
		c.logFor(req.from).DebugContext(ctx, "answered", "server", c.endpoint.Name, "method", req.method, "bytes", len(result.raw), "took", time.Since(started))
		err = s.wire.traffic.charge(ctx, x, int64(len(result.raw)), nil)
		time.AfterFunc(linger, func() { x.abort(nil) })
		switch {
		case caller.Err() != nil: // its questions were withdrawn, and the result may say only that
			return nil, &failure{Error: req.answered(fault.Interrupted(caller))}
		case err != nil:
			return nil, &failure{Error: req.answered(fault.Interrupted(ctx))}
		}
		return result.raw, nil
	}
	defer x.abort(nil)

	failed := classify(ctx, err, c.endpoint)
	if sent := x.seal(); sent && !failed.refused {
		failed.Error = req.answered(failed.Error)
	}
	if ctx.Err() != nil && errors.Is(err, ctx.Err()) {
		if req.method == methodListTools {
			s.wire.silence.abandon(started, c.endpoint.DiscoveryTimeout)
		} else if req.deadline != nil {
			s.wire.silence.abandon(started, c.endpoint.ToolTimeout)
		}
		// The SDK tells the server in the background. Hold the session open for
		// that, or a process that exits at once would lose the message.
		s.users.Go(func() {
			select {
			case <-x.cancelled:
			case <-time.After(noticeTimeout):
			}
		})
	}
	c.logFor(req.from).DebugContext(ctx, "failed", "server", c.endpoint.Name, "method", req.method, "kind", string(failed.Kind), "took", time.Since(started))
	return nil, failed
}
