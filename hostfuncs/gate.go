// Package hostfuncs is what a guest may ask of the host, and the one gate where
// that is decided and recorded. Requests and replies are bytes, so it serves
// every kind of guest alike. docs/guest-abi.md specifies them.
//
// The package is part of mcprt's inside: its API may change in any release.
package hostfuncs

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"slices"
	"time"

	"github.com/mcprt/mcprt/internal/audit"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/text/spell"
	"github.com/mcprt/mcprt/internal/upstream"
	"github.com/mcprt/mcprt/policies"
)

// A Server is a connection, and the filters that apply to all who use it.
type Server struct {
	Client  *upstream.Client
	Filters policies.Filters
}

// A Gate stands between one call to an integration and the servers. Nothing
// reaches a server but through it.
type Gate struct {
	Rights policies.Rights
	// Caller holds the restrictions of whoever called the integration.
	Caller policies.Restrictions
	// Approve, unless nil, may refuse a request that every rule allows.
	Approve func(context.Context, policies.Call) error
	// Servers returns the named server, or why it cannot be used.
	Servers func(name string) (Server, error)
	// Audit records each decision, in the name of Identity and of the guest
	// whose digest is SHA256.
	Audit            audit.Sink
	Identity, SHA256 string
	// Began is when the call began. A catalogue from before then is listed
	// again if it lacks a tool.
	Began time.Time
	// Progress, unless nil, receives the servers' reports. It must not block.
	Progress func(upstream.Progress)
	Log      *slog.Logger

	record record
}

// maxRecorded bounds each name in the audit log, since a guest or a model chooses it.
const maxRecorded = 256

// pass decides one request, records the decision, and only then acts on it.
// An error from act is the request's outcome.
func (g *Gate) pass(ctx context.Context, action, server, tool string, decide, act func() error) error {
	e := g.entry(ctx, action, server, tool)
	err := decide()
	if errors.Is(err, fault.Denied) {
		e.Decision = audit.Denied
	}
	return g.carryOut(ctx, e, err, act)
}

// entry returns that of a request which is allowed, and has yet to be sent.
func (g *Gate) entry(ctx context.Context, action, server, tool string) audit.Entry {
	return audit.Entry{
		Time: time.Now(), Identity: g.Identity, Integration: fault.Excerpt(g.Rights.Integration, maxRecorded), SHA256: g.SHA256, Script: audit.Script(ctx),
		Server: fault.Excerpt(server, maxRecorded), Action: action, Tool: fault.Excerpt(tool, maxRecorded), Decision: audit.Allowed, Outcome: audit.Pending,
	}
}

// carryOut records a decision, and then acts unless err has ended the request.
func (g *Gate) carryOut(ctx context.Context, e audit.Entry, err error, act func() error) error {
	conclude := func(err error) {
		if e.Outcome, e.Duration = audit.OK, time.Since(e.Time); err != nil {
			e.Outcome = string(fault.From(err, fault.Transport).Kind)
		}
	}
	if err != nil {
		conclude(err)
	}
	g.Log.Debug("gate", "integration", e.Integration, "server", e.Server, "action", e.Action, "tool", e.Tool, "decision", e.Decision)

	finish, unrecorded := g.Audit(ctx, e)
	if unrecorded != nil {
		return fault.Withhold(fault.Denied, "refused, because the request cannot be recorded in the audit log", unrecorded)
	}
	if err == nil {
		err = act()
		conclude(err)
	}
	if finish != nil {
		finish(e)
	}
	return err
}

// server returns a server unless the guest's rights deny it. Rights come first,
// so that a guest learns nothing about a server that it may not use.
func (g *Gate) server(name string, denial error) (Server, error) {
	if denial != nil {
		return Server{}, denial
	}
	return g.Servers(name)
}

// Tools returns those of a server's tools that may be called.
func (g *Gate) Tools(ctx context.Context, server string, notBefore time.Time) (tools []*upstream.Tool, err error) {
	var s Server
	err = g.pass(ctx, audit.List, server, "",
		func() (err error) {
			s, err = g.server(server, g.Rights.CheckServer(server))
			return err
		},
		func() error {
			catalog, err := s.Client.Catalog(ctx, notBefore)
			if err == nil {
				tools = g.allowed(server, s, catalog)
			}
			return err
		})
	return tools, err
}

func (g *Gate) allowed(server string, s Server, catalog *upstream.Catalog) []*upstream.Tool {
	var tools []*upstream.Tool
	for _, tool := range catalog.Tools {
		if g.Rights.AllowsTool(server, tool.Name) && g.filter(s, server, tool.Name, tool.ReadOnly) == nil {
			tools = append(tools, tool)
		}
	}
	return tools
}

// filter applies what the server's entry and the caller say of a tool.
func (g *Gate) filter(s Server, server, tool string, readOnly bool) error {
	if err := s.Filters.CheckTool(tool, readOnly); err != nil {
		return err
	}
	return g.Caller.CheckTool(server, tool, readOnly)
}

// Describe returns a tool's definition if it may be called.
func (g *Gate) Describe(ctx context.Context, server, name string, notBefore time.Time) (tool *upstream.Tool, err error) {
	err = g.pass(ctx, audit.List, server, name,
		func() (err error) {
			_, tool, err = g.decideTool(ctx, server, name, notBefore)
			return err
		},
		func() error { return nil })
	return tool, err
}

