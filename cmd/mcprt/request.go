package main

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/mcprt/mcprt/internal/core"
	"github.com/mcprt/mcprt/internal/daemon"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/render"
	"github.com/mcprt/mcprt/policies"
)

// This file sends a command's request to the daemon, or serves it in this process.

// A form is how a result is to be printed. The daemon sends only that form of the result.
type form int

const (
	asValue form = iota
	asMCP
	asRendered
	asParts // the value and the whole result, for the command to choose from
)

// A printRequest is a request, and the form in which its result is wanted.
type printRequest struct {
	Request core.Request
	Form    form
	// Rights narrows what a script may call.
	Rights policies.Restriction
	// OffersSaving is true if binary data is to get a note that names --save.
	OffersSaving bool
	Limit        timeLimit
}

// mayRun reports whether the request may run tools.
func (in printRequest) mayRun() bool {
	return in.Request.Method == core.CallTool || in.Request.Method == core.RunScript
}

// callJob may run a tool. queryJob runs none, so it may be done again if the daemon dies.
var (
	callJob  = daemon.Job[printRequest, *core.Result]{Name: "call", Run: serveForPrinting}
	queryJob = daemon.Job[printRequest, *core.Result]{Name: "query", Run: serveForPrinting, Repeatable: true}
	jobs     = []daemon.Handler{callJob, recordJob, queryJob, searchJob, typesJob, resourcesJob, completionJob} // every job that is given to perform
)

// send serves a request to one integration, in the daemon or else in this process.
func (a *app) send(ctx context.Context, req core.Request, show func(*core.Result, error) error) error {
	return a.dispatch(ctx, printRequest{Request: req}, show)
}

// dispatch is send for any request.
func (a *app) dispatch(ctx context.Context, in printRequest, show func(*core.Result, error) error) error {
	switch {
	case !in.mayRun():
		return perform(ctx, a, queryJob, in.Request.Integration, in, show)
	case a.replay != "":
		return a.replayCall(ctx, in, show)
	case a.record != "":
		return a.recordCall(ctx, in, show)
	}
	return perform(ctx, a, callJob, in.Request.Integration, in, show)
}

// serveForPrinting returns a result that holds only what is to be printed. A rendered failure is
// both a result and an error.
func serveForPrinting(ctx context.Context, session *core.Session, in printRequest, screen daemon.Screen) (*core.Result, error) {
	ctx, cancel := in.Limit.bound(ctx, 0)
	defer cancel()
	session, req, err := session.ForURL(ctx, in.Request)
	if err != nil {
		return nil, err
	}
	if in.Limit.Given > 0 {
		req.Allowance = in.Limit.Given + time.Second // so that --timeout is the first to pass
	}
	req.Progress, req.Script.Console = screen.Progress, screen.Console
	if req.Method == core.RunScript {
		session = session.WithHidden(ctx).Narrow(in.Rights)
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
	printed := &core.Result{JSON: result.JSON, Text: result.Text, Notes: result.Notes, Notices: result.Notices, Tools: result.Tools, About: result.About, Page: result.Page}
	if in.Form == asParts {
		printed.Whole = result.Whole
	}
	if in.OffersSaving {
		printed.Notes = append(printed.Notes, offerToSave(result)...)
	}
	return printed, nil
}

// perform has the daemon do a job if it can, and otherwise does it in this process.
// Either way show gets the outcome, unless the config cannot be read.
// integration names the integration that the job uses, or is "" if the job may use any.
func perform[In, Out any](ctx context.Context, a *app, job daemon.Job[In, Out], integration string, in In, show func(Out, error) error) error {
	caller := daemon.Caller{ConfigFile: a.target.ConfigFile, Log: a.logger().Handler(), Screen: daemon.Screen{Console: a.err.line}}
	if interactive() {
		caller.Ask = a.elicit
	}
	if a.err.terminal {
		caller.Progress = a.err.progress
	}
	folder, err := daemonFolder()
	if err != nil {
		return err
	}

	var out Out
	var taken bool
	conn, err := folder.Dial(ctx)
	if err == nil {
		out, taken, err = job.Send(ctx, conn, caller, in)
	}
	if taken {
		defer a.err.show("")
		return show(out, err)
	}
	return a.withSession(func(session *core.Session) error {
		if errors.Is(err, daemon.ErrAbsent) && session.KeepsAlive(integration) {
			caller.Warned = true
			conn, _, err = startDaemon(ctx, folder, "")
			if err == nil {
				out, taken, err = job.Send(ctx, conn, caller, in)
			}
			if taken {
				return show(out, err)
			}
			a.warnOfState(ctx, err)
		} else if !errors.Is(err, daemon.ErrAbsent) {
			a.logger().Debug("not using the daemon", "reason", err)
			if mayHoldState(ctx, session, integration) {
				a.warnOfState(ctx, err)
			}
		}
		return show(job.Run(ctx, session, in, caller.Screen))
	})
}

// mayHoldState is false if the integration is known to have only an HTTP server
// without keep_alive.
func mayHoldState(ctx context.Context, session *core.Session, integration string) bool {
	if integration == "" || session.KeepsAlive(integration) {
		return true
	}
	in := session.IntegrationNamed(ctx, integration)
	return in.Status == "ready" && !strings.Contains(in.Server, "://")
}

func (a *app) warnOfState(ctx context.Context, reason error) {
	if ctx.Err() == nil {
		a.warn(fault.Wrap(reason, fault.Config, "this call starts its own servers, so it will not see state from earlier calls"))
	}
}
