package render

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/text/rawjson"
)

// Failure returns an MCP result that reports e. A result that a guest attached is
// used only if it has isError set. Otherwise a model could take it for a success.
// The notes follow the host's own report.
func Failure(e *fault.Error, notes ...string) json.RawMessage {
	failed := false
	_ = rawjson.Scan(e.Result, func(m rawjson.Member) bool { // what is not an object says nothing
		failed = m.Name == "isError" && string(m.Value) == "true"
		return !failed
	})
	if failed {
		return WithNotices(withMessage(e.Result, e.Said), fault.Account(e))
	}
	r := response{blocks: []block{{text: Explain(e)}}, failed: true}
	for _, note := range notes {
		r.blocks = append(r.blocks, block{text: note})
	}
	return WithNotices(r.json(), fault.Account(e)) // as notices, a long message cannot push them out
}

// mostCompared bounds the texts that are sought in a message, which may be long.
const mostCompared = 100

// withMessage puts message at the start of a failed result, unless the result already has it.
// A model reads the result in place of the error, and would miss a guest's own words.
// A text that the message repeats is dropped.
func withMessage(result json.RawMessage, message string) json.RawMessage {
	members, err := rawjson.Parse(result)
	if err != nil {
		return result
	}
	var said strings.Builder
	kept := append(rawjson.AppendString([]byte("["+textOpen), message), '}')
	texts := 0
	for block := range rawjson.Elements(members.Get("content")) {
		fields, _ := rawjson.Parse(block) // what is not an object has no text
		if value := fields.Get("text"); value != nil {
			text := rawjson.Text(value)
			said.WriteString(text + "\n")
			texts++
			if texts <= mostCompared && strings.Contains(message, text) {
				continue
			}
		}
		kept = append(append(kept, ','), block...)
	}
	if strings.Contains(said.String(), strings.TrimSuffix(message, ellipsis)) { // a long message has been cut
		return result
	}
	members = slices.DeleteFunc(members, func(m rawjson.Member) bool { return m.Name == "content" })
	return slices.Insert(members, 0, rawjson.Member{Name: "content", Value: append(kept, ']')}).JSON()
}

// Explain returns what a model should read of e.
func Explain(e *fault.Error) string {
	text := string(e.Kind) + ": " + e.Message
	if hint := e.HintForModel(); hint != "" {
		text += "\nhint: " + hint
	}
	return text
}
