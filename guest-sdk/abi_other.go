//go:build !wasm

package guest

import "github.com/mcprt/mcprt/guest-sdk/internal/bridge"

// Outside WebAssembly the only host is that of package guesttest.

func init() { bridge.Handle = func(request []byte) { serve(request) } }

func host(f function, request []byte) []byte {
	if bridge.Host == nil {
		return []byte(`{"error":{"kind":"guest_fault","message":"there is no mcprt host outside WebAssembly: in a test, use package guesttest"}}`)
	}
	return bridge.Host(names[f], request)
}

func stateHost(f function, request []byte) []byte { return host(f, request) }

var names = [...]string{
	callTool:     "call_tool",
	listTools:    "list_tools",
	readResource: "read_resource",
	startCall:    "start",
	waitAny:      "wait",
	cancelCall:   "cancel",
	logMessage:   "log",
	outputJSON:   "output_json",
	outputText:   "output_text",
	outputNote:   "output_note",
	outputResult: "output_result",
	outputError:  "output_error",
	getSettings:  "settings",
	getState:     "state_get",
	setState:     "state_set",
	deleteState:  "state_delete",
	listState:    "state_keys",
	swapState:    "state_swap",
}
