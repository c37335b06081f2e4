package script

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/mcprt/mcprt/internal/fault"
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
func (h *run) failure(stopped error) *fault.Error {
	switch {
	case h.thrown != nil:
		return h.thrown
	case stopped != nil:
		e := fault.From(stopped, fault.GuestFault)
		if e.Kind == fault.Limit && e.Hint() == "" {
			e = e.WithFix(h.RaiseLimit)
		}
		return e
	case h.value == nil:
		return fault.New(fault.ToolError, "the script awaits a promise that can never settle, since no call or timer is pending")
	}
	return nil
}

// vet turns a report into an error. Any kind but the script's own needs an error that it was
// given, or a limit that it could as well have passed.
func (h *run) vet(r report) *fault.Error {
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

// place returns the script's name, and the line if the stack shows one. A syntax error
// may be found only in the line that the prelude adds, and then counts as the last.
func (h *run) place(stack string) string {
	if n, _ := position(stack); n > 0 {
		return h.Name + ":" + strconv.Itoa(min(n, h.lastLine()))
	}
	return h.Name
}

func (h *run) lastLine() int { return 1 + strings.Count(strings.TrimRight(h.Source, "\r\n"), "\n") }

// position returns the script's innermost line on a stack, or 0, and the column in bytes.
// QuickJS calls the script <input>, but also any text that the script gives to eval or JSON.parse.
func position(stack string) (line, column int) {
	if at := strings.LastIndex(stack, "at <eval> ("); at >= 0 {
		_, stack, _ = strings.Cut(stack[at:], "\n")
	}
	_, numbers, running := strings.Cut(stack, " (<input>:")
	if !running && !strings.Contains(stack, "at parse (native)") {
		_, numbers, _ = strings.Cut(stack, "at <input>:")
	}
	_, _ = fmt.Sscanf(numbers, "%d:%d", &line, &column) // what is missing stays 0
	return line, column
}
