package upstream

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"mime"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/mcprt/mcprt/internal/oauth"
	"github.com/mcprt/mcprt/internal/release/version"
	"github.com/mcprt/mcprt/internal/schema/paramheader"
)

// NewTransport returns the default HTTP set-up. It honours HTTPS_PROXY and
// NO_PROXY, and trusts the system's certificate authorities.
func NewTransport() *http.Transport {
	return &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		DialContext:         (&net.Dialer{Timeout: 30 * time.Second}).DialContext,
		TLSHandshakeTimeout: 30 * time.Second,
		ForceAttemptHTTP2:   true,
		MaxIdleConnsPerHost: 64,
		IdleConnTimeout:     90 * time.Second,
		// Without pings, every later call would wait on a connection that has died.
		HTTP2: &http.HTTP2Config{SendPingTimeout: 30 * time.Second},
	}
}

const (
	eventStreamType = "text/event-stream"
	sessionHeader   = "Mcp-Session-Id"
)

// An httpClient makes the HTTP requests of one session, for either HTTP transport.
type httpClient struct {
	*Client
	session   *session
	origin    *url.URL
	overSSE   bool
	sessionID atomic.Pointer[string] // nil unless a Streamable HTTP server has given one
}

// post sends the message of x.
func (h *httpClient) post(ctx context.Context, x *exchange, address string) (*http.Response, error) {
	header := http.Header{"Accept": {"application/json, " + eventStreamType}, "Content-Type": {"application/json"}}
	return h.do(ctx, x, http.MethodPost, address, header)
}

// getEvents asks for an event stream. Unless lastID is "", the stream goes on after that event.
func (h *httpClient) getEvents(ctx context.Context, x *exchange, lastID string) (*http.Response, error) {
	header := http.Header{"Accept": {eventStreamType}}
	if lastID != "" {
		header.Set("Last-Event-ID", lastID)
	}
	if h.overSSE {
		header.Set("Cache-Control", "no-cache")
	}
	return h.do(ctx, x, http.MethodGet, h.endpoint.URL, header)
}

// do makes a request on behalf of x. A response that is not a success becomes a *statusError.
func (h *httpClient) do(ctx context.Context, x *exchange, method, address string, header http.Header) (*http.Response, error) {
	var body io.Reader
	if method == http.MethodPost {
		body = bytes.NewReader(x.body)
	}
	req, err := http.NewRequestWithContext(ctx, method, address, body)
	if err != nil {
		return nil, err
	}
	req.Header = header
	return (&http.Client{Transport: roundTripper{h, x}}).Do(req)
}

// A roundTripper sends the HTTP request of one exchange, and sends it again after a redirect.
type roundTripper struct {
	*httpClient
	exchange *exchange
}

func (t roundTripper) RoundTrip(req *http.Request) (*http.Response, error) {
	if !oauth.SameOrigin(req.URL, t.origin) {
		return nil, errors.New("refusing to leave the server's origin")
	}
	req = req.Clone(req.Context())
	t.addHeaders(req)
	resp, err := t.sendWithToken(req)
	if err != nil {
		return nil, err
	}
	redirected := t.mayFollow(resp)
	if !redirected && resp.StatusCode >= http.StatusMultipleChoices {
		defer resp.Body.Close()
		return nil, t.readStatus(req, resp)
	}
	if req.Method == http.MethodPost {
		t.exchange.setSent(!redirected)
	}
	return resp, nil
}

func (t roundTripper) addHeaders(req *http.Request) {
	header, x := req.Header, t.exchange
	header.Set("User-Agent", "mcprt/"+version.String())
	for name, values := range t.endpoint.Header {
		if header[name] == nil || name == "User-Agent" { // Accept and Content-Type are the protocol's
			header[name] = values
		}
	}
	if id := t.sessionID.Load(); id != nil {
		header.Set(sessionHeader, *id)
	}
	if revision := t.session.revision(); revision != "" {
		header.Set("Mcp-Protocol-Version", revision)
	}
	if t.session.modern() && req.Method == http.MethodPost && x.method != "" {
		maps.Copy(header, x.header)
		header.Set("Mcp-Method", x.method)
		if name := cmp.Or(x.params.Name, x.params.URI); name != "" {
			header.Set("Mcp-Name", paramheader.Encode(name))
		}
	}
}

