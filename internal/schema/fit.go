package schema

import (
	"bytes"
	"encoding/json"
	"errors"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/text/rawjson"
	"github.com/mcprt/mcprt/internal/text/spell"
)

// A Check says which arguments [Schema.Fit] refuses. The rest are for the server to judge.
type Check int

const (
	checkExactly Check = iota // as Validate does
	// CheckRules refuses what breaks a rule that all servers read alike.
	CheckRules
	// CheckShape refuses only a missing argument, a value of the wrong type, and a misspelt name.
	CheckShape
	// CheckNothing refuses nothing.
	CheckNothing
)

// Fit returns the arguments to send. Arguments that fit the schema are returned as they are.
// Otherwise each required member that is absent gets its default. With retype, each value of
// a type that the schema does not allow is also converted, as by [Schema.Retype].
//
// With ErrUnusable, the arguments are still to be sent.
func (s *Schema) Fit(arguments json.RawMessage, retype bool, check Check) (json.RawMessage, error) {
	err := s.Validate(arguments)
	if err == nil {
		return arguments, nil
	}
	r := s.repairer(arguments)
	r.retypes, r.fills = retype, true
	repaired, changed := r.members(s.root, arguments, 0)
	if check == CheckNothing {
		return repaired, nil
	}
	if changed {
		err = s.Validate(repaired)
	}
	if errors.Is(err, fault.InvalidArguments) {
		err = s.validate(repaired, check)
	}
	return repaired, err
}

// Retype converts each value of a type that the schema does not allow, if the value plainly
// stands for another. It does so at any depth, in all arguments but those that it is to skip.
func (s *Schema) Retype(arguments json.RawMessage, skip func(name string) bool) json.RawMessage {
	r := s.repairer(arguments)
	r.retypes = true
	members, _ := rawjson.Parse(arguments) // they are valid
	for i, member := range members {
		if !skip(member.Name) {
			members[i].Value, _ = r.value(r.property(s.root, member.Name), member.Value, 1)
		}
	}
	return members.JSON()
}

// A repairer changes arguments as text, so that all that it leaves alone stays exact. Once its
// steps are spent, it changes nothing more.
type repairer struct {
	*walk
	retypes, fills bool
}

func (s *Schema) repairer(arguments json.RawMessage) *repairer {
	r := &repairer{walk: s.walk()}
	r.steps += stepsPerByte * len(arguments)
	return r
}

func (r *repairer) value(n node, value json.RawMessage, depth int) (_ json.RawMessage, changed bool) {
	r.steps -= len(value) / 4 // each level reads the value again
	if n == nil || r.steps < 0 || depth > maxDepth {
		return value, false
	}
	if r.retypes && !r.admits(n, outline(value), 0) {
		if converted := r.convert(n, value); converted != nil {
			value, changed = converted, true
		}
	}
	var within bool
	switch value[0] {
	case '{':
		value, within = r.members(n, value, depth)
	case '[':
		value, within = r.items(n, value, depth)
	}
	return value, changed || within
}

func (r *repairer) members(n node, object json.RawMessage, depth int) (_ json.RawMessage, changed bool) {
	members, _ := rawjson.Parse(object) // it is valid
	given, written := map[string]bool{}, len(members)
	for i, member := range members {
		given[member.Name] = true
		if value, repaired := r.value(r.property(n, member.Name), member.Value, depth+1); repaired {
			members[i].Value, changed = value, true
		}
	}
	r.visit(n, true, 0, func(part node, certain bool) {
		for _, name := range part.strings("required") {
			if !r.fills || !certain || given[name] {
				continue
			}
			if value := r.defaultOf(part, name); value != nil && !r.isMisspelt(n, name, members[:written]) {
				members, given[name], changed = append(members, rawjson.Member{Name: name, Value: value}), true, true
			}
		}
	})
	if !changed {
		return object, false
	}
	return members.JSON(), true
}

func (r *repairer) items(n node, list json.RawMessage, depth int) (_ json.RawMessage, changed bool) {
	var items []json.RawMessage
	for item := range rawjson.Elements(list) {
		value, repaired := r.value(r.item(n, len(items)), item, depth+1)
		items, changed = append(items, value), changed || repaired
	}
	if !changed {
		return list, false
	}
	return rawjson.Array(items), true
}

// isMisspelt reports whether a member that the object n does not declare may be meant for the property
// name. Its default would then silently take the place of what the caller chose.
func (r *repairer) isMisspelt(n node, name string, members rawjson.Object) bool {
	return slices.ContainsFunc(members, func(member rawjson.Member) bool {
		declared := false
		r.visit(n, true, 0, func(part node, _ bool) { declared = declared || asNode(part["properties"])[member.Name] != nil })
		r.steps -= len(name) * len(member.Name) / 64
		return r.steps < 0 || !declared && (spell.Nearest(member.Name, []string{name}) != "" || spell.Nearest(name, []string{member.Name}) != "")
	})
}

