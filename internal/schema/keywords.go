package schema

import (
	"encoding/json"
	"errors"
	"math"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
	"sync"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/text/rawjson"
)

// This file mends what a model API refuses at any depth. Anthropic's and OpenAI's check
// each keyword against the metaschema of JSON Schema 2020-12.

// maxNoted bounds the text of a rule that is moved to a description.
const maxNoted = 1000

var anything = json.RawMessage("{}")

// subschema mends a value that should be a schema. It always returns an object, since clients
// and Gemini refuse true and false in most places.
func (m *mender) subschema(value json.RawMessage) json.RawMessage {
	if m.work < 0 {
		return value
	}
	e := m.edit(value)
	switch {
	case rawjson.IsObject(value):
		m.mendKeywords(e)
	case string(value) == "false":
		e.set("not", anything)
	case typeNames[rawjson.Text(value)] != "": // a type's name, written for its schema
		e.set("type", rawjson.String(typeNames[rawjson.Text(value)]))
		m.mendKeywords(e)
	default:
		e.touch()
	}
	return e.json()
}

func (m *mender) mendKeywords(e *edit) {
	e.mendTuple()
	for _, bound := range [][2]string{{"exclusiveMinimum", "minimum"}, {"exclusiveMaximum", "maximum"}} {
		if limit := e.Get(bound[1]); limit != nil && string(e.Get(bound[0])) == "true" { // as draft 4 has it
			e.set(bound[0], limit)
			e.remove(bound[1])
		}
	}
	if m.dropsInverting {
		if e.Get("anyOf") == nil && e.Get("oneOf") != nil {
			e.set("anyOf", e.Get("oneOf"))
		}
		e.removeFunc(func(k rawjson.Member) bool {
			return slices.Contains(inverting, k.Name) && (k.Name != "not" || string(k.Value) != "{}")
		})
	}

	var notes []string
	for i, keyword := range e.Object {
		value := m.keyword(keyword.Name, keyword.Value)
		e.replace(i, value)
		switch {
		case value != nil:
		case keyword.Name == "pattern" && isString(keyword.Value):
			notes = append(notes, "Matches the regular expression "+fault.Excerpt(rawjson.Text(keyword.Value), maxNoted))
		case keyword.Name == "enum" && len(elements(keyword.Value)) > 0:
			notes = append(notes, "One of "+fault.Excerpt(string(rawjson.Compact(keyword.Value)), maxNoted))
		}
		m.loosened = m.loosened || value == nil && keyword.Name != "$schema" && slices.Contains(keptKeywords, keyword.Name)
	}
	e.removeFunc(func(k rawjson.Member) bool { return k.Value == nil })
	e.note(notes...)

	types := texts(e.Get("type"))
	if slices.Contains(types, "array") && e.Get("items") == nil { // OpenAI and Gemini insist on it
		e.set("items", anything)
	}
	if len(types) > 0 && !slices.Contains(types, "object") { // these have no effect, and Gemini refuses them
		e.remove("properties", "required")
	}
	if e.Get("properties") != nil && e.Get("required") != nil { // Gemini wants each required property declared
		properties, declared := m.edit(e.Get("properties")), map[string]bool{}
		for _, property := range properties.Object {
			declared[property.Name] = true
		}
		for _, name := range texts(e.Get("required")) {
			if !declared[name] {
				properties.Object, m.loosened = append(properties.Object, rawjson.Member{Name: name, Value: anything}), true
				properties.touch()
			}
		}
		e.set("properties", properties.json())
	}
}

// mendTuple respells a list under "items", which 2020-12 does not allow, in a way that no draft reads as stricter.
func (e *edit) mendTuple() {
	items := e.Get("items")
	if len(items) == 0 || items[0] != '[' {
		return
	}
	tuple, most := elements(items), math.Inf(1)
	_ = json.Unmarshal(e.Get("maxItems"), &most) // without one, there is no most
	closed := string(e.Get("additionalItems")) == "false" || most <= float64(len(tuple))
	e.remove("additionalItems")
	e.mender.loosened = true
	if closed && len(tuple) > 0 && !slices.ContainsFunc(tuple, func(item json.RawMessage) bool { return string(item) != string(tuple[0]) }) {
		e.set("items", tuple[0])
		return
	}
	e.set("items", anything)
	e.set("prefixItems", items)
}

