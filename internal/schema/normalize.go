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

// traits are the facts about the arguments that normalizing depends on.
type traits struct{ notASCII, longNumber bool }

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
	// Under these keywords, a looser rule makes a stricter schema.
	for _, n := range z.nodes {
		if n["anyOf"] == nil && n["oneOf"] != nil {
			n["anyOf"] = n["oneOf"]
		}
		delete(n, "oneOf")
		delete(n, "not")
		delete(n, "if")
		delete(n, "maxContains")
	}
	return z.patterns, nil
}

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
	n.standardize()
	maps.DeleteFunc(n, func(keyword string, _ any) bool { return !slices.Contains(keptKeywords, keyword) })
	z.relax(n)
	z.nodes = append(z.nodes, n)
	for _, inner := range n.subschemas(withSubschemas...) {
		if err := z.rewrite(inner); err != nil {
			return err
		}
	}
	return nil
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
	case nullable && types == nil:
		inner := map[string]any(maps.Clone(n))
		clear(n)
		n["anyOf"] = []any{inner, map[string]any{"type": "null"}}
	case nullable:
		n["type"] = append(types, "null")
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
