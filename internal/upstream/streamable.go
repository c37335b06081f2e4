package upstream

import (
	"cmp"
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"net/http"
	"time"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/text/rawjson"
)

const (
	streamableHint = "check that the url is its Streamable HTTP address, which often ends in /mcp"
	// maxResumes bounds the tries to resume a broken stream after the same event.
	maxResumes = 2
)

// A streamableTransport speaks Streamable HTTP. Each message is a POST, and a request's answer
// comes in the response, as JSON or in an event stream. A bad response fails only its own request.
type streamableTransport struct{ *httpClient }

// send reads the answer too, on the caller's goroutine.
func (t streamableTransport) send(ctx context.Context, x *exchange) error {
	resp, err := t.post(ctx, x, t.endpoint.URL)
	if err != nil {
		return err
	}
	err = t.checkSessionID(x, resp.Header.Get(sessionHeader))
	if err == nil && x.id != 0 && mediaTypeOf(resp) == eventStreamType {
		return t.followStream(ctx, x, resp.Body)
	}
	if err == nil && x.id != 0 {
		return t.readJSON(ctx, x, resp)
	}
	_ = resp.Body.Close()
	return err
}

// checkSessionID keeps the id that comes with the handshake. Another id later ends the session.
func (t streamableTransport) checkSessionID(x *exchange, id string) error {
	switch known := t.sessionID.Load(); {
	case id == "":
	case known == nil && x.method == methodInitialize:
		t.sessionID.Store(&id)
	case known != nil && *known != id:
		t.session.end(fault.New(fault.Transport, "the connection failed: the server changed the session's id"))
		return context.Cause(t.session.ctx)
	}
	return nil
}

// readJSON reads a response that must be the answer to x.
func (t streamableTransport) readJSON(ctx context.Context, x *exchange, resp *http.Response) error {
	limit := int64(t.endpoint.MaxMessageSize)
	body := &chargedBody{ReadCloser: resp.Body, ctx: ctx, exchange: x, limit: limit}
	defer func() { _ = body.Close() }() // the read may replace the inner body with a temporary file
	if mediaType := mediaTypeOf(resp); mediaType != "application/json" {
		return fault.New(fault.Protocol, "the server answered HTTP %d with %q, not with MCP", resp.StatusCode, loggable(t.endpoint, mediaType)).
			WithHint(streamableHint)
	}
	if resp.ContentLength > limit {
		return tooLarge(t.endpoint)
	}
	data, err := io.ReadAll(io.LimitReader(body, limit+1))
	if err != nil {
		return err
	}
	if int64(len(data)) > limit {
		return tooLarge(t.endpoint)
	}
	msg, _ := decodeMessage(data)
	if a, ok := msg.(*answer); ok && numberOf(a.ID) == x.id {
		x.finish(a)
		return nil
	}
	if rpc := errorIn(data); rpc != nil { // a server that could not read the request answers with a null id
		return rpc
	}
	if rawjson.Depth(data) > maxDepth { // this only explains why it could not be decoded
		return fault.New(fault.Limit, "the server's response is nested more than %d deep", maxDepth).WithHint("ask for less, or tell the server's makers")
	}
	return fault.New(fault.Protocol, "the server's response is not a JSON-RPC answer to the request")
}

// followStream reads events until x is answered. If the stream breaks after an event with an
// id, followStream asks for the rest with a GET, which does not run the tool again.
func (t streamableTransport) followStream(ctx context.Context, x *exchange, body io.ReadCloser) error {
	var at position
	for tries := 0; ; tries++ {
		if body != nil {
			before := at.lastID
			if err := t.readEvents(ctx, x, body, &at); err != nil {
				return &abandonedError{err}
			}
			if at.lastID != before {
				tries = 0
			}
		}
		switch {
		case isClosed(x.done):
			return nil
		case at.lastID == "":
			return errors.New("request terminated without response")
		case tries == maxResumes:
			return errNotResumed
		case !sleep(ctx, cmp.Or(at.retry, time.Second+rand.N(time.Second))):
			return ctx.Err()
		}
		resp, err := t.getEvents(ctx, x, at.lastID) //nolint:bodyclose // readEvents closes it
		if _, refused := errors.AsType[*statusError](err); refused {
			return errNotResumed
		}
		body = nil
		if err == nil {
			body = resp.Body
		}
	}
}

var errNotResumed = &abandonedError{fault.New(fault.Transport, "the connection broke before the answer came, and could not be resumed")}

// readEvents gives a stream's messages to the session, until x is answered or the stream ends.
// It updates the position, and closes the stream. An error means that an event was unusable.
func (t streamableTransport) readEvents(ctx context.Context, x *exchange, stream io.ReadCloser, at *position) error {
	body := &chargedBody{ReadCloser: stream, ctx: ctx, exchange: x, limit: int64(t.endpoint.MaxMessageSize)}
	defer func() { go drain(body.ReadCloser) }() // the exchange ends this soon after its answer
	events := newEventReader(body, t.endpoint)
	events.position = *at
	for !isClosed(x.done) {
		name, data, err := events.next()
		*at = events.position
		if errors.Is(err, fault.Limit) {
			return err
		}
		if name == messageEvent && len(data) > 0 {
			msg, malformed := decodeMessage(data)
			_, isAnswer := msg.(*answer)
			// If the stream ended inside the event, only an answer is taken. A resumed
			// stream will send any other message again.
			if malformed == nil && (err == nil || isAnswer) {
				t.session.receive(msg)
			} else if err == nil {
				return badEvent(data)
			}
		}
		if err != nil {
			break
		}
	}
	return nil
}

func badEvent(data []byte) error {
	if rpc := errorIn(data); rpc != nil { // a server that could not read the request answers with a null id
		return rpc
	}
	return fault.New(fault.Protocol, "the server sent an event that is not JSON-RPC, or nests too deeply")
}

// drain reads the rest of a response and closes it, so that the HTTP connection can be reused.
func drain(body io.ReadCloser) {
	_, _ = io.CopyN(io.Discard, body, 64<<10)
	_ = body.Close()
}

// close tells the server that the session is over.
func (t streamableTransport) close() {
	if t.sessionID.Load() == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), noticeTimeout)
	defer cancel()
	if resp, err := t.do(ctx, &exchange{}, http.MethodDelete, t.endpoint.URL, http.Header{}); err == nil {
		_ = resp.Body.Close()
	}
}
