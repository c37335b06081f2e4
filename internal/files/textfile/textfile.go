// Package textfile reads text as editors and shells save it: UTF-8, or UTF-16 with a
// byte order mark, as Windows PowerShell writes it.
package textfile

import (
	"bytes"
	"fmt"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Decode returns data as UTF-8 without a byte order mark. Line ends are left alone.
// It refuses data that it could only misread, and the error names the line.
func Decode(data []byte) ([]byte, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, err
	}
	number := 0
	for line := range bytes.Lines(text) {
		number++
		// UTF-32, and UTF-16 without a mark, would pass for text that is full of zero bytes.
		if !utf8.Valid(line) || bytes.IndexByte(line, 0) >= 0 {
			return nil, fmt.Errorf("line %d is not UTF-8 text", number)
		}
	}
	// The library replaces damaged UTF-16 with U+FFFD, and reports nothing.
	if before, _, found := bytes.Cut(text, []byte("\uFFFD")); found && !bytes.Equal(EncodeLike(data, text), data) {
		return nil, fmt.Errorf("line %d is not valid UTF-16 text", 1+bytes.Count(before, []byte("\n")))
	}
	return text, nil
}

// EncodeLike returns text with the encoding and the byte order mark of the file original.
func EncodeLike(original, text []byte) []byte {
	for mark, marked := range map[string]encoding.Encoding{
		"\xEF\xBB\xBF": unicode.UTF8,
		"\xFF\xFE":     unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM),
		"\xFE\xFF":     unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM),
	} {
		if bytes.HasPrefix(original, []byte(mark)) {
			data, _ := marked.NewEncoder().Bytes(text) // all of these can encode any text
			return append([]byte(mark), data...)
		}
	}
	return text
}
