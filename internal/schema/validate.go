package schema

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/mcprt/mcprt/internal/text/rawjson"
)

// ErrUnusable is wrapped by the error for a schema that cannot be checked against.
var ErrUnusable = errors.New("the schema cannot be used")

// Validate returns a *fault.Error if the arguments do not fit, or ErrUnusable.
func (s *Schema) Validate(arguments json.RawMessage) error {
	return s.validate(arguments, checkExactly)
}

func (s *Schema) validate(arguments json.RawMessage, check Check) (err error) {
	// Both sides are decoded to float64, so that they round alike. What is sent
	// is the original text.
	decoded, ok := rawjson.Decode(arguments)
	instance, isObject := decoded.(map[string]any)
	if s.root == nil || !ok || !isObject && decoded != nil {
		return fmt.Errorf("%w: it is missing, too large or too deep, or the arguments are", ErrUnusable)
	}
	t := traitsOf(arguments)
	t.check, t.null = check, check != checkExactly && bytes.Contains(arguments, []byte("null"))
	if check == CheckShape {
		if err := s.unknownArgument(instance, true); err != nil {
			return err
		}
	}
	normal := s.variant(t)
	if normal.err != nil {
		return fmt.Errorf("%w: %w", ErrUnusable, normal.err)
	}
	// The library cannot be interrupted, so its work is bounded beforehand.
	w := normal.walk()
	w.steps += stepsPerByte * len(arguments)
	w.estimateCost(normal.root, instance, 0)
	if w.steps < 0 {
		return fmt.Errorf("%w: checking against it would take too long", ErrUnusable)
	}

	defer func() {
		if p := recover(); p != nil { // a hostile schema can break the library's assertions
			err = fmt.Errorf("%w: %v", ErrUnusable, p)
		}
	}()
	resolved, err := normal.compiled()
	if err != nil {
		return fmt.Errorf("%w: %w", ErrUnusable, err)
	}
	if err := resolved.Validate(instance); err != nil {
		return s.explain(err, instance, normal.Schema)
	}
	return nil
}

// Complete fills each field that was left out of a form with the field's default, and validates
// the form. A nil form counts as empty.
func (s *Schema) Complete(form json.RawMessage) (json.RawMessage, error) {
	fields, err := rawjson.Parse(form)
	if len(form) > 0 && err != nil {
		return nil, err
	}
	given := len(fields)
	for _, property := range s.properties() {
		if value := rawjson.At(property.Value, "default"); value != nil && string(value) != "null" && fields[:given].Get(property.Name) == nil {
			fields = append(fields, rawjson.Member{Name: property.Name, Value: value})
		}
	}
	form = fields.JSON()
	if err := s.Validate(form); err != nil && !errors.Is(err, ErrUnusable) {
		return nil, err
	}
	return form, nil
}

// A variant is a schema as it was normalized for arguments with some traits.
type variant struct {
	*Schema
	err      error
	compiled func() (*jsonschema.Resolved, error)
}

func (s *Schema) variant(t traits) *variant {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.variants[t] != nil {
		return s.variants[t]
	}
	normal := Parse(s.raw)
	patterns, err := normal.normalize(t)
	v := &variant{normal, err, sync.OnceValues(normal.compile)}
	if patterns <= maxKeptPatterns && t.check == checkExactly { // only arguments that do not fit need the others
		s.variants[t] = v
	}
	return v
}

func (s *Schema) compile() (*jsonschema.Resolved, error) {
	// The library knows two drafts, and each by one spelling.
	root := maps.Clone(s.root)
	version, _ := root["$schema"].(string)
	delete(root, "$schema")
	if strings.Contains(version, "draft-0") {
		root["$schema"] = "http://json-schema.org/draft-07/schema#"
	} else if version != "" && !strings.Contains(version, "json-schema.org/") {
		return nil, errors.New("its $schema names a dialect that mcprt does not know")
	}
	data, _ := json.Marshal(root) // it was decoded from JSON
	var parsed jsonschema.Schema
	if err := json.Unmarshal(data, &parsed); err != nil {
		return nil, err
	}
	return parsed.Resolve(nil)
}

