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
	return fault.New(fault.InvalidArguments, "%s", fault.Excerpt(reword(fault.Excerpt(err.Error(), maxReworded)), 400))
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
