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
)

// sseHandshake is the one for HTTP+SSE, which has no 2026-07-28 form.
func (c *Client) sseHandshake() *handshake {
	return &handshake{protocol: cmp.Or(c.endpoint.Protocol, olderProtocol), overSSE: true}
}

// orSSE tries HTTP+SSE on a server of no given type that has refused a Streamable
// HTTP handshake. Unless it shows signs of that transport, the first failure stands.
func (c *Client) orSSE(ctx context.Context, first *handshake, firstFailure *failure) (*session, *failure) {
	refusal, ok := errors.AsType[*statusError](first.initializeErr)
	if !ok || !invitesSSE(refusal.code) || modernRefusal(refusal) || modernRefusal(first.discoverErr) {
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
	case h.dialErr == nil, errors.Is(h.dialErr, errBadEndpoint): // it sent an endpoint event
	case failed.Kind == fault.Cancelled:
	case refusal.code != http.StatusBadRequest && (failed.unauthorized || c.expectsSSE()): // the POST found nothing there
	default:
		return nil, firstFailure
	}
	return s, failed
}

func invitesSSE(status int) bool {
	return status == http.StatusBadRequest || status == http.StatusNotFound || status == http.StatusMethodNotAllowed
}

// modernRefusal reports whether err is one that only a 2026-07-28 server sends.
func modernRefusal(err error) bool {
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
