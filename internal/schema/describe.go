package schema

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/text/rawjson"
)

// A Parameter is one top-level argument, described for people.
type Parameter struct {
	Name     string
	Type     string // such as `integer | null` or `string[]`
	Required bool
	// Example is a value of the right type, as JSON.
	Example json.RawMessage
}

// Parameters returns the required parameters and then the others, each in the
// order in which the schema has them.
func (s *Schema) Parameters() []Parameter {
	schemas, required := map[string]node{}, map[string]bool{}
	w := s.walk()
	w.visit(s.root, true, 0, func(n node, certain bool) {
		for name, schema := range asNode(n["properties"]) {
			if schemas[name] == nil {
				schemas[name] = asNode(schema)
			}
		}
		for _, name := range n.strings("required") {
			required[name] = required[name] || certain
		}
	})

	// Decoding lost the order, so it is read from the text.
	position := map[string]int{}
	written := s.properties()
	for i, member := range written {
		position[member.Name] = i - len(written) // negative, so that parameters from subschemas come after these
	}
	names := slices.SortedFunc(maps.Keys(schemas), func(a, b string) int { return cmp.Or(position[a]-position[b], cmp.Compare(a, b)) })

	var first, rest []Parameter
	for _, name := range names {
		p := Parameter{Name: name, Required: required[name], Type: "any", Example: rawjson.String("...")}
		if forms := w.forms(schemas[name], 0); len(forms) > 0 {
			p.Type, p.Example = joinForms(forms), forms[0].example
		}
		if p.Required {
			first = append(first, p)
		} else {
			rest = append(rest, p)
		}
	}
	return append(first, rest...)
}

// Property returns the schema of a top-level property as it was written, or nil.
func (s *Schema) Property(name string) rawjson.Object {
	property, _ := rawjson.Parse(s.properties().Get(name))
	return property
}

func (s *Schema) properties() rawjson.Object {
	properties, _ := rawjson.Parse(rawjson.At(s.raw, "properties"))
	return properties
}

// A form is one of the things that a value may be.
type form struct {
	name    string
	example json.RawMessage
}

var examples = map[string]string{
	"string": `"..."`, "integer": "1", "number": "1", "boolean": "true", "array": "[]", "object": "{}", "null": "null",
}

// forms returns nothing if n allows anything.
func (w *walk) forms(n node, depth int) []form {
	const deepest = 8 // a type that contains itself has no end
	if n == nil || depth > deepest || !w.step(n, depth) {
		return nil
	}
	values := asList(n["enum"])
	if constant, ok := n["const"]; ok {
		values = []any{constant}
	}
	var forms []form
	for _, value := range values[:min(len(values), maxForms+1)] {
		text, _ := json.Marshal(value) // it was decoded from JSON
		forms = append(forms, form{fault.Excerpt(string(text), 40), text})
	}
	if forms != nil {
		return forms
	}
	for _, name := range n.types() {
		f := form{name, json.RawMessage(examples[name])}
		if name == "array" {
			if items := w.forms(asNode(n["items"]), depth+1); len(items) == 1 {
				f.name = items[0].name + "[]"
			} else if len(items) > 1 {
				f.name = "(" + joinForms(items) + ")[]"
			}
		}
		forms = append(forms, f)
	}
	if forms == nil {
		all, choices := w.parts(n)
		for _, part := range slices.Concat(append(choices, all)...) {
			forms = append(forms, w.forms(asNode(part), depth+1)...)
		}
	}
	return forms
}

const maxForms = 8

func joinForms(forms []form) string {
	var names []string
	for _, f := range forms {
		if slices.Contains(names, f.name) {
			continue
		}
		if len(names) == maxForms {
			names = append(names, "…")
			break
		}
		names = append(names, f.name)
	}
	return strings.Join(names, " | ")
}
