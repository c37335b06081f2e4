package script

import (
	"fmt"
	"strings"

	"github.com/mcprt/mcprt/internal/text/spell"
)

const sealed = "a script has no modules, files or network; it can only call integrations"

// opening is what the prelude puts before a script's first line.
const opening = "(async function () {"

// advice returns the hint for a mistake that is common in scripts, or "".
func (h *run) advice(r report) string {
	class, text, _ := strings.Cut(r.Message, ": ")
	name, undefined := strings.CutSuffix(text, " is not defined")
	switch {
	case strings.HasPrefix(strings.TrimSpace(h.Source), "```"): // which parses, as tagged templates
		return "give the code alone, without the Markdown fence around it"
	case class == "SyntaxError":
		return h.syntaxAdvice(text, r.Stack)
	case class == "ReferenceError" && undefined:
		return h.nameAdvice(name)
	case class == "ReferenceError" && strings.HasPrefix(text, "could not load module"):
		return sealed
	}
	return ""
}

func (h *run) syntaxAdvice(message, stack string) string {
	number, column := position(stack)
	if number > h.lastLine() {
		return "a bracket or a quote is not closed, or is closed twice"
	}
	at := column - 1
	if number == 1 {
		at -= len(opening)
	}
	for line := range strings.Lines(h.code()) {
		if number--; number != 0 {
			continue
		}
		switch words, within := strings.Fields(line), 0 <= at && at < len(line); {
		case len(words) > 0 && (words[0] == "import" || words[0] == "export"):
			return sealed
		case within && message == "unexpected character":
			return characterAdvice(line, at)
		case within && message == "unexpected end of string":
			return unclosedAdvice(line, at)
		}
	}
	return ""
}

func (h *run) nameAdvice(name string) string {
	switch name {
	case "require", "module", "fetch", "process", "XMLHttpRequest", "WebSocket":
		return sealed
	case "Intl":
		return "a script has no Intl; toLocaleString and localeCompare work for en-US in UTC, and so do toISOString and toFixed"
	case "Buffer", "TextDecoder", "TextEncoder", "URL", "URLSearchParams", "crypto", "setInterval", "structuredClone":
		return "a script has only standard JavaScript without Intl, and setTimeout, atob and btoa"
	}
	if meant := spell.Nearest(name, h.Enabled()); meant != "" {
		return fmt.Sprintf("did you mean %s?", reference(meant))
	}
	return ""
}
