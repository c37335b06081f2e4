package core

import (
	"context"

	"github.com/mcprt/mcprt/internal/audit"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/telemetry"
)

// observed runs a script, or serves a request to an integration, as one step of the observer's.
func (c *Call) observed(ctx context.Context, req Request, serve func(context.Context, Request) (Result, error)) (Result, error) {
	layer, action := telemetry.Call, string(req.Method)
	if _, isList := req.Method.List(); isList || req.Method == ListTools || req.Method == DescribeTool {
		layer = telemetry.Listing
	} else if req.Method == RunScript {
		action = audit.Run
	}
	ctx, step := c.session.core.opts.Observer.Begin(ctx, layer, action)
	result, err := serve(ctx, req)
	if step == nil {
		return result, err
	}
	e := c.event(req.Integration)
	e.Tool, e.Guest, e.Outcome = c.toolName, c.scriptDigest, telemetry.OutcomeOf(err)
	if c.gate != nil {
		e.Guest = c.gate.Origin.SHA256
	}
	if err == nil && result.Failed {
		e.Outcome = string(fault.ToolError)
	}
	step.End(ctx, e)
	return result, err
}

// event names the server only if there is one of that name, since a caller may ask for any.
func (c *Call) event(server string) telemetry.Event {
	e := telemetry.Event{Identity: c.session.callerName(), CallID: c.id}
	if server != "" && (c.integration != nil && c.integration.name == server || c.find(server) != nil) {
		e.Server = server
	}
	return e
}

// denied tells the observer of a denial by the call's gate.
func (c *Call) denied(ctx context.Context, entry audit.Entry) {
	c.session.core.opts.Observer.Denied(ctx, entry.Action, c.event(entry.Server))
}
