package guesttest

import (
	"io"
	"net/http"

	guest "github.com/mcprt/mcprt/guest-sdk"
)

// JSON-RPC's and MCP's error codes.
const (
	methodNotFound   = -32601
	invalidParams    = -32602
	resourceNotFound = -32002
)

// handler serves each fake at /NAME, in as little of MCP as mcprt needs.
func (h *Host) handler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("POST /{server}", func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // one that is cut short has no method
		request := guest.JSON(body)
		if request.Get("id") == nil {
			w.WriteHeader(http.StatusAccepted)
			return
		}
		outcome := h.respond(r.PathValue("server"), request.Get("method").Text(), request.Get("params"))
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write(guest.Object(member("jsonrpc", guest.Quote("2.0")), member("id", request.Get("id")), outcome))
	})
	return mux
}

// respond returns the result or the error of a JSON-RPC response.
func (h *Host) respond(server, method string, params guest.JSON) guest.Member {
	switch method {
	case "initialize":
		return member("result", guest.JSON(
			`{"protocolVersion":"2025-11-25","capabilities":{"tools":{},"resources":{}},"serverInfo":{"name":"guesttest","version":"1"}}`))
	case "tools/list":
		return member("result", h.servers.list(server, func(string) bool { return true }))
	case "tools/call":
		call := guest.Call{Server: server, Tool: params.Get("name").Text(), Arguments: params.Get("arguments")}
		result, failed := h.servers.call(call)
		if failed != nil {
			h.t.Errorf("guesttest: the tool %s gave an error of kind %s, which only Fake can imitate", call.Tool, failed.Kind)
			return rpcError(invalidParams, failed.Message)
		}
		return member("result", result)
	case "resources/read":
		result, failed := h.servers.read(server, params.Get("uri").Text())
		if failed != nil {
			return rpcError(resourceNotFound, failed.Message)
		}
		return member("result", result)
	}
	return rpcError(methodNotFound, "method not found")
}

func rpcError(code int64, message string) guest.Member {
	return member("error", guest.Object(member("code", guest.Int(code)), member("message", guest.Quote(message))))
}
