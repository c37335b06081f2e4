package secret

import (
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// Encoders differ in which characters they escape, and one's output is often
// another's input. So secrets are also sought in text that has every escape
// undone, and escapes of escapes too.

// unescape undoes backslash and percent escapes, drops line breaks, and takes
// a space for a plus.
func unescape(text string) string {
	plain := make([]byte, 0, len(text))
	for i := 0; i < len(text); {
		if c := text[i]; c > '%' && c != '\\' || c == '"' { // as most are
			plain, i = append(plain, c), i+1
		} else {
			plain, i = appendNext(plain, text, i)
		}
	}
	return string(plain)
}

// appendNext appends what the character or escape at start stands for.
func appendNext(plain []byte, text string, start int) (_ []byte, next int) {
	c, next := rune(text[start]), start+1
	for before := start; next > before && (c == '\\' || c == '%'); { // an escape may spell the start of another
		before = next
		if c == '%' {
			c, next = afterPercent(text, next)
			continue
		}
		c, next = afterBackslash(text, next)
		if c >= utf8.RuneSelf && text[next-1] < utf8.RuneSelf {
			return utf8.AppendRune(plain, c), next
		}
	}
	switch c {
	case '\n', '\r', '\\':
		return plain, next
	case ' ':
		c = '+'
	}
	return append(plain, byte(c)), next
}

// An unescaper finds where in text the bytes of its unescaped form came from.
type unescaper struct {
	text       string
	start, end int // of the last piece read
	produced   int
}

// spanOf returns the part of text that produced the byte at offset. Offsets must rise.
func (u *unescaper) spanOf(offset int) (start, end int) {
	for u.produced <= offset {
		var piece []byte
		u.start = u.end
		piece, u.end = appendNext(make([]byte, 0, utf8.UTFMax), u.text, u.start)
		u.produced += len(piece)
	}
	return u.start, u.end
}

func afterBackslash(text string, i int) (c rune, next int) {
	for i < len(text) && text[i] == '\\' {
		i++
	}
	switch {
	case i == len(text):
		return '\\', i
	case text[i] == 'n' || text[i] == 'r':
		return '\n', i + 1
	case text[i] == '%':
		return '\\', i
	case text[i] == 'u':
		if c, ok := hexAt(text, i+1, 4); ok {
			rest := strings.TrimLeft(text[i+5:min(len(text), i+5+16)], `\`)
			if low, ok := hexAt(rest, 1, 4); ok && utf16.IsSurrogate(c) && rest[0] == 'u' {
				return utf16.DecodeRune(c, low), min(len(text), i+5+16) - len(rest) + 5
			}
			return c, i + 5
		}
	}
	return rune(text[i]), i + 1
}

func afterPercent(text string, i int) (c rune, next int) {
	if c, ok := hexAt(text, i, 2); ok {
		return c, i + 2
	}
	return '%', i
}

func hexAt(text string, i, digits int) (rune, bool) {
	if i+digits > len(text) || strings.TrimLeft(text[i:i+digits], "0123456789abcdefABCDEF") != "" {
		return 0, false
	}
	n, _ := strconv.ParseUint(text[i:i+digits], 16, 16)
	return rune(n), true
}

// trimOpenEscape drops the start of an escape from the end of part of a JSON string.
func trimOpenEscape(text string) string {
	for i := 0; i < len(text); i++ {
		if text[i] != '\\' {
			continue
		}
		if rest := text[i+1:]; rest == "" || rest[0] == 'u' && len(rest) < len(`u0000`) {
			return text[:i]
		}
		i++
	}
	return text
}
