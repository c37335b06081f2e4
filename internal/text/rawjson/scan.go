package rawjson

import (
	"bytes"
	"errors"
	"io"
	"iter"
	"sync"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// lenient makes jsontext accept the same JSON as encoding/json does.
var lenient = []jsontext.Options{jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)}

// A decoder reads JSON in place. Decoders are pooled, since one call scans many small objects.
type decoder struct {
	jsontext.Decoder
	input bytes.Buffer // jsontext copies from any other reader
}

var decoders = sync.Pool{New: func() any { return new(decoder) }}

func newDecoder(data []byte) *decoder {
	d := decoders.Get().(*decoder)
	d.input = *bytes.NewBuffer(data)
	d.Reset(&d.input, lenient...)
	return d
}

// release returns d to the pool, without its reference to the input.
func (d *decoder) release() {
	d.input = bytes.Buffer{}
	d.Reset(&d.input)
	decoders.Put(d)
}

// next reads a value and returns it as a slice of data, or returns nil if no valid value comes next.
func (d *decoder) next(data []byte) []byte {
	value, err := d.ReadValue()
	if err != nil {
		return nil
	}
	end := int(d.InputOffset())
	return data[end-len(value) : end : end]
}

// Valid reports whether data is one JSON value.
func Valid(data []byte) bool { return jsontext.Value(data).IsValid(lenient...) }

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
func Scan(data []byte, visit func(Member) bool) error { return ScanNested(data, "", nil, visit) }

// ScanNested is [Scan] that reads two levels in one pass. If the member with the given name is an
// object, visitInner sees that object's members, and then visit sees the whole member.
func ScanNested(data []byte, name string, visitInner, visit func(Member) bool) error {
	if !IsObject(data) {
		return errNotObject
	}
	d := newDecoder(data)
	defer d.release()
	if d.object(data, name, visitInner, visit) == nil {
		return errNotObject
	}
	if _, err := d.ReadToken(); !errors.Is(err, io.EOF) {
		return errNotObject
	}
	return nil
}

// object reads an object, and visits its members as [ScanNested] does. It returns the object
// as a slice of data, or nil if the object is not valid or a visit returned false.
func (d *decoder) object(data []byte, inner string, visitInner, visit func(Member) bool) []byte {
	_, _ = d.ReadToken() // the opening brace
	start := d.InputOffset() - 1
	for d.PeekKind() == '"' {
		name := d.next(data)
		m := Member{Name: Text(name)}
		if visitInner != nil && m.Name == inner && d.PeekKind() == '{' {
			m.Value = d.object(data, "", nil, visitInner)
		} else {
			m.Value = d.next(data)
		}
		if name == nil || m.Value == nil || !visit(m) {
			return nil
		}
	}
	if _, err := d.ReadToken(); err != nil {
		return nil
	}
	return data[start:d.InputOffset():d.InputOffset()]
}

// Elements yields the elements of a valid JSON array, as slices of data. Any other value has none.
func Elements(data []byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		d := newDecoder(data)
		defer d.release()
		if first, _ := d.ReadToken(); first.Kind() != '[' {
			return
		}
		for d.PeekKind() != ']' {
			if element := d.next(data); element == nil || !yield(element) {
				return
			}
		}
	}
}

// A Token is a bracket, a string, a number or a literal. Commas and colons are not tokens.
type Token struct {
	Start, End int  // offsets in the JSON
	Kind       byte // the token's first byte
	IsName     bool // the token is a member's name
}

// Tokens yields the tokens of JSON. It stops at the first fault.
func Tokens(data []byte) iter.Seq[Token] {
	return func(yield func(Token) bool) {
		d := newDecoder(data)
		defer d.release()
		for start := 0; ; start = int(d.InputOffset()) {
			if _, err := d.ReadToken(); err != nil {
				return
			}
			for data[start] <= ' ' || data[start] == ',' || data[start] == ':' {
				start++
			}
			container, count := d.StackIndex(d.StackDepth()) // count includes names and values
			if !yield(Token{start, int(d.InputOffset()), data[start], container == '{' && count%2 == 1 && data[start] == '"'}) {
				return
			}
		}
	}
}

// Text returns the content of a valid JSON string, and "" for any other value.
func Text(value []byte) string {
	if len(value) < 2 || value[0] != '"' {
		return ""
	}
	if bytes.IndexByte(value, '\\') < 0 && utf8.Valid(value) {
		return string(value[1 : len(value)-1])
	}
	text, _ := jsontext.AppendUnquote(make([]byte, 0, len(value)), value) // invalid UTF-8 becomes U+FFFD
	return string(text)
}
