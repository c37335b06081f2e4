package schema

import (
	"bytes"
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"github.com/mcprt/mcprt/internal/text/rawjson"
)

// Mend returns a schema in a form that the APIs of Anthropic, OpenAI and Gemini take. Each
// refuses a whole request if it dislikes the schema of any one tool.
//
// The result accepts every call that the original does, under the new names of any arguments
// that were renamed. It is the original's own text if that needs no change.
func Mend(raw json.RawMessage) json.RawMessage { return mend(raw).schema }

type mended struct {
	schema json.RawMessage
	// ownNames holds the server's name for each argument that was renamed.
	ownNames map[string]string
	// gaveUp is true if only the type and the properties of the root have been seen to.
	gaveUp bool
}

func mend(raw json.RawMessage) mended {
	if len(raw) <= maxSize && rawjson.Depth(raw) <= maxDepth {
		work := min(64*len(raw)+4<<10, 16*maxSize)
		m := &mender{original: raw, work: work}
		result := m.pass()
		if m.changed && m.work >= 0 { // some changes call for others, in parts that the first pass had left behind
			m = &mender{original: raw, work: work, movesTargets: true, dropsInverting: m.loosened}
			result = m.pass()
		}
		if m.work >= 0 {
			return result
		}
	}
	root := new(mender).edit(raw)
	root.makeObject()
	return mended{schema: root.json(), gaveUp: true}
}

// Restore gives the arguments that [Mend] renamed the names that the server knows.
func (s *Schema) Restore(arguments json.RawMessage) json.RawMessage {
	ownNames := s.ownNames()
	if len(ownNames) == 0 {
		return arguments
	}
	members, _ := rawjson.Parse(arguments) // they are valid
	given := map[string]bool{}
	for _, member := range members {
		given[member.Name] = true
	}
	for i, member := range members {
		if own, renamed := ownNames[member.Name]; renamed && !given[own] {
			members[i].Name = own
		}
	}
	return members.JSON()
}

// Flaw says why a model API may refuse a schema even after [Mend], or returns "".
func Flaw(raw json.RawMessage) string {
	result := mend(raw)
	if result.gaveUp {
		return "is too large or too deep to be mended"
	}
	if types := Parse(raw).root.types(); len(types) > 0 && !slices.Contains(types, "object") {
		return "is not that of an object, so a model is not told what to send"
	}
	if s := Parse(result.schema); s.walk().isRecursive(s.root, map[string]bool{}) {
		return "contains itself, which Gemini may refuse"
	}
	return ""
}

// isRecursive reports whether a reference below n leads back to itself. open holds true
// for each reference that is being followed, and false for each that has been.
func (w *walk) isRecursive(n node, open map[string]bool) bool {
	if !w.step(n, 0) {
		return false
	}
	if ref, ok := n["$ref"].(string); ok {
		following, seen := open[ref]
		if !seen {
			target, _ := w.resolve(ref)
			open[ref] = true
			following = w.isRecursive(asNode(target), open)
			open[ref] = false
		}
		if following {
			return true
		}
	}
	applied := slices.Concat(forSameValue, forItems, forMembers, []string{"properties", "patternProperties"})
	return slices.ContainsFunc(n.subschemas(applied...), func(inner node) bool { return w.isRecursive(inner, open) })
}

// A mender makes one pass over a schema. It works on the text, to keep numbers and the order of keys.
type mender struct {
	original json.RawMessage
	work     int // the bytes that it may yet read, counting each time that it reads them

	// changed is true once anything has changed, and loosened once a rule below the root has been dropped.
	changed, loosened bool
	// movesTargets copies what a reference points at to $defs, since its place may change.
	movesTargets bool
	// dropsInverting drops the keywords under which a looser rule can make a stricter schema.
	dropsInverting bool

	targets rawjson.Object            // the new name and the original text of each target to copy
	moved   map[string]int            // by reference, its place in targets
	parsed  map[string]rawjson.Object // by pointer, what resolve has read
}

func (m *mender) pass() mended {
	root := m.edit(m.original)
	notes := m.flatten(root)
	root.makeObject()
	m.mendKeywords(root)
	root.note(notes...)
	ownNames := root.rename()

	definitions := m.edit(root.Get("$defs"))
	for i := 0; i < len(m.targets) && m.work >= 0; i++ { // a target may refer to more
		target := m.subschema(m.withoutDefinitions(m.targets[i].Value))
		definitions.Object = append(definitions.Object, rawjson.Member{Name: m.targets[i].Name, Value: target})
	}
	if len(m.targets) > 0 {
		root.set("$defs", definitions.JSON())
	}
	return mended{schema: root.json(), ownNames: ownNames}
}

// withoutDefinitions returns a schema without the keywords that a copy of it must not repeat.
func (m *mender) withoutDefinitions(schema json.RawMessage) json.RawMessage {
	if !rawjson.IsObject(schema) {
		return schema
	}
	e := m.edit(schema)
	e.remove("$defs", "definitions", "$schema", "$id", "$anchor")
	return e.json()
}

// reference returns what a $ref is to say, or nil if it points at nothing in the schema.
func (m *mender) reference(value json.RawMessage) json.RawMessage {
	ref := rawjson.Text(value)
	if m.isAnchor(ref) {
		return value
	}
	target := m.resolve(ref)
	if !isSchema(target) {
		return nil
	}
	steps := strings.Split(ref, "/")
	if !m.movesTargets || len(steps) == 3 && (steps[1] == "$defs" || steps[1] == "definitions") {
		return value
	}
	if _, moved := m.moved[ref]; !moved {
		name := "ref" + strconv.Itoa(len(m.targets)+1)
		for m.resolve("#/$defs/"+name) != nil {
			name += "_"
		}
		if m.moved == nil {
			m.moved = map[string]int{}
		}
		m.moved[ref], m.targets = len(m.targets), append(m.targets, rawjson.Member{Name: name, Value: target})
	}
	return rawjson.String("#/$defs/" + m.targets[m.moved[ref]].Name)
}

// isAnchor reports whether a reference names an anchor in $defs, where nothing is moved.
func (m *mender) isAnchor(ref string) bool {
	name, local := strings.CutPrefix(ref, "#")
	if !local || name == "" || name[0] == '/' || m.work < 0 {
		return false
	}
	definitions := m.resolve("#/$defs")
	m.work -= len(definitions)
	return bytes.Contains(rawjson.Compact(definitions), rawjson.AppendString([]byte(`"$anchor":`), name))
}

// resolve returns the text that a JSON Pointer names in the original schema, or nil.
func (m *mender) resolve(ref string) json.RawMessage {
	steps, ok := pointerSteps(ref)
	if !ok {
		return nil
	}
	if m.parsed == nil {
		m.parsed = map[string]rawjson.Object{}
	}
	at, path := m.original, ""
	for _, step := range steps {
		members, known := m.parsed[path]
		if !known && m.work >= 0 {
			members = m.edit(at).Object
			for i, item := range elements(at) {
				members = append(members, rawjson.Member{Name: strconv.Itoa(i), Value: item})
			}
			m.parsed[path] = members
		}
		m.work -= len(members) + len(path)
		at, path = members.Get(pointerEscapes.Replace(step)), path+"/"+step
		if at == nil {
			break
		}
	}
	return at
}

func elements(list json.RawMessage) (items []json.RawMessage) {
	for item := range rawjson.Elements(list) {
		items = append(items, item)
	}
	return items
}

func isSchema(value json.RawMessage) bool {
	return rawjson.IsObject(value) || string(value) == "true" || string(value) == "false"
}
