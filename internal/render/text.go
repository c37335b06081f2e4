package render

import (
	"fmt"
	"strings"
	"unicode/utf8"
)

// Text is measured and quoted by one table, so that the two cannot disagree.
var escapes = func() (table [utf8.RuneSelf]string) {
	for c := range ' ' {
		table[c] = fmt.Sprintf(`\u%04x`, c)
	}
	table['"'], table['\\'], table['\n'], table['\r'], table['\t'] = `\"`, `\\`, `\n`, `\r`, `\t`
	return table
}()

func escape(r rune) string {
	if r < utf8.RuneSelf {
		return escapes[r]
	}
	return ""
}

func appendQuoted(data []byte, text string) []byte {
	data = append(data, '"')
	for _, r := range text {
		if e := escape(r); e != "" {
			data = append(data, e...)
		} else {
			data = utf8.AppendRune(data, r)
		}
	}
	return append(data, '"')
}

// quotedSize returns the characters that text takes inside a JSON string.
func quotedSize(text string) (size int) {
	for _, r := range text {
		size += max(1, len(escape(r)))
	}
	return size
}

// quotedPrefix returns as much of text as takes room characters in a JSON string.
func quotedPrefix(text string, room int) string {
	for i, r := range text {
		room -= max(1, len(escape(r)))
		if room < 0 {
			return text[:i]
		}
	}
	return text
}

func length(text string) int { return utf8.RuneCountInString(text) }

// prefix returns the first count characters of text.
func prefix(text string, count int) string {
	if count >= len(text) {
		return text
	}
	for i := range text {
		count--
		if count < 0 {
			return text[:i]
		}
	}
	return text
}

// escapeSize returns the length of the JSON escape that opens text, which may
// end before it does. A surrogate pair is one escape.
func escapeSize(text string) int {
	switch {
	case !strings.HasPrefix(text, `\u`):
		return 2
	case len(text) > 3 && text[2]|0x20 == 'd' && strings.IndexByte("89abAB", text[3]) >= 0 &&
		(len(text) < 8 || text[6:8] == `\u`):
		return 12
	}
	return 6
}

// tidy drops half an escape from the end of cut JSON, or part of a number,
// which would read as another number.
func tidy(text string) string {
	inString := false
	for i := 0; i < len(text); i++ {
		switch text[i] {
		case '"':
			inString = !inString
		case '\\':
			size := escapeSize(text[i:])
			if i+size > len(text) {
				return text[:i]
			}
			if size == 12 {
				size = 6 // the second half is checked in its turn
			}
			i += size - 1
		}
	}
	if number := strings.TrimRight(text, "0123456789+-.eE"); !inString && strings.ContainsAny(text[len(number):], "0123456789") {
		return number
	}
	return text
}
