// Package abi is the host's side of the guest ABI: it serves the functions that a module
// imports, and checks the module's answer. Requests and replies are bytes, so it serves
// every kind of module alike. docs/guest-abi.md specifies them.
package abi

import (
	"cmp"
	"context"
	"encoding/json"
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/guests/host"
	"github.com/mcprt/mcprt/internal/quota"
	"github.com/mcprt/mcprt/internal/sandbox"
	"github.com/mcprt/mcprt/internal/text/rawjson"
	"github.com/mcprt/mcprt/policies"
)

// The host functions. Those for settings and state are named as their [host.Method] is.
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
		string(host.GetSettings), string(host.GetState), string(host.SetState), string(host.DeleteState), string(host.ListState), string(host.SwapState),
		outputJSON, outputText, outputNote, outputResult, outputError,
	}
}

const (
	maxLog     = 1 << 20 // bytes that one run may log
	maxMessage = 1 << 20 // of an error's message
	// requestCopies is how many copies of a request exist on its way to a server.
	requestCopies = 8
	// answerCopies is how many copies of an answer exist on its way to a caller.
	answerCopies = 2
)

// A Run serves the host functions for one run of one guest, on the guest's goroutine.
type Run struct {
	asked    host.Request   // what the guest was asked
	requests *host.Requests // the guest's own requests
	host     host.Host      // nil while the guest describes itself
	limits   policies.Limits
	log      *slog.Logger

	requestCount int
	logged       int
	repaired     int                         // the most bytes that repairing UTF-8 has added to one result
	issued       map[fault.Kind]*fault.Error // the last error of each kind that the guest was given
	answer       answer
	reported     *guestError
	// lastReply holds the memory of a result until the guest has had its chance to read the result.
	lastReply *quota.Lease
	// lastResult is the "result" of the last reply, until the guest's next request. It is valid
	// JSON, in valid UTF-8. lastStructured is its structured content, which is valid JSON too, or nil.
	lastResult, lastStructured []byte
}

// NewRun returns a Run whose guest makes its requests of h. If h is nil, the guest has no
// permissions. The caller must call [Run.Finish].
func NewRun(h host.Host, asked host.Request, limits policies.Limits, log *slog.Logger) *Run {
	return &Run{
		asked: asked, requests: host.NewRequests(h, limits.ConcurrentCalls), host: h,
		limits: limits, log: log, issued: map[fault.Kind]*fault.Error{},
	}
}

// Leeway returns how many bytes the host has added to a result, by scrubbing and by
// repairing UTF-8. A guest's message may pass max_output_size by that much, so that it
// can pass the result on.
func (r *Run) Leeway() int { return r.requests.Grown() + r.repaired }

// Setup serves a guest that is still initializing, which may only log.
func (r *Run) Setup(ctx context.Context, function string, message []byte, clock *quota.Clock) (sandbox.Reply, error) {
	if function == log {
		return r.Serve(ctx, function, message, clock)
	}
	return r.reply("", nil, errNoPermissions), nil
}

var errNoPermissions = fault.New(fault.Denied, "a guest has no permissions while it initializes or describes itself")

