// Package rawjson takes JSON objects apart and puts them together without
// changing a number, a string or the order of keys.
package rawjson

import (
	"bytes"
	"encoding/json"
	"slices"
)

// A Member is one key of an object and its value.
type Member struct {
	Name  string
	Value json.RawMessage
}

// An Object is a JSON object's members, in order.
type Object []Member

// IsObject reports whether valid JSON is an object.
func IsObject(data []byte) bool {
	return bytes.HasPrefix(bytes.TrimLeft(data, " \t\r\n"), []byte("{"))
}

// Get returns the value of the first member with the given name, or nil.
func (o Object) Get(name string) json.RawMessage {
	for _, member := range o {
		if member.Name == name {
			return member.Value
		}
	}
	return nil
}

// With returns a copy of o in which the name has the value. A new member comes last.
func (o Object) With(name string, value json.RawMessage) Object {
	at := slices.IndexFunc(o, func(m Member) bool { return m.Name == name })
	if at < 0 {
		at = len(o)
	}
	return slices.Insert(o.Without(name), at, Member{name, value})
}

// Without returns a copy of o that lacks the names.
func (o Object) Without(names ...string) Object {
	return slices.DeleteFunc(slices.Clone(o), func(m Member) bool { return slices.Contains(names, m.Name) })
}

// At returns the value at the end of a path of names in nested objects, or nil.
func At(data []byte, path ...string) json.RawMessage {
	for _, name := range path {
		members, _ := Parse(data)
		data = members.Get(name)
	}
	return data
}

// JSON encodes the object.
func (o Object) JSON() json.RawMessage {
	size := len("{}")
	for _, member := range o {
		size += len(member.Name) + len(`"":,`) + len(member.Value)
	}
	data := append(make([]byte, 0, size), '{')
	for i, member := range o {
		if i > 0 {
			data = append(data, ',')
		}
		data = AppendString(data, member.Name)
		data = append(data, ':')
		data = append(data, member.Value...)
	}
	return append(data, '}')
}

// Array encodes values as a JSON array.
func Array(values []json.RawMessage) json.RawMessage {
	data := []byte{'['}
	for i, value := range values {
		if i > 0 {
			data = append(data, ',')
		}
		data = append(data, value...)
	}
	return append(data, ']')
}

// String encodes text as a JSON string.
func String(text string) json.RawMessage { return AppendString(nil, text) }

// AppendString appends text as a JSON string.
func AppendString(data []byte, text string) []byte {
	for i := range len(text) {
		if c := text[i]; c < ' ' || c > '~' || c == '"' || c == '\\' {
			quoted, _ := Marshal(text) // a string always encodes
			return append(data, quoted...)
		}
	}
	return append(append(append(data, '"'), text...), '"')
}

// Marshal is json.Marshal without its escaping of <, > and &, which would also
// change any raw JSON inside value.
func Marshal(value any) (json.RawMessage, error) {
	var data bytes.Buffer
	enc := json.NewEncoder(&data)
	enc.SetEscapeHTML(false)
	err := enc.Encode(value)
	return bytes.TrimSuffix(data.Bytes(), []byte("\n")), err
}

// Indent returns JSON with one value on each line. Each level adds to every line below it, so JSON
// that nests very deeply is returned as it is. So is anything that is not JSON.
func Indent(data []byte) []byte {
	const deepest = 64
	var indented bytes.Buffer
	if Depth(data) > deepest || json.Indent(&indented, data, "", "  ") != nil {
		return data
	}
	return indented.Bytes()
}

// StringEnd returns the offset just past the string that opens at data[start],
// or len(data) if it never closes.
func StringEnd[T ~string | ~[]byte](data T, start int) int {
	for i := start + 1; i < len(data); i++ {
		switch data[i] {
		case '\\':
			i++
		case '"':
			return i + 1
		}
	}
	return len(data)
}

// Depth returns how deeply the arrays and objects of valid JSON nest.
func Depth(data []byte) int {
	depth, deepest := 0, 0
	for i := 0; i < len(data); i++ {
		switch data[i] {
		case '"':
			i = StringEnd(data, i) - 1
		case '{', '[':
			depth++
			deepest = max(deepest, depth)
		case '}', ']':
			depth--
		}
	}
	return deepest
}

// Compact returns valid JSON without the space between its tokens. It makes no copy if
// there is none. It is faster than jsontext's Compact, which validates the JSON again.
func Compact(data []byte) []byte {
	var compact []byte
	from := 0
	for i := 0; i < len(data); i++ {
		if data[i] == '"' {
			i = StringEnd(data, i) - 1
		} else if data[i] <= ' ' {
			compact, from = append(slices.Grow(compact, len(data)-from), data[from:i]...), i+1
		}
	}
	if from == 0 {
		return slices.Clip(data)
	}
	return append(compact, data[from:]...)
}
