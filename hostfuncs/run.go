package hostfuncs

import (
	"cmp"
	"context"
	"encoding/json"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/quota"
	"github.com/mcprt/mcprt/internal/text/rawjson"
	"github.com/mcprt/mcprt/policies"
)

// The host functions.
const (
	callTool     = "call_tool"
	listTools    = "list_tools"
	readResource = "read_resource"
	start        = "start"
	wait         = "wait"
	cancel       = "cancel"
	log          = "log"
	outputJSON   = "output_json"
	outputText   = "output_text"
	outputNote   = "output_note"
	outputResult = "output_result"
	outputError  = "output_error"
)

// Functions returns the names of the host functions.
func Functions() []string {
	return []string{
		callTool, listTools, readResource, start, wait, cancel, log,
		outputJSON, outputText, outputNote, outputResult, outputError,
	}
}

const (
	maxLog     = 1 << 20 // bytes that one run may log
	maxMessage = 1 << 20 // of an error's message
	// requestCopies is how often a request is in memory on its way to a server.
	requestCopies = 8
	// answerCopies is how often an answer is in memory on its way to a caller.
	answerCopies = 2
)

// A Run serves the host functions for one run of one guest, on its goroutine.
type Run struct {
	gate   *Gate // nil while the guest has no permissions
	limits policies.Limits
	log    *slog.Logger

	requests int
	logged   int
	repaired int                         // the most that repairing UTF-8 has lengthened a result
	issued   map[fault.Kind]*fault.Error // the last error of each kind that the guest was given
	answer   answer
	reported *guestError
	sending  atomic.Int64 // bytes held for the requests under way
	// lastReply holds the memory of a result until the guest has had its chance to read that.
	lastReply *quota.Lease

	pending  map[int]*pendingCall
	lastID   int
	finished chan *pendingCall
	ready    []*pendingCall // finished, and not yet collected
	running  sync.WaitGroup
}

// NewRun returns a Run whose guest reaches servers through gate. If gate is
// nil, it reaches none. The caller must call [Run.Finish].
func NewRun(gate *Gate, limits policies.Limits, log *slog.Logger) *Run {
	return &Run{
		gate: gate, limits: limits, log: log,
		issued: map[fault.Kind]*fault.Error{}, pending: map[int]*pendingCall{}, finished: make(chan *pendingCall),
	}
}

// Setup serves a guest that is still initializing, which may only log.
func (r *Run) Setup(ctx context.Context, function string, message []byte, clock *quota.Clock) ([]byte, error) {
	if function == log {
		return r.Serve(ctx, function, message, clock)
	}
	return r.reply(nil, nil, errNoPermissions), nil
}

var errNoPermissions = fault.New(fault.Denied, "a guest has no permissions while it initializes or describes itself")

// Serve serves one host function. A request that fails gets a reply that says
// so; an error means that the guest must be stopped. It does not keep message.
func (r *Run) Serve(ctx context.Context, function string, message []byte, clock *quota.Clock) ([]byte, error) {
	r.holdReply(nil)
	switch {
	case function == log:
		_, err := r.Write(message)
		return nil, err
	case strings.HasPrefix(function, "output_"):
		return nil, r.output(ctx, function, message, clock)
	case r.gate == nil:
		return r.reply(nil, nil, errNoPermissions), nil
	}
	if err := r.checkHeld(requestCopies * int64(len(message))); err != nil {
		return r.reply(nil, nil, err), nil
	}
	lease := quota.From(ctx).Part()
	r.holdReply(lease)
	if err := lease.Grow(ctx, requestCopies*int64(len(message)), clock.Idle); err != nil {
		return nil, err
	}
	req, err := r.parse(ctx, function, message, clock)
	if err != nil {
		return r.reply(nil, nil, err), nil
	}
	switch function {
	case wait:
		return r.wait(ctx, req, clock), nil
	case cancel:
		return r.cancel(req), nil
	}
	if err := r.admit(); err != nil {
		return r.reply(nil, nil, err), nil
	}
	r.sending.Add(req.size())
	ctx = quota.With(ctx, lease)
	if function == start {
		r.lastReply = nil // the pending call has the lease
		return r.start(ctx, req), nil
	}
	var result json.RawMessage
	clock.Await(func() { result, err = r.ask(ctx, function, req) })
	return r.reply(nil, result, err), nil
}

// holdReply lets go of the last reply's memory, and holds lease in its place.
func (r *Run) holdReply(lease *quota.Lease) {
	r.lastReply.Release()
	r.lastReply = lease
}

