package upstream

import (
	"context"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/telemetry"
)

// linger is how long an HTTP response may stay open after its result has come. To cut the
// response at once would cost the HTTP connection, which the next call could reuse.
const linger = 100 * time.Millisecond

// A request says what to ask of a server, and for whom.
type request struct {
	method string
	params params
	header http.Header // the Mcp-Param headers
	// from is nil in the session's own messages: the handshake, pings, notifications and replies.
	from *Caller
	// call is the tool call or read that the request is part of. It is nil in a listing.
	call *operation
	// keepsToken is true if a refusal would say nothing new about the token. A 401 then
	// spends no refresh, and a 403 does not change the scopes that the next login asks for.
	keepsToken bool
}

func (r *request) wantsProgress() bool { return r.method == methodCallTool && r.from.Progress != nil }

// afterSend returns err as it must be reported once the server may have acted.
func (r *request) afterSend(err *fault.Error) *fault.Error {
	if r.method == methodCallTool {
		return fault.AfterSend(err)
	}
	return err
}

// An exchange is one message on its way to a server, and the answer if one is expected.
type exchange struct {
	request
	id   int64 // 0 if no answer is expected
	body []byte
	// parent is the span that the server is told of. The session's own messages have none.
	parent telemetry.Parent

	abort context.CancelCauseFunc // stops the transport's work on the exchange
	done  chan struct{}           // closed once answer is set

	charged        int64 // how many bytes of the result the caller's lease has paid for
	waitsForMemory atomic.Bool

	mu       sync.Mutex
	sent     bool // the server may have the request
	refusals int  // how often the server has turned the request away unread
	answer   *answer
	stray    *jsonrpc.Error // an error without an id that may have been for the request, or nil
}

// finish ends the exchange, unless it has ended already. The request cannot leave afterwards.
func (x *exchange) finish(a *answer) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if isClosed(x.done) {
		return
	}
	x.answer = a
	close(x.done)
	if abort := x.abort; a.Error == nil {
		time.AfterFunc(linger, func() { abort(nil) })
	} else {
		abort(a.Error)
	}
}

func (x *exchange) fail(err error) {
	x.mu.Lock()
	if x.stray != nil {
		err = &suspectedError{err, x.stray}
	}
	x.mu.Unlock()
	x.finish(failedAnswer(jsonrpc.ID{}, err))
}

func (x *exchange) suspect(stray *jsonrpc.Error) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.stray = stray
}

// setSent records whether the server may have the request. It returns false if the exchange
// has ended, in which case the request must not leave.
func (x *exchange) setSent(sent bool) bool {
	x.mu.Lock()
	defer x.mu.Unlock()
	if isClosed(x.done) {
		return false
	}
	x.sent = sent
	if !sent {
		x.refusals++
	}
	return true
}

// newUpload returns a function that does what setSent(true) does, until the server next refuses
// the request. net/http may go on uploading a request that has been refused.
func (x *exchange) newUpload() func() bool {
	x.mu.Lock()
	defer x.mu.Unlock()
	refusals := x.refusals
	return func() bool {
		x.mu.Lock()
		defer x.mu.Unlock()
		isOpen := !isClosed(x.done)
		if isOpen && x.refusals == refusals {
			x.sent = true
		}
		return isOpen
	}
}

func (x *exchange) wasSent() bool {
	x.mu.Lock()
	defer x.mu.Unlock()
	return x.sent
}
