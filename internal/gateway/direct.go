package gateway

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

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

// A pendingAnswer is sent as JSON if it comes soon. Otherwise it becomes a stream, whose
// comments keep proxies and clients from giving up.
type pendingAnswer struct {
	w http.ResponseWriter

	mu                 sync.Mutex
	timer              *time.Timer
	streaming, stopped bool
}

func awaitAnswer(w http.ResponseWriter) *pendingAnswer {
	a := &pendingAnswer{w: w}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.timer = time.AfterFunc(mcp.DefaultStreamKeepAlive, a.keepAlive)
	return a
}

func (a *pendingAnswer) keepAlive() {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.stopped {
		return
	}
	if !a.streaming {
		a.streaming = true
		a.w.Header().Set("Content-Type", "text/event-stream")
		a.w.Header().Set("Cache-Control", "no-cache, no-transform")
		a.w.Header().Set("X-Accel-Buffering", "no")
	}
	fmt.Fprint(a.w, ":\n\n")
	_ = http.NewResponseController(a.w).Flush() // a failure ends the request's context
	a.timer.Reset(mcp.DefaultStreamKeepAlive)
}

// stop ends the comments, after which the response is the caller's to write.
func (a *pendingAnswer) stop() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.stopped = true
	a.timer.Stop()
}

// send takes a message that is on one line.
func (a *pendingAnswer) send(status int, message []byte) {
	a.stop()
	if a.streaming {
		fmt.Fprintf(a.w, "event: message\ndata: %s\n\n", message)
	} else {
		writeJSON(a.w, status, message)
	}
}
