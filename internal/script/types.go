package script

import (
	"encoding/json"
	"net/url"
	"slices"
	"strings"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/text/rawjson"
)

const (
	unknownType = "unknown"
	anyObject   = "Record<string, unknown>"

	maxNesting = 32      // of subschemas of any kind
	maxScanned = 4 << 20 // bytes that are read for one type, since references repeat them
	maxLiteral = 200     // bytes of a constant or a member's name
)

// A typeWriter writes a JSON Schema as a TypeScript type. The schema is untrusted, so
// the work and the text are both bounded, and what does not fit is unknown.
type typeWriter struct {
	detail
	use      use
	root     json.RawMessage
	scanned  int
	written  int
	open     []string // the references that are being expanded
	required bool     // whether any top-level member is required
}

// A use says who reads a type. A compiler takes a type at its word, so there what is left out widens the type.
type use int

const (
	forReading use = iota
	// forArguments has the members with a default optional, since the host fills those in.
	forArguments
	// forResults has any in place of unknown, which could not be used without a cast.
	forResults
)

// typeOf also reports whether the type has a required member.
func typeOf(schema json.RawMessage, d detail) (_ string, required bool) {
	return typeFor(forReading, schema, d)
}

func typeFor(u use, schema json.RawMessage, d detail) (_ string, required bool) {
	t := &typeWriter{detail: d, use: u, root: schema}
	text := strings.Join(t.loosened(t.union(schema, 0, 0)), " | ")
	return text, t.required
}

// loosened is applied to forms once nothing more is decided by them.
func (t *typeWriter) loosened(forms []string) []string {
	for i, form := range forms {
		if t.use == forResults && (form == unknownType || form == anyObject) {
			forms[i] = strings.Replace(form, unknownType, "any", 1)
		}
	}
	return forms
}

func (t *typeWriter) full() bool { return t.written > t.size || t.scanned > maxScanned }

// count adds text to the size of the type, and returns text.
func (t *typeWriter) count(text string) string {
	t.written += len(text) + len(" | ")
	return text
}

func (t *typeWriter) parse(value json.RawMessage) rawjson.Object {
	t.scanned += len(value)
	if t.scanned > maxScanned {
		return nil
	}
	members, _ := rawjson.Parse(value) // what is not an object says nothing
	return members
}

// items returns the items of an array, and takes any other value for an array of one.
func items(value json.RawMessage) []json.RawMessage {
	var list []json.RawMessage
	if value != nil && (value[0] != '[' || json.Unmarshal(value, &list) != nil) {
		return []json.RawMessage{value}
	}
	return list
}

// union returns the alternatives that a schema allows. level counts the objects
// around it, and nesting all the schemas.
func (t *typeWriter) union(schema json.RawMessage, level, nesting int) []string {
	var forms []string
	if nesting < maxNesting && !t.full() {
		keywords := t.parse(schema)
		forms = t.forms(keywords, level, nesting+1)
		if forms != nil && string(keywords.Get("nullable")) == "true" {
			forms = append(forms, t.count("null"))
		}
	}
	if forms == nil || slices.Contains(forms, unknownType) {
		return []string{t.count(unknownType)}
	}
	var distinct []string
	for _, form := range forms {
		if !slices.Contains(distinct, form) {
			distinct = append(distinct, form)
		}
	}
	return distinct
}

// each joins the forms of several values. If they do not all fit, it says so.
func (t *typeWriter) each(values []json.RawMessage, forms func(json.RawMessage) []string) []string {
	var all []string
	for _, value := range values {
		if t.full() && t.use != forReading {
			return []string{unknownType}
		} else if t.full() && all != nil {
			all[len(all)-1] += t.count(" /* or more */")
			break
		}
		all = append(all, forms(value)...)
	}
	return all
}

func (t *typeWriter) forms(keywords rawjson.Object, level, nesting int) []string {
	inner := func(schema json.RawMessage) []string { return t.union(schema, level, nesting) }
	if constant := keywords.Get("const"); constant != nil {
		return t.literal(constant)
	}
	if values := items(keywords.Get("enum")); len(values) > 0 {
		return t.each(values, t.literal)
	}
	if ref := rawjson.Text(keywords.Get("$ref")); ref != "" && !slices.Contains(t.open, ref) {
		t.open = append(t.open, ref)
		defer func() { t.open = t.open[:len(t.open)-1] }()
		return inner(t.resolve(ref))
	}

	var parts [][]string // which must all hold
	types := items(keywords.Get("type"))
	if keywords.Get("properties") != nil && types == nil {
		types = items(rawjson.String("object"))
	}
	parts = append(parts, t.each(types, func(name json.RawMessage) []string {
		return []string{t.named(rawjson.Text(name), keywords, level, nesting)}
	}))
	parts = append(parts, t.each(slices.Concat(items(keywords.Get("anyOf")), items(keywords.Get("oneOf"))), inner))
	for _, part := range items(keywords.Get("allOf")) {
		if !t.full() {
			parts = append(parts, inner(part))
		}
	}
	return intersect(parts)
}

// intersect leaves out the parts that add nothing.
func intersect(parts [][]string) []string {
	parts = slices.DeleteFunc(parts, func(forms []string) bool { return forms == nil || slices.Contains(forms, unknownType) })
	if len(parts) > 1 && slices.Equal(parts[0], []string{anyObject}) {
		parts = parts[1:]
	}
	if len(parts) <= 1 {
		return slices.Concat(parts...)
	}
	var all []string
	for _, forms := range parts {
		all = append(all, grouped(forms))
	}
	return []string{"(" + strings.Join(all, " & ") + ")"}
}

