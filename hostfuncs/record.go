package hostfuncs

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/mcprt/mcprt/internal/audit"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/guests/host"
	"github.com/mcprt/mcprt/internal/secret"
	"github.com/mcprt/mcprt/internal/text/rawjson"
)

// This file writes the gate's decisions to the audit log.

// entry returns a request's audit entry as it starts out: allowed, and pending.
func (g *Gate) entry(req host.Request) audit.Entry {
	e := g.Origin
	e.Time, e.Action, e.Decision, e.Outcome = time.Now(), string(req.Method), audit.Allowed, audit.Pending
	e.Integration, e.Server = g.Rights.Integration, req.Server
	if req.Method == host.DescribeTool { // the log's format calls that a listing
		e.Action = string(host.ListTools)
	}
	if !req.Method.NamesResource() { // a URI counts as an argument
		e.Tool = req.Name
	}
	return e
}

// withArguments returns the entry with the request's arguments, if those are to be recorded.
func (g *Gate) withArguments(e audit.Entry, req host.Request) audit.Entry {
	if !g.RecordsArguments {
		return e
	}
	if req.Method.NamesResource() {
		req.Arguments = rawjson.Object{{Name: "uri", Value: rawjson.String(req.Name)}}.JSON()
	}
	if rawjson.Valid(req.Arguments) { // a call that is refused by name may have anything
		e.Arguments = string(g.recordable(req.Arguments, audit.MaxArguments))
	}
	return e
}

// recordable removes the secrets that are known before it shortens JSON, since a cut could hide one.
func (g *Gate) recordable(data []byte, limit int) []byte {
	return rawjson.Abridge(secret.Mask(rawjson.Abridge(g.Caller.Scrub(data), limit)), limit)
}

// outcomeOf returns the outcome of a request that has ended with err, which may be nil.
func outcomeOf(err error) string {
	if err == nil {
		return audit.OK
	}
	return string(fault.From(err, fault.Transport).Kind)
}

// record writes an entry. If that fails, the request is refused. Otherwise the caller must call end with the request's error.
func (g *Gate) record(ctx context.Context, e audit.Entry) (end func(error), _ error) {
	for _, name := range [...]*string{&e.Integration, &e.Server, &e.Tool, &e.Rule} {
		*name = fault.Excerpt(*name, audit.MaxName)
	}
	g.Log.Debug("gate", "integration", e.Integration, "server", e.Server, "action", e.Action, "tool", e.Tool, "decision", e.Decision, "call", e.Call)
	finish, err := g.Audit(ctx, e)
	if g.Denied != nil && e.Action != audit.Deny && (err != nil || e.Decision == audit.Denied) {
		g.Denied(ctx, e)
	}
	const unrecorded = "refused, because the request cannot be recorded in the audit log"
	if refusal, ok := errors.AsType[audit.Refusal](err); ok {
		return nil, fault.In(refusal.Reason, unrecorded)
	} else if err != nil {
		return nil, fault.Withhold(fault.Denied, unrecorded, err)
	}
	return func(err error) {
		if e.Outcome == audit.Pending {
			e.Outcome, e.Duration = outcomeOf(err), time.Since(e.Time)
		}
		if finish != nil {
			finish(e)
		}
	}, nil
}

// recordFinal records an entry that has its outcome.
func (g *Gate) recordFinal(ctx context.Context, e audit.Entry) error {
	end, err := g.record(ctx, e)
	if err == nil {
		end(nil)
	}
	return err
}

// recordRefusal records a request that will not be sent, and returns the error to report.
func (g *Gate) recordRefusal(ctx context.Context, e audit.Entry, refusal error) error {
	if errors.Is(refusal, fault.Denied) { // any other failure, such as an unknown tool, shows in the outcome
		e.Decision = audit.Denied
	}
	e.Rule = cmp.Or(fault.From(refusal, fault.Denied).Rule, e.Rule)
	e.Outcome, e.Duration = outcomeOf(refusal), time.Since(e.Time)
	return cmp.Or(g.recordFinal(ctx, e), refusal)
}

// Note records something that is no request, such as a person's answer or a change to a tool's definition.
func (g *Gate) Note(ctx context.Context, e audit.Entry) error {
	e.Time, e.Outcome = time.Now(), audit.OK
	return g.recordFinal(ctx, e)
}
