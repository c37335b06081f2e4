package upstream

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"time"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/quota/deadline"
)

// A sideStream is the GET stream of a session in the older era. Servers built on
// the TypeScript SDK ask their questions there, and drop them if the stream is not open.
// No call depends on the stream.
type sideStream struct {
	// tried is closed once the first request has had its answer, or has failed.
	tried chan struct{}
	ended chan struct{}
}

// openSideStream keeps the stream open until the session ends.
func openSideStream(h *httpClient) *sideStream {
	ctx := h.session.ctx
	s := &sideStream{tried: make(chan struct{}), ended: make(chan struct{})}
	go func() {
		defer close(s.ended)
		tried := sync.OnceFunc(func() { close(s.tried) })
		var at position
		keepOpen(ctx, &at, func() bool {
			defer tried()
			return h.readSideStream(ctx, &at, func() {
				if isClosed(s.tried) { // the tools may have changed while the stream was closed
					h.catalog.forget()
				}
				tried()
			})
		})
	}()
	return s
}

// keepOpen calls stream until it returns false, with growing pauses between the calls.
// No pause is shorter than at.retry, which the server may set.
func keepOpen(ctx context.Context, at *position, stream func() (again bool)) {
	const shortest, longest = 250 * time.Millisecond, 30 * time.Second
	for pause := shortest; ; pause = min(2*pause, longest) {
		began := time.Now()
		again := stream()
		if time.Since(began) > longest {
			pause = shortest
		}
		if !again || !deadline.Sleep(ctx, max(pause, at.retry)) {
			return
		}
	}
}

// readSideStream reads the stream until it ends, and reports whether to open it again.
// It starts from the position at, and keeps that position up to date.
func (h *httpClient) readSideStream(ctx context.Context, at *position, opened func()) (again bool) {
	resp, err := h.getEvents(ctx, &exchange{request: request{keepsToken: true}}, at.lastID)
	if status, refused := errors.AsType[*statusError](err); refused {
		if at.lastID != "" && !isTemporary(err) && !unauthorized(err) {
			at.lastID = "" // the server may have forgotten that event, and still offer a new stream
			return true
		}
		// A 409 means that the server has yet to notice the end of the last stream.
		// After a 401, the next call will replace the token.
		return isTemporary(err) || status.code == http.StatusConflict || unauthorized(err) && h.endpoint.Tokens != nil
	} else if token, ok := errors.AsType[*tokenError](err); ok {
		return token.cause.Kind != fault.NotEnabled && token.cause.Kind != fault.Authorization
	} else if err != nil {
		return true
	}
	defer resp.Body.Close()
	if mediaTypeOf(resp) != eventStreamType {
		return false
	}
	opened()
	events := newEventReader(resp.Body, h.endpoint)
	events.position = *at
	for {
		name, data, err := events.next()
		*at = events.position
		if err != nil {
			if errors.Is(err, fault.Limit) {
				at.lastID = "" // or else the server would send the same event again
			}
			return true
		}
		if name == messageEvent {
			for _, msg := range decodeAll(data) { // a server that has answered a POST with 202 sends the answer here
				h.session.receive(msg)
			}
		}
	}
}

// await gives the stream some time to open. It cannot wait until the stream
// is open, because some servers send no headers until they have an event.
func (s *sideStream) await(ctx context.Context, timeout time.Duration) {
	select {
	case <-s.tried:
	case <-time.After(timeout):
	case <-ctx.Done():
	}
}
