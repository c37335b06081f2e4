package hostfuncs

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/mcprt/mcprt/internal/audit"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/guard/flow"
	"github.com/mcprt/mcprt/internal/guests/host"
	"github.com/mcprt/mcprt/internal/quota/deadline"
	"github.com/mcprt/mcprt/internal/rules"
	"github.com/mcprt/mcprt/internal/upstream"
)

// This file has the steps that depend on more than a name: the rules on arguments, the
// check of data flow, and the question to a person.

// An Answer says who was asked about a request, if anyone was, and by which approval, if by any.
type Answer struct{ By, Approval string }

// guard decides a request that is allowed by name. It gives req the arguments that the rules
// set, and notes in the entry what decided. tool is nil unless a tool is called.
func (g *Gate) guard(ctx context.Context, req *host.Request, tool *upstream.Tool, entry *audit.Entry) error {
	// A client makes these by itself, as on each key that its user types. So they are refused where a person would be asked.
	isUnattended := req.Method == host.Subscribe || req.Method == host.CompletePrompt || req.Method == host.CompleteTemplate
	if !isUnattended && req.Method != host.CallTool && req.Method != host.ReadResource && req.Method != host.GetPrompt {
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
		case !read.HasBoth():
		case verdict.Destination != "":
			entry.Rule = verdict.Destination
		case isUnattended:
			reason := flowReason(read)
			return fault.New(fault.Denied, "refused, since %s", reason.Text).WithRule(reason.Rule)
		default:
			verdict.Reasons = append(verdict.Reasons, flowReason(read))
		}
	}
	if !isUnattended {
		if err := g.ask(ctx, *req, tool, verdict, entry); err != nil {
			return err
		}
	}
	if req.Method == host.Subscribe { // it has no result
		return nil
	}
	return g.label(ctx, *req, marks)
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
func (g *Gate) ask(ctx context.Context, req host.Request, tool *upstream.Tool, verdict rules.Verdict, entry *audit.Entry) error {
	if !verdict.Applies && len(verdict.Reasons) == 0 && g.Approve == nil { // only the server reads the arguments
		return nil
	}
	var declared rules.Parameters
	if tool != nil {
		declared = tool.Parameters()
	}
	if err := rules.CheckUnambiguous(declared, req.Arguments); err != nil {
		return err
	}
	if g.Approve != nil {
		if err := g.askHook(ctx, "Options.Approve", req.Name, func() error { return g.Approve(ctx, g.call(req, tool)) }); err != nil {
			return err
		}
	}
	if len(verdict.Reasons) == 0 {
		return nil
	}
	var names, texts []string
	for _, reason := range verdict.Reasons {
		names, texts = append(names, reason.Rule), append(texts, reason.Text)
	}
	defer deadline.PauseAll(ctx)()
	answer, err := g.Caller.Confirm(ctx, g.call(req, tool), texts)
	entry.Rule, entry.By, entry.Approval = strings.Join(names, ", "), answer.By, answer.Approval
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
