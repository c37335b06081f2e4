package schema

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"math"
	"regexp"
	"regexp/syntax"
	"slices"
	"unicode/utf8"
)

// Regular expressions are measured in instructions, since a short one can
// compile to a great many.
const (
	maxPattern  = 10_000
	maxPatterns = 500_000 // in one schema
)

var unicodeClass = regexp.MustCompile(`\\[wWdDsSbB]`)

var withSubschemas = slices.Concat(forSameValue, forItems, forMembers, byName)

// keptKeywords are the only keywords that the library is given. The library reads keywords in any case, so it
// would apply an "ANYOF" that no walk has measured. And without $id and the anchors, every
// reference means what resolve takes it to.
var keptKeywords = slices.Concat(withSubschemas, []string{
	"$schema", "$ref", "type", "const", "enum",
	"multipleOf", "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "minLength", "maxLength", "pattern",
	"minItems", "maxItems", "uniqueItems", "minContains", "maxContains",
	"minProperties", "maxProperties", "required", "dependentRequired",
})

// A normalizer rewrites a schema so that the library refuses no arguments that
// the server would take. A rule that it cannot judge is dropped.
type normalizer struct {
	*Schema
	nodes    []node
	patterns int
	relaxed  bool
	traits
}

// traits are the facts about the arguments that normalizing depends on, and the check to make.
type traits struct {
	notASCII, longNumber, null bool
	check                      Check
}

func traitsOf(arguments []byte) (t traits) {
	digits := 0
	for _, c := range arguments {
		digits++
		if c < '0' || c > '9' {
			digits = 0
		}
		t.notASCII, t.longNumber = t.notASCII || c >= utf8.RuneSelf, t.longNumber || digits >= 16
	}
	t.notASCII = t.notASCII || bytes.Contains(arguments, []byte(`\u`))
	return t
}

// normalize returns the size of the schema's patterns, or an error for a schema
// whose cost estimateCost could not measure.
func (s *Schema) normalize(t traits) (patterns int, _ error) {
	if mostSubschemas(s.raw) > maxSteps { // the library compiles even the subschemas that nothing refers to
		return 0, errors.New("it has too many parts")
	}
	z := &normalizer{Schema: s, traits: t}
	if err := z.rewrite(s.root); err != nil || !z.relaxed {
		return z.patterns, err
	}
	for _, n := range z.nodes {
		if n["anyOf"] == nil && n["oneOf"] != nil {
			n["anyOf"] = n["oneOf"]
		}
		for _, keyword := range inverting {
			delete(n, keyword)
		}
	}
	return z.patterns, nil
}

// inverting lists the keywords under which a looser rule can make a stricter schema.
var inverting = []string{"oneOf", "not", "if", "then", "else", "maxContains", "unevaluatedProperties", "unevaluatedItems"}

func (z *normalizer) rewrite(n node) error {
	if ref, ok := n["$ref"].(string); ok {
		if _, found := z.resolve(ref); !found {
			return fmt.Errorf("it refers to %.100q, which is not one of its subschemas", ref)
		}
	}
	if n["$dynamicRef"] != nil {
		return errors.New("it uses $dynamicRef")
	}
	for pattern := range asNode(n["patternProperties"]) {
		if !z.withinBudget(pattern) {
			return errors.New("it has a pattern for keys that is unsupported or too large")
		}
	}
	if z.check != checkExactly {
		z.tolerate(n)
	}
	n.standardize()
	maps.DeleteFunc(n, func(keyword string, _ any) bool { return !slices.Contains(keptKeywords, keyword) })
	z.relax(n)
	z.nodes = append(z.nodes, n)
	for _, inner := range n.subschemas(withSubschemas...) {
		if err := z.rewrite(inner); err != nil {
			return err
		}
	}
	// Zod leaves a pattern's flags out of the schema, and Python's $ also matches before a last line break.
	if pattern, ok := n["pattern"].(string); ok && z.check != checkExactly {
		delete(n, "pattern")
		z.relaxed = true
		if flagged := "(?ims)" + pattern; z.withinBudget(flagged) {
			either := []any{map[string]any{"pattern": pattern}, map[string]any{"pattern": flagged}}
			n["allOf"] = append(asList(n["allOf"]), map[string]any{"anyOf": either})
		}
	}
	return nil
}

// fineRules are the keywords that CheckShape leaves to the server.
var fineRules = []string{
	"const", "enum", "multipleOf", "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "minLength", "maxLength", "pattern",
	"minItems", "maxItems", "uniqueItems", "contains", "minProperties", "maxProperties", "propertyNames",
	"dependentRequired", "dependentSchemas", "dependencies",
}

