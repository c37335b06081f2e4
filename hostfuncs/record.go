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

// A guest or a model chooses the names, the arguments and the scripts, so each is bounded in the log.
const maxRecorded, maxArguments, maxSource = 256, 4 << 10, 16 << 10

// entry returns a request's audit entry as it starts out: allowed, and pending.
func (g *Gate) entry(req host.Request) audit.Entry {
	e := g.Origin
	e.Time, e.Action, e.Decision, e.Outcome = time.Now(), string(req.Method), audit.Allowed, audit.Pending
	e.Integration, e.Server = fault.Excerpt(g.Rights.Integration, maxRecorded), fault.Excerpt(req.Server, maxRecorded)
	if req.Method == host.DescribeTool { // the log's format calls that a listing
		e.Action = string(host.ListTools)
	}
	if !req.Method.NamesResource() { // a URI counts as an argument
		e.Tool = fault.Excerpt(req.Name, maxRecorded)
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
		e.Arguments = string(g.recordable(req.Arguments, maxArguments))
	}
	return e
}

// recordable removes the secrets that are known before it shortens JSON, since a cut could hide one.
func (g *Gate) recordable(data []byte, limit int) []byte {
	return rawjson.Abridge(secret.Mask(rawjson.Abridge(g.Caller.Scrub(data), limit)), limit)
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
	g.Log.Debug("gate", "integration", e.Integration, "server", e.Server, "action", e.Action, "tool", e.Tool, "decision", e.Decision, "call", e.Call)
	e.Rule = fault.Excerpt(e.Rule, maxRecorded)
	finish, err := g.Audit(ctx, e)
	if g.Denied != nil && e.Action != audit.Deny && (err != nil || e.Decision == audit.Denied) {
		g.Denied(ctx, e)
	}
	if refusal, ok := errors.AsType[audit.Refusal](err); ok {
		return nil, fault.In(refusal.Reason, "refused, because the request cannot be recorded in the audit log")
	} else if err != nil {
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
	e.Rule = cmp.Or(fault.From(refusal, fault.Denied).Rule, e.Rule)
	e = concluded(e, refusal)
	finish, err := g.record(ctx, e)
	if err != nil {
		return err
	}
	finish(e)
	return refusal
}

// RecordAnswer records a person's answer to a request that waited. e describes that request.
func (g *Gate) RecordAnswer(ctx context.Context, e audit.Entry) error {
	e.Time = time.Now()
	e = concluded(e, nil)
	finish, err := g.record(ctx, e)
	if err == nil {
		finish(e)
	}
	return err
}