// sendOnce sends a request, which it may change.
func (t roundTripper) sendOnce(req *http.Request) (*http.Response, error) {
	if req.Method == http.MethodPost && t.exchange.from != nil { // the session's own messages are safe to repeat
		watchBody(req, t.exchange)
	}
	resp, err := t.pool.opts.Transport.RoundTrip(req)
	if err == nil {
		t.log.DebugContext(req.Context(), "http", "method", req.Method, "status", resp.StatusCode)
	}
	return resp, err
}

// mayFollow reports whether resp is a redirect that keeps the method and the origin, and
// brings no credentials of its own.
func (h *httpClient) mayFollow(resp *http.Response) bool {
	location := resp.Header.Get("Location")
	if location == "" || resp.StatusCode != http.StatusTemporaryRedirect && resp.StatusCode != http.StatusPermanentRedirect {
		return false
	}
	target, err := h.origin.Parse(location)
	return err == nil && oauth.SameOrigin(target, h.origin) && (target.User == nil || target.User.String() == h.origin.User.String())
}

func mediaTypeOf(resp *http.Response) string {
	mediaType, _, _ := mime.ParseMediaType(resp.Header.Get("Content-Type"))
	return mediaType
}

// watchBody marks the exchange as sent when the http.RoundTripper first reads the body.
// Until then no server can have acted, whichever RoundTripper an embedder has chosen.
func watchBody(req *http.Request, x *exchange) {
	req.Body = &watchedBody{bytes.NewReader(x.body), x.newUpload()}
	// net/http repeats a POST that it has sent if the POST has an Idempotency-Key, or
	// after some HTTP/2 resets. To do so it needs a second copy of the body.
	req.GetBody = func() (io.ReadCloser, error) {
		if x.wasSent() {
			return nil, errors.New("it was cut after the request had left")
		}
		return &watchedBody{bytes.NewReader(x.body), x.newUpload()}, nil
	}
}

type watchedBody struct {
	body     io.Reader
	markSent func() (mayLeave bool)
}

func (b *watchedBody) Read(p []byte) (int, error) {
	if !b.markSent() {
		return 0, context.Canceled
	}
	return b.body.Read(p)
}

func (*watchedBody) Close() error { return nil }

// A statusError is an HTTP response that is not a success.
type statusError struct {
	code       int
	header     http.Header
	rpc        *jsonrpc.Error // the body, if it is a JSON-RPC error
	text       string         // the body, if it is fit to show
	hadSession bool
	hint       string // for a refusal that nothing else explains
}

func (h *httpClient) readStatus(req *http.Request, resp *http.Response) *statusError {
	body, _ := io.ReadAll(io.LimitReader(resp.Body, 64<<10))
	s := &statusError{code: resp.StatusCode, header: resp.Header, rpc: errorIn(body)}
	if h.overSSE {
		s.hint, s.hadSession = sseHint, h.session.revision() != ""
	} else {
		s.hint, s.hadSession = streamableHint, req.Header.Get(sessionHeader) != ""
	}
	if mediaType := mediaTypeOf(resp); mediaType == "text/plain" || mediaType == "application/json" || mediaType == "" {
		s.text = string(body)
	}
	return s
}

func (s *statusError) Error() string {
	return strings.TrimSpace(fmt.Sprintf("HTTP %d %s", s.code, http.StatusText(s.code)))
}

// sessionExpired knows the 404 of the specification, and the 400 that servers
// modelled on the TypeScript SDK's examples send instead.
func (s *statusError) sessionExpired() bool {
	text := strings.ToLower(s.text)
	return s.hadSession && (s.code == http.StatusNotFound ||
		s.code == http.StatusBadRequest && (strings.Contains(text, "session") || strings.Contains(text, "not initialized")))
}
