package upstream

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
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

const (
	eventStreamType = "text/event-stream"
	sessionHeader   = "Mcp-Session-Id"
)

// An httpClient makes the HTTP requests of one session, for any HTTP transport.
type httpClient struct {
	*Client
	session   *session
	handshake *handshake
	origin    *url.URL
	overSSE   bool
	sessionID atomic.Pointer[string] // nil unless a Streamable HTTP server has given one
	cookies   cookies

	fallback      atomic.Pointer[string] // what the revisionHeader says if the server refuses the agreed revision, or nil
	revisionWorks atomic.Bool            // the server has taken a request with the revisionHeader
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
	return h.doWithRevision(x, func(x *exchange, revision string) (*http.Response, error) {
		var body io.Reader
		if method == http.MethodPost {
			body = bytes.NewReader(x.body)
		}
		req, err := http.NewRequestWithContext(ctx, method, address, body)
		if err != nil {
			return nil, err
		}
		req.Header = header
		return (&http.Client{Transport: roundTripper{h, x, revision}}).Do(req)
	})
}

// A roundTripper sends the HTTP request of one exchange, and sends it again after a redirect.
type roundTripper struct {
	*httpClient
	exchange *exchange
	revision string
}

func (t roundTripper) RoundTrip(req *http.Request) (*http.Response, error) {
	if !t.isOwn(req.URL) {
		return nil, errors.New("refusing to leave the server's origin")
	}
	req = req.Clone(req.Context())
	t.addHeaders(req)
	resp, err := t.sendWithToken(req)
	if err != nil {
		return nil, err
	}
	redirected := t.mayFollow(req, resp)
	if !redirected && resp.StatusCode >= http.StatusMultipleChoices {
		defer resp.Body.Close()
		return nil, t.readStatus(resp)
	}
	if req.Method == http.MethodPost {
		t.exchange.setSent(!redirected)
	}
	return resp, nil
}

func (t roundTripper) addHeaders(req *http.Request) {
	header, x := req.Header, t.exchange
	header.Del("Referer") // net/http adds the last address after a redirect, with any key in it
	for name, values := range t.endpoint.Header {
		if header[name] == nil { // Accept and Content-Type are the request's own
			header[name] = values
		}
	}
	if header["User-Agent"] == nil {
		header.Set("User-Agent", "mcprt/"+version.String())
	}
	x.parent.AddTo(header)
	if id := t.sessionID.Load(); id != nil && x.method != methodInitialize {
		header.Set(sessionHeader, *id)
	}
	if t.revision != "" && t.revision != noRevision {
		header.Set(revisionHeader, t.revision)
	}
	if t.session.modern() && req.Method == http.MethodPost && x.method != "" {
		maps.Copy(header, x.header)
		header.Set("Mcp-Method", x.method)
		if name := cmp.Or(x.params.Name, x.params.URI, x.params.TaskID); name != "" {
			header.Set("Mcp-Name", paramheader.Encode(name))
		}
	}
}

// mayAct reports whether the server may do more than answer a request.
func (t roundTripper) mayAct(req *http.Request) bool {
	return req.Method == http.MethodPost || t.isREST() && req.Method != http.MethodGet
}

// sendOnce sends a request, which it may change.
func (t roundTripper) sendOnce(req *http.Request) (*http.Response, error) {
	send := t.transport().RoundTrip
	switch {
	case !t.mayAct(req) || t.exchange.from == nil: // the session's own messages are safe to repeat
	case t.isREST():
		send = t.sendWrite
	default:
		watchBody(req, t.exchange)
	}
	if !t.isREST() { // or one call could sign in as someone else, for all later calls
		t.cookies.addTo(req)
	}
	resp, err := send(req)
	if err != nil {
		return nil, err
	}
	t.log.DebugContext(req.Context(), "http", "method", req.Method, "status", resp.StatusCode)
	t.cookies.keep(req, resp, t.endpoint.Redactor)
	if resp.StatusCode == http.StatusUnauthorized && !hasChallenge(resp.Header) && t.hasSession() && t.revisionWorks.Load() {
		// Some servers answer so for an unknown session. The token is given up only if a new session is refused too.
		body := resp.Body
		defer body.Close()
		defer time.AfterFunc(settleTime, func() { _ = body.Close() }).Stop() // the body may wait for the end of the upload
		status := t.readStatus(resp)
		if status.pointsToSession() {
			return nil, status
		}
		resp.Body = io.NopCloser(strings.NewReader(status.body))
	}
	return resp, nil
}

// hasSession reports whether the server holds something for the session that it could lose.
func (h *httpClient) hasSession() bool {
	return h.hasMCPSession() || h.cookies.wereSet() && !h.isREST()
}

// hasMCPSession is hasSession without cookies, which a CDN also sets for a server that holds nothing.
func (h *httpClient) hasMCPSession() bool { return h.overSSE || h.sessionID.Load() != nil }

