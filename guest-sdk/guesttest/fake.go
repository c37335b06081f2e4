package guesttest

import (
	"bytes"
	"cmp"
	"slices"
	"testing"

	guest "github.com/mcprt/mcprt/guest-sdk"
	"github.com/mcprt/mcprt/guest-sdk/internal/bridge"
)

// mcprt's default limits.
const (
	maxCalls   = 1000
	maxPending = 16
)

// Fake returns a host that runs the package's integration in this process, as if
// it were installed under name. It exchanges the messages of the real ABI.
//
// Unlike [Sandbox], it does not reset the guest's variables between calls, limit
// its time and memory, check arguments against a schema, or wait for [guest.Pause].
func Fake(t testing.TB, name string, servers ...Server) *Host {
	t.Helper()
	h := newHost(t, name, servers)
	h.call = h.callInProcess
	return h
}

func (h *Host) callInProcess(tool string, arguments guest.JSON) guest.JSON {
	isOperation := h.operation(tool) != nil
	if !isOperation {
		if _, missing := h.findTool(h.name, tool); missing != nil || match(texts(h.manifest.Get("hides")), tool) {
			return reply(nil, failure(guest.NotFound, "%s has no tool named %q", h.name, tool))
		}
	}
	if isOperation || match(texts(h.manifest.Get("handles")), tool) {
		if _, mistake := h.fittedSettings(); mistake != nil {
			return reply(nil, mistake)
		}
		return h.run("call", member("tool", guest.Quote(tool)), member("arguments", arguments)).answer()
	}
	result, failed := h.runTool(guest.Call{Server: h.name, Tool: tool, Arguments: arguments})
	if failed != nil {
		return reply(nil, failed)
	}
	return result
}

// operation returns what the manifest says of an operation, or nil.
func (h *Host) operation(name string) guest.JSON {
	for op := range h.manifest.Get("operations").Elements() {
		if op.Get("name").Text() == name {
			return op
		}
	}
	return nil
}

// A run is the host's side of one request to the guest.
type run struct {
	*Host
	called   string // the tool or operation that the guest's caller named
	requests int
	pending  []pending
	issued   []guest.Kind // of the errors that the guest was given
	sent     bool         // a tool has run, or may have

	value, result, failure guest.JSON
	text                   string
	notes                  []string
}

// A pending call has ended already, and only waits to be collected.
type pending struct {
	id     int64
	result guest.JSON
	failed *guest.Error
}

func (h *Host) run(kind string, more ...guest.Member) *run {
	request := guest.Object(append([]guest.Member{member("type", guest.Quote(kind)), member("integration", guest.Quote(h.name))}, more...)...)
	r := &run{Host: h, called: request.Get("tool").Text()}
	asHost(r.serve, func() { bridge.Handle(request) })
	return r
}

func (r *run) serve(function string, message []byte) []byte {
	request := guest.JSON(bytes.Clone(message))
	switch function {
	case "log":
		r.t.Logf("%s says: %s", r.name, message)
	case "output_json":
		r.value = request
	case "output_text":
		r.text = string(message)
	case "output_note":
		r.notes = append(r.notes, string(message))
	case "output_result":
		r.result = request
	case "output_error":
		r.failure = request
	case "wait":
		return r.collect(slices.Collect(request.Get("ids").Elements()), request.Get("timeout_ms") != nil)
	case "cancel":
		r.collect([]guest.JSON{request.Get("id")}, false)
		return r.reply(guest.JSON("null"), nil)
	case "settings":
		return r.reply(r.fittedSettings())
	case "state_get", "state_set", "state_delete", "state_keys", "state_swap":
		return r.reply(r.serveState(function, request))
	default:
		return r.reply(r.ask(function, request))
	}
	return nil
}

// ask serves a request to a server.
func (r *run) ask(function string, request guest.JSON) (guest.JSON, *guest.Error) {
	server := cmp.Or(request.Get("server").Text(), r.name)
	call := guest.Call{Server: server, Tool: request.Get("tool").Text(), Arguments: request.Get("arguments")}
	switch isCall := function == "call_tool" || function == "start"; {
	case !request.Valid():
		return nil, failure(guest.InvalidArguments, "the request to %s is malformed: %s", function, request)
	case isCall && (call.Tool == "" || call.Arguments != nil && string(call.Arguments) != "null" && !isObject(call.Arguments)):
		return nil, failure(guest.InvalidArguments, `%s needs a "tool", and "arguments" that are an object`, function)
	case len(r.pending) == maxPending:
		return nil, failure(guest.Capacity, "the guest has its max_concurrent_calls of %d pending", maxPending)
	case r.requests == maxCalls:
		return nil, failure(guest.Limit, "the guest has used its max_calls of %d", maxCalls)
	}
	r.requests++

	switch function {
	case "call_tool":
		return r.callTool(call)
	case "start":
		p := pending{id: int64(r.requests)}
		p.result, p.failed = r.callTool(call)
		r.pending = append(r.pending, p)
		return guest.Int(p.id), nil
	case "list_tools":
		patterns := r.toolPatterns(server)
		if len(patterns) == 0 {
			return nil, r.denial("list the tools of", server)
		}
		return r.listTools(server, func(tool string) bool { return match(patterns, tool) && !r.breaksReadOnly(server, tool) }), nil
	}
	uri := request.Get("uri").Text()
	if !r.mayRead(server, uri) {
		return nil, r.denial("read "+uri+" from", server)
	}
	return r.readResource(server, uri)
}

