package upstream

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"path"
	"slices"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcprt/mcprt/internal/config"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/oauth/awake"
)

// This file finds out which handshake and which transport a server needs.

// eraLifetime is how long a server is taken to be old without asking again.
const eraLifetime = 24 * time.Hour

// An era records on disk that a server needs the older handshake.
type era struct {
	Found time.Time `json:"found"`
	// SSE is true if the server needs the HTTP+SSE transport too.
	SSE bool `json:"sse,omitempty"`
	// Protocol is the newest revision that the server does not refuse, or "" if it refuses none.
	Protocol string `json:"protocol,omitempty"`
	// Header is what the revisionHeader must say in place of the agreed revision, or "".
	Header string `json:"header,omitempty"`
}

// remember records what an older handshake has found out.
func (h *handshake) remember() {
	found := era{Found: time.Now(), SSE: h.overSSE}
	if h.offered < olderProtocol {
		found.Protocol = h.offered
	}
	if h.http != nil && h.http.fallback.Load() != nil {
		found.Header = *h.http.fallback.Load()
	}
	if found.Header != "" && found.Header != noRevision {
		found.Protocol = min(h.offered, found.Header)
	}
	h.client.era.Store(found)
}

// probeTimeout is how long a running server may take over a trivial request.
func (c *Client) probeTimeout() time.Duration {
	return min(2*time.Second, c.endpoint.ConnectTimeout/4)
}

// connect finds a handshake that the server accepts, within connect_timeout.
func (c *Client) connect() (*session, *failure) {
	// The token is fetched first, so that a slow issuer is not mistaken for a silent server.
	if c.endpoint.Tokens != nil {
		if _, err := c.token(c.pool.ctx, nil); err != nil {
			return nil, classify(c.pool.ctx, err, c.endpoint)
		}
	}
	if c.endpoint.Confine != nil { // a download that connect_timeout ended would start from nothing each time
		if err := downloadConfined(c.pool.ctx, c.endpoint); err != nil {
			return nil, classify(c.pool.ctx, err, c.endpoint)
		}
	}
	if c.isREST() {
		return c.openREST()
	}
	late := timedOut(c.endpoint.Name, "connect_timeout", c.endpoint.ConnectTimeout)
	if e := &c.endpoint; e.Command != "" && cmp.Or(e.Env["HTTPS_PROXY"], e.Env["https_proxy"], e.Env["ALL_PROXY"], e.Env["all_proxy"]) == "" {
		late.Fix.Advice += "; it got no HTTPS_PROXY, so if it downloads through a proxy, pass HTTPS_PROXY in its env"
	}
	ctx, cancel := awake.WithTimeout(c.pool.ctx, c.endpoint.ConnectTimeout, late) // a Ctrl-Z is not the server's fault
	defer cancel()
	if known, ok := c.era.Load(); ok && fresh(known.Found, eraLifetime) {
		h := &handshake{protocol: olderProtocol}
		if known.SSE {
			h = c.sseHandshake()
		}
		h.protocol, h.header = cmp.Or(known.Protocol, h.protocol), known.Header
		offered := h.protocol
		s, failed := c.open(ctx, h)
		if failed == nil && h.offered != offered {
			h.remember()
		}
		if failed == nil || failed.Kind == fault.Cancelled || failed.Kind == fault.Authorization || failed.unauthorized {
			return s, failed
		}
		c.era.Delete() // the server may have been upgraded
		if ctx.Err() != nil {
			return nil, failed
		}
	}
	if c.endpoint.Type == config.TypeSSE {
		h := c.sseHandshake()
		s, failed := c.open(ctx, h)
		if failed == nil && h.offered != h.protocol {
			h.remember()
		}
		return s, failed
	}
	if pinned := c.endpoint.Protocol; pinned != "" { // a pinned server's era is stored only if it needs SSE
		h := &handshake{protocol: pinned, pinned: true}
		s, failed := c.open(ctx, h)
		if failed != nil {
			return c.orSSE(ctx, h, failed)
		}
		return s, nil
	}
	return c.probe(ctx)
}