// defaultOf returns the default of one of an object's properties, or nil if it has none that is
// safe to send. The server is then left to apply its own.
func (r *repairer) defaultOf(object node, name string) json.RawMessage {
	property := asNode(asNode(object["properties"])[name])
	value := property["default"] // generators write null for no default, and to a server null may mean to erase
	if value == nil || !r.admits(property, value, 0) {
		return nil
	}
	r.steps -= sizeOf(value) // so that a default for each item of a list cannot multiply the arguments' size
	if r.steps < 0 {
		return nil
	}
	text, _ := rawjson.Marshal(value) // it was decoded from JSON
	// Decoding may have rounded a long number, and scrubbing may have replaced a secret.
	if traitsOf(text).longNumber || bytes.Contains(text, []byte("[REDACTED]")) {
		return nil
	}
	return text
}

// outline decodes as much of a value as admits needs.
func outline(value json.RawMessage) (decoded any) {
	switch value[0] {
	case '{':
		return map[string]any{}
	case '[':
		return []any{}
	case '"':
		return rawjson.Text(value)
	}
	_ = json.Unmarshal(value, &decoded) // a number that is out of range counts as null, which is never converted
	return decoded
}

// convert returns what value stands for among the types that n admits, or nil.
func (r *repairer) convert(n node, value json.RawMessage) json.RawMessage {
	readings := readingsOf(value)
	admittedBy := func(n node) int {
		return slices.IndexFunc(readings, func(reading json.RawMessage) bool { return r.admits(n, outline(reading), 0) })
	}
	if i := admittedBy(n); i >= 0 {
		return readings[i]
	}
	if outline(value) == nil || value[0] == '[' || mayMeanNothing(value) || !r.admits(n, []any{}, 0) {
		return nil
	}
	// One item stands for a list. A text that may be several items is left for the server to split.
	if text := strings.TrimSpace(rawjson.Text(value)); value[0] != '"' || text != "" && text[0] != '[' && !strings.ContainsAny(text, ",\n") {
		readings = slices.Insert(readings, 0, value)
	}
	readings = slices.DeleteFunc(readings, func(reading json.RawMessage) bool { return outline(reading) == nil })
	if i := admittedBy(r.item(n, 0)); i >= 0 {
		return rawjson.Array(readings[i : i+1])
	}
	return nil
}

// mayMeanNothing reports whether a value is one that models write for no items, so that it must not become an item.
func mayMeanNothing(value json.RawMessage) bool {
	text := string(value)
	if value[0] == '"' {
		text = rawjson.Text(value)
	}
	switch strings.ToLower(strings.Join(strings.Fields(text), "")) {
	case "{}", "()", "null", "nil", "none", "undefined", "false":
		return true
	}
	return false
}

// signedNumber matches a number with a plus sign, which JSON does not allow. A number with
// leading zeros is never read, since 0755 may be octal and 007 a code.
var signedNumber = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^\+(?:0|[1-9]\d*)(?:\.\d+)?$`) })

// readingsOf returns the values of other types that a value may stand for, best first.
func readingsOf(value json.RawMessage) (readings []json.RawMessage) {
	text := string(value)
	switch decoded := outline(value).(type) {
	case string:
		text = strings.TrimSpace(decoded)
		if rawjson.Valid([]byte(text)) {
			readings = append(readings, rawjson.Compact([]byte(text)))
		} else if signedNumber().MatchString(text) {
			readings = append(readings, json.RawMessage(text[1:]))
		}
		// Some clients encode a list or an object twice.
		if len(readings) > 0 && rawjson.Valid([]byte(rawjson.Text(readings[0]))) {
			readings = append(readings, rawjson.Compact([]byte(rawjson.Text(readings[0]))))
		}
	case float64:
		// On its way here, a long number or a fraction may have lost digits that matter in a string.
		if !traitsOf(value).longNumber && !strings.ContainsAny(text, ".eE") {
			readings = append(readings, rawjson.String(text))
		}
	case bool:
		return []json.RawMessage{rawjson.String(text)}
	default:
		return nil
	}
	switch strings.ToLower(text) {
	case "true", "yes", "on", "1":
		readings = append(readings, json.RawMessage("true"))
	case "false", "no", "off", "0":
		readings = append(readings, json.RawMessage("false"))
	}
	return readings
}
