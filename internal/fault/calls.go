package fault

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// An Outcome is what is known of whether a tool ran.
type Outcome string

// The outcomes.
const (
	NotSent Outcome = ""
	Ran     Outcome = "ran"
	Failed  Outcome = "failed"
	Unknown Outcome = "may have run"
)

// A Call is the host's record of one call to a tool.
type Call struct {
	Server, Tool string
	Outcome      Outcome
}

// OutcomeOf returns the outcome of a call that ended with err, which may be nil.
func OutcomeOf(err error) Outcome {
	if err == nil {
		return Ran
	}
	switch e := From(err, Transport); {
	case !e.MayHaveRun:
		return NotSent
	case e.Kind == ToolError:
		return Failed
	}
	return Unknown
}

// Name names the tool on one line, whatever a guest or a script has called it.
func (c Call) Name() string {
	quoted := strconv.Quote(Excerpt(c.Server+"."+c.Tool, 100))
	return quoted[1 : len(quoted)-1]
}

// AfterCalls returns e with a last line that names the calls that had been sent. Its
// other lines are indented, so that none that a guest wrote can pass for that line.
func AfterCalls(e *Error, calls []Call) *Error {
	c := *e
	c.calls = slices.DeleteFunc(slices.Clone(calls), func(call Call) bool { return call.Outcome == NotSent })
	c.Message = strings.Join(strings.FieldsFunc(c.Message, IsLineEnd), "\n  ") + "\n" + summary(c.calls)
	if len(c.calls) == 0 {
		return &c
	}
	return AfterSend(&c)
}

// WithoutSummary returns e's message without the line that [AfterCalls] added.
func WithoutSummary(e *Error) string { return strings.TrimSuffix(e.Message, "\n"+summary(e.calls)) }

// Calls returns the calls that [AfterCalls] named in e.
func Calls(e *Error) []Call { return e.calls }

// Account returns the lines of e's message that a reader must not miss: the calls that
// had run, if any had, and then the notices.
func Account(e *Error) []string {
	if len(e.calls) == 0 {
		return e.notices
	}
	return append([]string{summary(e.calls)}, e.notices...)
}

// summary names calls that were sent, on one line.
func summary(calls []Call) string {
	const mostListed = 20
	var distinct []Call
	counts := map[Call]int{}
	for _, c := range calls {
		if counts[c]++; counts[c] == 1 {
			distinct = append(distinct, c)
		}
	}
	if len(distinct) == 0 {
		return "no call had run"
	}
	var listed []string
	for _, c := range distinct[:min(len(distinct), mostListed)] {
		text := c.Name()
		if c.Outcome != Ran {
			text += " (" + string(c.Outcome) + ")"
		}
		if counts[c] > 1 {
			text = fmt.Sprintf("%d × %s", counts[c], text)
		}
		listed = append(listed, text)
	}
	if more := len(distinct) - len(listed); more > 0 {
		listed = append(listed, fmt.Sprintf("and %d more in the audit log", more))
	}
	return "calls that had run: " + strings.Join(listed, ", ")
}

// IsLineEnd reports whether some reader takes r for the end of a line.
func IsLineEnd(r rune) bool { return strings.ContainsRune("\n\r\v\f\u0085\u2028\u2029", r) }