// Serve serves one host function. A request that fails gets a reply that says
// so; an error means that the guest must be stopped. It does not keep message.
func (r *Run) Serve(ctx context.Context, function string, message []byte, clock *quota.Clock) (sandbox.Reply, error) {
	if strings.HasPrefix(function, "output_") {
		r.lastReply.Release() // the answer pays for any of the result that it keeps
		return nil, r.output(ctx, function, message, clock)
	}
	r.holdReply(nil)
	switch {
	case function == log:
		_, err := r.Write(message)
		return nil, err
	case r.host == nil:
		return r.reply("", nil, errNoPermissions), nil
	}
	if err := r.checkHeld(requestCopies * int64(len(message))); err != nil {
		return r.reply("", nil, err), nil
	}
	lease := r.asked.Lease.Part()
	r.holdReply(lease)
	if err := lease.Grow(ctx, requestCopies*int64(len(message)), clock.Idle); err != nil {
		return nil, err
	}
	req, err := r.parse(ctx, function, message, clock)
	if err != nil {
		return r.reply("", nil, err), nil
	}
	switch method := host.Method(function); {
	case function == wait:
		return r.wait(ctx, req, clock), nil
	case function == cancel:
		return r.cancel(req), nil
	case method.IsLocal():
		return r.serveLocal(ctx, host.Request{Method: method, Name: req.key, Arguments: req.value, Old: req.old}, clock), nil
	}
	if err := r.admit(); err != nil {
		return r.reply("", nil, err), nil
	}
	asking := req.forHost(function, lease)
	if function == start {
		r.lastReply = nil // the pending request has the lease
		return r.reply("", number(r.requests.Start(ctx, asking)), nil), nil
	}
	var result host.Result
	clock.Await(func() { result, err = r.requests.Do(ctx, asking) })
	if function == listTools {
		result.Whole = rawjson.Object{{Name: "tools", Value: result.Definitions()}}.JSON()
	}
	r.lastStructured = result.Structured
	return r.reply("", result.Whole, err), nil
}

// serveLocal serves a request for settings or state.
func (r *Run) serveLocal(ctx context.Context, req host.Request, clock *quota.Clock) sandbox.Reply {
	var result host.Result
	var err error
	clock.Await(func() { result, err = r.host.Do(ctx, req) })
	switch {
	case req.Method == host.GetState && result.JSON == nil:
		result.JSON = json.RawMessage("{}")
	case req.Method == host.GetState: // in an object, so that null differs from no value
		result.JSON = rawjson.Object{{Name: "value", Value: result.JSON}}.JSON()
	case result.JSON == nil:
		result.JSON = null
	}
	return r.reply("", result.JSON, err)
}

var null = json.RawMessage("null")

func number(n int) json.RawMessage { return strconv.AppendInt(nil, int64(n), 10) }

// wait collects the first of the given calls to finish, or of all calls if the request
// has no "ids". It answers null if its timeout passes first.
func (r *Run) wait(ctx context.Context, req request, clock *quota.Clock) sandbox.Reply {
	for _, id := range req.ids {
		if !r.requests.IsPending(id) {
			return r.reply("", nil, notPending(id))
		}
	}
	var timeout <-chan time.Time
	if req.timeoutMS != nil {
		timeout = time.After(time.Duration(*req.timeoutMS) * time.Millisecond)
	} else if r.requests.CountPending() == 0 || req.ids != nil && len(req.ids) == 0 {
		return r.reply("", nil, fault.New(fault.InvalidArguments, "there is no call to wait for"))
	}
	var call *host.Pending
	clock.Await(func() { call = r.requests.Collect(ctx, req.ids, timeout) })
	if call == nil {
		return r.reply("", null, nil)
	}
	r.holdReply(call.Lease)
	return r.reply(`"id":`+strconv.Itoa(call.ID)+",", call.Result.Whole, call.Err)
}

func (r *Run) cancel(req request) sandbox.Reply {
	call := r.requests.Remove(req.id)
	if call == nil {
		return r.reply("", nil, notPending(req.id))
	}
	r.holdReply(call.Lease)
	return r.reply("", null, nil)
}

func notPending(id int) error { return fault.New(fault.InvalidArguments, "call %d is not pending", id) }

// holdReply lets go of the last reply's memory, and holds lease in its place.
func (r *Run) holdReply(lease *quota.Lease) {
	r.lastReply.Release()
	r.lastReply, r.lastResult, r.lastStructured = lease, nil, nil
}

// checkHeld returns an error if holding more for the guest would take the host past twice
// the guest's memory limit. That leaves room for a value and the result that it came from.
func (r *Run) checkHeld(more int64) error {
	if more+r.answer.held+r.requests.Held() > 2*int64(r.limits.Memory) {
		return fault.New(fault.Limit, "the integration's requests and answer are too large for its memory limit of %s", r.limits.Memory)
	}
	return nil
}

