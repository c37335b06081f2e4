package rules

import (
	"encoding/json"
	"slices"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/text/rawjson"
)

// Parameters are the names that a tool's schema declares, by their folded spelling.
type Parameters map[string][]string

// ParametersOf reads a tool's input schema. What is not an object declares nothing.
func ParametersOf(schema json.RawMessage) Parameters {
	declared := Parameters{}
	properties, _ := rawjson.Parse(rawjson.At(schema, "properties"))
	for _, property := range properties {
		folded := fold(property.Name)
		declared[folded] = append(declared[folded], property.Name)
	}
	return declared
}

// CheckUnambiguous refuses valid arguments that a rule, a hook or a person, and the server, could read
// differently. Decoders differ on which of two equal keys counts, and Go's decoder ignores case.
func CheckUnambiguous(declared Parameters, arguments json.RawMessage) error {
	const maxQuoted = 256
	type place struct {
		object int // where it starts
		key    string
	}
	seen, open, meant := map[place]bool{}, make([]int, 0, 8), []string(nil)
	for token := range rawjson.Tokens(arguments) {
		switch {
		case token.Kind == '{':
			open = append(open, token.Start)
		case token.Kind == '}':
			open = open[:len(open)-1]
		case token.IsName:
			key := rawjson.Text(arguments[token.Start:token.End])
			at := place{open[len(open)-1], fold(key)}
			if seen[at] {
				return fault.New(fault.InvalidArguments, "the arguments have the key %q twice, or in two cases", fault.Excerpt(key, maxQuoted)).
					WithHint("give it once")
			}
			seen[at] = true
			if len(open) == 1 && meant == nil && !slices.Contains(declared[at.key], key) {
				meant = declared[at.key]
			}
		}
	}
	if meant != nil {
		return fault.New(fault.InvalidArguments, "the parameter %q is written in another case", fault.Excerpt(meant[0], maxQuoted)).
			WithHint("write it as the schema does")
	}
	return nil
}
