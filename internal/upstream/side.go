package upstream

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/mcprt/mcprt/internal/fault"
)

// A sideStream is the GET stream of a session in the older era. Servers built on
// the TypeScript SDK ask their questions there, and drop them if it is not open.
// Nothing that happens to it affects a call.
type sideStream struct {
	// tried is closed once the first request has had its answer, or has failed.
	tried  chan struct{}
	cancel context.CancelFunc
	ended  chan struct{}
}

func openSideStream(t *roundTripper, sessionID string) *sideStream {
	ctx, cancel := context.WithCancel(withoutRemedy(context.Background()))
	s := &sideStream{tried: make(chan struct{}), cancel: cancel, ended: make(chan struct{})}
	go func() {
		defer close(s.ended)
		tried := sync.OnceFunc(func() { close(s.tried) })
		var at position
		keepOpen(ctx, &at, func() bool {
			defer tried()
			return t.listen(ctx, sessionID, &at, func() {
				if isClosed(s.tried) { // after a gap, in which a change would be missed
					t.catalog.forget()
				}
				tried()
			})
		})
	}()
	return s
}

// keepOpen calls stream for as long as it asks for that, with growing pauses. None
// is shorter than the server has asked for, by at.
func keepOpen(ctx context.Context, at *position, stream func() (again bool)) {
	const shortest, longest = 250 * time.Millisecond, 30 * time.Second
	for pause := shortest; ; pause = min(2*pause, longest) {
		began := time.Now()
		again := stream()
		if time.Since(began) > longest {
			pause = shortest
		}
		if !again || !sleep(ctx, max(pause, at.retry)) {
			return
		}
	}
}

// listen reads the stream from at until it ends, leaves at there, and reports
// whether to open it again.
func (t *roundTripper) listen(ctx context.Context, sessionID string, at *position, opened func()) (again bool) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, t.endpoint.URL, nil)
	if err != nil {
		return false
	}
	req.Header.Set("Accept", "text/event-stream")
	req.Header.Set("Mcp-Session-Id", sessionID)
	if at.lastID != "" {
		req.Header.Set("Last-Event-ID", at.lastID)
	}
	resp, err := (&http.Client{Transport: t}).Do(req)
	if status, refused := errors.AsType[*statusError](err); refused {
		if at.lastID != "" && !passing(err) && !unauthorized(err) {
			at.lastID = "" // the server may have forgotten that event, and still offer a new stream
			return true
		}
		// A conflict is the server not having seen the last stream end, and the next
		// call replaces a rejected token.
		return passing(err) || status.code == http.StatusConflict || unauthorized(err) && t.endpoint.Tokens != nil
	} else if token, ok := errors.AsType[*tokenError](err); ok {
		return token.cause.Kind != fault.NotEnabled && token.cause.Kind != fault.Authorization
	} else if err != nil {
		return true
	}
	defer resp.Body.Close()
	if mediaTypeOf(resp) != "text/event-stream" {
		return false
	}
	opened()
	events := newEventReader(resp.Body, t.endpoint)
	events.position = *at
	for {
		name, data, err := events.next()
		if *at = events.position; err != nil {
			if errors.Is(err, fault.Limit) {
				at.lastID = "" // or the same event would come again
			}
			return true
		}
		msg, _ := jsonrpc.DecodeMessage(data)
		if request, ok := msg.(*jsonrpc.Request); ok && name == messageEvent {
			t.wire.inbox.receive(request)
		}
	}
}

// await gives the stream some time to open. Some servers send no headers until
// they have an event, so it cannot be waited for in full.
func (s *sideStream) await(ctx context.Context, patience time.Duration) {
	select {
	case <-s.tried:
	case <-time.After(patience):
	case <-ctx.Done():
	}
}

func (s *sideStream) close() {
	s.cancel()
	<-s.ended
}
