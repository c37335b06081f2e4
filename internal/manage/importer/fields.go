package importer

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"

	"github.com/mcprt/mcprt/internal/text/rawjson"
)

// fields reads an object whose keys each client spells in its own way. A getter takes
// keys in lower case and without separators, and notes a value of the wrong type.
type fields struct {
	members rawjson.Object
	byKey   map[string]int
	used    map[int]bool
	wrong   []string // the keys, as they are written
}

var separators = strings.NewReplacer("_", "", "-", "")

func fold(key string) string { return strings.ToLower(separators.Replace(key)) }

func newFields(value json.RawMessage) *fields {
	f := &fields{members: object(value), byKey: map[string]int{}, used: map[int]bool{}}
	for i, member := range f.members {
		if string(member.Value) != "null" {
			f.byKey[fold(member.Name)] = i
		}
	}
	return f
}

// peek returns the value of key, or nil, without marking the key as read.
func (f *fields) peek(key string) json.RawMessage {
	if i, ok := f.byKey[key]; ok {
		return f.members[i].Value
	}
	return nil
}

// get decodes the value of the first key that is present.
func get[T any](f *fields, decode func(json.RawMessage) (T, bool), keys ...string) (value T, found bool) {
	for _, key := range keys {
		if i, ok := f.byKey[key]; ok {
			f.used[i] = true
			value, found = decode(f.members[i].Value)
			if !found {
				f.wrong = append(f.wrong, f.members[i].Name)
			}
			break
		}
	}
	return value, found
}

func (f *fields) text(keys ...string) string {
	text, _ := get(f, scalar, keys...)
	return text
}

// texts returns nil only if the key is absent or wrong.
func (f *fields) texts(keys ...string) []string {
	texts, _ := get(f, scalars, keys...)
	return texts
}

func (f *fields) table(keys ...string) map[string]string {
	table := map[string]string{}
	get(f, func(value json.RawMessage) (map[string]string, bool) {
		sound := rawjson.IsObject(value) || isEmpty(value)
		for _, member := range object(value) {
			if text, ok := scalar(member.Value); ok {
				table[member.Name] = text
			} else if string(member.Value) != "null" {
				sound = false
			}
		}
		return table, sound
	}, keys...)
	return table
}

func (f *fields) bool(key string, absent bool) bool {
	value, found := get(f, func(value json.RawMessage) (bool, bool) {
		text, _ := scalar(value)
		return strings.EqualFold(text, "true"), strings.EqualFold(text, "true") || strings.EqualFold(text, "false")
	}, key)
	return value || !found && absent
}

// raw returns the value of key, or nil.
func (f *fields) raw(key string) json.RawMessage {
	value, _ := get(f, func(value json.RawMessage) (json.RawMessage, bool) { return value, true }, key)
	return value
}

// unread returns the members that no getter asked for.
func (f *fields) unread() rawjson.Object {
	var rest rawjson.Object
	for i, member := range f.members {
		if !f.used[i] && string(member.Value) != "null" {
			rest = append(rest, member)
		}
	}
	return rest
}

// scalar returns a string's content, or a number or a boolean as it is written.
func scalar(value json.RawMessage) (string, bool) {
	switch {
	case len(value) == 0 || strings.IndexByte("{[n", value[0]) >= 0:
		return "", false
	case value[0] == '"':
		return rawjson.Text(value), true
	}
	return string(value), true
}

func scalars(value json.RawMessage) ([]string, bool) {
	var items []json.RawMessage
	if json.Unmarshal(value, &items) != nil {
		return nil, false
	}
	texts := make([]string, len(items))
	for i, item := range items {
		text, ok := scalar(item)
		if !ok {
			return nil, false
		}
		texts[i] = text
	}
	return texts, true
}

// isEmpty reports whether a value is null, false or empty, as generated values often are.
func isEmpty(value json.RawMessage) bool {
	return slices.Contains([]string{"null", "false", `""`, "[]", "{}"}, string(bytes.Join(bytes.Fields(value), nil)))
}
