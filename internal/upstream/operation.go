package upstream

import (
	"bytes"
	"context"
	"sync"
	"time"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/quota/deadline"
	"github.com/mcprt/mcprt/internal/text/rawjson"
)

// An operation is one call, read, prompt or listing. It may take several requests, which share
// one timeout. It is a context, which also ends when the pool is closed.
type operation struct {
	*deadline.Context
	client *Client
	from   *Caller
	// session is held from begin until the first request has ended, and then for each later
	// request. In between it is nil, so that a user who is slow to answer holds no connection.
	session      *session
	stopWatching func() bool // stops watching for the pool to close
	warnDeclined sync.Once
	needsRoots   bool
}

// begin connects, which has a timeout of its own, and then starts the timeout that the config
// key names. The caller must end the operation.
func (c *Client) begin(ctx context.Context, from *Caller, timeout time.Duration, key string) (*operation, *failure) {
	s, failed := c.acquire(ctx, from.Lease)
	if failed != nil {
		return nil, failed
	}
	op := &operation{Context: c.newDeadline(ctx, timeout, key), client: c, from: from, session: s}
	op.stopWatching = context.AfterFunc(c.pool.ctx, op.Stop)
	return op, nil
}

// newDeadline starts the timeout that the config key names. The caller must stop it.
func (c *Client) newDeadline(ctx context.Context, timeout time.Duration, key string) *deadline.Context {
	return deadline.New(ctx, timeout, func() error { return timedOut(c.endpoint.Name, key, timeout) })
}

// beginCall is begin for a request that may depend on the caller's roots.
func (c *Client) beginCall(ctx context.Context, from *Caller) (*operation, *failure) {
	op, failed := c.begin(ctx, from, max(c.endpoint.ToolTimeout, from.Allowance), "tool_timeout")
	if failed == nil {
		op.needsRoots = !c.isREST()
	}
	return op, failed
}

// extendOnProgress asks the server for progress, and has each report start the timeout again.
func (op *operation) extendOnProgress() {
	from, report := *op.from, op.from.Progress
	from.Progress = func(done, total float64, message string) {
		op.Restart()
		if report != nil {
			report(done, total, message)
		}
	}
	op.from = &from
}

func (op *operation) end() {
	op.stopWatching()
	op.Stop()
	if op.session != nil {
		op.session.release()
	}
}

// send sends a request. If the session turns out to be gone and no tool can have run, send
// tries once more on a new session.
func (op *operation) send(req request) (a *answer, failed *failure) {
	req.from = op.from
	for try := 1; ; try++ {
		if op.session == nil {
			op.session, failed = op.client.acquire(op, op.from.Lease)
			if failed != nil {
				return nil, failed
			}
		}
		a, failed = op.sendOnSession(req)
		lost := failed != nil && failed.sessionLost && !failed.MayHaveRun
		if lost {
			op.session.retire()
		}
		op.session.release()
		op.session = nil
		if !lost || try == 2 {
			return a, failed
		}
		op.client.log.Debug("the session is gone; reconnecting")
	}
}

// sendOnSession gives the session's server the caller's roots, sends a request, and follows any task
// that the request starts. The session is held throughout, since an older server's task ends with it.
func (op *operation) sendOnSession(req request) (*answer, *failure) {
	// A caller is asked for its roots only in a call. The tools are listed once for all callers.
	if op.needsRoots || op.from.Program.Roots != nil && req.method != methodListTools {
		if failed := op.giveRoots(); failed != nil {
			return nil, failed
		}
	}
	a, failed := op.session.send(op, req)
	if failed == nil && req.method == methodCallTool && a.head.isTask() {
		return op.followTask(req, a)
	}
	return a, failed
}

// maxRounds bounds how often a server may ask for input in one call.
const maxRounds = 10

// complete sends a request, and sends it again for as long as the server asks for the user's
// answers or for its own requestState. relay may be nil.
func (op *operation) complete(req request, relay *Relay) (Result, *failure) {
	req.call = op
	for round := relay.resume(&req.params) + 1; ; round++ {
		a, failed := op.send(req)
		if failed != nil {
			if round > 1 {
				failed.Error = req.afterSend(failed.Error)
			}
			return Result{}, failed
		}
		c, result, head := op.client, a.Result, a.head
		var problem *fault.Error
		switch {
		case !rawjson.IsObject(result):
			problem = fault.New(fault.Protocol, "the server's result is not a JSON object")
		case head.resultType == "" || head.resultType == "complete":
			return c.scrub(a), nil
		case head.resultType != "input_required":
			problem = fault.New(fault.Protocol, "the server's result has the unknown type %q", loggable(c.endpoint, head.resultType))
		case len(head.inputRequests) > 0 && round >= maxRounds:
			problem = fault.New(fault.ToolError, "the server keeps asking for input")
		case len(head.inputRequests) == 0 && head.requestState == nil || round >= maxRounds:
			problem = fault.New(fault.Capacity, "the server keeps putting the request off")
		case relay.suspend(op, head, round):
			problem = ErrSuspended
		default:
			req.params.RequestState = head.requestState
			req.params.InputResponses, problem = op.answerAll(head.inputRequests)
			if problem == nil {
				continue
			}
		}
		return Result{}, &failure{Error: req.afterSend(problem)}
	}
}

// scrub returns a complete result without its secrets.
func (c *Client) scrub(a *answer) Result {
	scrub := c.endpoint.Redactor.Result
	if a.head.isError { // failures are scrubbed harder: they often quote a connection string, and nobody writes them back
		scrub = c.endpoint.Redactor.JSON
	}
	clean := scrub(a.Result)
	if bytes.Equal(clean, a.Result) {
		return Result{JSON: clean, Structured: a.head.structured, IsError: a.head.isError, Scrubbed: a.scrubbed}
	}
	return Result{JSON: clean, IsError: a.head.isError, Scrubbed: true, Grown: max(0, len(clean)-len(a.Result))}
}
