package hostfuncs

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/mcprt/mcprt/internal/audit"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/guard/flow"
	"github.com/mcprt/mcprt/internal/guests/host"
	"github.com/mcprt/mcprt/internal/quota/deadline"
	"github.com/mcprt/mcprt/internal/rules"
	"github.com/mcprt/mcprt/internal/text/rawjson"
	"github.com/mcprt/mcprt/internal/upstream"
)

// This file has the steps that depend on more than a name: the rules on arguments, the
// check of data flow, and the question to a person.

// An Answer says who was asked about a request, if anyone was, and by which approval, if by any.
type Answer struct{ By, Approval string }

// guard decides a request that is allowed by name. It gives req the arguments that the rules
// set, and notes in the entry what decided. tool is nil unless a tool is called.
func (g *Gate) guard(ctx context.Context, req *host.Request, tool *upstream.Tool, entry *audit.Entry) error {
	switch req.Method {
	case host.CallTool, host.ReadResource, host.GetPrompt:
	case host.Subscribe, host.CompletePrompt, host.CompleteTemplate:
		return g.guardUnattended(ctx, *req)
	default:
		return nil
	}
	filters, err := g.Upstream.Filters(ctx, *req)
	if err != nil {
		return err
	}
	verdict := g.judge(filters, *req, tool)
	req.Arguments = verdict.Arguments
	if verdict.Denial != nil {
		return verdict.Denial
	}
	marks := g.marks(filters, *req, tool)
	if marks.Outbound {
		switch read, err := g.Flow.Labels(ctx); {
		case err != nil:
			return err
		case read.HasBoth() && verdict.Destination != "":
			entry.Rule = verdict.Destination
		case read.HasBoth():
			verdict.Reasons = append(verdict.Reasons, flowReason(read))
		}
	}
	if verdict.Applies || len(verdict.Reasons) > 0 || g.Approve != nil {
		if err := g.ask(ctx, *req, tool, verdict.Reasons, entry); err != nil {
			return err
		}
	}
	return g.label(ctx, *req, marks)
}

// guardUnattended checks the data flow of a request that a client makes by itself, as on each
// key that its user types. It refuses where guard would ask.
func (g *Gate) guardUnattended(ctx context.Context, req host.Request) error {
	filters, err := g.Upstream.Filters(ctx, req)
	if err != nil {
		return err
	}
	marks := g.marks(filters, req, nil)
	if marks.Outbound {
		if read, err := g.Flow.Labels(ctx); err != nil {
			return err
		} else if reason := flowReason(read); read.HasBoth() {
			return fault.New(fault.Denied, "refused, since %s", reason.Text).WithRule(reason.Rule)
		}
	}
	if req.Method == host.Subscribe { // it has no result
		return nil
	}
	return g.label(ctx, req, marks)
}

// judge applies the server's rules and its confirm patterns.
func (g *Gate) judge(filters rules.Filters, req host.Request, tool *upstream.Tool) rules.Verdict {
	if tool == nil {
		return rules.Verdict{Arguments: req.Arguments}
	}
	verdict := filters.Judge(tool.Name, req.Arguments)
	reason, needed := filters.Confirmation(tool.Name)
	if operation := g.ownOperation(req); !needed && operation != "" && !tool.ReadOnly {
		reason, needed = filters.Confirmation(operation)
	}
	if needed {
		verdict.Reasons = append(slices.Clip(verdict.Reasons), reason)
	}
	return verdict
}

// ownOperation returns the operation that makes a request of its own server, or "". A user
// sees it among that server's tools, and so may name it in that server's patterns.
func (g *Gate) ownOperation(req host.Request) string {
	if req.Server != g.Rights.Integration {
		return ""
	}
	return g.Origin.Operation
}

// ask puts a request to the program's hook and then, if there is a reason, to a person.
func (g *Gate) ask(ctx context.Context, req host.Request, tool *upstream.Tool, reasons []rules.Reason, entry *audit.Entry) error {
	var declared rules.Parameters
	if tool != nil {
		declared = tool.Parameters()
	}
	if err := rules.CheckUnambiguous(declared, req.Arguments); err != nil {
		return err
	} else if g.Approve == nil && len(reasons) == 0 {
		return nil
	}
	defer deadline.PauseAll(ctx)()
	if err := g.approve(ctx, req, tool); err != nil || len(reasons) == 0 {
		return err
	}
	var texts []string
	for i, reason := range reasons {
		texts = append(texts, reason.Text)
		if i == 0 {
			entry.Rule = reason.Rule
		} else {
			entry.Rule += ", " + reason.Rule
		}
	}
	answer, err := g.Caller.Confirm(ctx, g.call(req, tool), texts)
	entry.By, entry.Approval = answer.By, answer.Approval
	return err
}

// marks returns none while no server has a private label.
func (g *Gate) marks(filters rules.Filters, req host.Request, tool *upstream.Tool) rules.Marks {
	switch {
	case g.Flow == nil:
		return rules.Marks{}
	case tool == nil:
		return filters.MarksOfContent(req.Name)
	}
	return filters.MarksOfTool([]string{tool.Name, cmp.Or(g.ownOperation(req), tool.Name)}, tool.IsClosedWorld())
}

func flowReason(read flow.Labels) rules.Reason {
	return rules.Reason{Rule: "data flow", Text: fmt.Sprintf(
		"this could send data out, and the session has read private data from %s and text that strangers can write from %s", read.Private, read.Untrusted)}
}

// label gives the session a request's labels before the request is sent. So they cover its error, its
// progress and its questions, and no call that runs meanwhile can see its data before its labels.
func (g *Gate) label(ctx context.Context, req host.Request, marks rules.Marks) error {
	if !marks.Private && !marks.Untrusted {
		return nil
	}
	source := fault.Call{Server: req.Server, Tool: req.Name}.Name()
	if req.Method.NamesResource() { // a URI counts as an argument
		source = "a resource of " + req.Server
	}
	source += " (call " + g.Origin.Call + ")"
	var labels flow.Labels
	if marks.Private {
		labels.Private = source
	}
	if marks.Untrusted {
		labels.Untrusted = source
	}
	_, err := g.Flow.Add(ctx, labels)
	return err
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
