package abi

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/guests/host"
	"github.com/mcprt/mcprt/internal/quota"
	"github.com/mcprt/mcprt/internal/text/rawjson"
)

// An answer is what a guest has output so far. Nothing is parsed until the guest has
// ended, so that a guest that floods its output can be stopped quickly.
type answer struct {
	value, result, failure part
	isJSON                 bool
	notes                  []part
	notesSize              int64
	// held counts the bytes of every part, even one that was replaced, since garbage takes room too.
	held int64
}

// A part is one message of an answer. Its data is nil until the guest has given it.
type part struct {
	data []byte
	// passedOn is true if the guest gave back JSON that it had from the host. data is then the
	// host's own copy, which needs no check and must not be written over.
	passedOn bool
}

func (p part) isValid() bool { return p.passedOn || rawjson.Valid(p.data) }

// copyOut copies a message out of the guest, reusing old if old has room. New memory is
// slow to touch, so it gives up once ctx is done. It never returns nil.
func copyOut(ctx context.Context, old, message []byte) []byte {
	if old == nil || cap(old) < len(message) {
		old = make([]byte, 0, len(message))
	}
	kept := old[:0]
	for piece := range slices.Chunk(message, 1<<20) {
		kept = append(kept, piece...)
		if ctx.Err() != nil {
			break
		}
	}
	return kept
}

func (r *Run) output(ctx context.Context, function string, message []byte, clock *quota.Clock) error {
	const noteCost = 64 // so that empty notes reach the limit too
	a, size := &r.answer, int64(len(message))
	before := a.held
	var into *part
	var given []byte // what the message will be if the guest has not changed it
	switch function {
	case outputJSON, outputText:
		into, given, a.isJSON = &a.value, r.lastStructured, function == outputJSON
	case outputResult:
		into, given = &a.result, r.lastResult
	case outputError:
		into = &a.failure
	case outputNote:
		a.notesSize += size + noteCost
		if a.notesSize > int64(r.limits.OutputSize)+int64(r.Leeway()) {
			return fault.New(fault.Limit, "the integration's notes are over its max_output_size of %s", r.limits.OutputSize)
		}
		a.notes, a.held = append(a.notes, part{}), a.held+noteCost
		into = &a.notes[len(a.notes)-1]
	}
	if into.passedOn {
		*into = part{}
	}
	if cap(into.data) < len(message) {
		a.held += size
	}
	if err := r.checkHeld(0); err != nil {
		return err
	}
	if err := r.asked.Lease.Grow(ctx, answerCopies*(a.held-before), clock.Idle); err != nil {
		return err
	}
	if len(given) > 0 && bytes.Equal(message, given) {
		*into = part{data: given, passedOn: true}
	} else {
		into.data = copyOut(ctx, into.data, message)
	}
	return nil
}

// Returned records how an Extism function ended: its code, its output, and the
// message that it set, if any. An answer given by host functions comes first.
func (r *Run) Returned(code uint32, output []byte, message string) {
	switch a := &r.answer; {
	case a.failure.data != nil:
	case code != 0 || message != "":
		r.reported = &guestError{Kind: fault.ToolError, Message: cmp.Or(message, string(output), fmt.Sprintf("the operation returned %d", int32(code)))}
		r.reported.Message = strings.ToValidUTF8(fault.Excerpt(r.reported.Message, maxMessage), replacement)
	case a.value.data == nil && len(output) == 0:
		a.value.data = []byte{}
	case a.value.data == nil:
		a.value.data, a.isJSON, a.held = output, rawjson.Valid(output), a.held+int64(len(output))
	}
}

