package upstream

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strconv"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/telemetry"
	"github.com/mcprt/mcprt/internal/text/rawjson"
)

const (
	// noticeTimeout bounds a message that nobody waits for, such as a cancellation.
	noticeTimeout = time.Second
	// progressPrefix and a request's id make up the request's progress token.
	progressPrefix = "p"
)

// send sends a caller's request once, and returns the result as the server wrote it.
func (s *session) send(ctx context.Context, req request) (a *answer, failed *failure) {
	if ctx.Err() != nil {
		return nil, &failure{Error: fault.Interrupted(ctx)}
	}
	if req.method == methodCallTool {
		s.noteToolCall()
	}
	e, log, started := &s.client.endpoint, s.client.logFor(req.from), time.Now()
	x := &exchange{request: req, id: s.lastID.Add(1)}
	if req.from != nil && req.method != methodListen { // a subscription outlasts the call that began it
		var step *telemetry.Step
		ctx, step = s.client.pool.opts.Observer.Begin(ctx, telemetry.Sent, req.method)
		if step != nil {
			defer func() { step.End(ctx, s.event(req, a, failed)) }()
		}
		x.parent = telemetry.ParentOf(ctx)
	}
	x.params.Meta = s.metaFor(x)
	a, err := s.roundTrip(ctx, x, x.params.encode())
	if err == nil {
		log.DebugContext(ctx, "answered", "server", e.Name, "method", req.method, "bytes", len(a.Result), "took", time.Since(started))
		if ctx.Err() != nil { // the call's questions were withdrawn, and the result may say only that
			return nil, &failure{Error: req.afterSend(fault.Interrupted(ctx))}
		}
		return a, nil
	}

	failed = classify(ctx, err, *e)
	if x.wasSent() && !failed.refused {
		failed.Error = req.afterSend(failed.Error)
	}
	if x.answer != nil && x.answer.Error != nil && (ctx.Err() != nil || failed.abandoned) {
		s.abandon(x, started)
	}
	log.DebugContext(ctx, "failed", "server", e.Name, "method", req.method, "kind", string(failed.Kind), "took", time.Since(started))
	return nil, failed
}

// event describes a request that has ended. A prompt's name is left out, since the caller may have made it up.
func (s *session) event(req request, a *answer, failed *failure) telemetry.Event {
	e := telemetry.Event{Server: s.client.endpoint.Name, Outcome: telemetry.OK}
	if _, isREST := s.transport.(restTransport); !isREST {
		e.Protocol = s.revision()
	}
	if req.method == methodCallTool {
		e.Tool = req.params.Name
	}
	if failed != nil {
		e.Outcome = string(failed.Kind)
	} else if a.head.isError {
		e.Outcome = string(fault.ToolError)
	}
	return e
}

// metaFor returns the _meta of a request.
func (s *session) metaFor(x *exchange) rawjson.Object {
	meta := x.params.Meta
	if s.modern() {
		meta = slices.Concat(s.meta, meta)
	}
	if x.wantsProgress() {
		meta = append(slices.Clip(meta), rawjson.Member{Name: "progressToken", Value: rawjson.String(progressPrefix + strconv.FormatInt(x.id, 10))})
	}
	return append(slices.Clip(meta), x.parent.Meta()...)
}

// roundTrip sends a request, and waits for its answer and for the memory that the answer needs.
func (s *session) roundTrip(ctx context.Context, x *exchange, params json.RawMessage) (*answer, error) {
	if err := cmp.Or(ctx.Err(), context.Cause(s.ctx)); err != nil {
		return nil, err
	}
	x.body = encodeRequest(x.id, x.method, params)
	// The transport gets a context of its own, because a response may linger after ctx has ended.
	sending, abort := context.WithCancelCause(context.WithoutCancel(ctx))
	defer context.AfterFunc(ctx, func() { abort(fault.Interrupted(ctx)) })()
	x.abort, x.done = abort, make(chan struct{})
	s.track(x)
	defer s.untrack(x)

	s.client.logFor(x.from).DebugContext(ctx, "sending", "server", s.client.endpoint.Name, "method", x.method)
	if err := s.transport.send(sending, x); err != nil {
		x.fail(err)
	}
	select {
	case <-x.done:
	case <-ctx.Done():
		x.fail(fault.Interrupted(ctx))
	case <-s.ctx.Done():
		x.fail(context.Cause(s.ctx))
	}
	if x.answer.Error != nil {
		return nil, x.answer.Error
	}
	return x.answer, x.charge(ctx, int64(len(x.answer.Result)), nil)
}

// notify sends a notification.
func (s *session) notify(ctx context.Context, method string, params json.RawMessage) error {
	s.client.log.DebugContext(ctx, "sending", "method", method)
	return s.transport.send(ctx, &exchange{request: request{method: method}, body: encodeRequest(0, method, params)})
}

// abandon is called when nobody waits for a request's answer any more. It tells the server so.
func (s *session) abandon(x *exchange, started time.Time) {
	if e := &s.client.endpoint; x.method == methodListTools {
		s.silence.noteUnanswered(started, e.DiscoveryTimeout)
	} else if x.call != nil {
		s.silence.noteUnanswered(started, e.ToolTimeout)
	}
	// A 2026-07-28 HTTP server knows already, because the response was closed.
	if !x.wasSent() || s.child == nil && s.modern() {
		return
	}
	// The notification counts as a user of the session, or a process that exits at once would lose it.
	s.users.Go(func() {
		ctx, cancel := context.WithTimeout(context.Background(), noticeTimeout)
		defer cancel()
		params, _ := json.Marshal(&mcp.CancelledParams{RequestID: x.id, Reason: context.Canceled.Error()}) // plain fields always encode
		_ = s.notify(ctx, methodCancelled, params)
	})
}
