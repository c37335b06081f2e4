package script

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/guests/host"
	"github.com/mcprt/mcprt/internal/quota"
	"github.com/mcprt/mcprt/internal/sandbox"
	"github.com/mcprt/mcprt/internal/text/instructions"
	"github.com/mcprt/mcprt/internal/text/rawjson"
	"github.com/mcprt/mcprt/internal/text/spell"
)

// The host's functions, each from a string to a string.
const (
	callTool      = "call"      // starts a [request], and replies with its id
	listTools     = "list"      // starts a listing, and replies with its id
	readResource  = "read"      // starts to read a resource, and replies with its id
	listResources = "resources" // starts a listing of resources, and replies with its id
	wait          = "wait"      // replies for a finished request, or with nothing after the given milliseconds
	help          = "help"      // replies with the description of a request's tool or integration
	enabled       = "enabled"   // returns an array of names
	readSaved     = "saved"     // replies with the value of the saved result that a request's URI names
	nextCode      = "code"      // takes nothing or a [report], and returns the next version of the script
	ready         = "ready"     // ends a skill's top-level code, and replies with its settings
	nearestKey    = "nearest"   // see [misspeltKey]
	useState      = "state"
	parseURLs     = "url"
	random        = "random"
	digest        = "digest"
	printText     = "print"
	returnText    = "text"
	returnJSON    = "json"
	fail          = "fail" // takes a [report], and ends the run
)

// Functions returns the names of the host functions that the prelude uses.
func Functions() []string {
	return []string{
		callTool, listTools, readResource, listResources, wait, help, enabled, readSaved, nextCode, ready, nearestKey, useState,
		sandbox.Library, parseURLs, random, digest, printText, returnText, returnJSON, fail,
	}
}

// maxName bounds the names in a request, which are matched against patterns.
const maxName, maxURI = 1024, 8 << 10

// A request names what a script asks for.
type request struct {
	Integration string          `json:"integration"`
	Tool        string          `json:"tool"`
	URI         string          `json:"uri"`
	Arguments   json.RawMessage `json:"arguments"`
	Raw         bool            `json:"raw"`
}

// A run serves the host's functions for one script, on the script's goroutine.
type run struct {
	Job
	compiler
	// ctx is for the script's requests, which may outlast the script by gracePeriod.
	ctx          context.Context
	requests     *host.Requests
	requestCount int
	refusals     int          // of requests for state
	locked       bool         // a skill's top-level code is running
	wantsWhole   map[int]bool // by id, the calls that asked for the whole MCP result
	tooMany      *fault.Error
	issued       []*fault.Error // the errors that the script was given; the first has the number 1
	names        []byte         // the reply to enabled, once it is known
	printed      int64
	// lastReply holds the memory of a value until the script has its own copy.
	lastReply *quota.Lease

	value  *host.Result
	thrown *fault.Error
}

func newRun(ctx context.Context, job Job) *run {
	return &run{Job: job, ctx: ctx, requests: host.NewRequests(job.Host, job.Limits.ConcurrentCalls), wantsWhole: map[int]bool{}, locked: job.Skill != nil}
}

// serve is a [sandbox.Host].
func (r *run) serve(ctx context.Context, function string, message []byte, clock *quota.Clock) (sandbox.Reply, error) {
	if !utf8.Valid(message) { // a JavaScript string may hold half of a surrogate pair
		message = bytes.ToValidUTF8(message, []byte("\uFFFD"))
	}
	r.lastReply.Release()
	switch function {
	case callTool, listTools, readResource, listResources, help, readSaved:
		return r.ask(ctx, function, message, clock)
	case nextCode:
		return r.nextVersion(ctx, message, clock)
	case ready:
		return r.ready(ctx), nil
	case nearestKey:
		return sandbox.Reply{[]byte(misspeltKey(string(message)))}, nil
	case useState:
		return r.useState(ctx, message, clock), nil
	case sandbox.Library:
		return sandbox.Reply{library(message)}, nil
	case parseURLs:
		return sandbox.Reply{parseURL(message)}, nil
	case random:
		return sandbox.Reply{r.randomHex(message)}, nil
	case digest:
		return sandbox.Reply{digestHex(message)}, nil
	case wait:
		return r.wait(ctx, message, clock), nil
	case enabled:
		if r.names == nil {
			r.names, _ = json.Marshal(append([]string{}, r.Enabled()...)) // strings always encode
		}
		return sandbox.Reply{r.names}, nil
	case printText:
		r.print(message)
	case returnText:
		r.value = &host.Result{Text: string(message)}
	case returnJSON:
		r.value = &host.Result{JSON: bytes.Clone(message)}
		if !rawjson.Valid(message) {
			return nil, fault.New(fault.ToolError, "%s's value is nested too deeply for JSON", r.subject()).WithHint("return a flatter one")
		}
	case fail:
		return nil, r.end(readReport(message))
	}
	return nil, nil
}

