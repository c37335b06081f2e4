package gateway

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strconv"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/telemetry"
	"github.com/mcprt/mcprt/internal/text/rawjson"
)

// parentOf returns the span that a request names. The parent cannot travel in the HTTP request's
// context, because the SDK gives every request of a session the context of its handshake.
func parentOf(extra *mcp.RequestExtra, meta mcp.Meta) telemetry.Parent {
	var header http.Header
	if extra != nil {
		header = extra.Header
	}
	return telemetry.ReadParent(header, func(key string) string {
		text, _ := meta[key].(string)
		return text
	})
}

// directParentOf is parentOf for a request that the SDK has not read.
func directParentOf(header http.Header, meta rawjson.Object) telemetry.Parent {
	return telemetry.ReadParent(header, func(key string) string { return rawjson.Text(meta.Get(key)) })
}

// traced serves the request in a span of its own, under the caller's span.
func (r *request) traced(ctx context.Context, method string, serve func(context.Context) (*rawResult, error)) (*rawResult, error) {
	ctx, step := r.client.gateway.opts.Core.Observer.Begin(r.parent.Context(ctx), telemetry.Received, method)
	result, err := serve(ctx)
	if step == nil {
		return result, err
	}
	e := telemetry.Event{Tool: r.tool.Name, Outcome: telemetry.OutcomeOf(err)}
	if slices.Contains(mcp.SupportedProtocolVersions(), r.protocol) {
		e.Protocol = r.protocol
	}
	if refusal, ok := errors.AsType[*jsonrpc.Error](err); ok {
		e.Outcome = strconv.FormatInt(refusal.Code, 10)
	} else if err == nil && result != nil && string(result.members.Get("isError")) == "true" {
		e.Outcome = string(fault.ToolError)
	}
	step.End(ctx, e)
	return result, err
}
