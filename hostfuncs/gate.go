// Package hostfuncs is the gate: the one place where a request to a server is decided
// and recorded. Every request takes the same steps, whatever its method:
//
//	rights → filters and restrictions → rules → data flow → ask → label → audit → send → notices
//
// The package is part of mcprt's inside: its API may change in any release.
package hostfuncs

import (
	"context"
	"encoding/json"
	"log/slog"
	"slices"

	"github.com/mcprt/mcprt/internal/audit"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/guard/flow"
	"github.com/mcprt/mcprt/internal/guests/host"
	"github.com/mcprt/mcprt/internal/rules"
	"github.com/mcprt/mcprt/internal/text/rawjson"
	"github.com/mcprt/mcprt/internal/upstream"
	"github.com/mcprt/mcprt/policies"
)

// Upstream is what the gate needs of the servers. Each method is about req.Server.
type Upstream interface {
	// Filters returns the server's filters, or why the server cannot be used. It does not connect.
	Filters(ctx context.Context, req host.Request) (rules.Filters, error)
	// Catalog returns the server's tools.
	Catalog(ctx context.Context, req host.Request) (*upstream.Catalog, error)
	// List returns a page of the server's resources, templates or prompts.
	List(ctx context.Context, req host.Request, list upstream.List) (upstream.Page, error)
	// Send sends any other request, and returns its result without secrets. tool is nil unless a tool is called.
	Send(ctx context.Context, req host.Request, tool *upstream.Tool) (upstream.Result, error)
}

// Caller is what the gate needs of the session whose call it serves.
type Caller interface {
	// Confirm returns nil once a person has agreed to the call.
	Confirm(ctx context.Context, call policies.Call, reasons []string) (Answer, error)
	// Scrub returns valid JSON without the secrets that the host knows.
	Scrub(data []byte) []byte
}

// A Gate stands between one call to an integration and the servers. No tool, resource or
// prompt is used or listed except through a Gate.
type Gate struct {
	Upstream Upstream
	Caller   Caller
	// Account is the key of the caller's account, or "".
	Account string
	// Rights are those of the guest, and Restrictions those of the session that called it.
	Rights       rules.Rights
	Restrictions rules.Restrictions
	// ListsAppTools is true if the caller shows MCP Apps. No other caller is told of the tools that are for an app alone.
	ListsAppTools bool
	// RefusesAppTools is true if the caller is a model that has no apps, and so may not call those tools.
	RefusesAppTools bool
	// Approve, unless nil, may refuse a request that every rule allows.
	Approve func(context.Context, policies.Call) error
	// Flow holds what the session has read. It is nil while no server has a private label.
	Flow *flow.Session
	// Audit records each decision. Origin has the fields that say who asks: the session, the call, the guest and any script.
	Audit            audit.Sink
	Origin           audit.Entry
	RecordsArguments bool
	Log              *slog.Logger
	// Denied, unless nil, is told of each denial.
	Denied func(context.Context, audit.Entry)

	resolved *upstream.Tool // the tool of the integration's own server that Resolve has allowed
}

// Do decides a request, records the decision, and only then sends the request.
func (g *Gate) Do(ctx context.Context, req host.Request) (host.Result, error) {
	entry := g.entry(req)
	tool, refusal := g.decide(ctx, req)
	if refusal == nil {
		refusal = g.guard(ctx, &req, tool, &entry)
	}
	entry = g.withArguments(entry, req)
	if refusal != nil {
		return host.Result{}, g.recordRefusal(ctx, entry, refusal)
	}

	end, err := g.record(ctx, entry)
	if err != nil {
		return host.Result{}, err
	}
	result, err := g.send(ctx, req, tool)
	if result.Failed {
		end(errToolFailed)
	} else {
		end(err)
	}
	return result, err
}

// errToolFailed is the audited outcome of a tool that reported failure. The guest gets a result.
var errToolFailed = fault.New(fault.ToolError, "the tool reported failure")

