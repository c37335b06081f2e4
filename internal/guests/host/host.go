// Package host defines the one interface by which sandboxed code reaches anything: a
// module and a script both make a [Request] of a [Host]. [Requests] keeps track of the
// requests of one run.
package host

import (
	"context"
	"encoding/json"

	"github.com/mcprt/mcprt/internal/quota"
	"github.com/mcprt/mcprt/internal/upstream"
)

// A Host serves the requests of sandboxed code. A module's host leads to the gate. A script's
// host runs the integration's guest, whose requests then come to the gate.
type Host interface {
	// Do may be called from several goroutines at once.
	Do(ctx context.Context, req Request) (Result, error)
}

// A Renamer is a [Host] whose user has other names for servers than the guest has.
type Renamer interface {
	// ServerName returns the user's name for the server that a request names.
	ServerName(name string) string
}

// A Method is what a request asks for.
type Method string

// The methods. Each is the action that the audit log records.
const (
	CallTool     Method = "call"
	ListTools    Method = "list"
	DescribeTool Method = "describe" // a listing of the one tool that is named

	ListResources    Method = "list_resources"
	ListTemplates    Method = "list_templates"
	ReadResource     Method = "read"
	Subscribe        Method = "subscribe"
	CompleteTemplate Method = "complete_template"

	ListPrompts    Method = "list_prompts"
	GetPrompt      Method = "prompt"
	CompletePrompt Method = "complete_prompt"

	// Sample is a server's request for text from the caller's model.
	Sample Method = "sample"
)

// The methods for an integration's own settings and state. They reach no server, so they ignore
// Server, do not count towards max_calls, and are not audited. A caller should make them with
// [Host.Do] and wait for each, so that they take effect in order. Name is the key, and a value
// is any JSON. nil stands for a key that is not set.
const (
	// GetSettings answers with an object in Result.JSON, which has the defaults too.
	GetSettings Method = "settings"
	// GetState answers with the value in Result.JSON.
	GetState Method = "state_get"
	// SetState stores the value in Arguments.
	SetState Method = "state_set"
	// DeleteState removes a key, which need not be set.
	DeleteState Method = "state_delete"
	// ListState answers with a sorted array of the keys that begin with Name, in Result.JSON.
	ListState Method = "state_keys"
	// SwapState stores Arguments only if the key still has the value Old, as GetState gave it.
	// It answers true or false in Result.JSON.
	SwapState Method = "state_swap"
)

// IsLocal reports whether m is about the integration's own settings or state.
func (m Method) IsLocal() bool {
	switch m {
	case GetSettings, GetState, SetState, DeleteState, ListState, SwapState:
		return true
	}
	return false
}

// IsAboutTools reports whether m calls or lists tools.
func (m Method) IsAboutTools() bool { return m == CallTool || m == ListTools || m == DescribeTool }

// NamesResource reports whether the Name of a request with m is a URI, or a template of one.
func (m Method) NamesResource() bool {
	return m == ReadResource || m == Subscribe || m == CompleteTemplate
}

// List returns the list that m asks for, if m asks for resources, templates or prompts.
func (m Method) List() (upstream.List, bool) {
	switch m {
	case ListResources:
		return upstream.Resources, true
	case ListTemplates:
		return upstream.Templates, true
	}
	return upstream.Prompts, m == ListPrompts
}

// A Request is one thing asked of a server or an integration.
type Request struct {
	Method Method
	// Server names the server. In a script's request it names the integration.
	Server string
	// Name is a tool's or a prompt's name, or a resource's URI or template.
	Name string
	// Arguments is the JSON object for a tool or a prompt. For a completion it has the
	// members "argument" and "context" of MCP's request.
	Arguments json.RawMessage
	// Old is the value that SwapState expects.
	Old json.RawMessage
	// Cursor is where a list of resources, templates or prompts goes on, or "".
	Cursor string
	// Fresh refuses a catalogue that was cached before the call began.
	Fresh bool
	// LastKnown has a listing answered without the server, however old the answer is.
	LastKnown bool

	// Size is how many bytes the host holds for the request until it has its result.
	Size int64
	// Lease pays for the memory of the request and its result. It may be nil.
	Lease *quota.Lease
}

// A Tool is an integration's own operation, or one of its server's tools. runtime.Tool
// has the same fields, and documents them.
type Tool struct {
	Name, Integration, OwnName string
	Description                string
	InputSchema                json.RawMessage
	Operation, ReadOnly        bool
	Definition                 json.RawMessage
}