func (r *run) callTool(call guest.Call) (guest.JSON, *guest.Error) {
	if !match(r.toolPatterns(call.Server), call.Tool) {
		return nil, r.denial("call "+call.Tool+" on", call.Server)
	}
	if _, missing := r.findTool(call.Server, call.Tool); missing == nil && r.breaksReadOnly(call.Server, call.Tool) {
		r.t.Logf("guesttest: to call %s, set the Server's ReadOnly if the real server marks it so", call.Tool)
		return nil, failure(guest.Denied, "%s may not call %s on server %q, since the operation %s is read-only and the server does not mark that tool so", r.name, call.Tool, call.Server, r.called)
	} else if missing == nil && call.Server == r.name {
		if reason := r.refusedEffect(r.called, call.Tool); reason != "" {
			r.t.Logf("guesttest: to call %s, set the Server's ReadOnly if the real server marks it so, or else Granted", call.Tool)
			return nil, failure(guest.Denied, "%s may not call %s when %s was asked for, since %s", r.name, call.Tool, r.called, reason)
		}
	}
	result, failed := r.runTool(call)
	r.sent = r.sent || failed == nil || failed.MayHaveRun
	return result, failed
}

// breaksReadOnly reports whether the operation that was called is read-only, and the tool is not.
func (r *run) breaksReadOnly(server, tool string) bool {
	return r.operation(r.called).Get("read_only").Bool() && !r.servers[server].marksReadOnly(tool)
}

func (r *run) denial(action, server string) *guest.Error {
	r.t.Logf("guesttest: to %s %s, ask for it in the Integration's Servers or Resources", action, server)
	return failure(guest.Denied, "%s may not %s server %q", r.name, action, server)
}

// collect answers with the oldest of the calls.
func (r *run) collect(ids []guest.JSON, hasTimeout bool) guest.JSON {
	first := len(r.pending)
	for _, given := range ids {
		id, _ := given.Int()
		i := slices.IndexFunc(r.pending, func(p pending) bool { return p.id == id })
		if i < 0 {
			return r.reply(nil, failure(guest.InvalidArguments, "call %d is not pending", id))
		}
		first = min(first, i)
	}
	switch {
	case len(ids) == 0 && hasTimeout:
		return r.reply(guest.JSON("null"), nil)
	case len(ids) == 0:
		return r.reply(nil, failure(guest.InvalidArguments, "there is no call to wait for"))
	}
	p := r.pending[first]
	r.pending = slices.Delete(r.pending, first, first+1)
	return r.reply(p.result, p.failed, member("id", guest.Int(p.id)))
}

func (r *run) reply(result guest.JSON, failed *guest.Error, head ...guest.Member) guest.JSON {
	if failed != nil {
		r.issued = append(r.issued, failed.Kind)
	}
	return reply(result, failed, head...)
}

func reply(result guest.JSON, failed *guest.Error, head ...guest.Member) guest.JSON {
	if failed == nil {
		return guest.Object(append(head, member("result", result))...)
	}
	return guest.Object(append(head, member("error", guest.Object(
		member("kind", guest.Quote(string(failed.Kind))),
		member("message", guest.Quote(failed.Message)),
		member("may_have_run", guest.Bool(failed.MayHaveRun)))))...)
}

// answer checks what the guest has output, as mcprt does.
func (r *run) answer() guest.JSON {
	failed := &guest.Error{Kind: guest.Kind(r.failure.Get("kind").Text()), Message: r.failure.Get("message").Text()}
	switch {
	case r.result != nil && !isObject(r.result):
		failed = failure(guest.GuestFault, "the guest gave output_result malformed JSON")
	case r.value != nil && !r.value.Valid():
		failed = failure(guest.GuestFault, "the guest gave output_json malformed JSON")
	case r.failure == nil:
		return whole(guest.Output{JSON: r.value, Text: r.text, Notes: r.notes, Result: r.result})
	case !isGuests(failed.Kind) && !slices.Contains(r.issued, failed.Kind):
		failed.Kind = guest.ToolError
	}
	if failed.Kind == guest.ToolError && r.result != nil {
		return r.result
	}
	// These kinds promise that it is safe to try again.
	retryable := []guest.Kind{guest.Transport, guest.Timeout, guest.Protocol, guest.Capacity}
	if failed.MayHaveRun = r.sent; r.sent && slices.Contains(retryable, failed.Kind) {
		failed.Kind = guest.OutcomeUnknown
	}
	return reply(nil, failed)
}
