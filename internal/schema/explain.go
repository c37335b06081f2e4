package schema

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/text/spell"
)

// explain puts the library's finding in the user's terms. applied is s as it was normalized.
func (s *Schema) explain(err error, instance map[string]any, applied *Schema) error {
	if strings.Contains(err.Error(), "reference cycle") {
		return fmt.Errorf("%w: it refers to itself", ErrUnusable)
	}
	if unknown := applied.unknownArgument(instance, false); unknown != nil {
		return unknown
	}
	required := map[string]bool{}
	for _, p := range applied.Parameters() {
		required[p.Name] = p.Required
	}
	for _, p := range s.Parameters() {
		value, given := instance[p.Name]
		if required[p.Name] && !given {
			return fault.New(fault.InvalidArguments, "missing argument %q (%s)", p.Name, p.Type)
		}
		if given && !applied.walk().admits(applied.walk().property(applied.root, p.Name), value, 0) {
			text, _ := json.Marshal(value) // it was decoded from JSON
			return fault.New(fault.InvalidArguments, "argument %q must be %s, not %s", p.Name, p.Type, fault.Excerpt(string(text), 60))
		}
	}
	return fault.New(fault.InvalidArguments, "%s", fault.Excerpt(reword(fault.Excerpt(err.Error(), maxReworded)), 400))
}

// unknownArgument returns an error for an argument that the schema has no place for, or nil.
// With onlyMisspelt, its name must also be near to that of an argument that was left out.
func (s *Schema) unknownArgument(instance map[string]any, onlyMisspelt bool) error {
	if s.root["additionalProperties"] != false {
		return nil
	}
	var names []string
	for _, p := range s.Parameters() {
		if _, given := instance[p.Name]; !given || !onlyMisspelt {
			names = append(names, p.Name)
		}
	}
	const mostCompared = 4
	w, compared := s.walk(), 0
	for _, name := range slices.Sorted(maps.Keys(instance)) {
		if compared == mostCompared || !w.step(s.root, 0) {
			break
		}
		if len(s.root.declared(name)) > 0 {
			continue
		}
		compared++
		if hint := spell.Hint(name, names, ""); hint != "" || !onlyMisspelt {
			return fault.New(fault.InvalidArguments, "unknown argument %q", name).WithHint("%s", hint)
		}
	}
	return nil
}

// maxReworded bounds a message of the library, which may quote a large value many times.
const maxReworded = 1 << 16

// messagePatterns match the parts of the library's messages.
type messagePatterns struct{ place, lastKey, choices, bound, branches *regexp.Regexp }

// messageParts compiles the patterns on first use, since most commands never need them.
var messageParts = sync.OnceValue(func() messagePatterns {
	return messagePatterns{
		place:   regexp.MustCompile(`validating (root|/\S*): `),
		lastKey: regexp.MustCompile(`/properties/([^/]+)$`),
		choices: regexp.MustCompile(`anyOf: did not validate against any of \[.*\]:\n`),
		// Numbers come as fractions, and limits with six decimals.
		bound:    regexp.MustCompile(`\w+: (-?\d+/\d+) (is [a-z ]+) (-?[\d.]+)`),
		branches: regexp.MustCompile(`oneOf: did not validate against any of .*|oneOf: validated against both .*`),
	}
})

// reword keeps the library's first finding, and names the argument by its path.
// For a choice, that is the finding about the first alternative.
func reword(message string) string {
	p := messageParts()
	message, _, _ = strings.Cut(p.choices.ReplaceAllString(message, ""), "\n")
	var path []string
	for _, at := range p.place.FindAllStringSubmatch(message, -1) {
		if name := p.lastKey.FindStringSubmatch(at[1]); name != nil {
			path = append(path, pointerEscapes.Replace(name[1]))
		}
	}
	message = strings.TrimPrefix(p.place.ReplaceAllString(message, ""), "type: ")
	message = p.branches.ReplaceAllString(message, "it does not fit exactly one of the forms that are allowed")
	message = strings.ReplaceAll(message, "<invalid reflect.Value>", "null")
	message = p.bound.ReplaceAllStringFunc(message, func(match string) string {
		parts := p.bound.FindStringSubmatch(match)
		return plainNumber(parts[1]) + " " + parts[2] + " " + plainNumber(parts[3])
	})
	if len(path) == 0 {
		return message
	}
	return fmt.Sprintf("argument %q: %s", strings.Join(path, "."), message)
}

func plainNumber(text string) string {
	exact, ok := new(big.Rat).SetString(text)
	if !ok {
		return text
	}
	f, _ := exact.Float64()
	return strconv.FormatFloat(f, 'f', -1, 64)
}
