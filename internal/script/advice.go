package script

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/mcprt/mcprt/internal/text/pasted"
	"github.com/mcprt/mcprt/internal/text/spell"
)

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
		return fmt.Sprintf("did you mean %s?", reference(meant))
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