// Resolve finds the tool that a call is for, before the guest runs. It records only a
// refusal, which ends the call. If the tool is allowed, Do later records the guest's request
// for it, and does not look it up again.
func (g *Gate) Resolve(ctx context.Context, req host.Request) (host.Tool, error) {
	g.resolved = nil
	tool, err := g.decideTool(ctx, req)
	if err != nil {
		return host.Tool{}, g.recordRefusal(ctx, g.withArguments(g.entry(req), req), err)
	}
	if req.Server == g.Rights.Integration { // an alias may have led elsewhere
		g.resolved = tool
	}
	return g.describe(ctx, req, tool), nil
}

// Refuse records a request that was refused before any guest could run. The entry says
// "denied" whatever the refusal's kind. Refuse returns the error to report.
func (g *Gate) Refuse(ctx context.Context, req host.Request, refusal error) error {
	entry := g.withArguments(g.entry(req), req)
	entry.Decision = audit.Denied
	return g.recordRefusal(ctx, entry, refusal)
}

// send carries out a request that is allowed, and adds a notice for each thing that the caller must know.
func (g *Gate) send(ctx context.Context, req host.Request, tool *upstream.Tool) (result host.Result, err error) {
	switch req.Method {
	case host.DescribeTool:
		return host.Result{Tools: []host.Tool{g.describe(ctx, req, tool)}}, nil
	case host.ListTools:
		result.Tools, err = g.allowedTools(ctx, req)
		filters, _ := g.Upstream.Filters(ctx, req) // there are no tools if that fails
		for i, tool := range result.Tools {
			result.Tools[i] = withoutFixed(tool, filters.Fixed(tool.Name))
		}
		return result, err
	case host.Sample: // the caller's front end carries it out
		return result, nil
	}
	if list, ok := req.Method.List(); ok {
		result.Page, err = g.allowedItems(ctx, req, list)
		return result, err
	}
	sent, err := g.Upstream.Send(ctx, req, tool)
	result = host.Result{Whole: sent.JSON, Structured: sent.Structured, Failed: sent.IsError, Grown: sent.Grown}
	if sent.Scrubbed {
		result.Notices = append(result.Notices, "mcprt replaced a secret in the result from "+req.Server+" with [REDACTED]; do not write that text back")
	}
	if sent.Advice != "" {
		result.Notices = append(result.Notices, sent.Advice)
	}
	if sent.Restarted {
		result.Notices = append(result.Notices, "the server "+req.Server+" has started afresh, so it has no state from earlier calls")
	}
	return result, err
}

// describe returns a tool that has been allowed, as its caller is shown it.
func (g *Gate) describe(ctx context.Context, req host.Request, t *upstream.Tool) host.Tool {
	filters, _ := g.Upstream.Filters(ctx, req) // the decision has read them
	return withoutFixed(describe(req.Server, t), filters.Fixed(t.Name))
}

func describe(server string, t *upstream.Tool) host.Tool {
	return host.Tool{
		Name: t.Name, Integration: server, OwnName: t.Name,
		Description: t.Description, InputSchema: t.InputSchema, ReadOnly: t.ReadOnly, Definition: t.Raw,
	}
}

// withoutFixed returns a tool as a caller is shown it: without the parameters whose values the rules set.
func withoutFixed(tool host.Tool, fixed []string) host.Tool {
	if len(fixed) == 0 {
		return tool
	}
	schema, _ := rawjson.Parse(tool.InputSchema) // what is not an object declares nothing
	if properties, err := rawjson.Parse(schema.Get("properties")); err == nil {
		schema = schema.With("properties", properties.Without(fixed...).JSON())
	}
	if listed := schema.Get("required"); listed != nil {
		var required []json.RawMessage
		for name := range rawjson.Elements(listed) {
			if !slices.Contains(fixed, rawjson.Text(name)) {
				required = append(required, name)
			}
		}
		schema = schema.With("required", rawjson.Array(required))
	}
	definition, _ := rawjson.Parse(tool.Definition)
	tool.InputSchema = schema.JSON()
	tool.Definition = definition.With("inputSchema", tool.InputSchema).JSON()
	return tool
}
