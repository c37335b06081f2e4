package upstream

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcprt/mcprt/internal/config"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/upstream/network"
)

const (
	// maxQuoted bounds a server's own text in a message or a log line.
	maxQuoted = 500
	// proxyGaveUp is the first HTTP status that does not show that a request was refused.
	proxyGaveUp = 499
)

// A failure is an error, with what it tells about the request and the session.
type failure struct {
	*fault.Error
	code         int64 // the server's JSON-RPC error code, or 0
	refused      bool  // the server turned the request away unprocessed
	sessionLost  bool  // a new session may help
	unauthorized bool  // the credentials are at fault, so any other request would fail too
	abandoned    bool  // the answer could not be read, and the server may still be at work
	unexplained  bool  // an HTTP refusal gave no reason that mcprt knows, so the url may be wrong
}

// An abandonedError says why a request was given up, although the server may still be at work. The session is sound.
type abandonedError struct{ cause error }

func (e *abandonedError) Error() string { return e.cause.Error() }

// report makes the error that leaves the package.
func (c *Client) report(f *failure) error {
	if late := c.lateToken.Load(); late != nil && f.Kind == fault.Timeout {
		return fault.In(late, c.endpoint.Name)
	}
	return fault.In(f.Error, c.endpoint.Name)
}

// loggable makes a server's text fit for a message. Secrets are removed before the text
// is cut, because a cut could leave part of a secret, which would no longer match.
func loggable(e config.Endpoint, text string) string {
	return fault.Excerpt(strings.TrimSpace(e.Redactor.Text(text)), maxQuoted)
}

func timedOut(server, key string, timeout time.Duration) *fault.Error {
	fix := "raise its " + key
	if config.IsURL(server) && key == "tool_timeout" {
		fix = "give --timeout"
	} else if config.IsURL(server) { // it has no entry yet
		fix = "add it with mcprt add NAME URL, and " + fix
	}
	return fault.New(fault.Timeout, "no answer within the %s of %s", key, timeout).WithHint("if the server needs longer, %s", fix)
}

func tooLarge(e config.Endpoint) *fault.Error {
	return fault.New(fault.Limit, "the server sent a message over the max_message_size of %s", e.MaxMessageSize).
		WithHint("ask for less, or raise the server's max_message_size")
}

// classify explains the error of a request or a handshake. It keeps none of the original
// error, which may quote a secret.
func classify(ctx context.Context, err error, e config.Endpoint) *failure {
	if suspected, ok := errors.AsType[*suspectedError](err); ok {
		failed := classify(ctx, suspected.cause, e)
		failed.Error = new(*failed.Error)
		failed.Message += "; meanwhile the server sent an error that names no request: " + classifyRPC(suspected.stray, e).Message
		return failed
	}
	if lost, ok := errors.AsType[*lostError](err); ok {
		failed := classify(ctx, lost.cause, e)
		if status, ok := errors.AsType[*statusError](lost.cause); ok && lost.refused && !status.pointsToSession() {
			// The refusal keeps its own words, in case a new session is refused too.
			return &failure{Error: failed.Error, refused: true, sessionLost: true, unauthorized: failed.unauthorized}
		}
		return &failure{Error: fault.New(fault.Transport, "the session has expired: %s", failed.Message), refused: lost.refused, sessionLost: true}
	}
	if abandoned, ok := errors.AsType[*abandonedError](err); ok {
		return &failure{Error: classify(ctx, abandoned.cause, e).Error, abandoned: true}
	}
	if token, ok := errors.AsType[*tokenError](err); ok && ctx.Err() == nil {
		return &failure{Error: token.cause, unauthorized: true}
	}
	if status, ok := errors.AsType[*statusError](err); ok {
		return classifyStatus(status, e)
	}
	if rpc, ok := errors.AsType[*jsonrpc.Error](err); ok {
		return classifyRPC(rpc, e)
	}
	if ctx.Err() != nil {
		return &failure{Error: fault.Interrupted(ctx)}
	}
	if known, ok := errors.AsType[*fault.Error](err); ok {
		return &failure{Error: known, sessionLost: known.Kind == fault.Transport || errors.Is(err, errSessionEnded)}
	}
	if wrapper, ok := errors.AsType[*url.Error](err); ok {
		err = wrapper.Err // without the URL
	}
	failed := fault.New(fault.Transport, "the connection failed: %s", loggable(e, err.Error()))
	if hint := network.Hint(err); hint != "" {
		failed = failed.WithHint("%s", hint)
	} else if e.URL != "" {
		failed = failed.WithHint("check the server's url, and that it is running")
	}
	return &failure{Error: failed, sessionLost: true}
}