func hasChallenge(header http.Header) bool { return len(header.Values("WWW-Authenticate")) > 0 }

// isOwn reports whether an address is on the server's origin, or is its HTTPS form.
func (h *httpClient) isOwn(address *url.URL) bool {
	secure := url.URL{Scheme: "https", Host: h.origin.Host}
	return oauth.SameOrigin(address, h.origin) || h.origin.Port() == "" && oauth.SameOrigin(address, &secure)
}

// mayFollow reports whether resp is a redirect that keeps the method and the origin, and
// brings no credentials of its own.
func (h *httpClient) mayFollow(req *http.Request, resp *http.Response) bool {
	switch resp.StatusCode {
	case http.StatusTemporaryRedirect, http.StatusPermanentRedirect:
	case http.StatusMovedPermanently, http.StatusFound, http.StatusSeeOther:
		if req.Method != http.MethodGet {
			return false
		}
	default:
		return false
	}
	location := resp.Header.Get("Location")
	target, err := req.URL.Parse(location)
	if location == "" || err != nil || target.User != nil {
		return false
	}
	if req.URL.Scheme == "https" && target.Scheme == "http" { // a server behind a proxy may not know that it is reached by HTTPS
		target.Scheme = "https"
	}
	if !h.isOwn(target) {
		return false
	}
	resp.Header.Set("Location", target.String())
	return true
}

func mediaTypeOf(resp *http.Response) string {
	mediaType, _, _ := strings.Cut(resp.Header.Get("Content-Type"), ";")
	mediaType, _, _ = strings.Cut(mediaType, ",") // a proxy may have repeated the header
	return strings.ToLower(strings.TrimSpace(mediaType))
}

// readWhole reads and closes a response's body, within max_message_size and the memory quota.
func (h *httpClient) readWhole(ctx context.Context, x *exchange, resp *http.Response) ([]byte, error) {
	limit := int64(h.endpoint.MaxMessageSize)
	body := &chargedBody{ReadCloser: resp.Body, ctx: ctx, exchange: x, limit: limit}
	defer func() { _ = body.Close() }() // the read may replace the inner body with a temporary file
	if resp.ContentLength > limit {
		return nil, tooLarge(h.endpoint)
	}
	data, err := io.ReadAll(io.LimitReader(body, limit+1))
	if err == nil && int64(len(data)) > limit {
		return nil, tooLarge(h.endpoint)
	}
	return data, err
}

// A joinedBody is a response's body that is read through another reader.
type joinedBody struct {
	io.Reader
	io.Closer
}

// watchBody marks the exchange as sent when the http.RoundTripper first reads the body.
// Until then no server can have acted, whichever RoundTripper an embedder has chosen.
func watchBody(req *http.Request, x *exchange) {
	req.Body = &watchedBody{bytes.NewReader(x.body), x.newUpload()}
	// net/http repeats a POST that it has sent if the POST has an Idempotency-Key, or
	// after some HTTP/2 resets. To do so it needs a second copy of the body.
	req.GetBody = func() (io.ReadCloser, error) {
		if x.wasSent() {
			return nil, errCut
		}
		return &watchedBody{bytes.NewReader(x.body), x.newUpload()}, nil
	}
}

var errCut = errors.New("it was cut after the request had left")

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

// A statusError is an HTTP response that refuses a request, or reports a failure.
type statusError struct {
	code   int
	header http.Header
	rpc    *jsonrpc.Error // the body, if it is a JSON-RPC error
	body   string
	text   string // the body, if it is fit to show
	hint   string // for a refusal that nothing else explains

	afterHandshake bool // an older handshake was done
	hadSession     bool // the server then held a session, if only by a cookie
	hadMCPSession  bool
	revisionTaken  bool // the server takes the revisionHeader, whatever the body says
}

func (h *httpClient) readStatus(resp *http.Response) *statusError {
	body, _ := io.ReadAll(io.LimitReader(resp.Body, 64<<10))
	s := &statusError{code: resp.StatusCode, header: resp.Header, rpc: errorIn(body), body: string(body), hint: streamableHint}
	s.afterHandshake = h.session.revision() != "" && !h.session.modern()
	s.hadSession = s.afterHandshake && h.hasSession()
	s.hadMCPSession = s.afterHandshake && h.hasMCPSession()
	if h.overSSE {
		s.hint = sseHint
	}
	mediaType := mediaTypeOf(resp)
	isPage := mediaType == "text/html" && bytes.ContainsRune(body, '<') // Express calls any string HTML
	if mediaType == "" || strings.HasSuffix(mediaType, "json") || strings.HasPrefix(mediaType, "text/") && !isPage {
		s.text = s.body
	}
	return s
}

func (s *statusError) Error() string {
	return strings.TrimSpace(fmt.Sprintf("HTTP %d %s", s.code, http.StatusText(s.code)))
}
