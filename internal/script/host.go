package script

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/quota"
	"github.com/mcprt/mcprt/internal/text/rawjson"
	"github.com/mcprt/mcprt/internal/text/spell"
)

// The host's functions, each from a string to a string.
const (
	callTool   = "call"    // starts a [request], and replies with its id
	listTools  = "list"    // likewise
	wait       = "wait"    // replies for a finished request, or with nothing after the given milliseconds
	help       = "help"    // replies with the description of a request's tool or integration
	enabled    = "enabled" // returns an array of names
	printText  = "print"
	returnText = "text"
	returnJSON = "json"
	fail       = "fail" // takes a [report], and ends the run
)

// Functions returns the names of the host functions that the prelude uses.
func Functions() []string {
	return []string{callTool, listTools, wait, help, enabled, printText, returnText, returnJSON, fail}
}

// maxName bounds the names in a request, which are matched against patterns.
const maxName = 1024

// A request names what a script asks for.
type request struct {
	Integration string          `json:"integration"`
	Tool        string          `json:"tool"`
	Arguments   json.RawMessage `json:"arguments"`
	Raw         bool            `json:"raw"`
}

// A host serves one run, on its goroutine.
type host struct {
	Job
	calls    *calls
	requests int
	tooMany  *fault.Error
	issued   []*fault.Error // the errors that the script was given, by number less one
	names    []byte         // the reply to enabled, once it is known
	printed  int64
	// lastReply holds the memory of a value until the script has its own copy.
	lastReply *quota.Lease

	value  *Value
	thrown *fault.Error
}

func newHost(ctx context.Context, job Job) *host {
	return &host{Job: job, calls: newCalls(ctx, job.Limits.ConcurrentCalls)}
}

// serve is a [sandbox.Host].
func (h *host) serve(ctx context.Context, function string, message []byte, clock *quota.Clock) ([]byte, error) {
	if !utf8.Valid(message) { // a JavaScript string may hold half of a surrogate pair
		message = bytes.ToValidUTF8(message, []byte("\uFFFD"))
	}
	h.lastReply.Release()
	switch function {
	case callTool, listTools, help:
		return h.ask(ctx, function, message, clock)
	case wait:
		return h.wait(ctx, message, clock), nil
	case enabled:
		if h.names == nil {
			h.names, _ = json.Marshal(append([]string{}, h.Integrations.Enabled()...)) // strings always encode
		}
		return h.names, nil
	case printText:
		h.print(message)
	case returnText:
		h.value = &Value{Text: string(message)}
	case returnJSON:
		if h.value = (&Value{JSON: bytes.Clone(message)}); !rawjson.Valid(message) {
			return nil, fault.New(fault.ToolError, "the script's value is nested too deeply for JSON").WithHint("return a flatter one")
		}
	case fail:
		r := report{Message: "the script failed"}
		_ = json.Unmarshal(message, &r) // it has failed, whatever else it says
		h.thrown = fault.In(h.vet(r), h.place(r.Stack))
		return nil, h.thrown
	}
	return nil, nil
}

func (h *host) print(text []byte) {
	const messageCost = 64 // so that a flood of empty messages reaches the limit too
	limit := int64(h.Limits.OutputSize)
	if h.Console == nil || h.printed > limit {
		return
	}
	if h.printed += int64(len(text)) + messageCost; h.printed > limit {
		text = fmt.Appendf(nil, "[the rest of the console is dropped, as over the max_output_size of %s]", h.Limits.OutputSize)
	}
	h.Console(string(text))
}

// ask serves a request for a server. Those that are refused count too, which bounds
// the errors that the host must remember.
func (h *host) ask(ctx context.Context, function string, message []byte, clock *quota.Clock) ([]byte, error) {
	if h.requests++; h.requests > h.Limits.Calls {
		if h.tooMany == nil {
			h.tooMany = fault.New(fault.Limit, "the script has used its max_calls of %d", h.Limits.Calls).WithHint("%s", h.RaiseLimit)
		}
		return h.reply(0, Value{}, h.tooMany), nil
	}
	if h.calls.held+int64(len(message)) > int64(h.Limits.Memory) {
		return nil, fault.New(fault.Limit, "the arguments of the script's pending calls are over its memory limit of %s", h.Limits.Memory)
	}
	var req request
	if err := json.Unmarshal(message, &req); err != nil {
		return h.reply(0, Value{}, fault.New(fault.InvalidArguments, "the arguments cannot be sent: %w", err)), nil
	}
	c := &call{size: int64(len(message))}
	switch {
	case max(len(req.Integration), len(req.Tool)) > maxName:
		return h.reply(0, Value{}, fault.New(fault.InvalidArguments, "a name is over %d bytes long", maxName)), nil
	case function == help:
		text, err := h.help(ctx, req, clock)
		return h.reply(0, Value{Text: text}, err), nil
	case function == listTools:
		c.isList = true
		c.do = func(ctx context.Context) (Value, error) { return h.list(ctx, req.Integration) }
	case !rawjson.IsObject(req.Arguments):
		return h.reply(0, Value{}, fault.New(fault.InvalidArguments, "the arguments of %s are not an object", req.tool().Name()).
			WithHint("name each one, as in tool({query: \"launch\"})")), nil
	default:
		c.tool = req.tool()
		c.do = func(ctx context.Context) (Value, error) {
			return h.Integrations.Call(ctx, req.Integration, req.Tool, req.Arguments, req.Raw)
		}
	}
	c.lease = quota.From(ctx).Part()
	if err := c.lease.Grow(ctx, c.size, clock.Idle); err != nil {
		c.lease.Release()
		return nil, err
	}
	return h.reply(h.calls.add(c), Value{}, nil), nil
}

