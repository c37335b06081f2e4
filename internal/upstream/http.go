package upstream

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"mime"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/oauth"
	"github.com/mcprt/mcprt/internal/release/version"
	"github.com/mcprt/mcprt/internal/schema/paramheader"
	"github.com/mcprt/mcprt/internal/text/rawjson"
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

const streamableHint = "check that the url is its Streamable HTTP address, which often ends in /mcp"

// dialHTTP gives s its connection.
func (c *Client) dialHTTP(ctx context.Context, s *session, overSSE bool) error {
	origin, err := url.Parse(c.endpoint.URL)
	if err != nil {
		return err
	}
	w := s.wire
	w.http = &roundTripper{c, origin, w}
	if overSSE {
		s.stream, err = c.openSSE(ctx, w.http)
		w.Connection = s.stream
		return err
	}
	transport := &mcp.StreamableClientTransport{
		Endpoint:             c.endpoint.URL,
		HTTPClient:           &http.Client{Transport: w.http},
		DisableStandaloneSSE: true,
		// Reaching either of these would fail every call on the session, so resume
		// and eventStream hold limits that come first and fail one.
		MaxRetries:   2 * maxResumes,
		MaxEventSize: -1,
	}
	w.Connection, err = transport.Connect(ctx)
	return err
}

// A roundTripper adds credentials to requests and bounds responses. It turns
// each bad response into an error of its own: that keeps the status, and fails
// one call where the SDK would fail the whole session.
type roundTripper struct {
	*Client
	origin *url.URL
	wire   *wire
}

type callIDKey struct{}

// withCallID tells the roundTripper which response a request must get.
func withCallID(ctx context.Context, id jsonrpc.ID) context.Context {
	return context.WithValue(ctx, callIDKey{}, id)
}

func (t *roundTripper) RoundTrip(req *http.Request) (*http.Response, error) {
	if x := exchangeOf(req.Context()); x != nil && req.Method == http.MethodGet {
		return t.resume(req, x)
	}
	return t.forward(req)
}

// maxResumes bounds the tries to pick a broken stream up at one place.
const maxResumes = 2

// resume asks for the rest of a call's stream, which repeats no call.
func (t *roundTripper) resume(req *http.Request, x *exchange) (*http.Response, error) {
	if from := req.Header.Get("Last-Event-ID"); from != x.resumedFrom {
		x.resumedFrom, x.resumes = from, 0
	}
	if x.resumes++; x.resumes <= maxResumes {
		resp, err := t.forward(req)
		if _, refused := errors.AsType[*statusError](err); err == nil || !refused && x.resumes < maxResumes {
			return resp, err
		}
	}
	broken := fault.New(fault.Transport, "the connection broke before the answer came, and could not be resumed")
	x.abort(broken)
	return nil, broken
}

func (t *roundTripper) forward(req *http.Request) (*http.Response, error) {
	if !oauth.SameOrigin(req.URL, t.origin) {
		return nil, errors.New("refusing to leave the server's origin")
	}
	ctx := req.Context()
	if req.Method == http.MethodDelete { // the end of the session, which nobody should wait long for
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, noticeTimeout)
		defer cancel()
	}
	req = req.Clone(ctx)
	t.restoreBody(req)
	x := exchangeOf(ctx)
	t.addHeaders(req, x)
	resp, err := t.authorized(req, x)
	if err != nil {
		return nil, err
	}

	id, _ := ctx.Value(callIDKey{}).(jsonrpc.ID)
	mediaType := mediaTypeOf(resp)
	switch {
	case t.follows(resp):
		if req.Method == http.MethodPost {
			x.setSent(false)
		}
		return resp, nil
	case resp.StatusCode >= http.StatusMultipleChoices:
		defer resp.Body.Close()
		return nil, readStatus(req, resp, mediaType)
	case req.Method == http.MethodPost:
		x.setSent(true)
	}
	if id.IsValid() && x != nil {
		resp.Body = &chargedBody{body: resp.Body, ctx: ctx, wire: t.wire, exchange: x}
	}
	switch {
	case !id.IsValid():
	case mediaType == "text/event-stream":
		resp.Body = &answerStream{eventReader: newEventReader(resp.Body, t.endpoint), id: id, exchange: x}
	default:
		defer resp.Body.Close()
		body, err := t.readJSON(resp, mediaType, id, x)
		if err != nil {
			return nil, err
		}
		resp.Body = io.NopCloser(bytes.NewReader(body))
	}
	return resp, nil
}

// attempt sends a request that is the caller's to change.
func (t *roundTripper) attempt(req *http.Request, x *exchange) (*http.Response, error) {
	if req.Method == http.MethodPost {
		watchBody(req, x)
	}
	resp, err := t.pool.opts.Transport.RoundTrip(req)
	if err == nil {
		t.log.DebugContext(req.Context(), "http", "method", req.Method, "status", resp.StatusCode)
	}
	return resp, err
}