// Preview is Describe for a call that is about to be made. It records only a
// failure, which ends that call; otherwise the call will be recorded itself.
func (g *Gate) Preview(ctx context.Context, server, name string, notBefore time.Time) (*upstream.Tool, error) {
	_, tool, err := g.decideTool(ctx, server, name, notBefore)
	if err != nil {
		return nil, g.pass(ctx, audit.Call, server, name, func() error { return err }, nil)
	}
	return tool, nil
}

// Refuse records a request to the integration as denied before any guest could run,
// whatever kind of refusal its caller gets. It returns the error to report.
func (g *Gate) Refuse(ctx context.Context, action, tool string, refusal error) error {
	e := g.entry(ctx, action, g.Rights.Integration, tool)
	e.Decision = audit.Denied
	return g.carryOut(ctx, e, refusal, nil)
}

// Suggestions returns the names of the tools that may be called, as far as they
// can be had, for the hint to a name that was not found.
func (g *Gate) Suggestions(ctx context.Context, server string) []string {
	s, err := g.server(server, g.Rights.CheckServer(server))
	if err != nil {
		return nil
	}
	catalog, err := s.Client.Catalog(ctx, time.Time{})
	if err != nil {
		return nil
	}
	var names []string
	for _, tool := range g.allowed(server, s, catalog) {
		names = append(names, tool.Name)
	}
	return names
}

func (g *Gate) decideTool(ctx context.Context, server, name string, notBefore time.Time) (Server, *upstream.Tool, error) {
	s, err := g.server(server, g.Rights.CheckTool(server, name))
	if err == nil {
		err = g.filter(s, server, name, true) // a refusal by name needs no connection
	}
	if err != nil {
		return s, nil, err
	}
	catalog, err := s.Client.Catalog(ctx, notBefore)
	if err == nil && catalog.Find(name) == nil {
		catalog, err = s.Client.Catalog(ctx, g.Began)
	}
	if err != nil {
		return s, nil, err
	}
	tool := catalog.Find(name)
	if tool == nil {
		return s, nil, fault.New(fault.NotFound, "%s has no tool named %q", server, name).
			WithHint("%s", spell.Hint(name, g.Suggestions(ctx, server), "to see its tools, run: mcprt tools "+server))
	}
	return s, tool, g.filter(s, server, name, tool.ReadOnly)
}

// checkEffect keeps a guest from passing a write off as the call that was asked for.
func (g *Gate) checkEffect(ctx context.Context, s Server, server string, tool *upstream.Tool) error {
	if tool.ReadOnly {
		return nil
	}
	return g.Rights.CheckEffect(server, tool.Name, tool.Destructive, func() bool {
		catalog, err := s.Client.Catalog(ctx, time.Time{})
		called := policies.ModelName(server, g.Rights.Called) // a model cannot tell Echo from echo
		return err != nil || slices.ContainsFunc(catalog.Tools, func(t *upstream.Tool) bool { return policies.ModelName(server, t.Name) == called })
	})
}

// errReported is the outcome of a tool that reported failure, which to a guest
// is a result like any other.
var errReported = fault.AfterSend(fault.New(fault.ToolError, "the tool reported failure"))

func (g *Gate) callTool(ctx context.Context, server, name string, arguments json.RawMessage) (json.RawMessage, error) {
	var (
		s      Server
		tool   *upstream.Tool
		result upstream.Result
	)
	err := g.pass(ctx, audit.Call, server, name,
		func() (err error) {
			if s, tool, err = g.decideTool(ctx, server, name, time.Time{}); err != nil {
				return err
			}
			if err := g.checkEffect(ctx, s, server, tool); err != nil {
				return err
			}
			return g.approveCall(ctx, server, tool, arguments)
		},
		func() (err error) {
			result, err = s.Client.CallTool(ctx, tool, arguments, g.Progress)
			if result.IsError {
				err = errReported
			}
			g.record.addCall(fault.Call{Server: server, Tool: name, Outcome: fault.OutcomeOf(err)})
			g.record.noteScrubbed(server, result)
			if s.Client.Restarted() {
				g.record.addNotice("the server " + server + " has started afresh, so it has no state from earlier calls")
			}
			return err
		})
	if result.IsError {
		return result.JSON, nil
	}
	return result.JSON, err
}

func (g *Gate) readResource(ctx context.Context, server, uri string) (result json.RawMessage, err error) {
	var s Server
	err = g.pass(ctx, audit.Read, server, "", // the URI is the argument
		func() (err error) {
			if s, err = g.server(server, g.Rights.CheckResource(server, uri)); err != nil {
				return err
			}
			if err = cmp.Or(s.Filters.CheckResource(uri), g.Caller.CheckResources(server)); err != nil {
				return err
			}
			return g.approve(ctx, policies.Call{Server: server, URI: uri})
		},
		func() (err error) {
			read, err := s.Client.ReadResource(ctx, uri)
			g.record.noteScrubbed(server, read)
			result = read.JSON
			return err
		})
	return result, err
}
