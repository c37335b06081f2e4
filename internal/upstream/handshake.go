package upstream

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcprt/mcprt/internal/config"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/release/version"
)

const (
	// modernProtocol is the first revision without a session. Its handshake is
	// server/discover, which older servers refuse, ignore or crash on.
	modernProtocol = "2026-07-28"
	olderProtocol  = "2025-11-25"

	// eraLifetime is how long a server is taken to be old without asking again.
	eraLifetime = 24 * time.Hour
)

// An era records that a server needs the older handshake.
type era struct {
	Found time.Time `json:"found"`
	// SSE is true if it needs the HTTP+SSE transport too.
	SSE bool `json:"sse,omitempty"`
}

// patience is how long a running server may take over a trivial request.
func (c *Client) patience() time.Duration { return min(2*time.Second, c.endpoint.ConnectTimeout/4) }

// connect finds a handshake that the server accepts, within connect_timeout.
func (c *Client) connect() (*session, *failure) {
	// A token that is slow to get must not pass for a server that is silent.
	if c.endpoint.Tokens != nil {
		if _, err := c.token(c.pool.ctx, nil); err != nil {
			return nil, classify(c.pool.ctx, err, c.endpoint)
		}
	}
	late := timedOut("connect_timeout", c.endpoint.ConnectTimeout)
	if c.endpoint.Command != "" {
		late.Fix.Advice += "; if it downloads through a proxy, pass HTTPS_PROXY and any certificate variable in its env"
	}
	ctx, cancel := context.WithTimeoutCause(c.pool.ctx, c.endpoint.ConnectTimeout, late)
	defer cancel()
	if c.endpoint.Type == config.TypeSSE {
		return c.open(ctx, c.sseHandshake())
	}
	if known, ok := c.era.Load(); ok && fresh(known.Found, eraLifetime) {
		h := &handshake{protocol: olderProtocol}
		if known.SSE {
			h = c.sseHandshake()
		}
		s, failed := c.open(ctx, h)
		if failed == nil || failed.Kind == fault.Cancelled || failed.Kind == fault.Authorization || failed.unauthorized {
			return s, failed
		}
		c.era.Delete() // it may have been upgraded
		if ctx.Err() != nil {
			return nil, failed
		}
	}
	if pinned := c.endpoint.Protocol; pinned != "" { // whose era is stored only if it is SSE
		h := &handshake{protocol: pinned, pinned: true}
		s, failed := c.open(ctx, h)
		if failed != nil {
			return c.orSSE(ctx, h, failed)
		}
		return s, nil
	}
	return c.probe(ctx)
}

// probe tries the handshakes from the newest down, and remembers an older one.
func (c *Client) probe(ctx context.Context) (*session, *failure) {
	probe := &handshake{protocol: modernProtocol, patience: c.patience()}
	s, failed := c.open(ctx, probe)
	switch {
	case failed == nil || ctx.Err() != nil:
	case failed.code != 0 && errors.Is(probe.discoverErr, errSilent):
		// It refuses the older handshake, so it was not old, only slow.
		return c.open(ctx, &handshake{protocol: modernProtocol})
	case failed.sessionLost && probe.discoverErr != nil && c.endpoint.Command != "":
		// The probe may be what killed or wedged it.
		s, failed = c.open(ctx, &handshake{protocol: olderProtocol})
	default:
		return c.orSSE(ctx, probe, failed)
	}
	if failed == nil && !s.modern() && !passing(probe.discoverErr) {
		c.era.Store(era{Found: time.Now()})
	}
	return s, failed
}

// passing reports whether a probe failed for a reason that may not recur.
func passing(err error) bool {
	status, ok := errors.AsType[*statusError](err)
	return ok && (status.code > http.StatusNotImplemented || status.code == http.StatusTooManyRequests)
}

func fresh(since time.Time, lifetime time.Duration) bool {
	age := time.Since(since)
	return 0 <= age && age < lifetime
}

