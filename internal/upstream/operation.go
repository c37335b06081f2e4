package upstream

import (
	"bytes"
	"context"
	"sync"
	"time"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/text/rawjson"
)

// An operation is one tool call, read or listing. It may take several requests, which share
// one timeout. It is a context, which also ends when the pool is closed.
type operation struct {
	*deadline
	client *Client
	from   *Caller
	// session is held from begin until the first request has ended, and then for each later
	// request. In between it is nil, so that a user who is slow to answer holds no connection.
	session      *session
	stopWatching func() bool // stops watching for the pool to close
	warnDeclined sync.Once
}

// begin connects, which has a timeout of its own, and then starts the timeout that the config
// key names. The caller must end the operation.
func (c *Client) begin(ctx context.Context, from *Caller, timeout time.Duration, key string) (*operation, *failure) {
	s, failed := c.acquire(ctx, from.Lease)
	if failed != nil {
		return nil, failed
	}
	op := &operation{deadline: newDeadline(ctx, timeout, key), client: c, from: from, session: s}
	op.stopWatching = context.AfterFunc(c.pool.ctx, op.stop)
	return op, nil
}

func (op *operation) end() {
	op.stopWatching()
	op.stop()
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
		a, failed = op.session.send(op, req)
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

// complete sends a request, and sends it again for as long as the server asks for the user's
// answers or for its own requestState. relay may be nil.
func (op *operation) complete(req request, relay *Relay) (Result, *failure) {
	const maxRounds = 10
	c := op.client
	req.call = op
	for round := relay.resume(&req.params) + 1; ; round++ {
		a, failed := op.send(req)
		if failed != nil {
			if round > 1 {
				failed.Error = req.afterSend(failed.Error)
			}
			return Result{}, failed
		}
		result, head := a.Result, a.head
		var problem *fault.Error
		switch {
		case !rawjson.IsObject(result):
			problem = fault.New(fault.Protocol, "the server's result is not a JSON object")
		case head.resultType == "task" || head.hasTask && !head.hasContent:
			problem = fault.New(fault.Protocol, "the server started a background task, which mcprt cannot follow")
		case head.resultType == "" || head.resultType == "complete":
			return c.scrub(a), nil
		case head.resultType != "input_required":
			problem = fault.New(fault.Protocol, "the server's result has the unknown type %q", loggable(c.endpoint, head.resultType))
		case len(head.inputRequests) > 0 && round >= maxRounds:
			problem = fault.New(fault.ToolError, "the server keeps asking for input")
		case len(head.inputRequests) == 0 && head.requestState == nil || round >= maxRounds:
			problem = fault.New(fault.Capacity, "the server keeps putting the request off")
		case relay.suspend(c, head, round):
			problem = errSuspended
		default:
			req.params.RequestState = head.requestState
			req.params.InputResponses, problem = c.answerAll(op, head.inputRequests)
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
		return Result{JSON: clean, Structured: a.head.structured, IsError: a.head.isError}
	}
	return Result{JSON: clean, IsError: a.head.isError, Scrubbed: true, Grown: max(0, len(clean)-len(a.Result))}
}

// A deadline is a context with a timeout that can be paused.
type deadline struct {
	context.Context
	cancel context.CancelCauseFunc

	mu     sync.Mutex
	timer  *time.Timer
	at     time.Time
	left   time.Duration // while it is paused
	pauses int
}

// newDeadline starts the timeout that the config key names. The caller must stop it.
func newDeadline(ctx context.Context, timeout time.Duration, key string) *deadline {
	d := &deadline{at: time.Now().Add(timeout)}
	d.Context, d.cancel = context.WithCancelCause(ctx)
	d.timer = time.AfterFunc(timeout, func() { d.cancel(timedOut(key, timeout)) })
	return d
}

func (d *deadline) stop() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.timer.Stop()
	d.cancel(nil)
}

func (d *deadline) pause() (resume func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.pauses++
	if d.pauses == 1 {
		d.timer.Stop()
		d.left = time.Until(d.at)
	}
	return func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		d.pauses--
		if d.pauses == 0 && d.Err() == nil {
			d.at = time.Now().Add(d.left)
			d.timer.Reset(d.left)
		}
	}
}

func (d *deadline) isPaused() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.pauses > 0
}
