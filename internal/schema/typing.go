package schema

import (
	"encoding/json"
	"math"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/text/rawjson"
)

// TypeMembers returns the arguments with each of the named members, which must
// be an array of the texts that were given for it, replaced by its typed value.
func (s *Schema) TypeMembers(arguments json.RawMessage, names []string) (json.RawMessage, error) {
	if len(names) == 0 {
		return arguments, nil
	}
	members, err := rawjson.Parse(arguments)
	if err != nil {
		return nil, fault.From(err, fault.Usage)
	}
	names = slices.Sorted(slices.Values(names))
	for i, member := range members {
		if _, named := slices.BinarySearch(names, member.Name); !named {
			continue
		}
		var texts []string
		if json.Unmarshal(member.Value, &texts) != nil || len(texts) == 0 {
			return nil, fault.New(fault.Usage, "the untyped argument %q is not an array of strings", member.Name)
		}
		var ok bool
		members[i].Value, ok = s.typed(member.Name, texts...)
		if !ok {
			return nil, fault.New(fault.InvalidArguments, "argument %q is given more than once, and is not a list", member.Name)
		}
	}
	return members.JSON(), nil
}

// typed returns the value that the texts stand for as the named argument. There
// are several if the argument was repeated, which only a list allows; ok is
// false if it is not one.
//
// One text is a string wherever the schema allows that or says nothing. Else it
// is the JSON that it spells, or a list of one. Else it stays a string, for
// validation to refuse.
func (s *Schema) typed(name string, texts ...string) (value json.RawMessage, ok bool) {
	property := s.walk().property(s.root, name)
	if len(texts) == 1 {
		if value, ok := s.scalar(property, texts[0]); ok {
			return value, true
		}
	}
	if !s.walk().admits(property, []any{}, 0) {
		return rawjson.String(texts[0]), len(texts) == 1
	}
	items := make([]json.RawMessage, len(texts))
	for i, text := range texts {
		items[i], _ = s.scalar(s.walk().item(property, i), text)
	}
	return rawjson.Array(items), true
}

// item gathers what a list's schema says of the item at index i.
func (w *walk) item(list node, i int) node {
	var possible []any
	w.visit(list, true, 0, func(n node, _ bool) {
		if tuple := slices.Concat(asList(n["prefixItems"]), asList(n["items"])); i < len(tuple) {
			possible = append(possible, tuple[i])
		} else if asNode(n["items"]) != nil {
			possible = append(possible, n["items"])
		}
	})
	if len(possible) == 0 {
		return nil
	}
	return node{"anyOf": possible}
}

// Declares reports whether the schema lists the named argument at its top level.
func (s *Schema) Declares(name string) bool { return asNode(s.root["properties"])[name] != nil }

// scalar returns the first reading of text that n admits, or else the string.
func (s *Schema) scalar(n node, text string) (json.RawMessage, bool) {
	if s.walk().admits(n, text, 0) {
		return rawjson.String(text), true
	}
	literal := strings.TrimSpace(text)
	if strings.EqualFold(literal, "true") || strings.EqualFold(literal, "false") {
		literal = strings.ToLower(literal)
	}
	var value any
	if json.Unmarshal([]byte(literal), &value) == nil && s.walk().admits(n, value, 0) {
		return json.RawMessage(literal), true
	}
	return rawjson.String(text), false
}

// property gathers what an object's schema says of one key.
func (w *walk) property(object node, name string) node {
	var certain, possible, fallback []any
	w.visit(object, true, 0, func(n node, sure bool) {
		switch found := n.declared(name); {
		case len(found) == 0 && asNode(n["additionalProperties"]) != nil:
			fallback = append(fallback, n["additionalProperties"])
		case sure:
			certain = append(certain, found...)
		default:
			possible = append(possible, found...)
		}
	})
	if len(certain)+len(possible) == 0 {
		possible = fallback
	}
	if len(certain)+len(possible) == 0 {
		return nil
	}
	return node{"allOf": certain, "anyOf": possible}
}

// declared returns the schemas that n gives a key by name or by pattern.
func (n node) declared(name string) []any {
	var found []any
	if schema, ok := asNode(n["properties"])[name]; ok {
		found = append(found, schema)
	}
	for pattern, schema := range asNode(n["patternProperties"]) {
		if patternSize(pattern) > maxPattern {
			continue
		}
		if matched, _ := regexp.MatchString(pattern, name); matched {
			found = append(found, schema)
		}
	}
	return found
}

// admits reports whether value is of a type, and among any listed values, that
// n allows. Finer rules are validation's business.
func (w *walk) admits(n node, value any, depth int) bool {
	if n == nil || !w.step(n, depth) || value == nil && n["nullable"] == true {
		return true
	}
	is := func(other any) bool { return reflect.DeepEqual(other, value) }
	if types := n.types(); len(types) > 0 && !slices.ContainsFunc(types, func(t string) bool { return hasType(value, t) }) {
		return false
	}
	if constant, ok := n["const"]; ok && !is(constant) {
		return false
	}
	if enum := asList(n["enum"]); len(enum) > 0 && !slices.ContainsFunc(enum, is) {
		return false
	}
	if not := asNode(n["not"]); not != nil && len(not) == 0 { // {"not": {}} is how Zod spells "undefined"
		return false
	}
	admitted := func(part any) bool { return part != false && w.admits(asNode(part), value, depth+1) }
	all, choices := w.parts(n)
	return !slices.ContainsFunc(all, func(part any) bool { return !admitted(part) }) &&
		!slices.ContainsFunc(choices, func(choice []any) bool { return !slices.ContainsFunc(choice, admitted) })
}

// typeNames holds the standard names, and others that servers have used.
var typeNames = map[string]string{
	"string": "string", "integer": "integer", "number": "number", "boolean": "boolean", "array": "array", "object": "object", "null": "null",
	"str": "string", "int": "integer", "float": "number", "double": "number", "bool": "boolean", "list": "array", "dict": "object",
}

// types returns the types that n allows, or nil if it does not say. A schema
// with items or properties but no type is taken to mean an array or an object.
func (n node) types() []string {
	var types []string
	for _, written := range n.strings("type") {
		name, known := typeNames[strings.ToLower(written)]
		if !known {
			return nil
		}
		types = append(types, name)
	}
	switch {
	case types != nil:
	case n["items"] != nil:
		types = []string{"array"}
	case n["properties"] != nil:
		types = []string{"object"}
	}
	return types
}

func hasType(value any, name string) bool {
	switch value := value.(type) {
	case string:
		return name == "string"
	case float64:
		return name == "number" || name == "integer" && value == math.Trunc(value)
	case bool:
		return name == "boolean"
	case []any:
		return name == "array"
	case map[string]any:
		return name == "object"
	}
	return name == "null"
}
