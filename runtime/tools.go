package runtime

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/guests"
	"github.com/mcprt/mcprt/internal/text/rawjson"
	"github.com/mcprt/mcprt/internal/text/spell"
	"github.com/mcprt/mcprt/internal/upstream"
	"github.com/mcprt/mcprt/policies"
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

// Tools returns the tools that may be called on an integration, operations
// first. The server's may come from a cache as old as its catalog_ttl.
func (r *Runtime) Tools(ctx context.Context, integration string) ([]Tool, error) {
	return with(ctx, r, integration, false, func(ctx context.Context, v *visit) ([]Tool, error) { return v.tools(ctx, time.Time{}) })
}

// Tool returns one tool. It asks the server again before it reports [NotFound].
func (r *Runtime) Tool(ctx context.Context, integration, tool string) (Tool, error) {
	return with(ctx, r, integration, false, func(ctx context.Context, v *visit) (Tool, error) {
		return v.tool(ctx, v.gate.Describe, tool, time.Time{})
	})
}

// Refresh lists the tools of an integration's server again, whatever is cached.
func (r *Runtime) Refresh(ctx context.Context, integration string) error {
	_, err := with(ctx, r, integration, false, func(ctx context.Context, v *visit) ([]Tool, error) { return v.tools(ctx, v.gate.Began) })
	return err
}

func (v *visit) tools(ctx context.Context, notBefore time.Time) ([]Tool, error) {
	var tools []Tool
	for _, op := range v.manifest.Operations {
		tools = append(tools, operationTool(v.name, op))
	}
	if v.server == nil {
		return tools, nil
	}
	listed, err := v.gate.Tools(ctx, v.name, notBefore)
	for _, tool := range listed {
		if v.manifest.Operation(tool.Name) == nil && !policies.Match(v.manifest.Hides, tool.Name) {
			tools = append(tools, serverTool(v.name, tool))
		}
	}
	return tools, err
}

// A lookUp is one of the gate's ways to find a server's tool.
type lookUp func(ctx context.Context, server, tool string, notBefore time.Time) (*upstream.Tool, error)

func (v *visit) tool(ctx context.Context, find lookUp, name string, notBefore time.Time) (Tool, error) {
	if op := v.manifest.Operation(name); op != nil {
		return operationTool(v.name, *op), nil
	}
	if v.server != nil && !policies.Match(v.manifest.Hides, name) {
		tool, err := find(ctx, v.name, name, notBefore)
		if err == nil {
			return serverTool(v.name, tool), nil
		} else if !errors.Is(err, fault.NotFound) {
			return Tool{}, err
		}
	}
	names := slices.DeleteFunc(v.gate.Suggestions(ctx, v.name), func(name string) bool { return policies.Match(v.manifest.Hides, name) })
	for _, op := range v.manifest.Operations {
		names = append(names, op.Name)
	}
	names = slices.DeleteFunc(names, func(name string) bool { return !v.runtime.caller.Allow(v.name, name) })
	otherwise := "to see its tools, run: mcprt tools " + v.name
	if v.server == nil && len(v.manifest.Handles) > 0 {
		otherwise = "it needs a server of its own name; to add that, run: mcprt add " + v.name + " URL"
	}
	return Tool{}, fault.New(fault.NotFound, "%s has no tool named %q", v.name, name).WithHint("%s", spell.Hint(name, names, otherwise))
}

func serverTool(integration string, t *upstream.Tool) Tool {
	return Tool{
		Name: t.Name, Integration: integration, OwnName: t.Name,
		Description: t.Description, InputSchema: t.InputSchema, ReadOnly: t.ReadOnly, Definition: t.Raw,
	}
}

func operationTool(integration string, op guests.Operation) Tool {
	return Tool{
		Name: op.Name, Integration: integration, OwnName: op.Name,
		Description: op.Description, InputSchema: op.InputSchema, Operation: true,
		Definition: rawjson.Object{
			{Name: "name", Value: rawjson.String(op.Name)},
			{Name: "description", Value: rawjson.String(op.Description)},
			{Name: "inputSchema", Value: op.InputSchema},
		}.JSON(),
	}
}
