package runtime

import (
	"bytes"
	"encoding/json"
	"errors"
	"slices"

	"github.com/mcprt/mcprt/internal/core"
	"github.com/mcprt/mcprt/internal/fault"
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

	made core.Result
}

func publicResult(made core.Result, err error) (*Result, error) {
	if err != nil {
		return nil, public(err)
	}
	return &Result{made.JSON, made.Text, slices.Concat(made.Notes, made.Notices), made}, nil
}

// internal returns the result with any changes that the program has made to it.
func (r *Result) internal() core.Result {
	result := r.made
	result.JSON, result.Text = r.JSON, r.Text
	result.Notes = slices.DeleteFunc(slices.Clone(r.Notes), func(note string) bool { return slices.Contains(result.Notices, note) })
	return result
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
	return public(fault.AfterSend(fault.New(fault.Usage, "cannot decode the result into %T: %w", v, cause).
		WithHint("look at the result's JSON or Text, and give a pointer to a type that fits")))
}

// MCP returns the whole MCP result: the server's for a tool that was passed
// through, and otherwise one made of the value and the notes. Any notices of mcprt's
// own are an array in its _meta, under "mcprt/notices".
func (r *Result) MCP() json.RawMessage { return r.internal().MCP() }