// open starts the transport and makes one handshake over it.
func (c *Client) open(ctx context.Context, h *handshake) (*session, *failure) {
	s := newSession(c)
	h.session = s
	h.dialErr = h.dial(ctx)
	if h.dialErr != nil {
		s.end(h.dialErr)
		return nil, classify(ctx, h.dialErr, c.endpoint)
	}
	if s.child != nil {
		defer s.child.process.StopWatching()
	}

	client := mcp.NewClient(&mcp.Implementation{Name: "mcprt", Version: version.String()}, &mcp.ClientOptions{
		// It is offered even with nobody to ask, since a server's tools may depend on it.
		Capabilities: &mcp.ClientCapabilities{Elicitation: &mcp.ElicitationCapabilities{
			Form: &mcp.FormElicitationCapabilities{}, URL: &mcp.URLElicitationCapabilities{},
		}},
		MultiRoundTrip: &mcp.MultiRoundTripOptions{Disabled: true},
	})
	began := time.Now()
	client.AddSendingMiddleware(h.steer)
	var err error
	s.sdk, err = client.Connect(ctx, newSDKConn(h), &mcp.ClientSessionOptions{ProtocolVersion: h.protocol})
	if err != nil {
		failed := classify(ctx, err, c.endpoint)
		if (failed.code != 0 || failed.abandoned) && failed.Kind != fault.Authorization && failed.Kind != fault.NotEnabled {
			failed.Error = fault.New(fault.Protocol, "the handshake failed: %s", failed.Message)
		} else if failed.Kind == fault.Timeout && s.child != nil {
			failed.Error = s.child.withStderr(failed.Error)
		}
		s.close()
		return nil, failed
	}
	h.done = true
	if s.side != nil {
		s.side.await(ctx, min(max(time.Since(began), 100*time.Millisecond), time.Second))
	}
	s.version.Store(s.sdk.InitializeResult().ProtocolVersion)
	c.log.Debug("connected", "protocol", s.revision())
	return s, nil
}

// A handshake steers the SDK's own, which tries server/discover and falls back
// to initialize on any error.
type handshake struct {
	protocol string
	pinned   bool          // forbids the fallback
	patience time.Duration // how long silence may last, or 0 for as long as it takes
	overSSE  bool
	*session
	http *httpClient // nil over stdio

	dialErr, discoverErr, initializeErr error
	done                                bool
}

var errSilent = errors.New("the server does not answer")

// dial gives the session its transport.
func (h *handshake) dial(ctx context.Context) (err error) {
	c, s := h.client, h.session
	if c.endpoint.Command != "" {
		s.child, err = startStdio(s)
		s.transport = s.child
		return err
	}
	origin, err := url.Parse(c.endpoint.URL)
	if err != nil {
		return err
	}
	h.http = &httpClient{Client: c, session: s, origin: origin, overSSE: h.overSSE}
	if !h.overSSE {
		s.transport = streamableTransport{h.http}
		return nil
	}
	s.stream, err = dialSSE(ctx, h.http)
	s.transport = s.stream
	return err
}

// steer is middleware for the requests that the SDK sends during the handshake.
func (h *handshake) steer(next mcp.MethodHandler) mcp.MethodHandler {
	return func(ctx context.Context, method string, req mcp.Request) (result mcp.Result, err error) {
		switch {
		case h.done:
		case method == "server/discover":
			h.meta = req.GetParams().GetMeta()
			offered, _ := h.meta[mcp.MetaKeyProtocolVersion].(string)
			h.version.Store(offered)
			result, h.discoverErr = h.impatiently(ctx, h.patience, next, method, req)
			if status, ok := errors.AsType[*statusError](h.discoverErr); ok && status.rpc != nil && status.rpc.Code == mcp.CodeUnsupportedProtocolVersion {
				return nil, status.rpc // the SDK tries again with a version that it lists
			}
			return result, h.discoverErr
		case method == methodInitialize && (lacksToken(h.discoverErr) || onlyNewer(h.discoverErr)):
			return nil, h.discoverErr
		case method == methodInitialize && h.pinned && h.protocol == modernProtocol:
			if h.discoverErr != nil {
				return nil, h.discoverErr
			}
			return nil, fault.New(fault.Protocol, "the server does not speak %s", modernProtocol).WithHint("remove its protocol setting")
		case method == methodInitialize:
			h.version.Store("")
			result, err = h.initialize(ctx, next, req)
			if initialized, ok := result.(*mcp.InitializeResult); ok {
				h.version.Store(initialized.ProtocolVersion) // the notification that follows needs it
				if err == nil && h.http != nil && h.http.sessionID.Load() != nil {
					h.side = openSideStream(h.http)
				}
			}
			return result, err
		}
		return next(ctx, method, req)
	}
}

