package main

import (
	"context"
	"errors"

	"github.com/mcprt/mcprt/internal/core"
	"github.com/mcprt/mcprt/internal/daemon"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/render"
	"github.com/mcprt/mcprt/policies"
)

// A form is how a result is to be printed. The daemon sends only that form of the result.
type form int

const (
	asValue form = iota
	asMCP
	asRendered
)

func (a *app) form() form {
	switch {
	case a.render:
		return asRendered
	case a.json:
		return asMCP
	}
	return asValue
}

// A printRequest is a request, and the form in which its result is wanted.
type printRequest struct {
	Request core.Request
	Form    form
	// Rights narrows what a script may call.
	Rights policies.Restriction
}

// callJob may run a tool. queryJob runs none, so it may be done again if the daemon dies.
var (
	callJob  = daemon.Job[printRequest, *core.Result]{Name: "call", Run: serveForPrinting}
	queryJob = daemon.Job[printRequest, *core.Result]{Name: "query", Run: serveForPrinting, Repeatable: true}
)

// send serves a request to one integration, in the daemon or else in this process.
func (a *app) send(ctx context.Context, req core.Request, as form, show func(*core.Result, error) error) error {
	job := queryJob
	if req.Method == core.CallTool {
		job = callJob
	}
	return perform(ctx, a, job, req.Integration, printRequest{Request: req, Form: as}, show)
}

// serveForPrinting returns a result that holds only what is to be printed. A rendered failure is
// both a result and an error.
func serveForPrinting(ctx context.Context, session *core.Session, in printRequest, screen daemon.Screen) (*core.Result, error) {
	req := in.Request
	req.Progress, req.Script.Console = screen.Progress, screen.Console
	if req.Method == core.RunScript {
		var names []string // a script may also call the integrations that are hidden from models
		for _, integration := range session.Integrations(ctx) {
			names = append(names, integration.Name)
		}
		session = session.Only(names...).Narrow(in.Rights)
	}
	if in.Form == asRendered {
		response, failure := session.Respond(ctx, req, core.Reader{})
		if failure != nil && !errors.Is(failure, fault.ToolError) {
			return nil, failure
		} else if failure != nil { // the tool's message would put on stderr all that rendering has cut
			failure = fault.New(fault.ToolError, "%s: the tool reported failure", req.Integration)
		}
		return &core.Result{Text: string(response)}, failure // Text is printed unchanged, while indented JSON could exceed the size limit
	}

	result, err := session.Do(ctx, req)
	if e, ok := errors.AsType[*fault.Error](err); ok && e.Result != nil { // --json prints that result in place of the message
		told := *e
		told.Result = render.WithNotices(e.Result, fault.Account(e))
		return nil, &told
	} else if err != nil {
		return nil, err
	} else if in.Form == asMCP {
		return &core.Result{JSON: result.MCP()}, nil
	}
	return &core.Result{JSON: result.JSON, Text: result.Text, Notes: append(result.Notes, result.Notices...), Tools: result.Tools}, nil
}
