package textfile

import "bytes"

// SyntaxHint returns the fix for a syntax error on a line, counted from 1, that holds
// what a word processor or a web page puts in place of plain punctuation. For any
// other line it returns otherwise.
func SyntaxHint(text []byte, number int, otherwise string) string {
	for line := range bytes.Lines(text) {
		switch number--; {
		case number != 0:
		case hasBare(line, "“”„‘’«»"):
			return `that line has curly quotes; write straight ones, as in "text"`
		case hasBare(line, "\u00A0\u2007\u202F\u3000\u200B\u2060"+byteOrderMark):
			return "that line has a no-break or invisible space; type the line again"
		case bytes.HasPrefix(line, []byte("```")):
			return "remove the lines with ```, which are Markdown's"
		}
	}
	return otherwise
}

// hasBare reports whether one of the characters stands outside closed double quotes,
// within which it would be ordinary text.
func hasBare(line []byte, characters string) bool {
	for {
		before, rest, _ := bytes.Cut(line, []byte(`"`))
		_, after, closed := bytes.Cut(rest, []byte(`"`))
		if !closed {
			return bytes.ContainsAny(line, characters)
		} else if bytes.ContainsAny(before, characters) {
			return true
		}
		line = after
	}
}
