package script

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/mcprt/mcprt/internal/fault"
)

// maxMessage bounds the characters of an error's message.
const maxMessage = 4000

// tooManyCalls is the number of every max_calls error, since a script can cause any amount.
const tooManyCalls = -1

// A report is what the prelude says of an exception that the script did not catch.
type report struct {
	Issued  int    `json:"issued"` // the host's number for the error, or 0
	Message string `json:"message"`
	Stack   string `json:"stack"`
}

// failure returns why the run failed, or nil. stopped is the sandbox's error.
func (r *run) failure(stopped error) *fault.Error {
	switch {
	case r.thrown != nil:
		return r.thrown
	case stopped != nil:
		e := fault.From(stopped, fault.GuestFault)
		if e.Kind == fault.Limit && e.Hint() == "" {
			e = e.WithFix(r.RaiseLimit)
		}
		return e
	case r.value == nil:
		return fault.New(fault.ToolError, "the script awaits a promise that can never settle, since no call or timer is pending")
	}
	return nil
}

// trustedError turns a report into an error. The script can report only its own
// failure, a stack overflow, or an error that the host gave it.
func (r *run) trustedError(thrown report) *fault.Error {
	switch {
	case thrown.Issued == tooManyCalls && r.tooMany != nil:
		return r.tooMany
	case 0 < thrown.Issued && thrown.Issued <= len(r.issued):
		return r.issued[thrown.Issued-1]
	case thrown.Message == "RangeError: Maximum call stack size exceeded":
		return fault.New(fault.Limit, "the script's stack overflowed").WithHint("look for endless recursion in it")
	}
	return fault.New(fault.ToolError, "%s", fault.Excerpt(thrown.Message, maxMessage)).WithHint("%s", r.advice(thrown))
}

// place returns the script's name, and the line if the stack shows one. A syntax error
// may be found only in the line that the prelude adds, and then counts as the last.
func (r *run) place(stack string) string {
	if n, _ := position(stack); n > 0 {
		return r.Name + ":" + strconv.Itoa(min(n, r.lastLine()))
	}
	return r.Name
}

func (r *run) lastLine() int { return 1 + strings.Count(strings.TrimRight(r.Source, "\r\n"), "\n") }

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