// The keywords that hold subschemas, grouped by what the subschemas apply to.
var (
	forSameValue = []string{"allOf", "anyOf", "oneOf", "not", "if", "then", "else"}
	forItems     = []string{"items", "prefixItems", "additionalItems", "unevaluatedItems", "contains"}
	forMembers   = []string{"additionalProperties", "unevaluatedProperties", "propertyNames"}
	byName       = []string{"properties", "patternProperties", "dependentSchemas", "dependencies", "$defs", "definitions"}
)

// subschemas returns what the keywords hold, singly or in lists.
func (n node) subschemas(keywords ...string) []node {
	var found []node
	for _, keyword := range keywords {
		if n[keyword] == nil {
			continue
		}
		values := slices.Concat(asList(n[keyword]), []any{n[keyword]})
		if slices.Contains(byName, keyword) {
			values = slices.Collect(maps.Values(asNode(n[keyword])))
		}
		for _, value := range values {
			if inner := asNode(value); inner != nil {
				found = append(found, inner)
			}
		}
	}
	return found
}

// printingPerStep is how many bytes of a value may be printed or counted for one step.
const printingPerStep = 16

// sizeOf is about the length of a value's JSON.
func sizeOf(value any) int {
	text, _ := value.(string)
	size := len(`"",`) + len(text)
	for _, item := range asList(value) {
		size += sizeOf(item)
	}
	for name, member := range asNode(value) {
		size += len(name) + sizeOf(member)
	}
	return size
}

// estimateCost spends at least as many of the walk's steps as validating value against n would take.
func (w *walk) estimateCost(n node, value any, depth int) {
	if n == nil || !w.step(n, depth) {
		return
	}
	apply := func(schemas []node, value any) {
		for i := 0; i < len(schemas) && w.steps >= 0; i++ {
			w.estimateCost(schemas[i], value, depth+1)
		}
	}
	if ref, ok := n["$ref"].(string); ok {
		target, _ := w.resolve(ref)
		apply([]node{asNode(target)}, value)
	}
	apply(n.subschemas(forSameValue...), value)
	apply(n.subschemas("dependentSchemas", "dependencies"), value)

	// The library prints the whole value for each rule that fails. Under these keywords it goes on after a failure.
	if tried := len(n.subschemas("anyOf", "oneOf", "not", "if", "contains")); tried > 0 {
		w.steps -= tried * (sizeOf(value) / printingPerStep)
	}
	if text, ok := value.(string); ok {
		w.steps -= len(text) / printingPerStep
	}

	// Each finding names its place, and is copied at every level on its way out.
	const wording, copyingPerStep = 64, 4 << 10
	findings := 1 + len(asList(n["anyOf"])) + len(asList(n["oneOf"]))
	w.steps -= findings * (w.longestPath + wording) * (depth + 1) / copyingPerStep

	const matchingPerStep = 100 // a match may run every instruction on every byte
	if pattern, ok := n["pattern"].(string); ok {
		text, _ := value.(string)
		w.steps -= patternSize(pattern) * (1 + len(text)) / matchingPerStep
	}
	keyPatterns := 0
	for pattern := range asNode(n["patternProperties"]) {
		keyPatterns += patternSize(pattern)
	}

	itemSchemas := n.subschemas(forItems...)
	for _, item := range asList(value) {
		apply(itemSchemas, item)
	}
	memberSchemas := append(n.subschemas(forMembers...), n.subschemas("patternProperties")...)
	for name, member := range asNode(value) {
		w.steps -= keyPatterns * len(name) / matchingPerStep
		apply(memberSchemas, member)
		w.estimateCost(asNode(n["propertyNames"]), name, depth+1)
		w.estimateCost(asNode(asNode(n["properties"])[name]), member, depth+1)
	}
}
