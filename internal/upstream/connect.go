package upstream

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"path"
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
	late := timedOut("connect_timeout", c.endpoint.ConnectTimeout)
	if c.endpoint.Command != "" {
		late.Fix.Advice += "; if it downloads through a proxy, pass HTTPS_PROXY and any certificate variable in its env"
	}
	ctx, cancel := awake.WithTimeout(c.pool.ctx, c.endpoint.ConnectTimeout, late) // a Ctrl-Z is not the server's fault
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
		c.era.Delete() // the server may have been upgraded
		if ctx.Err() != nil {
			return nil, failed
		}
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
	s, failed := c.open(ctx, probe)
	switch {
	case failed == nil || ctx.Err() != nil:
	case failed.code != 0 && errors.Is(probe.discoverErr, errSilent):
		// The server refuses the older handshake, so it was only slow to answer the probe.
		return c.open(ctx, &handshake{protocol: modernProtocol})
	case failed.sessionLost && probe.discoverErr != nil && c.endpoint.Command != "":
		// The probe may have made the child exit or hang, so start it again without a probe.
		s, failed = c.open(ctx, &handshake{protocol: olderProtocol})
	default:
		return c.orSSE(ctx, probe, failed)
	}
	if failed == nil && !s.modern() && !isTemporary(probe.discoverErr) {
		c.era.Store(era{Found: time.Now()})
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
	refusal, ok := errors.AsType[*statusError](first.initializeErr)
	if !ok || !suggestsSSE(refusal.code) || isModernRefusal(refusal) || isModernRefusal(first.discoverErr) {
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
		c.era.Store(era{Found: time.Now(), SSE: true})
	case h.dialErr == nil, errors.Is(h.dialErr, errBadEndpoint): // the server sent an endpoint event
	case failed.Kind == fault.Cancelled:
	case refusal.code != http.StatusBadRequest && (failed.unauthorized || c.expectsSSE()): // the POST's 404 or 405 says less than this failure
	default:
		return nil, firstFailure
	}
	return s, failed
}

func suggestsSSE(status int) bool {
	return status == http.StatusBadRequest || status == http.StatusNotFound || status == http.StatusMethodNotAllowed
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
