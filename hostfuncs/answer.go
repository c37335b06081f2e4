package hostfuncs

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"unicode"
	"unicode/utf8"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/rawjson"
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

// An answer is what a guest has output so far. Nothing is parsed until the guest
// has ended, so that a flood of output takes no longer to stop than a copy does.
type answer struct {
	value     []byte // or nil
	isJSON    bool
	result    []byte
	failure   []byte
	notes     [][]byte
	notesSize int64
}

// size is what the host holds for the answer.
func (a *answer) size() int64 { return int64(len(a.value)+len(a.result)+len(a.failure)) + a.notesSize }

// keep copies a message out of the guest, into old if that has room. New memory
// is slow to touch, so it gives up once ctx is done. It never returns nil.
func keep(ctx context.Context, old, message []byte) []byte {
	if old == nil || cap(old) < len(message) {
		old = make([]byte, 0, len(message))
	}
	kept := old[:0]
	for piece := range slices.Chunk(message, 1<<20) {
		if kept = append(kept, piece...); ctx.Err() != nil {
			break
		}
	}
	return kept
}

func (r *Run) output(ctx context.Context, function string, message []byte) error {
	const noteCost = 64 // so that empty notes reach the limit too
	a := &r.answer
	switch function {
	case outputJSON, outputText:
		a.value, a.isJSON = keep(ctx, a.value, message), function == outputJSON
	case outputResult:
		a.result = keep(ctx, a.result, message)
	case outputError:
		a.failure = keep(ctx, a.failure, message)
	case outputNote:
		if a.notesSize += int64(len(message)) + noteCost; a.notesSize > int64(r.limits.OutputSize) {
			return fault.New(fault.Limit, "the guest's notes are over its max_output_size of %s", r.limits.OutputSize)
		}
		a.notes = append(a.notes, keep(ctx, nil, message))
	}
	return r.checkHeld(0)
}

// Returned records how an Extism function ended: its code, its output, and the
// message that it set, if any. An answer given by host functions comes first.
func (r *Run) Returned(code uint32, output []byte, message string) {
	switch a := &r.answer; {
	case a.failure != nil:
	case code != 0 || message != "":
		r.reported = &guestError{Kind: fault.ToolError, Message: cmp.Or(message, string(output), fmt.Sprintf("the operation returned %d", int32(code)))}
	case a.value == nil && len(output) == 0:
		a.value = []byte{}
	case a.value == nil:
		a.value, a.isJSON = output, rawjson.Valid(output)
	}
}

// read checks the answer, and returns it or the failure that it reports.
func (r *Run) read() (Output, *fault.Error) {
	a, malformed := &r.answer, ""
	if a.failure != nil {
		if r.reported = new(guestError); json.Unmarshal(a.failure, r.reported) != nil {
			malformed = outputError
		}
	}
	switch {
	case a.result != nil && (!rawjson.IsObject(a.result) || !rawjson.Valid(a.result)):
		malformed = outputResult
	case a.isJSON && !rawjson.Valid(a.value):
		malformed = outputJSON
	}
	out := Output{Result: a.result}
	for i, note := range a.notes {
		out.Notes, a.notes[i] = append(out.Notes, string(note)), nil
	}
	switch {
	case malformed != "":
		return Output{}, fault.New(fault.GuestFault, "the guest gave %s malformed JSON", malformed)
	case r.reported != nil:
		return Output{}, r.vet(*r.reported)
	case a.value == nil:
		return Output{}, fault.New(fault.GuestFault, "the guest returned without an answer").WithHint("it must call output_json, output_text or output_error")
	case a.isJSON:
		out.JSON = bytes.TrimSpace(a.value)
	default:
		out.Text = string(a.value)
	}
	if err := r.checkHeld(costToShow(out.Text) + costToShow(out.Notes...)); err != nil {
		return Output{}, fault.From(err, fault.Limit)
	}
	return out, nil
}

// costToShow returns the further bytes that it takes to escape texts, for a
// terminal or for JSON.
func costToShow(texts ...string) (bytes int64) {
	const copies = 2
	for _, text := range texts {
		bytes += int64(len(text))
		for _, c := range text {
			switch {
			case c == '"' || c == '\\' || c == '\n' || c == '\t':
				bytes += copies
			case unicode.IsControl(c) || c == utf8.RuneError:
				bytes += copies * int64(len(`\u0000`))
			}
		}
	}
	return bytes
}
