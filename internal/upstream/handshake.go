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

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/quota/deadline"
	"github.com/mcprt/mcprt/internal/release/version"
	"github.com/mcprt/mcprt/internal/text/rawjson"
)

const (
	// modernProtocol is the first revision without a session. Its handshake is
	// server/discover, which older servers refuse, ignore or crash on.
	modernProtocol = "2026-07-28"
	olderProtocol  = "2025-11-25"

	methodDiscover = "server/discover"
)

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
		Capabilities:   c.abilities.capabilities(),
		MultiRoundTrip: &mcp.MultiRoundTripOptions{Disabled: true},
	})
	began := time.Now()
	client.AddSendingMiddleware(h.intercept)
	var err error
	s.sdk, err = client.Connect(ctx, newSDKConn(h), &mcp.ClientSessionOptions{ProtocolVersion: h.protocol})
	if err != nil {
		if own, ok := errors.AsType[*roundTripError](err); ok {
			err = own.cause
		}
		failed := classify(ctx, err, c.endpoint)
		switch {
		case failed.Kind == fault.Authorization || failed.Kind == fault.NotEnabled:
		case refusalOf(h.initializeErr).stated:
			failed.Error = fault.New(fault.Protocol, "the handshake failed: %s", failed.Message).WithHint("%s", revisionHint(c.endpoint))
		case failed.code != 0 || failed.abandoned:
			failed.Error = fault.New(fault.Protocol, "the handshake failed: %s", failed.Message)
		case failed.Kind == fault.Timeout && s.child != nil:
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
	if at := slices.IndexFunc(s.meta, func(m rawjson.Member) bool { return m.Name == mcp.MetaKeyProtocolVersion }); at >= 0 {
		s.meta[at].Value = rawjson.String(s.revision()) // it may not be the revision that was offered
	}
	c.log.Debug("connected", "protocol", s.revision())
	return s, nil
}

// A handshake is one try at opening a session. The SDK sends server/discover, and falls back to
// initialize after any error. The handshake adds timeouts, and stops a fallback that cannot work.
type handshake struct {
	protocol string
	pinned   bool          // the config names the protocol, which forbids the fallback
	timeout  time.Duration // for server/discover, or 0 for none
	overSSE  bool
	header   string // what the revisionHeader is known to have to say, or ""
	*session
	http *httpClient // nil over stdio

	// offered is the revision that initialize last asked for. answered is the server's own name for its revision, or "".
	offered, answered string

	dialErr, discoverErr, initializeErr error
	done                                bool
}

var errSilent = errors.New("the server does not answer")

// dial gives the session its transport.
func (h *handshake) dial(ctx context.Context) (err error) {
	c, s := h.client, h.session
	if c.endpoint.Command != "" {
		s.child, err = startStdio(ctx, s)
		s.transport = s.child
		return err
	}
	origin, err := url.Parse(c.endpoint.URL)
	if err != nil {
		return err
	}
	h.http = &httpClient{Client: c, session: s, handshake: h, origin: origin, overSSE: h.overSSE}
	if h.header != "" {
		h.http.fallback.Store(&h.header)
	}
	if !h.overSSE {
		s.transport = streamableTransport{h.http}
		return nil
	}
	s.stream, err = dialSSE(ctx, h.http)
	s.transport = s.stream
	return err
}

// intercept is middleware for the requests that the SDK sends during the handshake.
func (h *handshake) intercept(next mcp.MethodHandler) mcp.MethodHandler {
	return func(ctx context.Context, method string, req mcp.Request) (result mcp.Result, err error) {
		switch {
		case h.done:
		case method == methodDiscover:
			meta, _ := rawjson.Marshal(req.GetParams().GetMeta()) // the SDK is about to encode it too
			h.meta, _ = rawjson.Parse(meta)
			h.version.Store(rawjson.Text(h.meta.Get(mcp.MetaKeyProtocolVersion)))
			result, h.discoverErr = h.sendWithin(ctx, h.timeout, next, method, req)
			if status, ok := errors.AsType[*statusError](h.discoverErr); ok && status.rpc != nil && status.rpc.Code == mcp.CodeUnsupportedProtocolVersion {
				return nil, status.rpc // the SDK then tries a revision that the server lists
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
					if h.client.abilities.Roots { // the server may ask for them there as soon as it has the notification
						h.side.await(ctx, rootsWait)
					}
				}
			}
			return result, err
		}
		return next(ctx, method, req)
	}
}

