package rest

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/japanese"
	"golang.org/x/text/encoding/korean"
	"golang.org/x/text/encoding/simplifiedchinese"
	"golang.org/x/text/encoding/traditionalchinese"
	"golang.org/x/text/encoding/unicode"

	"github.com/mcprt/mcprt/internal/fault"
)

// findCharset returns the encoding that a label names, or nil. Package htmlindex would
// do this, but it builds its maps whenever the program starts.
func findCharset(label string) encoding.Encoding {
	name := strings.Replace(bare(label), "cp125", "windows125", 1)
	switch name {
	case "", "utf8", "usascii", "ascii":
		return encoding.Nop
	case "latin1":
		return charmap.ISO8859_1
	case "utf16":
		return unicode.UTF16(unicode.BigEndian, unicode.UseBOM)
	case "utf16be":
		return unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)
	case "utf16le":
		return unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)
	case "gb2312":
		return simplifiedchinese.GBK
	case "sjis", "windows31j":
		return japanese.ShiftJIS
	}
	for _, known := range slices.Concat(charmap.All, japanese.All, korean.All, simplifiedchinese.All, traditionalchinese.All) {
		if bare(fmt.Sprint(known)) == name {
			return known
		}
	}
	return nil
}

func encodeText(text []byte, label string) ([]byte, error) {
	if charset := findCharset(label); charset != nil {
		if data, err := charset.NewEncoder().Bytes(text); err == nil {
			return data, nil
		}
	}
	return nil, invalid(`use UTF-8, or give the bytes with the encoding "base64"`, "body cannot be written in the charset %q", fault.Excerpt(label, 100))
}

// decodeText returns data as UTF-8. ok is false if that would lose anything, or if the data is hardly text.
func decodeText(data []byte, label string) (text []byte, ok bool) {
	if label == "" && (bytes.HasPrefix(data, []byte("\xFF\xFE")) || bytes.HasPrefix(data, []byte("\xFE\xFF"))) {
		label = "utf-16"
	}
	text = data
	if charset := findCharset(label); charset != nil && charset != encoding.Nop {
		decoded, err := charset.NewDecoder().Bytes(data)
		if err != nil || bytes.ContainsRune(decoded, utf8.RuneError) {
			return nil, false
		}
		text = decoded
	}
	controls := 0 // each takes six bytes in JSON
	for _, c := range text {
		if c < ' ' && c != '\t' && c != '\n' && c != '\r' {
			controls++
		}
	}
	return bytes.TrimPrefix(text, []byte("\uFEFF")), utf8.Valid(text) && controls <= 16+len(text)/8 && bytes.IndexByte(text, 0) < 0
}
