package render

import (
	"encoding/json"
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
		return e.Result
	}
	r := response{blocks: []block{{text: Explain(e)}}, failed: true}
	for _, note := range notes {
		r.blocks = append(r.blocks, block{text: note})
	}
	return r.json()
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