func classifyRPC(rpc *jsonrpc.Error, e config.Endpoint) *failure {
	if page := pageRequired(rpc, e); page != "" {
		return &failure{code: rpc.Code, Error: fault.New(fault.ToolError, "%w (server error %d)", &PageRequired{loggable(e, rpc.Message), page}, rpc.Code).
			WithHint("the server wants the user to visit a page first; open it only if you trust it: %s", page)}
	}
	kind, refused := fault.ToolError, true
	switch rpc.Code {
	case jsonrpc.CodeInvalidParams:
		// A tool may raise this half way. The TypeScript SDK even sends it after
		// the tool has finished, if its result is malformed.
		refused = false
		if !strings.Contains(rpc.Message, "Invalid tools/call result") {
			kind = fault.InvalidArguments
		}
	case jsonrpc.CodeMethodNotFound:
		kind = fault.NotFound
	case jsonrpc.CodeParseError, jsonrpc.CodeInvalidRequest, mcp.CodeHeaderMismatch, mcp.CodeUnsupportedProtocolVersion:
		kind = fault.Protocol
	default:
		refused = false
	}
	message := rpc.Message
	if len(rpc.Data) > 0 && string(rpc.Data) != "null" {
		message += " " + string(e.Redactor.JSON(rpc.Data))
	}
	return &failure{
		Error: fault.New(kind, "%s (server error %d)", loggable(e, message), rpc.Code),
		code:  rpc.Code, refused: refused,
	}
}

// isRefusal is true of a 4xx. A 5xx may come from a proxy that had already passed the request on.
func (s *statusError) isRefusal() bool { return s.code < proxyGaveUp && s.code != http.StatusSeeOther }

func classifyStatus(s *statusError, e config.Endpoint) *failure {
	failed := &failure{refused: s.isRefusal(), unauthorized: unauthorized(s)}
	says := s.Error()
	if s.rpc != nil {
		failed.code = s.rpc.Code
		says += ": " + loggable(e, s.rpc.Message)
	} else if s.text != "" {
		says += ": " + loggable(e, s.text)
	}
	switch {
	case s.sessionExpired():
		failed.Error, failed.sessionLost, failed.unauthorized = fault.New(fault.Transport, "the session has expired (%s)", says), true, false
	case s.code == http.StatusUnauthorized:
		failed.Error = rejected(e, says, s.header)
	case s.code == http.StatusForbidden:
		failed.Error = fault.New(fault.Authorization, "the server forbids this (%s)", says).
			WithHint("check the account's permissions and the token's scopes")
	case s.code == http.StatusProxyAuthRequired:
		failed.Error = fault.New(fault.Transport, "the proxy wants credentials (%s)", s).WithHint(network.ProxyLoginHint)
	case s.code == http.StatusTooManyRequests:
		failed.Error = fault.New(fault.Capacity, "the server is limiting requests (%s)", says).WithHint("try again later")
		if after := s.header.Get("Retry-After"); after != "" {
			failed.Message += "; Retry-After: " + loggable(e, after)
		}
	case s.code == http.StatusRequestTimeout:
		failed.Error = fault.New(fault.Timeout, "the request took too long to arrive (%s)", says)
	case failed.refused && s.refusesRevision() && !s.revisionTaken && !isModernRefusal(s), s.code < http.StatusMultipleChoices:
		failed.Error = fault.New(fault.Protocol, "the server refused the revision (%s)", says).WithHint("%s", revisionHint(e))
	case s.code < http.StatusBadRequest && s.header.Get("Location") == "":
		failed.Error = fault.New(fault.Protocol, "the server redirects, and does not say where to (%s)", s).WithHint("check the server's url")
	case s.code < http.StatusBadRequest:
		failed.Error = fault.New(fault.Protocol, "the server redirects to %s, which mcprt does not follow (%s)", loggable(e, s.header.Get("Location")), s).
			WithHint("if you trust that address, make it the server's url")
	case !failed.refused:
		failed.Error = fault.New(fault.Transport, "the server failed (%s)", says)
	case s.rpc != nil && classifyRPC(s.rpc, e).Kind != fault.ToolError:
		return classifyRPC(s.rpc, e)
	default:
		failed.Error = fault.New(fault.Protocol, "the server refused the request (%s)", says).WithHint("%s", s.hint)
		failed.unexplained = s.rpc == nil
	}
	return failed
}
