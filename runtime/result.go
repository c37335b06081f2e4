package runtime

import (
	"bytes"
	"encoding/json"
	"errors"
	"slices"

	"github.com/mcprt/mcprt/hostfuncs"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/render"
	"github.com/mcprt/mcprt/internal/text/rawjson"
)

// A Result is what the guest made of a call. All of it is untrusted.
type Result struct {
	// JSON is the value, if that is JSON: the tool's structured content, JSON
	// that its one text block held, or its blocks if none is text.
	JSON json.RawMessage
	// Text is the value if JSON is nil.
	Text string
	// Notes hold what the value leaves out, such as text beside structured content. They
	// end with mcprt's own notices, such as that a secret was scrubbed from the result.
	Notes []string

	whole   json.RawMessage
	calls   []fault.Call // those that were sent to get it
	notices []string
}

// Decode stores the value in v, as json.Unmarshal would. A number that goes into an
// interface is a json.Number, and so stays exact. Text goes into a string or an
// interface as it is, and is taken for JSON by any other type.
func (r *Result) Decode(v any) error {
	value := r.JSON
	if value == nil {
		switch v.(type) {
		case *string, *any:
			value = rawjson.String(r.Text)
		default:
			if value = []byte(r.Text); !rawjson.Valid(value) {
				return undecodable(v, errors.New("it is text, not JSON"))
			}
		}
	}
	decoder := json.NewDecoder(bytes.NewReader(value))
	decoder.UseNumber()
	if err := decoder.Decode(v); err != nil {
		return undecodable(v, err)
	}
	return nil
}

func undecodable(v any, cause error) error {
	return fault.AfterSend(fault.New(fault.Usage, "cannot decode the result into %T: %w", v, cause).
		WithHint("look at the result's JSON or Text, and give a pointer to a type that fits"))
}

// MCP returns the whole MCP result: the server's for a tool that was passed
// through, and otherwise one made of the value and the notes. Any notices of mcprt's
// own are an array in its _meta, under "mcprt/notices".
func (r *Result) MCP() json.RawMessage {
	if r.whole != nil {
		return render.WithNotices(r.whole, r.notices)
	}
	return render.WithNotices(r.compose(), r.notices)
}

func (r *Result) compose() json.RawMessage {
	notes := slices.DeleteFunc(slices.Clone(r.Notes), func(note string) bool { return slices.Contains(r.notices, note) })
	texts := append([]string{r.Text + string(r.JSON)}, notes...)
	const open, block = `{"content":[`, `{"type":"text","text":`
	size := len(open) + len(r.JSON)
	for _, text := range texts {
		size += len(text) + len(text)/8 + 2*len(block) // room for a usual share of escapes
	}
	result := append(make([]byte, 0, size), open...)
	for _, text := range texts {
		result = append(rawjson.AppendString(append(result, block...), text), "},"...)
	}
	if result[len(result)-1] = ']'; rawjson.IsObject(r.JSON) {
		result = append(append(result, `,"structuredContent":`...), r.JSON...)
	}
	return append(result, '}')
}

// afterCall returns a failure that followed a call, with what had run. result and err are the call's.
func afterCall(failure error, result *Result, err error) error {
	e := fault.From(failure, fault.Config)
	var calls []fault.Call
	if err != nil {
		calls = fault.Calls(fault.From(err, fault.ToolError))
	} else if result != nil {
		calls = result.calls
	}
	switch {
	case len(calls) > 0:
		return fault.AfterCalls(e, calls)
	case err != nil && fault.From(err, fault.ToolError).MayHaveRun:
		return fault.AfterSend(fault.In(e, "after the tool had failed"))
	}
	return e
}

func newResult(out hostfuncs.Output, err error) (*Result, error) {
	return &Result{JSON: out.JSON, Text: out.Text, Notes: append(out.Notes, out.Notices...), whole: out.Result, calls: out.Calls, notices: out.Notices}, err
}
