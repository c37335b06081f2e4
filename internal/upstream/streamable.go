package upstream

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/quota/deadline"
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
	if err == nil {
		t.keepSessionID(x, resp)
		err = t.readResponse(ctx, x, resp)
	}
	return t.session.checkLoss(ctx, x, err)
}

// keepSessionID keeps the latest id of an older session. Some servers give a new one with each response.
func (h *httpClient) keepSessionID(x *exchange, resp *http.Response) {
	if id := resp.Header.Get(sessionHeader); id != "" && !h.session.modern() && !h.overSSE {
		h.sessionID.Store(&id)
	} else if x.method == methodInitialize { // an earlier try may have left one
		h.sessionID.Store(nil)
	}
}

// readResponse goes by what the body holds, since servers and proxies often give it the wrong type.
// If the server's answer is an error, readResponse returns it.
func (t streamableTransport) readResponse(ctx context.Context, x *exchange, resp *http.Response) error {
	if x.id == 0 {
		_ = resp.Body.Close()
		return nil
	}
	mediaType, peeker := mediaTypeOf(resp), bufio.NewReaderSize(resp.Body, 16)
	resp.Body = joinedBody{peeker, resp.Body}
	first, err := firstByte(peeker)
	switch {
	case first == '{' || first == '[':
		return t.readJSON(ctx, x, resp)
	case mediaType == eventStreamType && (first != 0 || resp.StatusCode == http.StatusOK) || startsEvent(peeker):
		return t.followStream(ctx, x, resp.Body)
	}
	_ = resp.Body.Close()
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	if side := t.session.side; side != nil && (resp.StatusCode == http.StatusAccepted || resp.StatusCode == http.StatusNoContent) {
		select { // such a server answers on the GET stream
		case <-x.done:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		case <-side.ended:
		}
	}
	if mediaType == "application/json" && resp.StatusCode == http.StatusOK {
		return errNoAnswer
	}
	return fault.New(fault.Protocol, "the server answered HTTP %d with %q, not with MCP", resp.StatusCode, loggable(t.endpoint, mediaType)).
		WithHint(streamableHint)
}

// firstByte drops any space and byte order mark, and returns the next byte without reading it.
func firstByte(r *bufio.Reader) (byte, error) {
	for {
		next, err := r.Peek(1)
		if err != nil {
			return 0, err
		}
		if strings.IndexByte(byteOrderMark+" \t\r\n", next[0]) < 0 {
			return next[0], nil
		}
		_, _ = r.Discard(1)
	}
}

func startsEvent(r *bufio.Reader) bool {
	start, _ := r.Peek(len("event:"))
	field, _, found := strings.Cut(string(start), ":")
	return found && slices.Contains([]string{"", "data", "event", "id", "retry"}, field)
}

var errNoAnswer = fault.New(fault.Protocol, "the server's response is not a JSON-RPC answer to the request")

// readJSON reads a response that must hold the answer to x.
func (t streamableTransport) readJSON(ctx context.Context, x *exchange, resp *http.Response) error {
	data, err := t.readWhole(ctx, x, resp)
	if err != nil {
		return err
	}
	if err := t.deliver(x, decodeAll(data)); err != nil || isClosed(x.done) {
		return err
	}
	if rpc := errorIn(data); rpc != nil { // whatever its id, it came in the response to x
		return rpc
	}
	if rawjson.Depth(data) > maxDepth { // this only explains why it could not be decoded
		return fault.New(fault.Limit, "the server's response is nested more than %d deep", maxDepth).WithHint("ask for less, or tell the server's makers")
	}
	return errNoAnswer
}

// deliver gives the session the messages that came in the response to x. It returns the error
// that answers x, if there is one. An error without an id can be for no other request.
func (t streamableTransport) deliver(x *exchange, messages []jsonrpc.Message) (failed error) {
	for _, msg := range messages {
		if a, ok := msg.(*answer); ok && a.Error != nil && (a.isStray() || requestNumber(a.ID) == x.id) {
			failed = a.Error
		} else {
			t.session.receive(msg)
		}
	}
	return failed
}

// followStream reads events until x is answered. If the stream breaks after an event with an
// id, followStream asks for the rest with a GET, which does not run the tool again.
func (t streamableTransport) followStream(ctx context.Context, x *exchange, body io.ReadCloser) error {
	var at position
	for tries := 0; ; tries++ {
		if body != nil {
			before := at.lastID
			if err := t.readEvents(ctx, x, body, &at); err != nil {
				return err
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
		case !deadline.Sleep(ctx, cmp.Or(at.retry, time.Second+rand.N(time.Second))):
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
// It updates the position, and closes the stream. An error is the server's answer, or
// means that the stream held nothing usable in its place.
func (t streamableTransport) readEvents(ctx context.Context, x *exchange, stream io.ReadCloser, at *position) error {
	body := &chargedBody{ReadCloser: stream, ctx: ctx, exchange: x, limit: int64(t.endpoint.MaxMessageSize)}
	defer func() { go drain(body.ReadCloser) }() // the exchange ends this soon after its answer
	events := newEventReader(body, t.endpoint)
	events.position = *at
	for skipped := false; !isClosed(x.done); {
		name, data, err := events.next()
		*at = events.position
		if errors.Is(err, fault.Limit) {
			return &abandonedError{err}
		}
		if name == "endpoint" && (x.method == methodDiscover || x.method == methodInitialize) {
			return errOpensSSE
		}
		if (name == messageEvent || name == "error") && len(data) > 0 {
			messages := decodeAll(data)
			if err != nil { // the stream ended inside the event, and a resumed stream will send any request again
				messages = slices.DeleteFunc(messages, func(msg jsonrpc.Message) bool { _, ok := msg.(*jsonrpc.Request); return ok })
			} else if messages == nil {
				if damaged := damagedAnswer(data); damaged != nil && requestNumber(damaged.ID) == x.id {
					return errBadEvent
				}
				skipped = true // it may be a keep-alive
			}
			if err := t.deliver(x, messages); err != nil {
				return err
			}
		}
		if err != nil && skipped && at.lastID == "" && !isClosed(x.done) {
			return errBadEvent
		} else if err != nil {
			break
		}
	}
	return nil
}

// errOpensSSE comes from an HTTP+SSE server that takes a POST for a GET.
var errOpensSSE = fault.New(fault.Protocol, "the server speaks the older SSE transport").WithHint(`set type = "sse", or leave type out`)

var errBadEvent = &abandonedError{fault.New(fault.Protocol, "the server sent an event that is not JSON-RPC, or nests too deeply")}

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