// checkHeld returns an error if holding more for the guest would take the host
// past twice the guest's memory limit. A value and the result that it is part
// of fit in that.
func (r *Run) checkHeld(more int64) error {
	if more+r.answer.held+r.sending.Load() > 2*int64(r.limits.Memory) {
		return fault.New(fault.Limit, "the guest's requests and answer are too large for its memory limit of %s", r.limits.Memory)
	}
	return nil
}

// admit counts a request to a server against the run's limits. A finished call
// counts until it is collected, which bounds what the host holds for a guest.
func (r *Run) admit() error {
	if len(r.pending) >= r.limits.ConcurrentCalls {
		return fault.New(fault.Capacity, "the guest has its max_concurrent_calls of %d pending", r.limits.ConcurrentCalls)
	}
	if r.requests++; r.requests > r.limits.Calls {
		return fault.New(fault.Limit, "the guest has used its max_calls of %d", r.limits.Calls)
	}
	return nil
}

func (r *Run) ask(ctx context.Context, function string, req request) (json.RawMessage, error) {
	defer r.sending.Add(-req.size())
	switch function {
	case readResource:
		return r.gate.readResource(ctx, req.server, req.uri)
	case listTools:
		tools, err := r.gate.Tools(ctx, req.server, time.Time{})
		var entries []json.RawMessage
		for _, tool := range tools {
			entries = append(entries, tool.Raw)
		}
		return rawjson.Object{{Name: "tools", Value: rawjson.Array(entries)}}.JSON(), err
	}
	return r.gate.callTool(ctx, req.server, req.tool, req.arguments)
}

// reply adds a result or an error to head. The guest gets no hint: those are
// for the user, and name the user's files.
func (r *Run) reply(head rawjson.Object, result json.RawMessage, err error) []byte {
	if err == nil {
		valid := validUTF8(result)
		r.repaired = max(r.repaired, len(valid)-len(result))
		return append(head, rawjson.Member{Name: "result", Value: valid}).JSON()
	}
	e := fault.From(err, fault.Transport)
	r.issued[e.Kind] = e
	report, _ := json.Marshal(guestError{e.Kind, e.Message, e.MayHaveRun}) // plain fields always encode
	return append(head, rawjson.Member{Name: "error", Value: report}).JSON()
}

// A guestError is an error as it crosses the ABI, in either direction.
type guestError struct {
	Kind       fault.Kind `json:"kind"`
	Message    string     `json:"message"`
	MayHaveRun bool       `json:"may_have_run"`
}

// Write logs a guest's output, up to a limit for the run.
func (r *Run) Write(p []byte) (int, error) {
	const lineCost = 64 // so that a flood of empty writes reaches the limit too
	if room := maxLog - r.logged; room > 0 && r.log.Enabled(context.Background(), slog.LevelDebug) {
		r.logged += len(p) + lineCost
		if text := strings.TrimSpace(string(p[:min(len(p), room)])); text != "" {
			r.log.Debug("guest says", "text", text)
		}
	}
	return len(p), nil
}

// Finish cancels the calls that the guest left pending, and returns its answer.
// runErr is the error with which the guest ended, or nil.
func (r *Run) Finish(runErr error) (Output, error) {
	for _, call := range r.pending {
		call.cancel()
	}
	r.running.Wait()
	for _, call := range r.pending {
		call.lease.Release()
	}
	r.holdReply(nil)

	var out Output
	var failure *fault.Error
	if runErr != nil {
		failure = r.answer.lastWords(fault.From(runErr, fault.GuestFault))
	} else {
		out, failure = r.read()
	}
	switch {
	case r.gate == nil && failure != nil:
		return Output{}, failure
	case failure != nil:
		return Output{}, r.gate.account(failure)
	case r.gate != nil:
		out.Calls, out.Notices = r.gate.record.calls, r.gate.record.notices
	}
	return out, nil
}

// vet turns a guest's report into an error. A guest cannot make up a denial or
// a login prompt: other kinds than its own need an error that it was given.
func (r *Run) vet(report guestError) *fault.Error {
	failure := fault.New(fault.ToolError, "%s", fault.Excerpt(cmp.Or(report.Message, "the guest reported failure"), maxMessage))
	issued := r.issued[report.Kind]
	switch {
	case issued != nil && strings.Contains(report.Message, issued.Message):
		reworded := *issued
		reworded.Message, failure = failure.Message, &reworded
	case issued != nil, slices.Contains([]fault.Kind{fault.InvalidArguments, fault.NotFound, fault.GuestFault}, report.Kind):
		failure.Kind = report.Kind
	}
	if failure.Kind == fault.ToolError {
		failure.Result = validUTF8(r.answer.result)
	}
	return failure
}
