package schema

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/spell"
)

// ErrUnusable is wrapped by the error for a schema that cannot be checked against.
var ErrUnusable = errors.New("the schema cannot be used")

// Validate returns a *fault.Error if the arguments do not fit, or ErrUnusable.
func (s *Schema) Validate(arguments json.RawMessage) (err error) {
	// Both sides are decoded to float64, so that they round alike. What is sent
	// is the original text.
	var instance map[string]any
	if s.root == nil || json.Unmarshal(arguments, &instance) != nil {
		return fmt.Errorf("%w: it is missing, too large or too deep, or the arguments are", ErrUnusable)
	}
	normal := Parse(s.raw)
	if err := normal.normalize(normal.root); err != nil {
		return fmt.Errorf("%w: %w", ErrUnusable, err)
	}
	// The library cannot be interrupted, so its work is bounded beforehand.
	w := normal.walk()
	w.steps += 4 * len(arguments)
	if w.rehearse(normal.root, instance, 0); w.steps < 0 {
		return fmt.Errorf("%w: its references expand too far", ErrUnusable)
	}

	defer func() {
		if p := recover(); p != nil { // the library asserts what a hostile schema can break
			err = fmt.Errorf("%w: %v", ErrUnusable, p)
		}
	}()
	resolved, err := normal.compile()
	if err != nil {
		return fmt.Errorf("%w: %w", ErrUnusable, err)
	}
	if err := resolved.Validate(instance); err != nil {
		return s.explain(err, instance)
	}
	return nil
}

func (s *Schema) compile() (*jsonschema.Resolved, error) {
	// The library knows two drafts, and each by one spelling.
	version, _ := s.root["$schema"].(string)
	if delete(s.root, "$schema"); strings.Contains(version, "draft-0") {
		s.root["$schema"] = "http://json-schema.org/draft-07/schema#"
	}
	data, err := json.Marshal(s.root)
	if err != nil {
		return nil, err
	}
	var parsed jsonschema.Schema
	if err := json.Unmarshal(data, &parsed); err != nil {
		return nil, err
	}
	return parsed.Resolve(nil)
}

// The keywords that hold subschemas, by what these apply to.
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

// normalize rewrites the spellings with which the library would refuse good
// arguments. It returns an error for references that rehearse cannot follow.
func (s *Schema) normalize(n node) error {
	if ref, ok := n["$ref"].(string); ok {
		if _, found := s.resolve(ref); !found {
			return fmt.Errorf("it refers to %.100q, which is not a place in it", ref)
		}
	}
	if n["$dynamicRef"] != nil {
		return errors.New("it uses $dynamicRef")
	}
	delete(n, "$id") // so that every reference means what resolve takes it to

	types := n.types()
	if n["nullable"] == true && types != nil { // from OpenAPI
		types = append(types, "null")
		if enum := asList(n["enum"]); enum != nil {
			n["enum"] = append(enum, nil)
		}
	}
	if n["type"] != nil {
		if delete(n, "type"); len(types) == 1 {
			n["type"] = types[0]
		} else if types != nil {
			n["type"] = types
		}
	}
	if step, ok := n["multipleOf"].(float64); ok && step != math.Trunc(step) {
		delete(n, "multipleOf") // in floating point, 19.99 is no multiple of 0.01
	}
	for _, inner := range n.subschemas(slices.Concat(forSameValue, forItems, forMembers, byName)...) {
		if err := s.normalize(inner); err != nil {
			return err
		}
	}
	return nil
}

// rehearse takes at least as many steps as validating value against n would.
func (w *walk) rehearse(n node, value any, depth int) {
	if n == nil || !w.step(n, depth) {
		return
	}
	apply := func(schemas []node, value any) {
		for _, inner := range schemas {
			w.rehearse(inner, value, depth+1)
		}
	}
	if ref, ok := n["$ref"].(string); ok {
		target, _ := w.resolve(ref)
		apply([]node{asNode(target)}, value)
	}
	apply(n.subschemas(forSameValue...), value)
	apply(n.subschemas("dependentSchemas", "dependencies"), value)

	itemSchemas := n.subschemas(forItems...)
	for _, item := range asList(value) {
		apply(itemSchemas, item)
	}
	memberSchemas := append(n.subschemas(forMembers...), n.subschemas("patternProperties")...)
	for name, member := range asNode(value) {
		apply(memberSchemas, member)
		w.rehearse(asNode(asNode(n["properties"])[name]), member, depth+1)
	}
}

var (
	placeInMessage  = regexp.MustCompile(`validating (?:root|/\S*): `)
	propertyInPath  = regexp.MustCompile(`validating /properties/([^/:\s]+)`)
	choiceInMessage = regexp.MustCompile(`anyOf: did not validate against any of \[.*\]:\n`)
	// The library prints numbers as fractions, and limits with six decimals.
	boundInMessage = regexp.MustCompile(`(m(?:in|ax)imum|multipleOf): (-?\d+/\d+) (is [a-z ]+) (-?[\d.]+)`)
)

// explain puts the library's finding in the user's terms.
func (s *Schema) explain(err error, instance map[string]any) error {
	if strings.Contains(err.Error(), "reference cycle") {
		return fmt.Errorf("%w: it refers to itself", ErrUnusable)
	}
	parameters := s.Parameters()
	if s.root["additionalProperties"] == false {
		var names []string
		for _, p := range parameters {
			names = append(names, p.Name)
		}
		for _, name := range slices.Sorted(maps.Keys(instance)) {
			if len(s.root.declared(name)) == 0 {
				return fault.New(fault.InvalidArguments, "unknown argument %q", name).WithHint("%s", spell.Hint(name, names, ""))
			}
		}
	}
	for _, p := range parameters {
		value, given := instance[p.Name]
		if p.Required && !given {
			return fault.New(fault.InvalidArguments, "missing argument %q (%s)", p.Name, p.Type)
		}
		if given && !s.walk().admits(s.walk().property(p.Name), value, 0) {
			text, _ := json.Marshal(value) // it was decoded from JSON
			return fault.New(fault.InvalidArguments, "argument %q must be %s, not %s", p.Name, p.Type, fault.Excerpt(string(text), 60))
		}
	}

	message := err.Error()
	if path := propertyInPath.FindStringSubmatch(message); path != nil {
		message = fmt.Sprintf("argument %q: %s", path[1], message)
	}
	message = boundInMessage.ReplaceAllStringFunc(placeInMessage.ReplaceAllString(message, ""), func(match string) string {
		parts := boundInMessage.FindStringSubmatch(match)
		return fmt.Sprintf("%s: %s %s %s", parts[1], plainNumber(parts[2]), parts[3], plainNumber(parts[4]))
	})
	message = choiceInMessage.ReplaceAllString(message, "fits none of its forms: ")
	return fault.New(fault.InvalidArguments, "%s", fault.Excerpt(strings.ReplaceAll(message, "\n", "; "), 400))
}

func plainNumber(text string) string {
	exact, ok := new(big.Rat).SetString(text)
	if !ok {
		return text
	}
	f, _ := exact.Float64()
	return strconv.FormatFloat(f, 'f', -1, 64)
}
