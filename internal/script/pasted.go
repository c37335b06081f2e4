package script

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// characterAdvice names the character at an offset of the line, if that is one that
// a chat or a word processor may have put there.
func characterAdvice(line string, at int) string {
	const context = 20 // characters
	c, _ := utf8.DecodeRuneInString(line[at:])
	switch what, plain := lookalike(c); {
	case c <= unicode.MaxASCII || c == utf8.RuneError:
		return ""
	case plain != "":
		return fmt.Sprintf("%c (%U) is %s; write %s in its place", c, c, what, plain)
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

// lookalike says what c is, and which ASCII it stands for, if any.
func lookalike(c rune) (what, plain string) {
	const fullWidth = '！' - '!'
	switch {
	case strings.ContainsRune("“”„‟", c):
		return "a curly quote", `"`
	case strings.ContainsRune("‘’‚‛", c):
		return "a curly quote", "'"
	case strings.ContainsRune("‐‑‒–—−", c):
		return "a dash", "-"
	case c == '…':
		return "an ellipsis", "..."
	case '！' <= c && c <= '～':
		return "a full-width character", string(c - fullWidth)
	}
	return "", ""
}
