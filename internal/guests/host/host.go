// Package host defines the one interface by which sandboxed code reaches anything: a
// module and a script both make a [Request] of a [Host]. [Requests] keeps track of the
// requests of one run.
package host

import (
	"context"
	"encoding/json"

	"github.com/mcprt/mcprt/internal/quota"
)

// A Host serves the requests of sandboxed code. A module's host is the gate. A script's
// host runs the integration's guest, whose requests then come to the gate.
type Host interface {
	// Do may be called from several goroutines at once.
	Do(ctx context.Context, req Request) (Result, error)
}

// A Method is what a request asks for.
type Method string

// The methods.
const (
	CallTool     Method = "call"
	ListTools    Method = "list"
	DescribeTool Method = "describe" // a listing of the one tool that is named
	ReadResource Method = "read"
)

// A Request is one thing asked of a server or an integration.
type Request struct {
	Method Method
	// Server names the server. In a script's request it names the integration.
	Server string
	// Name is a tool's name or a resource's URI.
	Name string
	// Arguments is the JSON object for a tool.
	Arguments json.RawMessage
	// Fresh refuses a catalogue that was cached before the call began.
	Fresh bool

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
