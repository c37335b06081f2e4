package rawjson

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"unicode/utf8"
)

// Results are large, and each crosses the host several times. This scanner
// accepts what encoding/json does, several times faster, and copies nothing.

const maxDepth = 10_000 // as in encoding/json

// Valid reports whether data is one JSON value.
func Valid(data []byte) bool {
	end := skipValue(data, 0, 0)
	return end >= 0 && skipSpace(data, end) == len(data)
}

var errNotObject = errors.New("not a valid JSON object")

// Parse splits an object into its members, whose values are slices of data.
// With an error it also returns the members that came before the fault.
func Parse(data []byte) (Object, error) {
	var object Object
	err := Scan(data, func(m Member) bool {
		object = append(object, m)
		return true
	})
	return object, err
}

// Scan is [Parse] for a caller that keeps few of the members. It is an error
// for visit to return false.
func Scan(data []byte, visit func(Member) bool) error {
	start := skipSpace(data, 0)
	if start == len(data) || data[start] != '{' {
		return errNotObject
	}
	end := skipContainer(data, start, 1, func(name, value []byte) bool {
		return visit(Member{Text(name), slices.Clip(value)})
	})
	if end < 0 || skipSpace(data, end) != len(data) {
		return errNotObject
	}
	return nil
}

// Text returns the content of a valid JSON string, and "" for any other value.
func Text(value []byte) string {
	if len(value) < 2 || value[0] != '"' {
		return ""
	}
	if bytes.IndexByte(value, '\\') < 0 && utf8.Valid(value) {
		return string(value[1 : len(value)-1])
	}
	var text string
	_ = json.Unmarshal(value, &text) // it is valid
	return text
}

// Each function below returns the offset after what it skips, or -1.

func skipSpace(data []byte, i int) int {
	for i < len(data) && data[i] <= ' ' && (data[i] == ' ' || data[i] == '\n' || data[i] == '\t' || data[i] == '\r') {
		i++
	}
	return i
}

func skipValue(data []byte, i, depth int) int {
	if i = skipSpace(data, i); i == len(data) {
		return -1
	}
	word := "null"
	switch data[i] {
	case '"':
		return skipString(data, i)
	case '{', '[':
		return skipContainer(data, i, depth+1, nil)
	case 't':
		word = "true"
	case 'f':
		word = "false"
	case 'n':
	default:
		return skipNumber(data, i)
	}
	if string(data[i:min(len(data), i+len(word))]) != word {
		return -1
	}
	return i + len(word)
}

func skipContainer(data []byte, i, depth int, visit func(name, value []byte) bool) int {
	closer := data[i] + 2 // in ASCII, for both kinds
	if i = skipSpace(data, i+1); depth > maxDepth || i == len(data) {
		return -1
	} else if data[i] == closer {
		return i + 1
	}
	for {
		var name []byte
		if closer == '}' {
			end := skipString(data, i)
			if end < 0 {
				return -1
			}
			if name, i = data[i:end], skipSpace(data, end); i == len(data) || data[i] != ':' {
				return -1
			}
			i = skipSpace(data, i+1)
		}
		end := skipValue(data, i, depth)
		if end < 0 || visit != nil && !visit(name, data[i:end]) {
			return -1
		}
		switch i = skipSpace(data, end); {
		case i < len(data) && data[i] == closer:
			return i + 1
		case i == len(data) || data[i] != ',':
			return -1
		}
		i = skipSpace(data, i+1)
	}
}

func skipString(data []byte, i int) int {
	if i == len(data) || data[i] != '"' {
		return -1
	}
	for i++; i < len(data); i++ {
		for i+8 < len(data) && ordinary(binary.LittleEndian.Uint64(data[i:])) {
			i += 8
		}
		for i+1 < len(data) && data[i] >= ' ' && data[i] != '"' && data[i] != '\\' {
			i++
		}
		switch c := data[i]; {
		case c == '"':
			return i + 1
		case c != '\\' || i+1 == len(data):
			return -1
		case data[i+1] == 'u' && i+6 <= len(data) && len(bytes.TrimLeft(data[i+2:i+6], "0123456789abcdefABCDEF")) == 0:
			i += 5
		case data[i+1] == '"' || strings.IndexByte(`\/bfnrt`, data[i+1]) >= 0:
			i++
		default:
			return -1
		}
	}
	return -1
}

// ordinary reports whether none of eight bytes is a quote, a backslash or a
// control character. Subtracting sets the top bit of a byte that is too small.
func ordinary(word uint64) bool {
	const ones, tops = 0x0101010101010101, 0x8080808080808080
	return ((word-ones*' ')|((word^ones*'"')-ones)|((word^ones*'\\')-ones))&^word&tops == 0
}

func skipNumber(data []byte, i int) int {
	next := func(one, other byte) bool { return i >= 0 && i < len(data) && (data[i] == one || data[i] == other) }
	if next('-', '-') {
		i++
	}
	if next('0', '0') {
		i++
	} else {
		i = skipDigits(data, i)
	}
	if next('.', '.') {
		i = skipDigits(data, i+1)
	}
	if next('e', 'E') {
		if i++; next('+', '-') {
			i++
		}
		i = skipDigits(data, i)
	}
	return i
}

func skipDigits(data []byte, start int) int {
	i := start
	for i < len(data) && data[i]-'0' <= 9 {
		i++
	}
	if i == start {
		return -1
	}
	return i
}
