package host

import (
	"encoding/json"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/render"
	"github.com/mcprt/mcprt/internal/text/rawjson"
	"github.com/mcprt/mcprt/internal/upstream"
)

// A Result is the answer to a request. All of it is untrusted, except Calls and Notices.
type Result struct {
	// JSON is the value that a guest or a script gave. If JSON is nil, Text is the value.
	JSON json.RawMessage
	Text string
	// Notes hold what the value leaves out.
	Notes []string
	// Whole is the MCP result as a server or a guest gave it, or nil.
	Whole json.RawMessage
	// Structured is the part of a server's Whole that is its structured content. It may be nil even if there is some.
	Structured json.RawMessage
	// Tools is the answer to a listing of tools, and About is what their server says of itself.
	Tools []Tool
	About upstream.About
	// Page is the answer to any other listing.
	Page upstream.Page

	// Failed is true if Whole says that the tool failed.
	Failed bool
	// Grown is how many bytes the scrubbing of secrets added to Whole.
	Grown int
	// Calls are the tool calls that were sent to get the result.
	Calls []fault.Call
	// Notices are what the host must tell the caller about those calls.
	Notices []string
}

// Size returns about how many bytes the result takes.
func (r Result) Size() int64 { return int64(len(r.JSON) + len(r.Text) + len(r.Whole)) }

// WithMedia returns the result of a script or a skill with a Whole in which the value's images, sounds
// and binary resources are blocks, after any that media has already. The value itself stays as it is.
func (r Result) WithMedia(media *render.Attachments) Result {
	if value := media.Take(r.JSON); len(media.Blocks) > 0 {
		r.Whole = render.WithBlocks(Result{Text: r.Text + string(value), Notes: r.Notes}.MCP(), media.Blocks)
	}
	return r
}

// MCP returns the whole MCP result, with the notices in its _meta. Without a Whole, it is
// made of the value and the notes.
func (r Result) MCP() json.RawMessage {
	if r.Whole != nil {
		return render.WithNotices(r.Whole, r.Notices)
	}
	texts := append([]string{r.Text + string(r.JSON)}, r.Notes...)
	const open, block = `{"content":[`, `{"type":"text","text":`
	size := len(open) + len(r.JSON)
	for _, text := range texts {
		size += len(text) + len(text)/8 + 2*len(block) // room for a usual share of escapes
	}
	result := append(make([]byte, 0, size), open...)
	for _, text := range texts {
		result = append(rawjson.AppendString(append(result, block...), text), "},"...)
	}
	result[len(result)-1] = ']'
	if rawjson.IsObject(r.JSON) {
		result = append(append(result, `,"structuredContent":`...), r.JSON...)
	}
	return render.WithNotices(append(result, '}'), r.Notices)
}

// Definitions returns what a listing has found, as a JSON array.
func (r Result) Definitions() json.RawMessage {
	var definitions []json.RawMessage
	for _, tool := range r.Tools {
		definitions = append(definitions, tool.Definition)
	}
	for _, item := range r.Page.Items {
		definitions = append(definitions, item.Definition)
	}
	return rawjson.Array(definitions)
}
