package upstream

import (
	"cmp"
	"context"
	"errors"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/oauth"
)

const sseHint = `check that the url is its SSE address, which often ends in /sse; for Streamable HTTP, set type = "http"`

var (
	errStreamEnded = fault.New(fault.Transport, "the connection failed: the server's event stream ended")
	errBadEndpoint = errors.New("which is not on the origin of its url")
)

// An sseTransport speaks the HTTP+SSE transport of 2024-11-05. One GET stream carries all that
// the server sends. Its first event names the address to which messages are posted. The
// session ends with the stream.
type sseTransport struct {
	*httpClient
	address string        // for POSTs
	ended   chan struct{} // closed, under mu, once the stream has ended
	stopped chan struct{} // closed once the POSTs have ended too

	mu    sync.Mutex
	posts sync.WaitGroup // the POSTs of requests; none is added after the stream has ended
}

// dialSSE opens the stream, and waits for its endpoint event. If the transport is only a guess,
// it gives up soon, because a Streamable HTTP server may answer with a stream that stays silent.
func dialSSE(ctx context.Context, h *httpClient) (*sseTransport, error) {
	if !h.expectsSSE() {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, h.probeTimeout())
		defer cancel()
	}
	defer context.AfterFunc(ctx, func() { h.session.end(context.Cause(ctx)) })()
	t := &sseTransport{httpClient: h, ended: make(chan struct{}), stopped: make(chan struct{})}
	events, err := t.open()
	if err != nil {
		return nil, err
	}
	go t.supervise(events)
	return t, nil
}

// open returns the stream, once the stream has given the address for POSTs.
func (t *sseTransport) open() (*eventReader, error) {
	e := t.endpoint
	resp, err := t.getEvents(t.session.ctx, &exchange{}, "")
	if err != nil {
		return nil, err
	}
	if mediaType := mediaTypeOf(resp); mediaType != eventStreamType {
		_ = resp.Body.Close()
		return nil, fault.New(fault.Protocol, "the server answered HTTP %d with %q, not with an event stream", resp.StatusCode, loggable(e, mediaType)).
			WithHint(sseHint)
	}
	base := *t.origin
	if resp.Request != nil { // after a redirect, a relative address starts from the redirect's target
		base = *resp.Request.URL
		base.Host = t.origin.Host
	}
	events := newEventReader(resp.Body, e)
	t.address, err = t.awaitEndpoint(events, &base)
	if err != nil {
		_ = events.Close()
		return nil, err
	}
	return events, nil
}

// awaitEndpoint returns the address for POSTs.
func (t *sseTransport) awaitEndpoint(events *eventReader, base *url.URL) (string, error) {
	for {
		name, data, err := events.next()
		switch {
		case errors.Is(err, fault.Limit):
			return "", err
		case err != nil:
			return "", fault.New(fault.Transport, "the server's event stream ended before it named an endpoint").WithHint(sseHint)
		case name != "endpoint" || len(data) == 0:
			continue
		}
		if address, ok := resolveEndpoint(base, string(data)); ok {
			return address, nil
		}
		shown, _, _ := strings.Cut(loggable(t.endpoint, string(data)), "?") // the query names the session
		return "", fault.New(fault.Protocol, "the server asks for messages to be sent to %q, %w", shown, errBadEndpoint).
			WithHint("nothing was sent there; if you trust that address, use its scheme, host and port in the server's url")
	}
}

// resolveEndpoint returns the address that an endpoint event names, if the address is on
// the server's origin. A user name is refused, since it would be sent as a credential.
func resolveEndpoint(server *url.URL, named string) (string, bool) {
	target, err := server.Parse(strings.TrimSpace(named))
	if err != nil || target.User != nil || !oauth.SameOrigin(target, server) {
		return "", false
	}
	target.Host = server.Host // only the user's own spelling is ever dialled
	return target.String(), true
}

// supervise ends the session when the stream ends.
func (t *sseTransport) supervise(events *eventReader) {
	defer close(t.stopped)
	cause := t.readEvents(events)
	_ = events.Close()
	if t.session.ctx.Err() == nil {
		t.log.Debug("the event stream ended")
		t.catalog.forget() // a change would now be missed
	}
	t.mu.Lock()
	close(t.ended)
	t.mu.Unlock()

	// A POST under way may yet be refused, which shows that its call has not run.
	defer time.AfterFunc(settleTime, func() { t.session.end(cause) }).Stop()
	t.posts.Wait()
	t.session.end(cause)
}

// readEvents gives the stream's messages to the session, and returns why there are no more.
func (t *sseTransport) readEvents(events *eventReader) error {
	e := t.endpoint
	for {
		name, data, err := events.next()
		if errors.Is(err, fault.Limit) {
			if err := events.skip(t.session.receiveShared); err != nil {
				return err
			}
			continue
		}
		if name == messageEvent && len(data) > 0 {
			if messages := decodeAll(data); messages != nil {
				for _, msg := range messages {
					t.session.receiveShared(msg)
				}
			} else if answer := damagedAnswer(data); answer != nil && err == nil {
				t.session.receiveShared(answer)
			} else {
				t.log.Debug("skipped an event that is not MCP", "data", loggable(e, string(data)))
			}
		}
		if err != nil {
			return errStreamEnded
		}
	}
}

// send posts a request in the background, because its answer or the end of the stream may
// come before the POST returns.
func (t *sseTransport) send(ctx context.Context, x *exchange) error {
	if x.id == 0 {
		t.session.strays.noteUnawaited(t.session.lastID.Load())
		return t.postMessage(ctx, x)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if isClosed(t.ended) {
		return errStreamEnded
	}
	t.posts.Go(func() {
		if err := t.postMessage(ctx, x); err != nil {
			x.fail(t.session.checkLoss(ctx, x, err))
		}
	})
	return nil
}

func (t *sseTransport) postMessage(ctx context.Context, x *exchange) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(t.session.ctx, cancel)()
	resp, err := t.post(ctx, x, t.address) //nolint:bodyclose // drain closes it
	if err != nil {
		return cmp.Or(context.Cause(t.session.ctx), err)
	}
	defer time.AfterFunc(linger, cancel).Stop()
	drain(resp.Body)
	return nil
}

func (t *sseTransport) close() { <-t.stopped }