// tolerate loosens the rules of n that servers commonly state and do not keep.
func (z *normalizer) tolerate(n node) {
	drop := func(from node, keywords ...string) {
		for _, keyword := range keywords {
			z.relaxed = z.relaxed || from[keyword] != nil
			delete(from, keyword)
		}
	}
	// Generators write oneOf for a union whose forms overlap.
	z.relaxed = z.relaxed || n["oneOf"] != nil || z.check == CheckShape
	if z.check == CheckShape {
		drop(n, fineRules...)
		if n["additionalProperties"] == false {
			drop(n, "additionalProperties")
		}
	}
	if parts := n.subschemas("allOf"); len(parts) > 1 { // Zod closes each side of an intersection against the other's keys
		for _, part := range parts {
			drop(part, "additionalProperties")
		}
	}
	if z.notASCII { // languages count characters in different units
		drop(n, "minLength", "pattern")
	}
	if z.longNumber { // a number and its bound may round to one
		drop(n, "exclusiveMinimum", "exclusiveMaximum")
	}

	properties, required := asNode(n["properties"]), map[string]bool{}
	if listed := asList(n["required"]); listed != nil {
		n["required"] = slices.DeleteFunc(listed, func(value any) bool {
			name, _ := value.(string)
			_, hasDefault := asNode(properties[name])["default"]
			required[name], z.relaxed = !hasDefault, z.relaxed || hasDefault
			return hasDefault
		})
	}
	for name, property := range properties {
		if z.null && !required[name] && asNode(property) != nil { // most servers read null as absent, or as "clear this"
			asNode(property)["nullable"], z.relaxed = true, true
		}
	}
}

// standardize respells type names, and OpenAPI's "nullable".
func (n node) standardize() {
	if len(asList(n["enum"])) == 0 {
		delete(n, "enum")
	}
	var types []any
	if n["type"] != nil {
		for _, name := range n.types() {
			types = append(types, name)
		}
		delete(n, "type")
	}
	nullable := n["nullable"] == true
	delete(n, "nullable")
	switch {
	case nullable && (types == nil || n["const"] != nil || n["$ref"] != nil || len(n.subschemas(forSameValue...)) > 0):
		inner := map[string]any(maps.Clone(n))
		if types != nil {
			inner["type"] = types
		}
		clear(n)
		n["anyOf"] = []any{inner, map[string]any{"type": "null"}}
	case nullable:
		n["type"] = append(slices.DeleteFunc(types, func(name any) bool { return name == "null" }), "null")
		if n["enum"] != nil {
			n["enum"] = append(asList(n["enum"]), nil)
		}
	case len(types) == 1:
		n["type"] = types[0]
	case types != nil:
		n["type"] = types
	}
}

func (z *normalizer) relax(n node) {
	drop := func(keyword string) {
		delete(n, keyword)
		z.relaxed = true
	}
	if step, ok := n["multipleOf"].(float64); ok && (step != math.Trunc(step) || z.longNumber) {
		drop("multipleOf") // in floating point, 19.99 is no multiple of 0.01
	}
	if n["uniqueItems"] == true && z.longNumber {
		drop("uniqueItems") // two ids may round to one
	}
	// Languages differ on whether classes such as \w go beyond ASCII.
	if pattern, ok := n["pattern"].(string); ok && (!z.withinBudget(pattern) || z.notASCII && unicodeClass.MatchString(pattern)) {
		drop("pattern")
	}
}

func (z *normalizer) withinBudget(pattern string) bool {
	size := patternSize(pattern)
	z.patterns += size
	return size <= maxPattern && z.patterns <= maxPatterns
}

// patternSize estimates a pattern's instructions without compiling it. It is
// just over maxPattern for a pattern that is too large, or that Go does not support.
func patternSize(pattern string) int {
	if len(pattern) > maxPattern {
		return maxPattern + 1
	}
	parsed, err := syntax.Parse(pattern, syntax.Perl)
	if err != nil {
		return maxPattern + 1
	}
	return min(len(pattern)+expansion(parsed), maxPattern+1)
}

func expansion(re *syntax.Regexp) int {
	size := 1
	if re.Op == syntax.OpLiteral {
		size = len(re.Rune)
	}
	for _, sub := range re.Sub {
		size += expansion(sub)
	}
	if re.Op == syntax.OpRepeat {
		size *= max(re.Min, re.Max, 1)
	}
	return size
}
