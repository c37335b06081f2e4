package runtime

import (
	"cmp"
	"context"
	"encoding/json"

	"github.com/mcprt/mcprt/internal/core"
	"github.com/mcprt/mcprt/policies"
)

// A Request is one call to a tool.
type Request struct {
	Integration string
	Tool        string
	// Arguments is a JSON object, or nil for none. Its numbers and the order of
	// its keys reach the server unchanged. A required member that is absent gets its
	// default. In a [ToolSet], a value of the wrong type is converted if that is no guess.
	Arguments json.RawMessage
	// Untyped names members of Arguments that a person typed as text. Each is an
	// array of strings, one for each time that it was given, and is sent as the
	// type that the tool's schema calls for.
	Untyped []string
	// SkipValidation sends the arguments without checking them against the schema.
	SkipValidation bool
	// Progress, unless nil, receives the servers' progress reports. It may be
	// called from several goroutines at once, never after Call returns, and must
	// not block. total is 0 if it is unknown.
	Progress func(done, total float64, message string)
}

func (req Request) internal() core.Request {
	return core.Request{
		Method: core.CallTool, Integration: req.Integration, Name: req.Tool, Arguments: req.Arguments,
		Untyped: req.Untyped, SkipValidation: req.SkipValidation, Progress: req.Progress,
	}
}

// Call runs a tool. One that reports failure gives an [*Error] of kind
// [ToolError]. Cancelling ctx cancels the call at the server. A call that may
// have run is never sent again.
func (r *Runtime) Call(ctx context.Context, req Request) (*Result, error) {
	return publicResult(r.session.Do(ctx, req.internal()))
}

// ResultPolicy returns the policy that [Runtime.Render] applies to an
// integration, with its defaults filled in. Ask before a call, so that a mistake
// in the config does not come to light after a tool has run.
func (r *Runtime) ResultPolicy(integration string) (policies.Results, error) {
	policy, err := r.session.ResultPolicy(integration)
	return policy, public(err)
}

// Render returns what a model should read for the result and the error that
// [Runtime.Call] or [Runtime.Read] returned: compact, valid JSON within the
// integration's result policy. A failure becomes a response with isError set.
//
// If the policy has a directory, each call saves a result that does not fit. A
// failed write is no error: the response says so, and the logger gets a warning.
func (r *Runtime) Render(ctx context.Context, integration string, result *Result, failure error) (json.RawMessage, error) {
	if result == nil && failure == nil {
		return nil, &Error{Kind: Usage, Message: "there is neither a result nor a failure to render"}
	}
	response, err := r.session.Render(ctx, core.Reader{}, integration, cmp.Or(result, &Result{}).internal(), failure)
	return response, public(err)
}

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
	// ReadOnly is true if the server says so, or if the guest declares the operation so.
	// Such an operation can call only read-only tools.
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
// first. The server's may come from a cache as old as its catalog_ttl. A tool that
// is only for the server's own MCP App is left out.
func (r *Runtime) Tools(ctx context.Context, integration string) ([]Tool, error) {
	listed, err := r.session.Do(ctx, core.Request{Method: core.ListTools, Integration: integration})
	return publicTools(listed.Tools, err)
}

// Instructions returns what an integration's server says of its tools, or "". The text is untrusted.
func (r *Runtime) Instructions(ctx context.Context, integration string) (string, error) {
	listed, err := r.session.Do(ctx, core.Request{Method: core.ListTools, Integration: integration})
	return listed.About.Instructions, public(err)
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