// probe tries the handshakes from the newest down, and remembers a server that needs the older handshake.
func (c *Client) probe(ctx context.Context) (*session, *failure) {
	probe := &handshake{protocol: modernProtocol, timeout: c.probeTimeout()}
	last := probe
	s, failed := c.open(ctx, probe)
	switch {
	case failed == nil || ctx.Err() != nil:
	case failed.code != 0 && errors.Is(probe.discoverErr, errSilent):
		// The server refuses the older handshake, so it was only slow to answer the probe.
		return c.open(ctx, &handshake{protocol: modernProtocol})
	case failed.sessionLost && probe.discoverErr != nil && c.endpoint.Command != "":
		// The probe may have made the child exit or hang, so start it again without a probe.
		last = &handshake{protocol: olderProtocol}
		s, failed = c.open(ctx, last)
	default:
		return c.orSSE(ctx, probe, failed)
	}
	if failed == nil && !s.modern() && !isTemporary(probe.discoverErr) {
		last.remember()
	}
	return s, failed
}

// isTemporary reports whether err is an HTTP status that may not recur.
func isTemporary(err error) bool {
	status, ok := errors.AsType[*statusError](err)
	return ok && (status.code > http.StatusNotImplemented || status.code == http.StatusTooManyRequests)
}

func fresh(since time.Time, lifetime time.Duration) bool {
	age := time.Since(since)
	return 0 <= age && age < lifetime
}

// sseHandshake returns the handshake for HTTP+SSE. That transport has no 2026-07-28 form.
func (c *Client) sseHandshake() *handshake {
	return &handshake{protocol: cmp.Or(c.endpoint.Protocol, olderProtocol), overSSE: true}
}

// orSSE tries HTTP+SSE after a server has refused a Streamable HTTP handshake, unless the config
// gives the server's type. If the server shows no sign of HTTP+SSE, orSSE returns the first failure.
func (c *Client) orSSE(ctx context.Context, first *handshake, firstFailure *failure) (*session, *failure) {
	status := 0
	if refusal, ok := errors.AsType[*statusError](first.initializeErr); ok {
		status = refusal.code
	}
	if !suggestsSSE(status) && !errors.Is(first.initializeErr, errOpensSSE) || isModernRefusal(first.initializeErr) || isModernRefusal(first.discoverErr) {
		return nil, firstFailure
	}
	if c.endpoint.Type != "" {
		if firstFailure.unexplained {
			firstFailure.Error = firstFailure.WithHint(`%s; for the older SSE transport, set type = "sse"`, streamableHint)
		}
		return nil, firstFailure
	}
	c.log.Debug("trying the older SSE transport")
	h := c.sseHandshake()
	s, failed := c.open(ctx, h)
	switch {
	case failed == nil:
		h.remember()
	case h.dialErr == nil, errors.Is(h.dialErr, errBadEndpoint): // the server sent an endpoint event
	case failed.Kind == fault.Cancelled:
	case status != http.StatusBadRequest && (failed.unauthorized || c.expectsSSE()): // the POST's 404 or 405 says less than this failure
	default:
		return nil, firstFailure
	}
	return s, failed
}

func suggestsSSE(status int) bool {
	return slices.Contains([]int{
		http.StatusBadRequest, http.StatusNotFound, http.StatusMethodNotAllowed,
		http.StatusNotAcceptable, http.StatusUnsupportedMediaType, http.StatusNotImplemented,
	}, status)
}

// isModernRefusal reports whether err is a refusal that only a 2026-07-28 server sends.
func isModernRefusal(err error) bool {
	status, ok := errors.AsType[*statusError](err)
	if !ok || status.rpc == nil {
		return false
	}
	code := status.rpc.Code
	return code == jsonrpc.CodeMethodNotFound && status.code == http.StatusNotFound ||
		code == mcp.CodeHeaderMismatch || code == mcp.CodeMissingRequiredClientCapabilities || code == mcp.CodeUnsupportedProtocolVersion
}

// expectsSSE reports whether the config says or suggests that the server speaks HTTP+SSE.
func (c *Client) expectsSSE() bool {
	address, err := url.Parse(c.endpoint.URL)
	return c.endpoint.Type == config.TypeSSE || err == nil && path.Base(address.Path) == "sse"
}