// keyword returns a keyword's value as it is to be, or nil if the keyword is to be dropped.
func (m *mender) keyword(name string, value json.RawMessage) json.RawMessage {
	valid := true
	switch name {
	case "$ref":
		return m.reference(value)
	case "type":
		return standardTypes(value)
	case "required":
		return distinctNames(value)
	case "allOf", "anyOf", "oneOf", "prefixItems":
		return m.subschemaList(value)
	case "properties", "patternProperties", "dependentSchemas", "$defs", "definitions", "dependencies", "dependentRequired":
		return m.subschemasByName(name, value)
	case "items", "contains", "propertyNames", "not", "if", "then", "else":
		if string(value) != "false" {
			return m.subschema(value)
		}
	case "additionalProperties", "additionalItems", "unevaluatedProperties", "unevaluatedItems":
		if rawjson.IsObject(value) {
			return m.subschema(value)
		}
		valid = isSchema(value)
	case "$schema": // a client that knows no such dialect cannot use the tool
		valid = slices.ContainsFunc([]string{"/draft-07/", "/draft-06/", "/2019-09/", "/2020-12/"}, func(draft string) bool { return strings.Contains(rawjson.Text(value), draft) })
	case "$id":
		valid = isString(value) && !strings.Contains(strings.TrimSuffix(rawjson.Text(value), "#"), "#")
	case "title", "description", "$comment", "format", "contentEncoding", "contentMediaType":
		valid = isString(value)
	case "pattern":
		valid = isString(value) && isPortablePattern(rawjson.Text(value))
	case "uniqueItems", "deprecated", "readOnly", "writeOnly":
		valid = string(value) == "true" || string(value) == "false"
	case "examples":
		valid = value[0] == '['
	case "enum": // Gemini refuses an empty string among the values
		values := elements(value)
		valid = len(values) > 0 && !slices.ContainsFunc(values, func(v json.RawMessage) bool { return string(v) == `""` })
	case "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum":
		_, valid = outline(value).(float64)
	case "multipleOf":
		number, _ := outline(value).(float64)
		valid = number > 0
	case "minLength", "maxLength", "minItems", "maxItems", "minContains", "maxContains", "minProperties", "maxProperties":
		number, isNumber := outline(value).(float64)
		valid = isNumber && number >= 0 && number == math.Trunc(number)
	}
	if !valid {
		return nil
	}
	return value
}

func (m *mender) subschemaList(list json.RawMessage) json.RawMessage {
	items, changed := elements(list), false
	for i, item := range items {
		items[i] = m.subschema(item)
		changed = changed || string(items[i]) != string(item)
	}
	switch {
	case len(items) == 0:
		return nil
	case changed:
		return rawjson.Array(items)
	}
	return list
}

func (m *mender) subschemasByName(keyword string, object json.RawMessage) json.RawMessage {
	if !rawjson.IsObject(object) {
		return nil
	}
	e := m.edit(object)
	for i, member := range e.Object {
		switch {
		case keyword == "dependentRequired" && member.Value[0] != '[':
			return nil
		case strings.HasPrefix(keyword, "dependen") && keyword != "dependentSchemas" && member.Value[0] == '[':
			e.replace(i, distinctNames(member.Value))
		default:
			e.replace(i, m.subschema(member.Value))
		}
	}
	return e.json()
}

func isString(value json.RawMessage) bool { return len(value) > 0 && value[0] == '"' }

// texts returns the strings of a value that is one string or a list.
func texts(value json.RawMessage) (found []string) {
	for _, item := range append(elements(value), value) {
		if isString(item) {
			found = append(found, rawjson.Text(item))
		}
	}
	return found
}

func textList(texts []string) json.RawMessage {
	items := make([]json.RawMessage, len(texts))
	for i, text := range texts {
		items[i] = rawjson.String(text)
	}
	return rawjson.Array(items)
}

// distinct drops the repeats from texts, and keeps their order.
func distinct(texts []string) []string {
	seen := map[string]bool{}
	return slices.DeleteFunc(texts, func(text string) bool {
		repeated := seen[text]
		seen[text] = true
		return repeated
	})
}

// distinctNames returns a list without repeats, and with only strings. It returns nil for any other value.
func distinctNames(list json.RawMessage) json.RawMessage {
	if list[0] != '[' {
		return nil
	}
	if names := distinct(texts(list)); len(names) < len(elements(list)) {
		return textList(names)
	}
	return list
}

// standardTypes returns the value of "type" in the standard names, or nil if it has a name that is not known.
func standardTypes(value json.RawMessage) json.RawMessage {
	var written any
	_ = json.Unmarshal(value, &written) // what does not decode names no type
	types := distinct(node{"type": written}.types())
	switch {
	case len(types) == 0 || len(texts(value)) < len(elements(value)):
		return nil
	case slices.Equal(types, texts(value)):
		return value
	case len(types) == 1:
		return rawjson.String(types[0])
	}
	return textList(types)
}

// unportable matches the parts of a JavaScript pattern that OpenAI refuses as "not a 'regex'":
// Unicode classes and escapes, named groups, [^], and a range that starts at a class.
var unportable = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\\[pP]|\\u\{|\(\?<[A-Za-z_]|\[\^\]|(?:^|[^\\])\[[^\]]*\\[wWdDsS]-[^\]]`)
})

func isPortablePattern(pattern string) bool {
	if len(pattern) > maxPattern || unportable().MatchString(strings.ReplaceAll(pattern, `\\`, "_")) {
		return false
	}
	if strings.Contains(strings.ReplaceAll(pattern, "(?:", "("), "(?") { // Go cannot judge a lookahead, and flags can make it slow
		return true
	}
	_, err := syntax.Parse(pattern, syntax.Perl)
	failure, failed := errors.AsType[*syntax.Error](err)
	return !failed || failure.Code == syntax.ErrInvalidEscape || failure.Code == syntax.ErrInvalidRepeatSize // Go lacks \u, \1 and large counts
}