func mediaTypeOf(resp *http.Response) string {
	mediaType, _, _ := mime.ParseMediaType(resp.Header.Get("Content-Type"))
	return mediaType
}

func (t *roundTripper) addHeaders(req *http.Request, x *exchange) {
	req.Header.Set("User-Agent", "mcprt/"+version.String())
	for name, values := range t.endpoint.Header {
		if req.Header[name] == nil || name == "User-Agent" { // Accept and Content-Type are the protocol's
			req.Header[name] = values
		}
	}
	if protocol := t.wire.settledProtocol(); protocol != "" {
		req.Header.Set("Mcp-Protocol-Version", protocol)
	}
	if x != nil && t.wire.modern() {
		maps.Copy(req.Header, x.header)
		if x.name != "" { // the SDK leaves it out if a number in the arguments does not fit a float64
			req.Header.Set("Mcp-Name", paramheader.Encode(x.name))
		}
	}
}

// follows reports whether resp is a redirect that keeps the method and origin.
func (t *roundTripper) follows(resp *http.Response) bool {
	if resp.StatusCode != http.StatusTemporaryRedirect && resp.StatusCode != http.StatusPermanentRedirect {
		return false
	}
	target, err := t.origin.Parse(resp.Header.Get("Location"))
	return err == nil && resp.Header.Get("Location") != "" && oauth.SameOrigin(target, t.origin)
}

// watchBody marks the exchange as sent when the transport first reads the body.
// Until then no server can have acted, whatever kind of transport it is.
func watchBody(req *http.Request, x *exchange) {
	req.Body = &watchedBody{req.Body, x.sender()}
	again := req.GetBody
	if again == nil {
		return
	}
	// net/http repeats a POST that it has sent if it has an Idempotency-Key, or
	// after some HTTP/2 resets. It cannot without a second copy of the body.
	req.GetBody = func() (io.ReadCloser, error) {
		if x.wasSent() {
			return nil, errors.New("it was cut after the request had left")
		}
		body, err := again()
		return &watchedBody{body, x.sender()}, err
	}
}

type watchedBody struct {
	io.ReadCloser
	leaving func() bool
}

func (b *watchedBody) Read(p []byte) (int, error) {
	if !b.leaving() {
		return 0, context.Canceled
	}
	return b.ReadCloser.Read(p)
}

// readJSON reads a response that must be the one answer to call id. The SDK
// would wait for ever on any other.
func (t *roundTripper) readJSON(resp *http.Response, mediaType string, id jsonrpc.ID, x *exchange) ([]byte, error) {
	if mediaType != "application/json" {
		return nil, fault.New(fault.Protocol, "the server answered HTTP %d with %q, not with MCP", resp.StatusCode, loggable(t.endpoint, mediaType)).
			WithHint(streamableHint)
	}
	limit := int64(t.endpoint.MaxMessageSize)
	if resp.ContentLength > limit {
		return nil, tooLarge(t.endpoint)
	}
	body, err := io.ReadAll(io.LimitReader(resp.Body, limit+1))
	if err != nil {
		return nil, err
	}
	if int64(len(body)) > limit {
		return nil, tooLarge(t.endpoint)
	}
	if envelope, answers, _ := x.receive(body, id); answers {
		return envelope, nil
	}
	if rpc := errorIn(body); rpc != nil {
		return nil, &serverError{rpc} // one with a null id
	}
	if rawjson.Depth(body) > maxDepth {
		return nil, fault.New(fault.Limit, "the server's response is nested more than %d deep", maxDepth).WithHint("ask for less, or tell the server's makers")
	}
	return nil, fault.New(fault.Protocol, "the server's response is not a JSON-RPC answer to the request")
}

func errorIn(body []byte) *jsonrpc.Error {
	var envelope struct {
		Error *jsonrpc.Error `json:"error"`
	}
	if json.Unmarshal(body, &envelope) != nil || envelope.Error == nil || envelope.Error.Code == 0 {
		return nil
	}
	return envelope.Error
}

// A statusError is an HTTP response that is not a success.
type statusError struct {
	code       int
	header     http.Header
	rpc        *jsonrpc.Error // the body, if it is a JSON-RPC error
	text       string         // else the body, if it is fit to show
	hadSession bool
	hint       string // for a refusal that nothing else explains
}

func readStatus(req *http.Request, resp *http.Response, mediaType string) *statusError {
	body, _ := io.ReadAll(io.LimitReader(resp.Body, 64<<10))
	s := &statusError{code: resp.StatusCode, header: resp.Header, rpc: errorIn(body), hint: streamableHint}
	s.hadSession = req.Header.Get("Mcp-Session-Id") != ""
	if mediaType == "text/plain" || mediaType == "application/json" || mediaType == "" {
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
