// Package schema works with a tool's input schema: it types, repairs and validates
// arguments, describes the schema to people, and mends it for the model APIs.
//
// A schema is untrusted. Each walk over one is bounded, no reference is ever
// fetched, and a schema that cannot be used only means that nothing is checked.
package schema

import (
	"encoding/json"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/mcprt/mcprt/internal/text/rawjson"
)

const (
	maxSize  = 1 << 20 // bytes of schema
	maxDepth = 100     // levels of JSON, and of references followed
	maxPath  = 4 << 10 // bytes of the keys that lead to one place
	// maxSteps bounds the subschemas that one walk may visit.
	maxSteps = 20_000
	// stepsPerByte is what a walk over arguments may take besides, for each byte of them.
	stepsPerByte = 4
)

// A Schema is a parsed JSON Schema. It is safe for concurrent use.
type Schema struct {
	raw  json.RawMessage
	root node // nil if it is missing, too large or not an object
	// longestPath is the length of the longest path in root. The library names each subschema by its path.
	longestPath int
	// ownNames returns the server's name for each argument that Mend renames.
	ownNames func() map[string]string

	mu       sync.Mutex
	variants map[traits]*variant
}

// A node is a schema object. The nil node says nothing, and so allows anything.
type node map[string]any

// Parse never fails: what it cannot use allows anything.
func Parse(raw json.RawMessage) *Schema {
	s := &Schema{raw: raw, variants: map[traits]*variant{}}
	s.ownNames = sync.OnceValue(func() map[string]string { return mend(raw).ownNames })
	if len(raw) <= maxSize && rawjson.Depth(raw) <= maxDepth && json.Unmarshal(raw, &s.root) != nil {
		s.root = nil
	}
	s.longestPath = longestPath(map[string]any(s.root))
	if s.longestPath > maxPath {
		s.root = nil
	}
	return s
}

// longestPath is about the length of the longest JSON Pointer into value.
func longestPath(value any) (longest int) {
	for _, item := range asList(value) {
		longest = max(longest, len("/0")+longestPath(item))
	}
	for name, member := range asNode(value) {
		longest = max(longest, len("/")+len(name)+longestPath(member))
	}
	return longest
}

func asNode(value any) node {
	object, _ := value.(map[string]any)
	return object
}

func asList(value any) []any {
	list, _ := value.([]any)
	return list
}

// strings returns a keyword's value, which may be one string or a list.
func (n node) strings(keyword string) []string {
	var texts []string
	for _, value := range slices.Concat(asList(n[keyword]), []any{n[keyword]}) {
		if text, ok := value.(string); ok {
			texts = append(texts, text)
		}
	}
	return texts
}

// resolve follows a JSON Pointer within the schema.
func (s *Schema) resolve(ref string) (any, bool) {
	steps, ok := pointerSteps(ref)
	if !ok {
		return nil, false
	}
	var at any = map[string]any(s.root)
	for _, step := range steps {
		if i, err := strconv.Atoi(step); err == nil && 0 <= i && i < len(asList(at)) {
			at = asList(at)[i]
		} else {
			at = asNode(at)[pointerEscapes.Replace(step)]
		}
	}
	return at, at != nil
}

// pointerSteps splits a reference, if that is a JSON Pointer within the schema. The steps keep their ~ escapes.
func pointerSteps(ref string) (steps []string, ok bool) {
	pointer, local := strings.CutPrefix(ref, "#")
	pointer, err := url.PathUnescape(pointer)
	return strings.Split(pointer, "/")[1:], local && err == nil && (pointer == "" || pointer[0] == '/')
}

var pointerEscapes = strings.NewReplacer("~1", "/", "~0", "~")

// A walk is one bounded traversal of a schema.
type walk struct {
	*Schema
	steps int
}

func (s *Schema) walk() *walk { return &walk{s, maxSteps} }

// step counts the cost of a visit to n, and reports whether the walk may go on.
func (w *walk) step(n node, depth int) bool {
	if w.steps < 0 {
		return false
	}
	breadth, text := 0, 0
	for keyword, value := range n {
		breadth += 1 + len(asList(value)) + len(asNode(value))
		switch keyword {
		case "$ref", "type", "const", "enum", "required", "dependentRequired", "dependencies":
			text += sizeOf(value) // each visit may read or print all of it
		}
	}
	for pattern := range asNode(n["patternProperties"]) {
		breadth += patternSize(pattern) // each visit may compile it
	}
	w.steps -= 1 + breadth/16 + text/64
	if depth > maxDepth {
		w.steps = -1
	}
	return w.steps >= 0
}

// parts returns the subschemas that apply to the same value as n. Every subschema in all
// applies, and at least one from each group in choices.
func (w *walk) parts(n node) (all []any, choices [][]any) {
	all = asList(n["allOf"])
	if ref, ok := n["$ref"].(string); ok {
		target, _ := w.resolve(ref)
		all = append([]any{target}, all...)
	}
	for _, keyword := range []string{"anyOf", "oneOf"} {
		if choice := asList(n[keyword]); len(choice) > 0 {
			choices = append(choices, choice)
		}
	}
	return all, choices
}

// visit calls f on n and on each of its parts, to any depth. certain is false
// for a part that is one of a choice, or that applies on a condition.
func (w *walk) visit(n node, certain bool, depth int, f func(n node, certain bool)) {
	if n == nil || !w.step(n, depth) {
		return
	}
	f(n, certain)
	all, choices := w.parts(n)
	for _, part := range all {
		w.visit(asNode(part), certain, depth+1, f)
	}
	for _, choice := range choices {
		for _, part := range choice {
			w.visit(asNode(part), certain && len(choice) == 1, depth+1, f)
		}
	}
	for _, part := range n.subschemas("then", "else", "dependentSchemas") {
		w.visit(part, false, depth+1, f)
	}
}
