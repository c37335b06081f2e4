// Package rawjson takes JSON objects apart and puts them together without
// changing a number, a string or the order of keys.
package rawjson

import (
	"bytes"
	"encoding/json"
	"errors"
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

// Parse splits an object into its members. With an error it also returns the
// members that came before the fault.
func Parse(data []byte) (Object, error) {
	dec := json.NewDecoder(bytes.NewReader(data))
	if open, err := dec.Token(); err != nil || open != json.Delim('{') {
		return nil, errors.New("not a JSON object")
	}
	var object Object
	for dec.More() {
		key, err := dec.Token()
		if err != nil {
			return object, err
		}
		name, _ := key.(string)
		var value json.RawMessage
		if err := dec.Decode(&value); err != nil {
			return object, err
		}
		object = append(object, Member{name, value})
	}
	_, err := dec.Token()
	return object, err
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

// JSON encodes the object.
func (o Object) JSON() json.RawMessage {
	data := []byte{'{'}
	for i, member := range o {
		if i > 0 {
			data = append(data, ',')
		}
		data = append(data, String(member.Name)...)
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
func String(text string) json.RawMessage {
	data, _ := Marshal(text) // a string always encodes
	return data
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

// StringEnd returns the offset just past the string that opens at data[start],
// or len(data) if it never closes.
func StringEnd(data []byte, start int) int {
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
