// Package textfile reads text as editors and shells save it: UTF-8 with or
// without a byte order mark, or UTF-16 as Windows PowerShell writes it.
package textfile

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"unicode/utf16"
	"unicode/utf8"
)

const byteOrderMark = "\uFEFF"

// An Encoding is how a file was saved. The zero value is plain UTF-8.
type Encoding struct {
	marked bool
	utf16  byteOrder // nil for UTF-8
}

type byteOrder interface {
	binary.ByteOrder
	binary.AppendByteOrder
}

// Decode returns data as UTF-8 without a byte order mark, and the encoding
// that restores it. Line ends are left alone.
func Decode(data []byte) ([]byte, Encoding, error) {
	var enc Encoding
	switch {
	case len(data) < 2:
	case data[0] == 0xFF && data[1] == 0xFE, data[0] != 0 && data[1] == 0:
		enc.utf16 = binary.LittleEndian
	case data[0] == 0xFE && data[1] == 0xFF, data[0] == 0 && data[1] != 0:
		enc.utf16 = binary.BigEndian
	}
	if enc.utf16 != nil {
		var err error
		if data, err = decodeUTF16(data, enc.utf16); err != nil {
			return nil, enc, err
		}
	}
	data, enc.marked = bytes.CutPrefix(data, []byte(byteOrderMark))
	number := 0
	for line := range bytes.Lines(data) {
		if number++; !utf8.Valid(line) {
			return nil, enc, fmt.Errorf("line %d is not UTF-8 text", number)
		}
	}
	return data, enc, nil
}

// decodeUTF16 refuses what only starts as UTF-16 does, such as UTF-32 or binary data.
func decodeUTF16(data []byte, order byteOrder) ([]byte, error) {
	if len(data)%2 != 0 {
		return nil, errors.New("it looks like UTF-16 but ends in the middle of a character")
	}
	text := make([]byte, 0, len(data)/2)
	for ; len(data) > 0; data = data[2:] {
		r := rune(order.Uint16(data))
		if utf16.IsSurrogate(r) && len(data) > 2 {
			if pair := utf16.DecodeRune(r, rune(order.Uint16(data[2:]))); pair != utf8.RuneError {
				r, data = pair, data[2:]
			}
		}
		if r == 0 || utf16.IsSurrogate(r) {
			return nil, fmt.Errorf("line %d is neither UTF-8 nor UTF-16 text", 1+bytes.Count(text, []byte("\n")))
		}
		text = utf8.AppendRune(text, r)
	}
	return text, nil
}

// Encode is the inverse of [Decode].
func (e Encoding) Encode(text []byte) []byte {
	if e.marked {
		text = append([]byte(byteOrderMark), text...)
	}
	if e.utf16 == nil {
		return text
	}
	var data []byte
	for _, unit := range utf16.Encode([]rune(string(text))) {
		data = e.utf16.AppendUint16(data, unit)
	}
	return data
}
