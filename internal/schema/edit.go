package schema

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/mcprt/mcprt/internal/text/rawjson"
)

// An edit is a JSON object that is being changed. It keeps its text until it is.
type edit struct {
	rawjson.Object
	mender *mender
	text   json.RawMessage // nil once it has changed
}

// edit reads an object. Any other value counts as an empty object.
func (m *mender) edit(value json.RawMessage) *edit {
	m.work -= len(value)
	members, err := rawjson.Parse(value)
	if err != nil {
		return &edit{mender: m}
	}
	return &edit{members, m, value}
}

func (e *edit) json() json.RawMessage {
	if e.text == nil {
		return e.JSON()
	}
	return e.text
}

func (e *edit) touch() { e.text, e.mender.changed = nil, true }

func (e *edit) set(name string, value json.RawMessage) {
	i := slices.IndexFunc(e.Object, func(m rawjson.Member) bool { return m.Name == name })
	if i < 0 {
		i, e.Object = len(e.Object), append(e.Object, rawjson.Member{Name: name})
	}
	e.replace(i, value)
}

func (e *edit) replace(i int, value json.RawMessage) {
	if string(e.Object[i].Value) != string(value) {
		e.Object[i].Value = value
		e.touch()
	}
}

func (e *edit) remove(names ...string) {
	e.removeFunc(func(m rawjson.Member) bool { return slices.Contains(names, m.Name) })
}

func (e *edit) removeFunc(unwanted func(rawjson.Member) bool) {
	before := len(e.Object)
	e.Object = slices.DeleteFunc(e.Object, unwanted)
	if len(e.Object) < before {
		e.touch()
	}
}

// note adds sentences to a schema's description, for rules that the schema can no longer state.
func (e *edit) note(sentences ...string) {
	if len(sentences) > 0 {
		text := rawjson.Text(e.Get("description")) + "\n" + strings.Join(sentences, "\n")
		e.set("description", rawjson.String(strings.TrimSpace(text)))
	}
}
