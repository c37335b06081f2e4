package script

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/text/pasted"
	"github.com/mcprt/mcprt/internal/text/spell"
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

const noOutsideAccess = "a script has no modules, files or network; it can only call integrations"

// opening is what the prelude puts before a script's first line.
const opening = "(async function () {"

// advice returns the hint for a mistake that is common in scripts, or "".
func (r *run) advice(thrown report) string {
	class, text, _ := strings.Cut(thrown.Message, ": ")
	name, undefined := strings.CutSuffix(text, " is not defined")
	switch {
	case strings.HasPrefix(strings.TrimSpace(r.Source), "```"): // which parses, as tagged templates
		return "give the code alone, without the Markdown fence around it"
	case class == "SyntaxError":
		return r.syntaxAdvice(text, thrown.Stack)
	case class == "ReferenceError" && undefined:
		return r.nameAdvice(name)
	case class == "ReferenceError" && strings.HasPrefix(text, "could not load module"):
		return noOutsideAccess
	}
	return ""
}

func (r *run) syntaxAdvice(message, stack string) string {
	number, column := position(stack)
	if number > r.lastLine() {
		return "a bracket or a quote is not closed, or is closed twice"
	}
	at := column - 1
	if number == 1 {
		at -= len(opening)
	}
	for line := range strings.Lines(r.code()) {
		number--
		if number != 0 {
			continue
		}
		switch words, within := strings.Fields(line), 0 <= at && at < len(line); {
		case len(words) > 0 && (words[0] == "import" || words[0] == "export"):
			return noOutsideAccess
		case within && message == "unexpected character":
			return characterAdvice(line, at)
		case within && message == "unexpected end of string":
			return unclosedAdvice(line, at)
		}
	}
	return ""
}

func (r *run) nameAdvice(name string) string {
	switch name {
	case "require", "module", "fetch", "process", "XMLHttpRequest", "WebSocket":
		return noOutsideAccess
	case "Intl":
		return "a script has no Intl; toLocaleString and localeCompare work for en-US in UTC, and so do toISOString and toFixed"
	case "Buffer", "TextDecoder", "TextEncoder", "URL", "URLSearchParams", "crypto", "setInterval", "structuredClone":
		return "a script has only standard JavaScript without Intl, and setTimeout, atob and btoa"
	}
	if meant := spell.Nearest(name, r.Enabled()); meant != "" {
		return fmt.Sprintf("did you mean %s?", Reference(meant))
	}
	return ""
}

// characterAdvice names the character at an offset of the line, unless it is ASCII.
func characterAdvice(line string, at int) string {
	const context = 20 // characters
	c, _ := utf8.DecodeRuneInString(line[at:])
	switch hint := pasted.Hint(c); {
	case c <= unicode.MaxASCII || c == utf8.RuneError:
		return ""
	case hint != "":
		return hint
	case unicode.IsPrint(c) && !unicode.IsMark(c):
		return fmt.Sprintf("%c (%U) may stand only in a string or a comment", c, c)
	case at == 0:
		return fmt.Sprintf("the line starts with an invisible character, %U; delete it", c)
	}
	before := []rune(line[max(0, at-context*utf8.UTFMax):at])
	return fmt.Sprintf("the line has an invisible character, %U, after %q; delete it", c, string(before[max(0, len(before)-context):]))
}

// unclosedAdvice finds the curly quote that was meant to close the string that starts
// at an offset of the line.
func unclosedAdvice(line string, at int) string {
	closer := map[byte]string{'"': "”", '\'': "’"}[line[at]]
	if end := strings.LastIndex(line, closer); closer != "" && end > at {
		return characterAdvice(line, end)
	}
	return ""
}