// end returns the error with which the run ends, for an exception that nothing caught.
func (r *run) end(thrown report) error {
	r.thrown = fault.In(r.trustedError(thrown), r.place(thrown.Stack))
	return r.thrown
}

func (r *run) overMaxCalls() *fault.Error {
	if r.tooMany == nil {
		r.tooMany = fault.New(fault.Limit, "%s has used its max_calls of %d", r.subject(), r.Limits.Calls).WithFix(r.RaiseLimit)
	}
	return r.tooMany
}

func (r *run) print(text []byte) {
	const messageCost = 64 // so that a flood of empty messages reaches the limit too
	limit := int64(r.Limits.OutputSize)
	if r.Console == nil || r.printed > limit {
		return
	}
	r.printed += int64(len(text)) + messageCost
	if r.printed > limit {
		text = fmt.Appendf(nil, "[the rest of the console is dropped, as over the max_output_size of %s]", r.Limits.OutputSize)
	}
	r.Console(string(text))
}

// ask serves a request for a server. Refused requests count too, which bounds the
// errors that the host must remember.
func (r *run) ask(ctx context.Context, function string, message []byte, clock *quota.Clock) (sandbox.Reply, error) {
	r.requestCount++
	if r.requestCount > r.Limits.Calls {
		return r.reply(0, host.Result{}, r.overMaxCalls()), nil
	} else if r.locked {
		return r.reply(0, host.Result{}, errNoPermissions), nil
	}
	if r.requests.Held()+int64(len(message)) > int64(r.Limits.Memory) {
		return nil, fault.New(fault.Limit, "the arguments of %s's pending calls are over its memory limit of %s", r.subject(), r.Limits.Memory)
	}
	var req request
	if err := json.Unmarshal(message, &req); err != nil {
		return r.reply(0, host.Result{}, fault.New(fault.InvalidArguments, "the arguments cannot be sent: %w", err)), nil
	}
	out := host.Request{Method: host.ListTools, Server: req.Integration, Size: int64(len(message))}
	switch {
	case max(len(req.Integration), len(req.Tool)) > maxName:
		return r.reply(0, host.Result{}, fault.New(fault.InvalidArguments, "a name is over %d bytes long", maxName)), nil
	case function == readSaved && r.Saved == nil:
		return r.reply(0, host.Result{}, fault.New(fault.Denied, "%s cannot read saved results", r.subject())), nil
	case function == readSaved:
		var saved host.Result
		var err error
		clock.Await(func() { saved, err = r.Saved(fault.Excerpt(req.URI, maxURI)) })
		return r.reply(0, saved, err), nil
	case function == help:
		text, err := r.help(ctx, req, clock)
		return r.reply(0, host.Result{Text: text}, err), nil
	case function == callTool && !rawjson.IsObject(req.Arguments):
		return r.reply(0, host.Result{}, fault.New(fault.InvalidArguments, "the arguments of %s are not an object", fault.Call{Server: req.Integration, Tool: req.Tool}.Name()).
			WithHint("name each one, as in tool({query: \"launch\"})")), nil
	case function == readResource && (req.URI == "" || len(req.URI) > maxURI):
		return r.reply(0, host.Result{}, fault.New(fault.InvalidArguments, "read_resource takes a URI of at most %d bytes", maxURI)), nil
	case function == readResource:
		out.Method, out.Name = host.ReadResource, req.URI
	case function == listResources:
		out.Method = host.ListResources
	case function == callTool:
		out.Method, out.Name, out.Arguments = host.CallTool, req.Tool, req.Arguments
	}
	out.Lease = r.Lease.Part()
	if err := out.Lease.Grow(ctx, out.Size, clock.Idle); err != nil {
		out.Lease.Release()
		return nil, err
	}
	id := r.requests.Start(r.ctx, out)
	r.wantsWhole[id] = req.Raw
	return r.reply(id, host.Result{}, nil), nil
}