// admit counts a request to a server against the run's limits. A finished call
// counts until it is collected, which bounds what the host holds for a guest.
func (r *Run) admit() error {
	if r.requests.CountPending() >= r.limits.ConcurrentCalls {
		return fault.New(fault.Capacity, "the integration has its max_concurrent_calls of %d pending", r.limits.ConcurrentCalls)
	}
	r.requestCount++
	if r.requestCount > r.limits.Calls {
		return fault.New(fault.Limit, "the integration has used its max_calls of %d", r.limits.Calls)
	}
	return nil
}

// reply returns an object with a result or an error. head is "", or the JSON of the members that
// come first, with a comma after each. The guest gets no hint, since hints are for the user, and
// name the user's files.
func (r *Run) reply(head string, result json.RawMessage, err error) sandbox.Reply {
	if err == nil {
		r.lastResult = validUTF8(result)
		r.repaired = max(r.repaired, len(r.lastResult)-len(result))
		return sandbox.Reply{[]byte("{" + head + `"result":`), r.lastResult, []byte("}")}
	}
	e := fault.From(err, fault.Transport)
	r.issued[e.Kind] = e
	report, _ := json.Marshal(guestError{Kind: e.Kind, Message: e.Message, MayHaveRun: e.MayHaveRun}) // plain fields always encode
	return sandbox.Reply{[]byte("{" + head + `"error":`), report, []byte("}")}
}

// A guestError is an error as it crosses the ABI, in either direction.
type guestError struct {
	Kind       fault.Kind `json:"kind"`
	Message    string     `json:"message"`
	MayHaveRun bool       `json:"may_have_run"`
	// mention is the part of a guest's message that only describes the failed result.
	mention string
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
func (r *Run) Finish(runErr error) (host.Result, error) {
	calls, notices := r.requests.End(0)
	r.holdReply(nil)

	var result host.Result
	var failure *fault.Error
	if runErr != nil {
		failure = r.answer.addReport(fault.From(runErr, fault.GuestFault))
	} else {
		result, failure = r.read()
	}
	if failure != nil {
		return host.Result{}, r.withCalls(fault.WithNotices(failure, notices), calls)
	}
	result.Calls, result.Notices = calls, notices
	return result, nil
}

// withCalls returns a failure that names the calls which had run, whatever the guest said.
func (r *Run) withCalls(failure *fault.Error, calls []fault.Call) *fault.Error {
	// If the only call was to the tool that was asked for, and it failed, the failure says enough.
	isOther := func(c fault.Call) bool {
		return c.Server != r.asked.Server || c.Tool != r.asked.Name || c.Outcome == fault.Ran
	}
	switch {
	case len(calls) == 0:
		return failure
	case (failure.Kind == fault.ToolError || failure.Kind == fault.InvalidArguments) && !slices.ContainsFunc(calls, isOther):
		return fault.AfterSend(failure)
	}
	return fault.AfterCalls(failure, calls)
}

// trustedError turns a guest's report into an error. A guest cannot make up a denial or a
// login prompt: it may report such a kind only if the host gave it an error of that kind.
func (r *Run) trustedError(report guestError) *fault.Error {
	failure := fault.New(fault.ToolError, "%s", fault.Excerpt(cmp.Or(report.Message, "the integration reported failure"), maxMessage))
	issued := r.issued[report.Kind]
	switch {
	case issued != nil && strings.Contains(report.Message, issued.Message):
		reworded := *issued
		reworded.Message, failure = failure.Message, &reworded
	case issued != nil, slices.Contains([]fault.Kind{fault.InvalidArguments, fault.NotFound, fault.GuestFault}, report.Kind):
		failure.Kind = report.Kind
	}
	if failure.Kind == fault.ToolError {
		failure.Result, failure.Said = validUTF8(r.answer.result.data), strings.Replace(failure.Message, report.mention, "", 1)
	}
	return failure
}
