// Package typewalk walks a JSON Schema for whoever writes it as a type in a programming language.
// The schema is untrusted, so the work and the text are both bounded, and what does not fit is [Unknown].
package typewalk

import (
	"encoding/json"
	"net/url"
	"slices"
	"strings"

	"github.com/mcprt/mcprt/internal/text/rawjson"
)

// A form is the text of one alternative of a type. These two forms allow any value and any object.
// They are spelled as in TypeScript, and another language replaces them at the end.
const (
	Unknown   = "unknown"
	AnyObject = "Record<string, unknown>"
)

const (
	maxNesting = 32      // of subschemas of any kind
	maxScanned = 4 << 20 // bytes that are read for one type, since references repeat them
)

// A Language spells forms. level counts the objects around a schema, and nesting all the schemas.
type Language interface {
	// Literal returns the forms of a constant.
	Literal(value json.RawMessage) []string
	// Named returns the form of a schema for one of the names in its keyword "type".
	Named(name string, keywords rawjson.Object, level, nesting int) string
	// Intersect returns the forms of a value that has one of the forms of each of several parts.
	Intersect(parts [][]string) []string
}

// A Walk is the making of one type.
type Walk struct {
	// Written is the size of the type so far.
	Written int
	// Ellipsis ends alternatives that do not all fit. If it is "", they are Unknown, as a compiler needs.
	Ellipsis string

	language Language
	root     json.RawMessage
	size     int
	scanned  int
	open     []string // the references that are being expanded
}

// New returns a walk over root, which is full once it has written size bytes.
func New(language Language, root json.RawMessage, size int) *Walk {
	return &Walk{language: language, root: root, size: size}
}

// Full reports whether the rest of the schema must be left out.
func (w *Walk) Full() bool { return w.Written > w.size || w.scanned > maxScanned }

// Count adds text to the size of the type, and returns text.
func (w *Walk) Count(text string) string {
	w.Written += len(text) + len(" | ")
	return text
}

// Parse returns the members of an object. Any other value has none.
func (w *Walk) Parse(value json.RawMessage) rawjson.Object {
	w.scanned += len(value)
	if w.scanned > maxScanned {
		return nil
	}
	members, _ := rawjson.Parse(value)
	return members
}

// items returns the items of an array, and takes any other value for an array of one.
func items(value json.RawMessage) []json.RawMessage {
	var list []json.RawMessage
	if value != nil && (value[0] != '[' || json.Unmarshal(value, &list) != nil) {
		return []json.RawMessage{value}
	}
	return list
}

// Union returns the forms that a schema allows.
func (w *Walk) Union(schema json.RawMessage, level, nesting int) []string {
	var forms []string
	if nesting < maxNesting && !w.Full() {
		keywords := w.Parse(schema)
		forms = w.forms(keywords, level, nesting+1)
		if forms != nil && string(keywords.Get("nullable")) == "true" {
			forms = append(forms, w.language.Named("null", nil, level, nesting))
		}
	}
	if forms == nil || slices.Contains(forms, Unknown) {
		return []string{w.Count(Unknown)}
	}
	var distinct []string
	for _, form := range forms {
		if !slices.Contains(distinct, form) {
			distinct = append(distinct, form)
		}
	}
	return distinct
}

// each joins the forms of several values. If they do not all fit, it says so.
func (w *Walk) each(values []json.RawMessage, forms func(json.RawMessage) []string) []string {
	var all []string
	for _, value := range values {
		if w.Full() && w.Ellipsis == "" {
			return []string{Unknown}
		} else if w.Full() && all != nil {
			all[len(all)-1] += w.Count(w.Ellipsis)
			break
		}
		all = append(all, forms(value)...)
	}
	return all
}

func (w *Walk) forms(keywords rawjson.Object, level, nesting int) []string {
	inner := func(schema json.RawMessage) []string { return w.Union(schema, level, nesting) }
	if constant := keywords.Get("const"); constant != nil {
		return w.language.Literal(constant)
	}
	if values := items(keywords.Get("enum")); len(values) > 0 {
		return w.each(values, w.language.Literal)
	}
	if ref := rawjson.Text(keywords.Get("$ref")); ref != "" && !slices.Contains(w.open, ref) {
		w.open = append(w.open, ref)
		defer func() { w.open = w.open[:len(w.open)-1] }()
		return inner(w.resolve(ref))
	}

	var parts [][]string // which must all hold
	types := items(keywords.Get("type"))
	if keywords.Get("properties") != nil && types == nil {
		types = items(rawjson.String("object"))
	}
	parts = append(parts, w.each(types, func(name json.RawMessage) []string {
		return []string{w.language.Named(rawjson.Text(name), keywords, level, nesting)}
	}))
	parts = append(parts, w.each(slices.Concat(items(keywords.Get("anyOf")), items(keywords.Get("oneOf"))), inner))
	for _, part := range items(keywords.Get("allOf")) {
		if !w.Full() {
			parts = append(parts, inner(part))
		}
	}
	return w.intersect(parts)
}

// intersect leaves out the parts that add nothing.
func (w *Walk) intersect(parts [][]string) []string {
	parts = slices.DeleteFunc(parts, func(forms []string) bool { return forms == nil || slices.Contains(forms, Unknown) })
	if len(parts) > 1 && slices.Equal(parts[0], []string{AnyObject}) {
		parts = parts[1:]
	}
	if len(parts) <= 1 {
		return slices.Concat(parts...)
	}
	return w.language.Intersect(parts)
}

// resolve follows a JSON Pointer through the schema's objects. It fetches nothing.
func (w *Walk) resolve(ref string) json.RawMessage {
	pointer, local := strings.CutPrefix(ref, "#/")
	pointer, err := url.PathUnescape(pointer)
	if !local || err != nil {
		return nil
	}
	at := w.root
	for step := range strings.SplitSeq(pointer, "/") {
		at = w.Parse(at).Get(strings.ReplaceAll(strings.ReplaceAll(step, "~1", "/"), "~0", "~"))
		if at == nil {
			break
		}
	}
	return at
}

// Order returns an object's properties without repeats. The required properties come first, so
// that they are the last to be left out. If fillsDefaults is set, a property with a default is not required.
func Order(properties, keywords rawjson.Object, fillsDefaults bool) (_ rawjson.Object, required map[string]bool) {
	required = map[string]bool{}
	for _, name := range items(keywords.Get("required")) {
		required[rawjson.Text(name)] = true
	}
	seen := map[string]bool{}
	properties = slices.DeleteFunc(properties, func(m rawjson.Member) bool {
		if fillsDefaults && rawjson.At(m.Value, "default") != nil {
			delete(required, m.Name)
		}
		repeated := seen[m.Name]
		seen[m.Name] = true
		return repeated
	})
	first := slices.DeleteFunc(slices.Clone(properties), func(m rawjson.Member) bool { return !required[m.Name] })
	return slices.Concat(first, slices.DeleteFunc(properties, func(m rawjson.Member) bool { return required[m.Name] })), required
}

// IsOpen reports whether an object's schema says that it may have more than its properties.
func IsOpen(keywords rawjson.Object) bool {
	others := keywords.Get("additionalProperties")
	return others != nil && string(others) != "false" || keywords.Get("patternProperties") != nil
}
