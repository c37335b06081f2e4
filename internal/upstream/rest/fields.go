package rest

import (
	"encoding/json"
	"net/url"
	"strconv"
	"strings"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/text/bytesize"
	"github.com/mcprt/mcprt/internal/text/rawjson"
)

// A field is one name and value of a query or a form.
type field struct {
	name, value string
	// written is the field as a query spelled it, or "". A cursor or a signature must go back unchanged.
	written string
	// file is set in place of value for a file in a multipart form.
	file rawjson.Object
}

// parseFields reads a query or a URL-encoded form.
func parseFields(query string) (fields []field) {
	for pair := range strings.SplitSeq(query, "&") {
		name, value, _ := strings.Cut(strings.ReplaceAll(pair, "+", " "), "=")
		if pair != "" {
			fields = append(fields, field{name: unescape(name), value: unescape(value), written: pair})
		}
	}
	return fields
}

func encodeFields(fields []field) string {
	pairs := make([]string, len(fields))
	for i, f := range fields {
		if f.written != "" {
			pairs[i] = strings.ReplaceAll(escape(f.written), ";", "%3B") // some servers start a new field at a semicolon
		} else {
			pairs[i] = strings.ReplaceAll(url.QueryEscape(f.name)+"="+url.QueryEscape(f.value), "+", "%20")
		}
	}
	return strings.Join(pairs, "&")
}

// A flattener turns a JSON object into fields.
type flattener struct {
	fields    []field
	withFiles bool
	size      int
	maxSize   int
}

// flatten returns the fields of an object. A list repeats its name, and a member of an inner
// object is name[key]. A null is left out. argument names the object in an error.
func (api API) flatten(argument string, object json.RawMessage, withFiles bool) ([]field, error) {
	const maxNesting = 16
	members, err := rawjson.Parse(object)
	if err != nil || rawjson.Depth(object) > maxNesting {
		return nil, invalid("give names and their values", "%s is not an object, or nests more than %d deep", argument, maxNesting)
	}
	f := flattener{withFiles: withFiles, maxSize: api.MaxSize}
	for _, m := range members {
		f.add(m.Name, m.Value)
	}
	if f.size > f.maxSize {
		return nil, api.tooLarge(argument)
	}
	return f.fields, nil
}

func (f *flattener) add(name string, value json.RawMessage) {
	f.size += len(name) // a long name may be repeated for every item of a long list
	switch {
	case f.size > f.maxSize || isAbsent(value):
	case value[0] == '[':
		i := 0
		for item := range rawjson.Elements(value) {
			if item[0] == '[' || item[0] == '{' && f.fileIn(item) == nil {
				f.add(name+"["+strconv.Itoa(i)+"]", item)
			} else {
				f.add(name, item)
			}
			i++
		}
	case value[0] != '{':
		f.fields = append(f.fields, field{name: name, value: scalarText(value)})
	case f.fileIn(value) != nil:
		f.fields = append(f.fields, field{name: name, file: f.fileIn(value)})
	default:
		members, _ := rawjson.Parse(value)
		for _, m := range members {
			f.add(name+"["+m.Name+"]", m.Value)
		}
	}
}

// fileIn returns the members of an object that stands for a file, or nil.
func (f *flattener) fileIn(object json.RawMessage) rawjson.Object {
	if !f.withFiles {
		return nil
	}
	if members, _ := rawjson.Parse(object); members.Get("filename") != nil {
		return members
	}
	return nil
}

func (api API) tooLarge(argument string) error {
	return fault.New(fault.Limit, "%s is over the max_message_size of %s", argument, bytesize.Size(api.MaxSize)).
		WithHint("send less, or raise the server's max_message_size")
}

func isAbsent(value json.RawMessage) bool { return len(value) == 0 || string(value) == "null" }

// scalarText returns a string's text, or any other value as it is written. A number thus stays exact.
func scalarText(value json.RawMessage) string {
	if value[0] == '"' {
		return rawjson.Text(value)
	}
	return string(value)
}

// fieldsAsJSON returns an object in which a repeated name has a list.
func fieldsAsJSON(fields []field) json.RawMessage {
	var object rawjson.Object
	values := map[string][]json.RawMessage{}
	for _, f := range fields {
		if values[f.name] == nil {
			object = append(object, rawjson.Member{Name: f.name, Value: rawjson.String(f.value)})
		}
		values[f.name] = append(values[f.name], rawjson.String(f.value))
	}
	for i, m := range object {
		if len(values[m.Name]) > 1 {
			object[i].Value = rawjson.Array(values[m.Name])
		}
	}
	return object.JSON()
}
