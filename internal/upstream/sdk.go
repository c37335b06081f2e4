package upstream

import (
	"context"
	"errors"
	"net/http"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// An sdkConn is a session as an [mcp.Connection]. Through it the SDK makes the handshake,
// agrees on a revision, and pings.
//
// Callers' requests do not go through the SDK. Its types lose key order and unknown fields,
// round big numbers, and fail a whole result on one unknown block. Nor can it tell whether
// a request that failed had left.
type sdkConn struct {
	handshake *handshake
	answers   chan *jsonrpc.Response
	ctx       context.Context // ends with Close
	cancel    context.CancelFunc
}

func newSDKConn(h *handshake) *sdkConn {
	ctx, cancel := context.WithCancel(context.Background())
	return &sdkConn{handshake: h, answers: make(chan *jsonrpc.Response), ctx: ctx, cancel: cancel}
}

// Connect implements [mcp.Transport].
func (c *sdkConn) Connect(context.Context) (mcp.Connection, error) { return c, nil }

// Write waits for a request's answer, and passes it to Read. A failure is passed on as the
// answer too, because the SDK would send nothing more after an error from Write.
func (c *sdkConn) Write(ctx context.Context, msg jsonrpc.Message) error {
	req, ok := msg.(*jsonrpc.Request)
	if !ok || req.Method == methodCancelled { // a handshake or a ping is not worth cancelling
		return nil
	}
	h := c.handshake
	if !req.IsCall() {
		return unlessHarmless(h.notify(ctx, req.Method, req.Params))
	}
	// If the probe was refused as unauthorized, the token has been replaced once already.
	x := &exchange{id: h.lastID.Add(1), request: request{method: req.Method, keepsToken: unauthorized(h.discoverErr)}}
	a, err := h.roundTrip(ctx, x, req.Params)
	response := &jsonrpc.Response{ID: req.ID}
	if err != nil {
		response.Error = &roundTripError{err}
	}
	if a != nil {
		response.Result = h.mend(req.Method, a.Result)
	} else if ctx.Err() != nil {
		h.strays.noteUnawaited(x.id)
	}
	select {
	case c.answers <- response:
	case <-c.ctx.Done():
	}
	return nil
}

// A roundTripError marks our own error within what the SDK wraps around it.
type roundTripError struct{ cause error }

func (e *roundTripError) Error() string { return e.cause.Error() }
func (e *roundTripError) Unwrap() error { return e.cause }

// unlessHarmless drops the error of a server that refuses a notification because it does not know it.
func unlessHarmless(err error) error {
	if status, ok := errors.AsType[*statusError](err); ok && status.code >= http.StatusBadRequest &&
		!unauthorized(status) && !isTemporary(status) && !status.pointsToSession() && !status.refusesRevision() {
		return nil
	}
	return err
}

func (c *sdkConn) Read(context.Context) (jsonrpc.Message, error) {
	select {
	case answer := <-c.answers:
		return answer, nil
	case <-c.ctx.Done():
		return nil, errSessionEnded
	}
}

func (c *sdkConn) Close() error {
	c.cancel()
	return nil
}

func (c *sdkConn) SessionID() string { return "" }
