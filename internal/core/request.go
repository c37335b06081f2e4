package core

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/mcprt/mcprt/internal/config"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/guests/host"
	"github.com/mcprt/mcprt/internal/rules"
	"github.com/mcprt/mcprt/internal/text/rawjson"
	"github.com/mcprt/mcprt/internal/text/spell"
	"github.com/mcprt/mcprt/internal/upstream"
	"github.com/mcprt/mcprt/policies"
)

// What a [Request] can ask for.
const (
	CallTool                     = host.CallTool
	ListTools                    = host.ListTools
	DescribeTool                 = host.DescribeTool
	ListResources                = host.ListResources
	ListTemplates                = host.ListTemplates
	ReadResource                 = host.ReadResource
	Subscribe                    = host.Subscribe
	CompleteTemplate             = host.CompleteTemplate
	ListPrompts                  = host.ListPrompts
	GetPrompt                    = host.GetPrompt
	CompletePrompt               = host.CompletePrompt
	RunScript        host.Method = "run"
)

// What a front end needs to know of the protocol.
const (
	MethodElicit      = upstream.MethodElicit
	MethodListRoots   = upstream.MethodListRoots
	AppsExtension     = upstream.AppsExtension
	AppType           = upstream.AppType
	TasksExtension    = upstream.TasksExtension
	CodeOlderNotFound = upstream.CodeOlderNotFound
)

// Via is the key in _meta that lists the gateways which a listing or a tool has come through.
const Via = upstream.Via

type (
	// A Method is what a request asks for.
	Method = host.Method
	// A Result is the answer to a request.
	Result = host.Result
	// A Tool is an integration's own operation, or one of its server's tools.
	Tool = host.Tool
	// An Item is a resource, a template or a prompt.
	Item = upstream.Item
	// A PageRequired is the cause of an error that a visit to a page would mend.
	PageRequired = upstream.PageRequired
	// A Relay lets a tool call stop at a server's question, so that any process can go on with it.
	Relay = upstream.Relay
	// A Pause is where such a call has stopped.
	Pause = upstream.Pause
)

// A Request is one thing that a caller asks of mcprt.
type Request struct {
	Method      host.Method
	Integration string
	// Name is the server's own name for a tool or a prompt, or a resource's URI or template.
	Name string
	// Arguments is a JSON object, or nil for none. See [host.Request].
	Arguments json.RawMessage
	// Untyped names the arguments that a person typed as text, as in runtime.Request.
	Untyped        []string
	SkipValidation bool
	// Fresh has a listing ask the server, whatever is cached.
	Fresh bool
	// Allowance raises each tool_timeout and run_timeout that is shorter, for a caller who bounds the request itself.
	Allowance time.Duration
	// Script is what RunScript runs.
	Script Script

	// Progress, unless nil, receives the servers' reports. It must not block.
	Progress func(done, total float64, message string)
	// Ask, unless nil, takes the place of the session's way to ask its user.
	Ask   Ask
	Relay *Relay
	// ProgramID, unless "", takes the place of the ID of the session's program.
	ProgramID string
	// Via names the gateways that wait for the request.
	Via []string
	// TaskBegan, unless nil, is called if a server makes a task of the call. It must not block.
	TaskBegan func()

	// onePage has a list of resources, templates or prompts end with the page at cursor.
	onePage bool
	cursor  string
	// lastKnown has a listing answered without the server.
	lastKnown bool
}

// CompletionArguments returns the Arguments of a request to complete an argument. others may be nil.
func CompletionArguments(argument, value string, others map[string]string) json.RawMessage {
	params := map[string]any{"argument": map[string]string{"name": argument, "value": value}}
	if len(others) > 0 {
		params["context"] = map[string]any{"arguments": others}
	}
	encoded, _ := rawjson.Marshal(params) // strings always encode
	return encoded
}

// UnwrapArguments returns the object that a JSON string holds, as a model API gives a tool's arguments.
// An empty string holds an empty object. Anything else is returned as it is, with false.
func UnwrapArguments(arguments json.RawMessage) (json.RawMessage, bool) {
	if len(arguments) > 0 && arguments[0] == '"' && rawjson.Valid(arguments) {
		if inner := []byte(cmp.Or(rawjson.Text(arguments), "{}")); rawjson.IsObject(inner) && rawjson.Valid(inner) {
			return rawjson.Compact(inner), true
		}
	}
	return arguments, false
}

// checkArguments also turns absent arguments into an empty object, and a string that holds an object into that object.
func (req *Request) checkArguments() error {
	req.Arguments, _ = UnwrapArguments(req.Arguments)
	switch {
	case len(req.Arguments) == 0:
		req.Arguments = json.RawMessage("{}")
	case !rawjson.IsObject(req.Arguments) || !rawjson.Valid(req.Arguments):
		return fault.New(fault.Usage, "the arguments are not a JSON object")
	case !utf8.Valid(req.Arguments):
		return fault.New(fault.Usage, "the arguments are not UTF-8").WithHint("convert them to it, or write such characters as \\u escapes")
	}
	return nil
}

// admit returns nil if the session may ask for the integration and the tool by these
// names. Otherwise it records the refusal.
func (c *Call) admit(ctx context.Context, req Request) error {
	s, name := c.session, req.Integration
	var refusal error
	switch {
	case s.only != nil && !slices.Contains(s.only, name), s.only == nil && s.hidesDemo && name == config.Demo && c.find(name).isHiddenDemo():
		refusal = fault.New(fault.NotFound, "there is no integration named %q", fault.Excerpt(name, 100)).
			WithHint("%s", spell.Hint(name, c.enabled(ctx), ""))
	case req.Method == CallTool && !s.restrictions.Allow(name, req.Name):
		refusal = fault.New(fault.Denied, "the caller may not use %s", policies.ModelName(name, req.Name))
	case req.Method != CallTool && !s.restrictions.Reach(name):
		refusal = fault.New(fault.Denied, "the caller may not use %s", name)
	case !req.Method.IsAboutTools() && !s.restrictions.AllowWhole(name) && !c.readsOwnApp(ctx, req):
		refusal = fault.New(fault.Denied, "the resources and prompts of %s are closed, because the caller may not use all of its tools", name)
	default:
		return nil
	}
	return c.refuse(ctx, req, refusal)
}

// readsOwnApp reports whether a request reads the page of a tool that the session may call.
func (c *Call) readsOwnApp(ctx context.Context, req Request) bool {
	if req.Method != ReadResource || !strings.HasPrefix(req.Name, upstream.AppScheme) {
		return false
	}
	listed, _ := c.part(c.config).useIntegration(ctx, Request{Method: ListTools, Integration: req.Integration}) // a failure lists none
	return slices.ContainsFunc(listed.Tools, func(tool Tool) bool { return slices.Contains(upstream.AppsOf(tool.Definition), req.Name) })
}

// refuse records a request that comes to no guest, and returns the error to report.
func (c *Call) refuse(ctx context.Context, req Request, refusal error) error {
	gate := c.newGate(rules.Rights{Integration: req.Integration})
	return gate.Refuse(ctx, host.Request{Method: req.Method, Server: req.Integration, Name: req.Name, Arguments: req.Arguments}, refusal)
}
