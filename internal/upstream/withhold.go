package upstream

import (
	"bytes"
	"context"
	"io"
	"net/http"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/mcprt/mcprt/internal/text/rawjson"
)

// This file carries a call's body past the SDK's HTTP connection, which would decode
// its arguments twice to find its headers, and then encode them again.

type bodyKey struct{}

// withhold takes the params out of a call, and returns a context with the whole.
func (w *wire) withhold(ctx context.Context, call *jsonrpc.Request) context.Context {
	if _, overSSE := w.Connection.(*sseConn); w.http == nil || overSSE || call.Method != methodCallTool {
		return ctx
	}
	id, _ := rawjson.Marshal(call.ID.Raw()) // it is a number
	body := rawjson.Object{
		{Name: "jsonrpc", Value: rawjson.String("2.0")}, {Name: "id", Value: id},
		{Name: "method", Value: rawjson.String(call.Method)}, {Name: "params", Value: call.Params},
	}.JSON()
	call.Params = nil
	return context.WithValue(ctx, bodyKey{}, []byte(body))
}

// restoreBody gives a request, which is the caller's to change, any body that was withheld,
// and the one header of those that addHeaders does not set.
func (t *roundTripper) restoreBody(req *http.Request) {
	if body, ok := req.Context().Value(bodyKey{}).([]byte); ok && req.Method == http.MethodPost {
		req.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(body)), nil }
		req.Body, req.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
		if t.wire.modern() {
			req.Header.Set("Mcp-Method", methodCallTool)
		}
	}
}