func (req request) tool() fault.Call { return fault.Call{Server: req.Integration, Tool: req.Tool} }

func (h *host) list(ctx context.Context, integration string) (Value, error) {
	tools, err := h.Integrations.Tools(ctx, integration)
	definitions := make([]json.RawMessage, len(tools))
	for i, tool := range tools {
		definitions[i] = tool.Definition
	}
	return Value{JSON: rawjson.Array(definitions)}, err
}

func (h *host) help(ctx context.Context, req request, clock *quota.Clock) (_ string, err error) {
	if req.Integration == "" {
		return Guide(h.Integrations.Enabled()), nil
	}
	var tools []Tool
	if clock.Await(func() { tools, err = h.Integrations.Tools(ctx, req.Integration) }); err != nil {
		return "", err
	}
	if req.Tool == "" {
		return overview(tools), nil
	}
	var names []string
	for _, tool := range tools {
		if names = append(names, tool.Name); tool.Name == req.Tool {
			return tool.signature(inFull), nil
		}
	}
	return "", fault.New(fault.NotFound, "%s has no tool named %q", req.Integration, req.Tool).
		WithHint("%s", spell.Hint(req.Tool, names, "help("+reference(req.Integration)+") lists them"))
}

func (h *host) wait(ctx context.Context, milliseconds []byte, clock *quota.Clock) []byte {
	var timeout <-chan time.Time
	if ms, err := strconv.ParseInt(string(milliseconds), 10, 32); err == nil {
		timeout = time.After(time.Duration(ms) * time.Millisecond)
	}
	var done *call
	if clock.Await(func() { done = h.calls.next(ctx, timeout) }); done == nil {
		return nil
	}
	defer done.forget()
	h.lastReply = done.lease
	return h.reply(done.id, done.value, done.err)
}

// reply returns a line of JSON and then the value, or a failed tool's result. A
// script gets no hint: those are for the user, and name the user's files.
func (h *host) reply(id int, value Value, err error) []byte {
	head := fmt.Appendf(nil, `{"id":%d,`, id)
	switch {
	case err != nil:
		e := fault.From(err, fault.Transport)
		head = fmt.Appendf(head, `"error":{"number":%d,"kind":"%s","may_have_run":%t,"message":`, h.issue(e), string(e.Kind), e.MayHaveRun)
		return slices.Concat(rawjson.AppendString(head, e.Message), []byte("}}\n"), e.Result)
	case value.JSON == nil:
		return append(append(head, `"form":"text"}`+"\n"...), value.Text...)
	case hasLongNumber(value.JSON):
		return append(append(head, `"form":"exact"}`+"\n"...), value.JSON...)
	}
	return append(append(head, `"form":"json"}`+"\n"...), value.JSON...)
}

// issue remembers an error in case the script ends with it, and returns its number.
func (h *host) issue(e *fault.Error) int {
	if e == h.tooMany {
		return tooManyCalls
	}
	kept := *e
	message := strings.TrimSuffix(e.Message, "\n"+fault.Summary(fault.Calls(e))) // the script's own list will have those
	kept.Message, kept.Result = fault.Excerpt(message, maxMessage), nil
	h.issued = append(h.issued, &kept)
	return len(h.issued)
}

// hasLongNumber reports whether valid JSON may hold an integer that a float64 cannot.
// Only then is it worth parsing in the slower way that keeps them exact.
func hasLongNumber(data []byte) bool {
	const longestSafe = 15
	for i, digits := 0, 0; i < len(data); i++ {
		if digits++; data[i] < '0' || data[i] > '9' {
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
