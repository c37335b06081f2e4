// Package pasted explains the syntax errors of text that has been through a chat, a
// word processor or a web page. These put other characters in place of plain punctuation.
package pasted

import (
	"bytes"
	"fmt"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Hint returns the fix for a character that stands in place of ASCII punctuation, or "".
func Hint(c rune) string {
	const fullWidth = '！' - '!'
	var what, plain string
	switch {
	case strings.ContainsRune("“”„‟«»", c):
		what, plain = "a curly quote", `"`
	case strings.ContainsRune("‘’‚‛", c):
		what, plain = "a curly quote", "'"
	case strings.ContainsRune("‐‑‒–—−", c):
		what, plain = "a dash", "-"
	case c == '…':
		what, plain = "an ellipsis", "..."
	case '！' <= c && c <= '～':
		what, plain = "a full-width character", string(c-fullWidth)
	default:
		return ""
	}
	return fmt.Sprintf("%c (%U) is %s; write %s in its place", c, c, what, plain)
}

// LineHint returns the fix for a syntax error on a line of TOML or JSON, counted from 1.
// It returns otherwise if nothing on the line looks pasted. It never quotes the line,
// which may hold a secret.
func LineHint(text []byte, number int, otherwise string) string {
	const longestLine = 1 << 20                                       // nobody has pasted a longer line, and it would be slow to search
	stringOrComment := regexp.MustCompile(`"[^"]*"|'[^']*'|#.*|//.*`) // any character may stand in these
	for line := range bytes.Lines(text) {
		number--
		if number != 0 || len(line) > longestLine {
			continue
		}
		if bytes.HasPrefix(line, []byte("```")) {
			return "remove the lines with ```, which are Markdown's"
		}
		for _, c := range string(stringOrComment.ReplaceAll(line, nil)) {
			if hint := Hint(c); hint != "" {
				return hint
			}
			if c >= utf8.RuneSelf && !unicode.IsPrint(c) {
				return "that line has a no-break or invisible space; type the line again"
			}
		}
	}
	return otherwise
}
