package guest

import (
	"bytes"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"
)

// The functions here take an offset into JSON text and return a later one,
// which is never past its end.

func isSpace(c byte) bool { return c == ' ' || c == '\n' || c == '\t' || c == '\r' }

func skipSpace(j JSON, i int) int {
	for i < len(j) && isSpace(j[i]) {
		i++
	}
	return i
}

func skipSeparator(j JSON, i int) int {
	if i = skipSpace(j, i); i < len(j) && (j[i] == ',' || j[i] == ':') {
		i = skipSpace(j, i+1)
	}
	return i
}

// stringEnd skips the string that opens at i.
func stringEnd(j JSON, i int) int {
	for i++; i < len(j); i++ {
		switch j[i] {
		case '\\':
			i++
		case '"':
			return i + 1
		}
	}
	return len(j)
}

// valueEnd skips the value that starts at i.
func valueEnd(j JSON, i int) int {
	if i < len(j) && j[i] == '"' {
		return stringEnd(j, i)
	}
	for depth := 0; i < len(j); i++ {
		switch c := j[i]; c {
		case '"':
			i = stringEnd(j, i) - 1
		case '{', '[':
			depth++
		case '}', ']':
			if depth--; depth <= 0 {
				return i + depth + 1
			}
		default:
			if depth == 0 && (c == ',' || isSpace(c)) {
				return i
			}
		}
	}
	return len(j)
}

// escapes maps the letter after a backslash to the byte that it stands for.
var escapes = [256]byte{'"': '"', '\\': '\\', '/': '/', 'b': '\b', 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t'}

// unquote returns a string's content. It is a slice of j if it has no escapes.
func (j JSON) unquote() []byte {
	if !j.isString() {
		return nil
	}
	j = j[1 : len(j)-1]
	if bytes.IndexByte(j, '\\') < 0 {
		return j
	}
	text := make([]byte, 0, len(j))
	for i := 0; i < len(j); i++ {
		if c := j[i]; c != '\\' || i+1 == len(j) {
			text = append(text, c)
		} else if r, ok := hexEscape(j, i); ok {
			i += len(`\u0000`) - 1
			if low, ok := hexEscape(j, i+1); ok && utf16.DecodeRune(r, low) != utf8.RuneError {
				r, i = utf16.DecodeRune(r, low), i+len(`\u0000`)
			}
			text = utf8.AppendRune(text, r)
		} else {
			i++
			text = append(text, escapes[j[i]])
		}
	}
	return text
}

// hexEscape reads the \uXXXX at i, if there is one.
func hexEscape(j JSON, i int) (rune, bool) {
	if i+6 > len(j) || j[i] != '\\' || j[i+1] != 'u' {
		return 0, false
	}
	n, err := strconv.ParseUint(string(j[i+2:i+6]), 16, 16)
	return rune(n), err == nil
}