func (r *run) help(ctx context.Context, req request, clock *quota.Clock) (_ string, err error) {
	if req.Integration == "" {
		return Guide(r.Enabled()), nil
	}
	var listed host.Result
	clock.Await(func() {
		listed, err = r.requests.Do(ctx, host.Request{Method: host.ListTools, Server: req.Integration, Lease: r.Lease})
	})
	if err != nil {
		return "", err
	}
	if req.Tool == "" {
		said := instructions.Quote([]instructions.Of{{Server: req.Integration, Text: listed.About.Instructions}}, instructions.InFull, Reference)
		return strings.TrimSpace(overview(listed.Tools) + "\n\n" + said), nil
	}
	var names []string
	for _, tool := range listed.Tools {
		if tool.OwnName == req.Tool {
			return signature(tool, inFull), nil
		}
		names = append(names, tool.OwnName)
	}
	return "", fault.New(fault.NotFound, "%s has no tool named %q", req.Integration, req.Tool).
		WithHint("%s", spell.Hint(req.Tool, names, "help("+Reference(req.Integration)+") lists them"))
}

func (r *run) wait(ctx context.Context, milliseconds []byte, clock *quota.Clock) sandbox.Reply {
	var timeout <-chan time.Time
	if ms, err := strconv.ParseInt(string(milliseconds), 10, 32); err == nil {
		timeout = time.After(time.Duration(ms) * time.Millisecond)
	}
	var done *host.Pending
	clock.Await(func() { done = r.requests.Collect(ctx, nil, timeout) })
	if done == nil {
		return nil
	}
	r.lastReply = done.Lease
	value := done.Result
	switch {
	case done.Err != nil:
	case done.Method == host.ListTools || done.Method == host.ListResources:
		value.JSON = value.Definitions()
	case r.wantsWhole[done.ID]:
		value.JSON = value.MCP()
	case len(value.Notes) > 0: // the notes stay out, since only what a script returns may reach its caller
		r.requests.Notice(fault.Call{Server: done.Server, Tool: done.Name}.Name() +
			" sent more than the value that " + r.subject() + " got; {raw: true} after its arguments gives all of it")
	}
	return r.reply(done.ID, value, done.Err)
}

// reply returns a line of JSON and then the value, or a failed tool's result. A script
// gets no hint, since hints are for the user, and name the user's files.
func (r *run) reply(id int, value host.Result, err error) sandbox.Reply {
	head := fmt.Appendf(nil, `{"id":%d,`, id)
	switch {
	case err != nil:
		e := fault.From(err, fault.Transport)
		head = fmt.Appendf(head, `"error":{"number":%d,"kind":"%s","may_have_run":%t,"message":`, r.issue(e), string(e.Kind), e.MayHaveRun)
		return sandbox.Reply{rawjson.AppendString(head, e.Message), []byte("}}\n"), e.Result}
	case value.JSON == nil:
		return sandbox.Reply{head, []byte(`"form":"text"}` + "\n"), []byte(value.Text)}
	}
	return sandbox.Reply{head, []byte(`"form":"` + formOf(value.JSON) + `"}` + "\n"), value.JSON}
}

// formOf says how the prelude must parse valid JSON.
func formOf(data []byte) string {
	if hasLongNumber(data) {
		return "exact"
	}
	return "json"
}

// issue remembers an error in case the script ends with it, and returns its number.
func (r *run) issue(e *fault.Error) int {
	if e == r.tooMany {
		return tooManyCalls
	}
	kept := *e
	message := fault.WithoutSummary(e) // the script's own summary will name those calls
	kept.Message, kept.Result, kept.Said = fault.Excerpt(message, maxMessage), nil, ""
	r.issued = append(r.issued, &kept)
	return len(r.issued)
}

// hasLongNumber reports whether valid JSON may hold an integer that a float64 cannot.
// Only then is it worth parsing in the slower way that keeps them exact.
func hasLongNumber(data []byte) bool {
	const longestSafe = 15
	for i, digits := 0, 0; i < len(data); i++ {
		digits++
		if data[i] < '0' || data[i] > '9' {
			digits = 0
		}
		if data[i] == '"' {
			i = rawjson.StringEnd(data, i) - 1
		} else if digits > longestSafe {
			return true
		}
	}
	return false
}
