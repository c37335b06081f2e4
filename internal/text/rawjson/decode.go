package rawjson

import (
	"errors"
	"io"
	"strconv"
)

// Decode returns what json.Unmarshal stores in an any, and whether that would succeed. It reads the JSON only once.
func Decode(data []byte) (any, bool) {
	return decode(data, func(scalar []byte) (any, bool) {
		switch scalar[0] {
		case '"':
			return Text(scalar), true
		case 't', 'f':
			return scalar[0] == 't', true
		case 'n':
			return nil, true
		}
		number, err := strconv.ParseFloat(string(scalar), 64)
		return number, err == nil
	})
}

// decode returns JSON as maps and slices. convert is given each other value, as a slice of data.
func decode(data []byte, convert func(scalar []byte) (any, bool)) (any, bool) {
	d := newDecoder(data)
	defer d.release()
	value, ok := d.tree(data, convert)
	_, err := d.ReadToken()
	return value, ok && errors.Is(err, io.EOF)
}

func (d *decoder) tree(data []byte, convert func(scalar []byte) (any, bool)) (any, bool) {
	kind := d.PeekKind()
	if kind != '{' && kind != '[' {
		if scalar := d.next(data); scalar != nil {
			return convert(scalar)
		}
		return nil, false
	}
	_, err := d.ReadToken() // it fails if the JSON nests too deeply
	ok := err == nil
	var container any
	if kind == '{' {
		members := map[string]any{}
		for ok && d.PeekKind() == '"' {
			name := d.next(data)
			if name == nil {
				return nil, false
			}
			members[Text(name)], ok = d.tree(data, convert)
		}
		container = members
	} else {
		elements := []any{}
		for ok && d.PeekKind() != ']' {
			var element any
			element, ok = d.tree(data, convert)
			elements = append(elements, element)
		}
		container = elements
	}
	_, err = d.ReadToken()
	return container, ok && err == nil
}
