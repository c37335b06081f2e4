package runtime

import (
	"context"
	"encoding/json"

	"github.com/mcprt/mcprt/internal/core"
)

// A Tool is one of an integration's own operations, or one of its server's
// tools. Its text is untrusted, and its JSON must not be modified.
type Tool struct {
	// Name is the one to call it by: in a [ToolSet], that of [policies.ModelName].
	Name string
	// Integration and OwnName are what a [Request] for the tool names.
	Integration, OwnName string
	Description          string
	InputSchema          json.RawMessage
	// Operation is true if the guest provides the tool.
	Operation bool
	// ReadOnly is true if the server says so. It is never true of an operation.
	ReadOnly bool
	// Definition is the tool as MCP lists it, under the integration's own name for
	// it: for a server's, exactly as sent.
	Definition json.RawMessage
}

func publicTools(tools []core.Tool, err error) (converted []Tool, _ error) {
	for _, tool := range tools {
		converted = append(converted, Tool(tool))
	}
	return converted, public(err)
}

// Tools returns the tools that may be called on an integration, operations
// first. The server's may come from a cache as old as its catalog_ttl.
func (r *Runtime) Tools(ctx context.Context, integration string) ([]Tool, error) {
	listed, err := r.session.Do(ctx, core.Request{Method: core.ListTools, Integration: integration})
	return publicTools(listed.Tools, err)
}

// Tool returns one tool. It asks the server again before it reports [NotFound].
func (r *Runtime) Tool(ctx context.Context, integration, tool string) (Tool, error) {
	listed, err := r.session.Do(ctx, core.Request{Method: core.DescribeTool, Integration: integration, Name: tool})
	if err != nil {
		return Tool{}, public(err)
	}
	return Tool(listed.Tools[0]), nil
}

// Refresh lists the tools of an integration's server again, whatever is cached.
func (r *Runtime) Refresh(ctx context.Context, integration string) error {
	_, err := r.session.Do(ctx, core.Request{Method: core.ListTools, Integration: integration, Fresh: true})
	return public(err)
}