func grouped(forms []string) string {
	if len(forms) == 1 {
		return forms[0]
	}
	return "(" + strings.Join(forms, " | ") + ")"
}

func (t *typeWriter) literal(value json.RawMessage) []string {
	switch {
	case value[0] == '"' && len(value) <= maxLiteral:
		return []string{t.count(quote(rawjson.Text(value)))}
	case value[0] == '"':
		return []string{t.count("string")}
	case value[0] == '{' || value[0] == '[' || len(value) > maxLiteral:
		return []string{t.count(unknownType)}
	}
	return []string{t.count(string(value))}
}

func (t *typeWriter) named(name string, keywords rawjson.Object, level, nesting int) string {
	switch name {
	case "string", "number", "boolean", "null":
		return t.count(name)
	case "integer":
		return t.count("number")
	case "array":
		if keywords.Get("prefixItems") != nil { // then items says nothing of the first ones
			keywords = nil
		}
		return grouped(t.loosened(t.union(keywords.Get("items"), level, nesting))) + t.count("[]")
	case "object":
		return t.object(keywords, level, nesting)
	}
	return t.count(unknownType)
}

// object writes the required members first, so that they are the last to be left out.
func (t *typeWriter) object(keywords rawjson.Object, level, nesting int) string {
	members, others := t.parse(keywords.Get("properties")), keywords.Get("additionalProperties")
	switch {
	case len(members) == 0 && (string(others) == "false" || level == 0 && others == nil && keywords.Get("properties") != nil):
		return t.count("{}")
	case len(members) == 0 && rawjson.IsObject(others) && level < t.depth:
		return t.count("Record<string, ") + strings.Join(t.loosened(t.union(others, level+1, nesting)), " | ") + ">"
	case len(members) == 0 || level >= t.depth:
		return t.count(anyObject)
	}
	required := map[string]bool{}
	for _, name := range items(keywords.Get("required")) {
		required[rawjson.Text(name)] = true
	}
	seen := map[string]bool{}
	members = slices.DeleteFunc(members, func(m rawjson.Member) bool {
		if t.use == forArguments && level == 0 && rawjson.At(m.Value, "default") != nil {
			delete(required, m.Name)
		}
		repeated := seen[m.Name]
		seen[m.Name] = true
		return repeated
	})
	first := slices.DeleteFunc(slices.Clone(members), func(m rawjson.Member) bool { return !required[m.Name] })
	members = slices.Concat(first, slices.DeleteFunc(members, func(m rawjson.Member) bool { return required[m.Name] }))
	t.required = t.required || level == 0 && len(first) > 0

	indent, lineEnd, closing := strings.Repeat("  ", level+1), "\n", strings.Repeat("  ", level)+"}"
	if t.memberDoc == 0 {
		indent, lineEnd, closing = "", " ", "}"
	}
	lines, isOpen := []string{t.count("{")}, others != nil && string(others) != "false" || keywords.Get("patternProperties") != nil
	for _, m := range members {
		if t.full() || len(m.Name) > maxLiteral {
			lines, isOpen = append(lines, t.count(indent+"/* and more */")), true
			break
		}
		name := m.Name
		if !isIdentifier(name) {
			name = quote(name)
		}
		if !required[m.Name] {
			name += "?"
		}
		lines = append(lines, t.count(t.memberComment(m.Value, indent)+indent+name+": ")+strings.Join(t.loosened(t.union(m.Value, level+1, nesting)), " | ")+";")
	}
	if isOpen && t.use != forReading {
		lines = append(lines, t.count(indent+"[other: string]: any;"))
	}
	return strings.Join(append(lines, t.count(closing)), lineEnd)
}

// memberComment has a member's description, and the rules that a type cannot state. It
// returns "" once half of the room is used, since names and types matter more.
func (t *typeWriter) memberComment(schema json.RawMessage, indent string) string {
	if t.memberDoc == 0 || t.written > t.size/2 {
		return ""
	}
	keywords := t.parse(schema)
	text := func(text string, limit int) string {
		if t.use == forReading {
			return fault.Excerpt(text, limit)
		}
		return untagged(fault.Excerpt(text, limit))
	}
	doc := []string{text(rawjson.Text(keywords.Get("description")), t.memberDoc)}
	for _, rule := range []string{"default", "format", "minimum", "maximum"} {
		if value := keywords.Get(rule); value != nil {
			doc = append(doc, "@"+rule, text(string(value), 40))
		}
	}
	return comment(oneLine(strings.Join(doc, " ")), indent)
}

// resolve follows a JSON Pointer through the schema's objects. It fetches nothing.
func (t *typeWriter) resolve(ref string) json.RawMessage {
	pointer, local := strings.CutPrefix(ref, "#/")
	pointer, err := url.PathUnescape(pointer)
	if !local || err != nil {
		return nil
	}
	at := t.root
	for step := range strings.SplitSeq(pointer, "/") {
		at = t.parse(at).Get(strings.ReplaceAll(strings.ReplaceAll(step, "~1", "/"), "~0", "~"))
		if at == nil {
			break
		}
	}
	return at
}