// initialize makes the older handshake.
func (h *handshake) initialize(ctx context.Context, next mcp.MethodHandler, req mcp.Request) (mcp.Result, error) {
	var patience time.Duration
	if errors.Is(h.discoverErr, errSilent) && h.canSeeReading() {
		patience = 2 * h.patience // longer, because the price of being wrong is a second start
	}
	// Servers on older Java SDKs refuse the modes of elicitation as unknown fields.
	capabilities := req.GetParams().(*mcp.InitializeParams).Capabilities
	withModes := h.protocol >= olderProtocol
	if !withModes {
		capabilities.Elicitation = &mcp.ElicitationCapabilities{}
	}
	result, err := h.impatiently(ctx, patience, next, methodInitialize, req)
	if withModes && misread(err) {
		capabilities.Elicitation = &mcp.ElicitationCapabilities{}
		result, err = h.impatiently(ctx, patience, next, methodInitialize, req)
	}
	h.initializeErr = err
	// Some gateways refuse every method that they do not know as unauthorized, so initialize was
	// worth a try. If it has failed too, the credentials are the likely cause.
	if err != nil && unauthorized(h.discoverErr) {
		return nil, h.discoverErr
	}
	return result, err
}

// onlyNewer reports whether err lists the server's revisions, and none of them has
// the older handshake.
func onlyNewer(err error) bool {
	rpc, _ := errors.AsType[*jsonrpc.Error](err)
	if status, ok := errors.AsType[*statusError](err); ok {
		rpc = status.rpc
	}
	var data mcp.UnsupportedProtocolVersionData
	return rpc != nil && rpc.Code == mcp.CodeUnsupportedProtocolVersion && json.Unmarshal(rpc.Data, &data) == nil &&
		len(data.Supported) > 0 && slices.Min(data.Supported) >= modernProtocol
}

// misread reports whether err is how a server answers what it cannot decode.
func misread(err error) bool {
	if status, ok := errors.AsType[*statusError](err); ok {
		return status.code == http.StatusBadRequest || status.code == http.StatusInternalServerError
	}
	_, answered := errors.AsType[*jsonrpc.Error](err)
	return answered
}

func (h *handshake) canSeeReading() bool {
	if h.child == nil {
		return false
	}
	_, known := h.child.process.InputRead()
	return known
}

// impatiently sends a request, and gives up with errSilent if the server leaves
// it unanswered. The time before a child first reads does not count, since a
// launcher may spend long on downloading it.
func (h *handshake) impatiently(ctx context.Context, patience time.Duration, next mcp.MethodHandler, method string, req mcp.Request) (mcp.Result, error) {
	if patience == 0 {
		return next(ctx, method, req)
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	starting := h.child != nil && h.discoverErr == nil
	go func() {
		for starting && sleep(ctx, 20*time.Millisecond) {
			read, known := h.child.process.InputRead()
			starting = known && !read
		}
		if sleep(ctx, patience) {
			cancel(errSilent)
		}
	}()
	result, err := next(ctx, method, req)
	if err != nil && errors.Is(context.Cause(ctx), errSilent) {
		err = errSilent
	}
	return result, err
}

// sleep reports whether d passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
