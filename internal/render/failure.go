package render

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/rawjson"
)

// Failure returns an MCP result that reports e. The one that a guest attached
// is used only if it says that it failed, lest a model take it for a success.
// The notes follow the host's own report.
func Failure(e *fault.Error, notes ...string) json.RawMessage {
	failed := false
	_ = rawjson.Scan(e.Result, func(m rawjson.Member) bool { // what is not an object says nothing
		failed = m.Name == "isError" && string(m.Value) == "true"
		return !failed
	})
	if failed {
		return saying(e.Result, e.Message)
	}
	r := response{blocks: []block{{text: Explain(e)}}, failed: true}
	for _, note := range notes {
		r.blocks = append(r.blocks, block{text: note})
	}
	return r.json()
}

// saying returns a failed result that begins with message, unless it says that already.
// A model reads the result in place of the error, and would miss a guest's own words.
func saying(result json.RawMessage, message string) json.RawMessage {
	if integration, words, ok := strings.Cut(message, ": "); ok && !strings.Contains(integration, " ") {
		message = words
	}
	members, err := rawjson.Parse(result)
	if err != nil {
		return result
	}
	var blocks []json.RawMessage
	_ = json.Unmarshal(members.Get("content"), &blocks) // what is not an array has none
	var texts []string
	kept := []json.RawMessage{rawjson.Object{{Name: "type", Value: rawjson.String("text")}, {Name: "text", Value: rawjson.String(message)}}.JSON()}
	for _, block := range blocks {
		fields, _ := rawjson.Parse(block)
		text := fields.Get("text")
		if text != nil {
			texts = append(texts, rawjson.Text(text))
		}
		if text == nil || !strings.Contains(message, texts[len(texts)-1]) {
			kept = append(kept, block)
		}
	}
	if strings.Contains(strings.Join(texts, "\n"), strings.TrimSuffix(message, "…")) { // a long one has been cut
		return result
	}
	members = slices.DeleteFunc(members, func(m rawjson.Member) bool { return m.Name == "content" })
	return slices.Insert(members, 0, rawjson.Member{Name: "content", Value: rawjson.Array(kept)}).JSON()
}

// Explain returns what a model should read of e.
func Explain(e *fault.Error) string {
	text := string(e.Kind) + ": " + e.Message
	if hint := Hint(e); hint != "" {
		text += "\nhint: " + hint
	}
	return text
}

// Hint leaves to the user what is theirs to decide. A model with a shell
// would otherwise take a denial's hint as an order to grant itself the right.
func Hint(e *fault.Error) string {
	hint := fault.SharedHint(e)
	switch e.Kind {
	case fault.ToolError, fault.InvalidArguments, fault.NotFound, fault.Usage:
		if strings.Contains(hint, "run: mcprt") { // it has the schemas already
			return ""
		}
	case fault.OutcomeUnknown:
		return "the tool may have run; check that before you repeat the call"
	default:
		if hint != "" {
			return "ask the user to see to this: " + hint
		}
	}
	return hint
}
