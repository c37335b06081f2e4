package main

import (
	"context"
	"errors"
	"strings"

	"github.com/mcprt/mcprt/internal/core"
	"github.com/mcprt/mcprt/internal/daemon"
	"github.com/mcprt/mcprt/internal/fault"
)

// jobs returns every job that is given to perform.
func jobs() []daemon.Handler { return []daemon.Handler{callJob, queryJob, searchJob} }

// perform has the daemon do a job if it can, and otherwise does it in this process.
// Either way show gets the outcome, unless the config cannot be read.
// integration names the integration that the job uses, or is "" if the job may use any.
func perform[In, Out any](ctx context.Context, a *app, job daemon.Job[In, Out], integration string, in In, show func(Out, error) error) error {
	caller := a.caller()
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

func (a *app) caller() daemon.Caller {
	caller := daemon.Caller{ConfigFile: a.target.ConfigFile, Log: a.logger().Handler()}
	caller.Console = a.err.line
	if interactive() {
		caller.Elicit = a.elicit
	}
	if a.err.terminal {
		caller.Progress = a.err.progress
	}
	return caller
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
