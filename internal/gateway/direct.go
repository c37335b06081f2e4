package gateway

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcprt/mcprt/internal/core"
	"github.com/mcprt/mcprt/internal/text/rawjson"
)

// This file answers the commonest request without the SDK, which opens a session for
// each request and decodes the request many times over.
//
// That request is a 2026-07-28 tools/call that asks for no progress, and so needs no
// stream. Only a plainly valid request is taken, so the SDK still makes every refusal.

// maxDepth is how deeply the SDK lets a message nest.
const maxDepth = 1000

// directCall returns the call in a request. It returns nil if the SDK must answer the request.
func (c *client) directCall(header http.Header, m message, declared *mcp.ClientCapabilities) *request {
	name := rawjson.Text(m.params.Get("name"))
	meta, err := rawjson.Parse(m.params.Get("_meta"))
	info := meta.Get(mcp.MetaKeyClientInfo)
	switch {
	case !hasPlainHeaders(header, name), !isPlainCall(m), err != nil, repeated(meta) != "":
		return nil
	case rawjson.Text(meta.Get(mcp.MetaKeyProtocolVersion)) != modernProtocol, meta.Get("progressToken") != nil:
		return nil
	case declared == nil, info != nil && !decodes[mcp.Implementation](info):
		return nil
	}
	return &request{
		client: c, protocol: modernProtocol, capabilities: declared, view: c.sharedView(declared), via: c.via(),
		conversation: c.conversationOf(nil), program: rawjson.Text(rawjson.At(info, "name")),
		parent: directParentOf(header, meta), asked: core.Request{Method: core.CallTool, Name: name, Arguments: m.params.Get("arguments")},
	}
}

func hasPlainHeaders(header http.Header, tool string) bool {
	is := func(name, value string) bool { return slices.Equal(header[name], []string{value}) }
	accepted := strings.Split(strings.ReplaceAll(header.Get("Accept"), ", ", ","), ",")
	return is(versionHeader, modernProtocol) && is("Mcp-Method", methodCall) &&
		is("Mcp-Name", tool) && !strings.HasPrefix(tool, "=?") && // which would be base64
		is("Content-Type", "application/json") && header["Last-Event-Id"] == nil &&
		slices.Contains(accepted, "application/json") && slices.Contains(accepted, "text/event-stream")
}

func isPlainCall(m message) bool {
	_, notNumber := strconv.ParseInt(string(m.id), 10, 32)
	return m.method == methodCall && (notNumber == nil || rawjson.Text(m.id) != "") &&
		rawjson.Text(m.members.Get("jsonrpc")) == "2.0" && rawjson.Text(m.params.Get("name")) != "" &&
		hasOnly(m.members, "jsonrpc", "id", "method", "params") && hasOnly(m.params, "_meta", "name", "arguments") &&
		rawjson.Depth(m.members.Get("params")) < maxDepth
}

func hasOnly(object rawjson.Object, names ...string) bool {
	return !slices.ContainsFunc(object, func(m rawjson.Member) bool { return !slices.Contains(names, m.Name) })
}

// answerDirectly runs a call from [client.directCall]. A client that hangs up cancels it.
func (r *request) answerDirectly(ctx context.Context, w http.ResponseWriter, id json.RawMessage) {
	answer := awaitAnswer(w)
	defer answer.stop() // even after a panic
	result, err := r.traced(ctx, methodCall, r.callTool)
	if refusal, ok := errors.AsType[*jsonrpc.Error](err); ok {
		answer.send(http.StatusBadRequest, errorResponse(id, refusal.Code, refusal.Message))
		return
	} else if err != nil {
		answer.send(http.StatusOK, errorResponse(id, jsonrpc.CodeInternalError, err.Error()))
		return
	}
	answer.send(http.StatusOK, rawjson.Object{
		{Name: "jsonrpc", Value: rawjson.String("2.0")}, {Name: "id", Value: id}, {Name: "result", Value: result.signed(r.client.gateway.signature)},
	}.JSON())
}
