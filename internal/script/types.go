package script

import (
	"encoding/json"
	"strings"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/schema/typewalk"
	"github.com/mcprt/mcprt/internal/text/rawjson"
)

const (
	unknownType = typewalk.Unknown
	anyObject   = typewalk.AnyObject

	maxLiteral = 200 // bytes of a constant or a member's name
)

// A typeWriter writes a JSON Schema as a TypeScript type. It is a [typewalk.Language].
type typeWriter struct {
	*typewalk.Walk
	detail
	use      use
	required bool // whether any top-level member is required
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
	t := &typeWriter{detail: d, use: u}
	t.Walk = typewalk.New(t, schema, d.size)
	if u == forReading {
		t.Ellipsis = " /* or more */"
	}
	text := strings.Join(t.loosened(t.Union(schema, 0, 0)), " | ")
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

func (t *typeWriter) Intersect(parts [][]string) []string {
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

func (t *typeWriter) Literal(value json.RawMessage) []string {
	switch {
	case value[0] == '"' && len(value) <= maxLiteral:
		return []string{t.Count(quote(rawjson.Text(value)))}
	case value[0] == '"':
		return []string{t.Count("string")}
	case value[0] == '{' || value[0] == '[' || len(value) > maxLiteral:
		return []string{t.Count(unknownType)}
	}
	return []string{t.Count(string(value))}
}

func (t *typeWriter) Named(name string, keywords rawjson.Object, level, nesting int) string {
	switch name {
	case "string", "number", "boolean", "null":
		return t.Count(name)
	case "integer":
		return t.Count("number")
	case "array":
		if keywords.Get("prefixItems") != nil { // then items says nothing of the first ones
			keywords = nil
		}
		return grouped(t.loosened(t.Union(keywords.Get("items"), level, nesting))) + t.Count("[]")
	case "object":
		return t.object(keywords, level, nesting)
	}
	return t.Count(unknownType)
}

// object writes the required members first, so that they are the last to be left out.
func (t *typeWriter) object(keywords rawjson.Object, level, nesting int) string {
	members, others := t.Parse(keywords.Get("properties")), keywords.Get("additionalProperties")
	switch {
	case len(members) == 0 && (string(others) == "false" || level == 0 && others == nil && keywords.Get("properties") != nil):
		return t.Count("{}")
	case len(members) == 0 && rawjson.IsObject(others) && level < t.depth:
		return t.Count("Record<string, ") + strings.Join(t.loosened(t.Union(others, level+1, nesting)), " | ") + ">"
	case len(members) == 0 || level >= t.depth:
		return t.Count(anyObject)
	}
	members, required := typewalk.Order(members, keywords, t.use == forArguments && level == 0)
	t.required = t.required || level == 0 && required[members[0].Name]

	indent, lineEnd, closing := strings.Repeat("  ", level+1), "\n", strings.Repeat("  ", level)+"}"
	if t.memberDoc == 0 {
		indent, lineEnd, closing = "", " ", "}"
	}
	lines, isOpen := []string{t.Count("{")}, typewalk.IsOpen(keywords)
	for _, m := range members {
		if t.Full() || len(m.Name) > maxLiteral {
			lines, isOpen = append(lines, t.Count(indent+"/* and more */")), true
			break
		}
		name := m.Name
		if !isIdentifier(name) {
			name = quote(name)
		}
		if !required[m.Name] {
			name += "?"
		}
		lines = append(lines, t.Count(t.memberComment(m.Value, indent)+indent+name+": ")+strings.Join(t.loosened(t.Union(m.Value, level+1, nesting)), " | ")+";")
	}
	if isOpen && t.use != forReading {
		lines = append(lines, t.Count(indent+"[other: string]: any;"))
	}
	return strings.Join(append(lines, t.Count(closing)), lineEnd)
}

// memberComment has a member's description, and the rules that a type cannot state. It
// returns "" once half of the room is used, since names and types matter more.
func (t *typeWriter) memberComment(schema json.RawMessage, indent string) string {
	if t.memberDoc == 0 || t.Written > t.size/2 {
		return ""
	}
	keywords := t.Parse(schema)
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
