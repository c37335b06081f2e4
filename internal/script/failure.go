package script

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/spell"
)

// maxMessage bounds the characters of an error's message.
const maxMessage = 4000

// tooManyCalls is the number of the error for max_calls, of which there may be no end.
const tooManyCalls = -1

// A report is what the prelude says of an exception that the script did not catch.
type report struct {
	Issued  int    `json:"issued"` // the host's number for the error, or 0
	Message string `json:"message"`
	Stack   string `json:"stack"`
}

// failure returns why the run failed, or nil. stopped is the sandbox's error.
func (h *host) failure(stopped error) *fault.Error {
	switch {
	case stopped != nil:
		e := fault.From(stopped, fault.GuestFault)
		if e.Kind == fault.Limit && e.Hint == "" {
			e = e.WithHint("%s", h.RaiseLimit)
		}
		return e
	case h.report != nil:
		return h.thrown(*h.report).In(h.place(h.report.Stack))
	case h.value == nil:
		return fault.New(fault.ToolError, "the script awaits a promise that can never settle, since no call or timer is pending")
	}
	return nil
}

// thrown vets a report. Any kind but the script's own needs an error that it was
// given, or a limit that it could as well have passed.
func (h *host) thrown(r report) *fault.Error {
	switch {
	case r.Issued == tooManyCalls && h.tooMany != nil:
		return h.tooMany
	case 0 < r.Issued && r.Issued <= len(h.issued):
		return h.issued[r.Issued-1]
	case r.Message == "RangeError: Maximum call stack size exceeded":
		return fault.New(fault.Limit, "the script's stack overflowed").WithHint("look for endless recursion in it")
	}
	return fault.New(fault.ToolError, "%s", fault.Excerpt(r.Message, maxMessage)).WithHint("%s", h.advice(r))
}

// advice returns the hint for a mistake that is common in scripts, or "".
func (h *host) advice(r report) string {
	const sealed = "a script has no modules, files or network; it can only call integrations"
	if strings.HasPrefix(r.Message, "ReferenceError: could not load module") {
		return sealed
	}
	if strings.HasPrefix(r.Message, "SyntaxError: ") {
		if words := strings.Fields(h.line(h.lineNumber(r.Stack))); len(words) > 0 && (words[0] == "import" || words[0] == "export") {
			return sealed
		}
		return ""
	}
	name, undefined := strings.CutSuffix(strings.TrimPrefix(r.Message, "ReferenceError: "), " is not defined")
	if !undefined {
		return ""
	}
	if slices.Contains([]string{"require", "fetch", "process", "XMLHttpRequest", "WebSocket"}, name) {
		return sealed
	}
	if meant := spell.Nearest(name, h.Integrations.Enabled()); meant != "" {
		return fmt.Sprintf("did you mean %s?", reference(meant))
	}
	return ""
}

// place returns the script's name, and the line if the stack shows one.
func (h *host) place(stack string) string {
	if n := h.lineNumber(stack); n > 0 {
		return h.Name + ":" + strconv.Itoa(n)
	}
	return h.Name
}

// lineNumber returns the script's innermost line on a stack, or 0. A syntax error
// may be found only in the line that the prelude adds, and then counts as the last.
func (h *host) lineNumber(stack string) int {
	_, position, _ := strings.Cut(stack, "<input>:")
	number, _, _ := strings.Cut(position, ":")
	n, _ := strconv.Atoi(number)
	return min(max(n, 0), 1+strings.Count(strings.TrimRight(h.Source, "\r\n"), "\n"))
}

func (h *host) line(number int) string {
	for line := range strings.Lines(h.Source) {
		if number--; number == 0 {
			return line
		}
	}
	return ""
}
