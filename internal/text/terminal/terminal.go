// Package terminal makes untrusted text safe to show.
package terminal

import (
	"fmt"
	"regexp"
	"runtime"
	"strings"
	"unicode"
	"unicode/utf16"
)

// Escape returns text with no character that a terminal would act on, except for
// tabs and line ends. Such characters are spelled as JSON would spell them, so JSON
// keeps its meaning.
func Escape(text string) string { return spell(text, reordersText) }

// Reveal is [Escape] for text that a person must judge. It also spells out each character
// that shows as nothing, or as a plain space, since a model can read those.
func Reveal(text string) string { return spell(text, isInvisible) }

func isInvisible(r rune) bool {
	const brailleBlank = 0x2800
	return r > unicode.MaxASCII && (!unicode.IsPrint(r) || r == brailleBlank || unicode.In(r, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point))
}

// spell spells out the control characters, and those for which also is true.
func spell(text string, also func(rune) bool) string {
	var safe strings.Builder
	safe.Grow(len(text))
	for i, r := range text { // a byte that is not UTF-8 comes as U+FFFD
		switch {
		case r == '\r' && strings.HasPrefix(text[i:], "\r\n"):
		case r != '\n' && r != '\t' && unicode.IsControl(r), also(r):
			for _, unit := range utf16.AppendRune(nil, r) {
				fmt.Fprintf(&safe, `\u%04x`, unit)
			}
		default:
			safe.WriteRune(r)
		}
	}
	return safe.String()
}

// reordersText reports whether r is a bidirectional override or isolate.
func reordersText(r rune) bool { return 0x202A <= r && r <= 0x202E || 0x2066 <= r && r <= 0x2069 }

// Line is [Escape] for text that must stay on one line.
func Line(text string) string { return Escape(strings.Join(strings.Fields(text), " ")) }

// Block is [Escape] for text that follows a prefix. Its later lines are
// indented, so that they cannot pass for the program's own.
func Block(text string) string {
	return strings.ReplaceAll(Escape(strings.TrimRight(text, "\r\n")), "\n", "\n  ")
}

type shell struct {
	word     *regexp.Regexp // what needs no quotes
	inQuotes *strings.Replacer
}

var (
	posix = shell{
		regexp.MustCompile(`^[A-Za-z0-9_@%+:,./-][A-Za-z0-9_@%+=:,./-]*$`),
		strings.NewReplacer("'", `'\''`, "\n", `\n`, "\t", `\t`),
	}
	// PowerShell also ends a string at each of four typographic quotes.
	powerShell = shell{
		regexp.MustCompile(`^[A-Za-z0-9_+:./\\-][A-Za-z0-9_@+=:./\\-]*$`),
		strings.NewReplacer("'", "''", "‘", "‘‘", "’", "’’", "‚", "‚‚", "‛", "‛‛", "\n", `\n`, "\t", `\t`),
	}
)

// Quote returns text as one word for a POSIX shell, or on Windows for PowerShell, safe to show and to paste.
func Quote(text string) string {
	if runtime.GOOS == "windows" {
		return powerShell.quote(text)
	}
	return posix.quote(text)
}

func (s shell) quote(text string) string {
	if s.word.MatchString(text) {
		return text
	}
	return "'" + s.inQuotes.Replace(Escape(text)) + "'"
}

// EndOfInput names the keys that end a terminal's input.
func EndOfInput() string {
	if runtime.GOOS == "windows" {
		return "Ctrl-Z and Enter"
	}
	return "Ctrl-D"
}
