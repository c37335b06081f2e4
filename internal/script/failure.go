package script

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/script/syntax"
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
		return fault.New(fault.ToolError, "%s awaits a promise that can never settle, since no call or timer is pending", r.subject())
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
		return fault.New(fault.Limit, "%s's stack overflowed", r.subject()).WithHint("look for endless recursion in it")
	}
	if r.Skill != nil {
		thrown.Message = strings.Replace(thrown.Message, syntax.NoRequire, "require", 1)
	}
	return fault.New(fault.ToolError, "%s", fault.Excerpt(thrown.Message, maxMessage)).WithHint("%s", r.advice(thrown))
}

// place returns the author's file, and the line if the stack shows one.
func (r *run) place(stack string) string {
	if r.Skill != nil {
		return placeIn(r.Skill.lines.Find(position(stack)), r.Skill.entry)
	}
	line, _ := r.position(stack)
	return r.placeAt(line)
}

// placeAt names a line of the script. A syntax error may be found only in a line that
// the host has added, and then counts as the last.
func (r *run) placeAt(line int) string {
	return placeIn(syntax.Place{Line: min(line, r.lastLine())}, r.Name)
}

// position is the package's position in the script as it was written. The column is 0 once types have been stripped.
func (r *run) position(stack string) (line, column int) {
	if r.lines != nil {
		return r.lines.Find(position(stack)).Line, 0
	}
	return position(stack)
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

// isOutside reports whether a global would reach outside the sandbox.
func isOutside(name string) bool {
	return slices.Contains([]string{"require", "module", "fetch", "process", "window", "document", "XMLHttpRequest", "WebSocket", "Deno", "Bun", "fs"}, name)
}

// outsideAdvice says what to do in place of the named global, or of an import.
func (r *run) outsideAdvice(name string) string {
	lack, modules, values := "a script has no modules, files or network; ", "each integration is a global already, so remove the import", "read values from args"
	if r.Skill != nil {
		lack, modules, values = "a skill has no packages, files or network; ", "use import for the skill's own files", "read values from its settings"
	}
	switch name {
	case "fetch", "XMLHttpRequest", "WebSocket":
		return lack + `call an integration instead, and for a plain HTTP API add a server of type "rest"`
	case "process":
		return lack + values + ", and return the answer"
	}
	return lack + modules
}

// advice returns the hint for a mistake that is common in scripts, or "".
func (r *run) advice(thrown report) string {
	class, text, _ := strings.Cut(thrown.Message, ": ")
	name, undefined := strings.CutSuffix(text, " is not defined")
	switch {
	case strings.HasPrefix(strings.TrimSpace(r.Source), "```") && strings.Contains(r.current.body, "```"): // which parses, as tagged templates
		return "the Markdown fence must hold JavaScript or TypeScript"
	case class == "SyntaxError" && r.Skill == nil && r.lines == nil:
		number, column := position(thrown.Stack)
		return r.syntaxAdvice(text, number, column)
	case class == "ReferenceError" && undefined:
		return r.nameAdvice(name)
	case class == "ReferenceError" && strings.HasPrefix(text, "could not load module"):
		return r.outsideAdvice("import")
	case class == "TypeError" && r.Skill == nil && strings.HasSuffix(text, " of undefined"):
		return r.parameterAdvice()
	}
	return ""
}

// parameterAdvice finds a function that expects to be given an integration, as async ({demo}) => … does.
func (r *run) parameterAdvice() string {
	const mostFunctions = 100
	patterns := regexp.MustCompile(`\(\s*\{([\w\s,]+)\}\s*(?::[^()]*)?\)\s*(?:=>|[{:])`)
	globals := append([]string{"mcp"}, r.Enabled()...)
	for _, match := range patterns.FindAllStringSubmatch(r.Source, mostFunctions) {
		for name := range strings.SplitSeq(match[1], ",") {
			if name = strings.TrimSpace(name); slices.Contains(globals, name) {
				return fmt.Sprintf("%s is a global, so remove it from the function's parameters; a script's function is given only args", name)
			}
		}
	}
	return ""
}

// typedAdvice returns the hint for a mistake that esbuild found in the script.
func (r *run) typedAdvice(mistake *syntax.Error) string {
	return cmp.Or(pastedAdvice(mistake), r.syntaxAdvice("", mistake.Line, 0))
}

// pastedAdvice names the character at which esbuild stopped, unless it is ASCII.
func pastedAdvice(mistake *syntax.Error) string {
	if mistake.Column >= len(mistake.Source) || !strings.Contains(mistake.Text, "Unexpected") && !strings.Contains(mistake.Text, "but found") {
		return ""
	}
	return characterAdvice(mistake.Source, mistake.Column)
}

func (r *run) syntaxAdvice(message string, number, column int) string {
	if number > r.lastLine() {
		return "a bracket or a quote is not closed, or is closed twice"
	}
	at := column - 1
	if number == 1 {
		at -= len(opening)
	}
	for line := range strings.Lines(cmp.Or(r.current.body, r.Source)) {
		number--
		if number != 0 {
			continue
		}
		switch words, within := strings.Fields(line), 0 <= at && at < len(line); {
		case len(words) > 0 && (words[0] == "import" || words[0] == "export"):
			return r.outsideAdvice("import")
		case within && message == "unexpected character":
			return characterAdvice(line, at)
		case within && message == "unexpected end of string":
			return unclosedAdvice(line, at)
		}
	}
	return ""
}

func (r *run) nameAdvice(name string) string {
	if isOutside(name) {
		return r.outsideAdvice(name)
	}
	switch name {
	case "Intl":
		return "a script has no Intl; toLocaleString and localeCompare work for en-US in UTC, and so do toISOString and toFixed"
	case "Buffer":
		return "use new TextDecoder().decode(Uint8Array.fromBase64(data)), or new TextEncoder().encode(text).toBase64()"
	}
	if meant := spell.Nearest(name, r.Enabled()); meant != "" {
		return fmt.Sprintf("did you mean %s?", Reference(meant))
	} else if r.Skill != nil && name == strings.ToLower(name) {
		return "if that is a server, list it and its tools under servers in the default export"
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