// initialize makes the older handshake.
func (h *handshake) initialize(ctx context.Context, next mcp.MethodHandler, req mcp.Request) (mcp.Result, error) {
	var timeout time.Duration
	if errors.Is(h.discoverErr, errSilent) && h.canSeeReading() {
		timeout = 2 * h.timeout // longer, because a wrong guess costs a restart of the child
	}
	params := req.GetParams().(*mcp.InitializeParams)
	delete(params.Capabilities.Extensions, TasksExtension) // an older server has tasks in another form
	mayGoOlder := h.client.endpoint.Protocol == ""
	offer := func(revision string, withModes bool) (mcp.Result, error) {
		// Servers on older Java SDKs refuse what is newer than they are as unknown fields.
		if mayGoOlder && revision < elicitingProtocol {
			params.Capabilities.Elicitation = nil
		} else if !withModes {
			params.Capabilities.Elicitation = &mcp.ElicitationCapabilities{}
		}
		if !withModes {
			params.Capabilities.Extensions = nil
		}
		h.offered, params.ProtocolVersion = revision, revision
		return h.sendWithin(ctx, timeout, next, methodInitialize, req)
	}
	withModes := h.protocol >= olderProtocol
	result, err := offer(params.ProtocolVersion, withModes)
	if withModes && isDecodeFailure(err) && !refusalOf(err).stated {
		result, err = offer(h.offered, false)
	}
	firstErr := err
	for r := refusalOf(err); mayGoOlder && r.possible && !onlyNewer(err) && r.older(h.offered) != ""; r = refusalOf(err) {
		h.client.log.Debug("the server may have refused the revision", "trying", r.older(h.offered))
		result, err = offer(r.older(h.offered), false)
	}
	if refusalOf(err).stated { // of several refusals of the revision, the first says most
		err = firstErr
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

// isDecodeFailure reports whether err is how a server answers what it cannot decode.
func isDecodeFailure(err error) bool {
	if status, ok := errors.AsType[*statusError](err); ok {
		return status.code == http.StatusBadRequest || status.code == http.StatusInternalServerError
	}
	_, answered := errors.AsType[*jsonrpc.Error](err)
	return answered
}

// canSeeReading reports whether the system can tell that the child has read its input.
func (h *handshake) canSeeReading() bool {
	if h.child == nil {
		return false
	}
	_, known := h.child.process.InputRead()
	return known
}

// sendWithin sends a request, and returns errSilent if no answer comes within timeout. A timeout
// of 0 is no limit. The time before a child first reads its input does not count, because a
// launcher such as npx may first have to download the server.
func (h *handshake) sendWithin(ctx context.Context, timeout time.Duration, next mcp.MethodHandler, method string, req mcp.Request) (mcp.Result, error) {
	if timeout == 0 {
		return next(ctx, method, req)
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	starting := h.child != nil && h.discoverErr == nil
	go func() {
		for starting && deadline.Sleep(ctx, 20*time.Millisecond) {
			read, known := h.child.process.InputRead()
			starting = known && !read
		}
		if deadline.Sleep(ctx, timeout) {
			cancel(errSilent)
		}
	}()
	result, err := next(ctx, method, req)
	if err != nil && errors.Is(context.Cause(ctx), errSilent) {
		err = errSilent
	}
	return result, err
}