// read checks the answer, and returns it in valid UTF-8, or the failure that it reports.
func (r *Run) read() (host.Result, *fault.Error) {
	a, malformed := &r.answer, ""
	if a.failure.data != nil {
		r.reported = parseFailure(a.failure.data)
		if r.reported == nil {
			malformed = outputError
		}
	}
	switch {
	case a.result.data != nil && (!rawjson.IsObject(a.result.data) || !a.result.isValid()):
		malformed = outputResult
	case a.isJSON && !a.value.isValid():
		malformed = outputJSON
	}
	tooLarge := r.checkEscaped(append(a.notes, a.value, a.result))
	switch {
	case malformed != "":
		return host.Result{}, fault.New(fault.GuestFault, "the guest gave %s malformed JSON", malformed)
	case tooLarge != nil:
		return host.Result{}, fault.From(tooLarge, fault.Limit)
	case r.reported != nil:
		return host.Result{}, r.trustedError(*r.reported)
	case a.value.data == nil:
		return host.Result{}, fault.New(fault.GuestFault, "the guest returned without an answer").WithHint("it must call output_json, output_text or output_error")
	}
	out := host.Result{Whole: validUTF8(a.result.data)}
	if a.isJSON {
		out.JSON = validUTF8(bytes.TrimSpace(a.value.data))
	} else {
		out.Text = string(validUTF8(a.value.data))
	}
	for i, note := range a.notes {
		out.Notes, a.notes[i] = append(out.Notes, string(validUTF8(note.data))), part{}
	}
	return out, nil
}

const replacement = "\uFFFD"

// validUTF8 replaces the bytes that are not UTF-8, so that one bad byte does not lose
// a result. Valid JSON has them only in its strings, and so stays valid.
func validUTF8(message []byte) []byte {
	if utf8.Valid(message) {
		return message
	}
	return bytes.ToValidUTF8(message, []byte(replacement))
}

// addReport adds to a crash any error that the guest reported first, as from a panic hook.
func (a *answer) addReport(crash *fault.Error) *fault.Error {
	const mostQuoted = 1000
	report := parseFailure(a.failure.data)
	if crash.Kind != fault.GuestFault || report == nil || report.Message == "" {
		return crash
	}
	e := *crash
	e.Message += ", after reporting: " + fault.Excerpt(report.Message, mostQuoted)
	return &e
}

// parseFailure returns nil for a malformed report. Of a long message it decodes
// only the start.
func parseFailure(report []byte) *guestError {
	start := func(value []byte, size int) string {
		for ; len(value) > size; size-- { // step back until the cut is not inside an escape
			if cut := slices.Concat(value[:size], []byte(`"`)); value[0] != '"' || rawjson.Valid(cut) {
				return rawjson.Text(cut) + "…"
			}
		}
		return rawjson.Text(value)
	}
	var failure guestError
	err := rawjson.Scan(report, func(m rawjson.Member) bool {
		switch m.Name {
		case "kind":
			failure.Kind = fault.Kind(start(m.Value, 64))
		case "message":
			failure.Message = start(m.Value, maxMessage)
		case "mention":
			failure.mention = start(m.Value, maxMessage)
		}
		return true
	})
	if err != nil {
		return nil
	}
	return &failure
}

// The bytes that escaping one character costs, for a terminal or for JSON. Each counts two copies.
const (
	shortEscape = 2
	longEscape  = 2 * int64(len(`\u0000`))
)

// checkEscaped is checkHeld for the memory that escaping texts will take.
func (r *Run) checkEscaped(texts []part) error {
	if r.checkHeld((1+longEscape)*r.answer.held) == nil { // even the worst case fits
		return nil
	}
	var cost int64
	for _, text := range texts {
		cost += escapedSize(text.data)
	}
	return r.checkHeld(cost)
}

var asciiCosts = func() (costs [utf8.RuneSelf]int64) {
	for c := range costs {
		costs[c] = escapeCost(rune(c))
	}
	return costs
}()

// escapedSize returns the bytes that text takes once escaped. It runs over large answers.
func escapedSize(text []byte) int64 {
	cost := int64(len(text))
	for i := 0; i < len(text); i++ {
		if b := text[i]; b < utf8.RuneSelf {
			cost += asciiCosts[b]
		} else {
			c, size := utf8.DecodeRune(text[i:])
			cost, i = cost+escapeCost(c), i+size-1
		}
	}
	return cost
}

func escapeCost(c rune) int64 {
	switch {
	case c == '"' || c == '\\' || c == '\n' || c == '\t':
		return shortEscape
	case unicode.IsControl(c) || c == utf8.RuneError:
		return longEscape
	}
	return 0
}
