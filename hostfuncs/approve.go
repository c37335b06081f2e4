package hostfuncs

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"runtime/debug"

	"github.com/mcprt/mcprt/internal/audit"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/guests/host"
	"github.com/mcprt/mcprt/internal/quota/deadline"
	"github.com/mcprt/mcprt/internal/rules"
	"github.com/mcprt/mcprt/internal/text/rawjson"
	"github.com/mcprt/mcprt/internal/upstream"
	"github.com/mcprt/mcprt/policies"
)

// This file asks a program's own hooks.

// call returns a call, a read or a prompt as a hook or a person is given it.
func (g *Gate) call(req host.Request, tool *upstream.Tool) policies.Call {
	call := policies.Call{Account: g.Account, Integration: g.Rights.Integration, Server: req.Server, Arguments: bytes.Clone(req.Arguments)}
	switch req.Method {
	case host.CallTool:
		call.Tool, call.ReadOnly = tool.Name, tool.ReadOnly
	case host.GetPrompt:
		call.Prompt = req.Name
	default:
		call.URI, call.Arguments = req.Name, nil
	}
	return call
}

// Begin lets an operation or a script start, unless the program's hook refuses. hook may be nil. The run has an
// entry of its own only if it is refused, or if arguments are recorded. The caller must call end with the run's error.
func (g *Gate) Begin(ctx context.Context, run policies.Run, hook func(context.Context, policies.Run) error) (end func(error), _ error) {
	if hook == nil && !g.RecordsArguments {
		return func(error) {}, nil
	}
	req, subject := host.Request{Method: audit.Operation, Name: run.Operation, Arguments: run.Arguments}, run.Operation
	if run.Operation == "" {
		req.Method, subject = audit.Run, "the script"
	}
	entry := g.withArguments(g.entry(req), req)
	if g.RecordsArguments && run.Script != "" {
		entry.Source = rawjson.Text(g.recordable(rawjson.String(run.Script), audit.MaxSource))
	}
	if hook != nil {
		run.Account, run.Arguments = g.Account, bytes.Clone(run.Arguments)
		err := rules.CheckUnambiguous(nil, run.Arguments)
		if err == nil {
			err = g.askHook(ctx, "Options.BeforeRun", subject, func() error { return hook(ctx, run) })
		}
		if err != nil {
			return nil, g.recordRefusal(ctx, entry, err)
		}
	}
	if !g.RecordsArguments {
		return func(error) {}, nil
	}
	return g.record(ctx, entry)
}

// askHook returns nil if a hook agrees. Its time counts toward no timeout.
func (g *Gate) askHook(ctx context.Context, name, subject string, hook func() error) error {
	defer deadline.PauseAll(ctx)()
	switch err := CallHook(g.Log, hook); {
	case ctx.Err() != nil:
		return fault.Interrupted(ctx)
	case err != nil:
		return fault.New(fault.Denied, "%s was not approved: %w", fault.Excerpt(subject, audit.MaxName), err).WithRule(name)
	}
	return nil
}

// CallHook treats a panic in a program's hook as its failure. Otherwise it would be reported as the guest's crash.
func CallHook(log *slog.Logger, hook func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			log.Error("the approval hook panicked", "cause", cause, "stack", string(debug.Stack()))
			err = errors.New("the hook failed")
		}
	}()
	return hook()
}
