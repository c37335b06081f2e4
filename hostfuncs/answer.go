package hostfuncs

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/rawjson"
	"github.com/mcprt/mcprt/policies"
)

// An Output is a guest's answer. It is as untrusted as a server's.
type Output struct {
	// JSON is the value, and is valid. If it is nil, Text is the value.
	JSON  json.RawMessage
	Text  string
	Notes []string
	// Result is the MCP result behind the value: a valid object, or nil.
	Result json.RawMessage
}

// An answer is what a guest has output so far.
type answer struct {
	Output
	given     bool
	failure   *guestError
	notesSize int
}

func (a *answer) set(function string, message []byte, limits policies.Limits) error {
	const noteCost = 16 // so that empty notes reach the limit too
	valid := true
	switch function {
	case outputJSON:
		a.JSON, a.Text, a.given, valid = bytes.TrimSpace(message), "", true, json.Valid(message)
	case outputText:
		a.JSON, a.Text, a.given = nil, string(message), true
	case outputResult:
		a.Result, valid = message, rawjson.IsObject(message) && json.Valid(message)
	case outputError:
		a.failure = &guestError{}
		valid = json.Unmarshal(message, a.failure) == nil
	case outputNote:
		if a.notesSize += len(message) + noteCost; int64(a.notesSize) > int64(limits.OutputSize) {
			return fault.New(fault.Limit, "the guest's notes are over its max_output_size of %s", limits.OutputSize)
		}
		a.Notes = append(a.Notes, string(message))
	}
	if !valid {
		return fault.New(fault.GuestFault, "the guest gave %s malformed JSON", function)
	}
	return nil
}

// Returned records how an Extism function ended: its code, its output, and the
// message that it set, if any. An answer given by host functions comes first.
func (r *Run) Returned(code uint32, output []byte, message string) {
	a := &r.answer
	switch {
	case a.failure != nil:
	case code != 0 || message != "":
		a.failure = &guestError{Kind: fault.ToolError, Message: cmp.Or(message, string(output), fmt.Sprintf("the operation returned %d", int32(code)))}
	case a.given:
	case json.Valid(output):
		a.JSON, a.given = bytes.TrimSpace(output), true
	default:
		a.Text, a.given = string(output), true
	}
}
