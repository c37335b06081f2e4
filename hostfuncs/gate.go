// Package hostfuncs is the gate: the one place where a request to a server is decided
// and recorded. Every request takes the same steps, whatever its method:
//
//	rights → filters and restrictions → approval → audit → send → notices
//
// The package is part of mcprt's inside: its API may change in any release.
package hostfuncs

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/mcprt/mcprt/internal/audit"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/guests/host"
	"github.com/mcprt/mcprt/internal/rules"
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

// A Gate stands between one call to an integration and the servers. No tool, resource or
// prompt is used or listed except through a Gate.
type Gate struct {
	Upstream Upstream
	// Rights are those of the guest, and Restrictions those of the session that called it.
	Rights       rules.Rights
	Restrictions rules.Restrictions
	// ListsAppTools is true if the caller shows MCP Apps. No other caller is told of the tools that are for an app alone.
	ListsAppTools bool
	// RefusesAppTools is true if the caller is a model that has no apps, and so may not call those tools.
	RefusesAppTools bool
	// Approve, unless nil, may refuse a request that every rule allows.
	Approve func(context.Context, policies.Call) error
	// Audit records each decision. Origin has the fields that say who asks: the account, the guest and any script.
	Audit  audit.Sink
	Origin audit.Entry
	// CallID tells the decisions of one call from those of others in the Log.
	CallID uint64
	Log    *slog.Logger

	resolved *upstream.Tool // the tool of the integration's own server that Resolve has allowed
}

// Do decides a request, records the decision, and only then sends the request.
func (g *Gate) Do(ctx context.Context, req host.Request) (host.Result, error) {
	entry := g.entry(req)
	tool, refusal := g.decide(ctx, req)
	if refusal == nil {
		refusal = g.approve(ctx, req, tool)
	}
	if refusal != nil {
		return host.Result{}, g.recordRefusal(ctx, entry, refusal)
	}

	finish, err := g.record(ctx, entry)
	if err != nil {
		return host.Result{}, err
	}
	result, err := g.send(ctx, req, tool)
	if result.Failed {
		finish(concluded(entry, errToolFailed))
	} else {
		finish(concluded(entry, err))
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
		return host.Tool{}, g.recordRefusal(ctx, g.entry(req), err)
	}
	if req.Server == g.Rights.Integration { // an alias may have led elsewhere
		g.resolved = tool
	}
	return describe(req.Server, tool), nil
}

// Refuse records a request that was refused before any guest could run. The entry says
// "denied" whatever the refusal's kind. Refuse returns the error to report.
func (g *Gate) Refuse(ctx context.Context, req host.Request, refusal error) error {
	entry := g.entry(req)
	entry.Decision = audit.Denied
	return g.recordRefusal(ctx, entry, refusal)
}

// send carries out a request that is allowed, and adds a notice for each thing that the caller must know.
func (g *Gate) send(ctx context.Context, req host.Request, tool *upstream.Tool) (result host.Result, err error) {
	switch req.Method {
	case host.DescribeTool:
		return host.Result{Tools: []host.Tool{describe(req.Server, tool)}}, nil
	case host.ListTools:
		result.Tools, err = g.allowedTools(ctx, req)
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
	if sent.Restarted {
		result.Notices = append(result.Notices, "the server "+req.Server+" has started afresh, so it has no state from earlier calls")
	}
	return result, err
}

func describe(server string, t *upstream.Tool) host.Tool {
	return host.Tool{
		Name: t.Name, Integration: server, OwnName: t.Name,
		Description: t.Description, InputSchema: t.InputSchema, ReadOnly: t.ReadOnly, Definition: t.Raw,
	}
}

// maxRecorded bounds each name in the audit log, since a guest or a model chooses the names.
const maxRecorded = 256

// entry returns a request's audit entry as it starts out: allowed, and pending.
func (g *Gate) entry(req host.Request) audit.Entry {
	e := g.Origin
	e.Time, e.Action, e.Decision, e.Outcome = time.Now(), string(req.Method), audit.Allowed, audit.Pending
	e.Integration, e.Server = fault.Excerpt(g.Rights.Integration, maxRecorded), fault.Excerpt(req.Server, maxRecorded)
	if req.Method == host.DescribeTool { // the log's format calls that a listing
		e.Action = string(host.ListTools)
	}
	if !req.Method.NamesResource() { // a URI counts as an argument, and the log holds no arguments
		e.Tool = fault.Excerpt(req.Name, maxRecorded)
	}
	return e
}

// concluded returns the entry of a request that has ended with err, which may be nil.
func concluded(e audit.Entry, err error) audit.Entry {
	e.Outcome, e.Duration = audit.OK, time.Since(e.Time)
	if err != nil {
		e.Outcome = string(fault.From(err, fault.Transport).Kind)
	}
	return e
}

// record writes an entry. If that fails, the request is refused.
func (g *Gate) record(ctx context.Context, e audit.Entry) (finish func(audit.Entry), _ error) {
	g.Log.Debug("gate", "integration", e.Integration, "server", e.Server, "action", e.Action, "tool", e.Tool, "decision", e.Decision, "call", g.CallID)
	finish, err := g.Audit(ctx, e)
	if err != nil {
		return nil, fault.Withhold(fault.Denied, "refused, because the request cannot be recorded in the audit log", err)
	}
	if finish == nil {
		finish = func(audit.Entry) {}
	}
	return finish, nil
}

// recordRefusal records a request that will not be sent, and returns the error to report.
func (g *Gate) recordRefusal(ctx context.Context, e audit.Entry, refusal error) error {
	if errors.Is(refusal, fault.Denied) { // any other failure, such as an unknown tool, shows in the outcome
		e.Decision = audit.Denied
	}
	e = concluded(e, refusal)
	finish, err := g.record(ctx, e)
	if err != nil {
		return err
	}
	finish(e)
	return refusal
}
