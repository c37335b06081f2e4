package schema

import (
	"cmp"
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/text/rawjson"
)

// This file mends the root of a schema, which the model APIs want to be a plain object.

// makeObject gives the root the type and the properties that several APIs insist on.
func (e *edit) makeObject() {
	if rawjson.Text(e.Get("type")) != "object" {
		e.set("type", rawjson.String("object"))
	}
	if !rawjson.IsObject(e.Get("properties")) {
		e.set("properties", anything)
	}
}

// flatten replaces a root's reference and choices with the properties of all that they lead to.
// It returns sentences that say what the choices were.
func (m *mender) flatten(root *edit) (notes []string) {
	root.remove("not", "enum", "const")
	composing := []string{"$ref", "allOf", "anyOf", "oneOf"}
	if !slices.ContainsFunc(composing, func(keyword string) bool { return root.Get(keyword) != nil }) {
		return nil
	}
	whole := m.shapeOf(m.original, nil)
	root.remove(composing...)
	root.remove("required", "unevaluatedProperties", "patternProperties")
	root.set("properties", whole.properties.JSON())
	if len(whole.required) > 0 {
		root.set("required", textList(whole.required))
	}
	if whole.closed {
		root.set("additionalProperties", json.RawMessage("false"))
	} else {
		root.remove("additionalProperties")
	}
	if root.Get("description") == nil && whole.description != "" {
		root.set("description", rawjson.String(whole.description))
	}
	return whole.notes
}

// A shape is what a plain object schema can say of the objects that a schema accepts.
type shape struct {
	properties  rawjson.Object
	required    []string
	closed      bool // there can be no other properties
	description string
	notes       []string
}

// shapeOf returns a schema's shape. open lists the references that are being followed.
func (m *mender) shapeOf(schema json.RawMessage, open []string) shape {
	if m.work < 0 || len(open) > maxDepth {
		return shape{}
	}
	e := m.edit(schema)
	whole := shape{
		properties: m.edit(e.Get("properties")).Object, description: rawjson.Text(e.Get("description")),
		closed: string(e.Get("additionalProperties")) == "false" && e.Get("patternProperties") == nil,
	}
	if required := e.Get("required"); !isString(required) {
		whole.required = distinct(texts(required))
	}
	if ref := rawjson.Text(e.Get("$ref")); ref != "" && !slices.Contains(open, ref) {
		target := m.shapeOf(m.resolve(ref), append(open, ref))
		if strings.Contains(rawjson.Text(m.resolve("#/$schema")), "draft-0") { // these drafts ignore a reference's siblings
			return target
		}
		whole = m.both(whole, target)
	}
	for _, part := range elements(e.Get("allOf")) {
		whole = m.both(whole, m.shapeOf(part, open))
	}
	for _, keyword := range []string{"anyOf", "oneOf"} {
		var forms []shape
		for _, part := range elements(e.Get(keyword)) {
			if types := texts(standardTypes(m.edit(part).Get("type"))); len(types) == 0 || slices.Contains(types, "object") {
				forms = append(forms, m.shapeOf(part, open))
			}
		}
		whole = m.both(whole, m.either(forms))
	}
	return whole
}

// both returns the shape of the objects that have shape a and shape b. If each describes a
// property, one description is enough, since that accepts no less than the two do.
func (m *mender) both(a, b shape) shape {
	const perName = 32
	m.work -= perName * (len(a.properties) + len(a.required) + len(a.notes) + len(b.properties) + len(b.required))
	if m.work < 0 {
		return shape{}
	}
	place := map[string]int{}
	for i, property := range a.properties {
		place[property.Name] = i
	}
	for _, property := range b.properties {
		if i, described := place[property.Name]; !described {
			a.properties = append(a.properties, property)
		} else if len(a.properties[i].Value) <= len("true") { // it says nothing
			a.properties[i] = property
		}
	}
	return shape{a.properties, distinct(append(a.required, b.required...)), a.closed || b.closed, cmp.Or(a.description, b.description), append(a.notes, b.notes...)}
}

// either returns the shape of the objects that have one of the forms.
func (m *mender) either(forms []shape) shape {
	switch len(forms) {
	case 0:
		return shape{}
	case 1:
		return forms[0]
	}
	var names, summaries []string
	schemas, requiredBy, openAndDeclaredBy, openForms := map[string][]string{}, map[string]int{}, map[string]int{}, 0
	for _, form := range forms {
		for _, property := range form.properties {
			m.work -= len(property.Value)
			names, schemas[property.Name] = append(names, property.Name), append(schemas[property.Name], string(rawjson.Compact(property.Value)))
			if !form.closed {
				openAndDeclaredBy[property.Name]++
			}
		}
		for _, name := range form.required {
			requiredBy[name]++
		}
		if !form.closed {
			openForms++
		}
		summaries = append(summaries, m.summary(form))
	}

	whole := shape{closed: openForms == 0}
	for _, name := range distinct(names) {
		alternatives := distinct(schemas[name])
		if openAndDeclaredBy[name] < openForms { // a form that does not mention the property allows it any value
			alternatives = distinct(append(alternatives, string(anything)))
		}
		whole.properties = append(whole.properties, rawjson.Member{Name: name, Value: m.union(alternatives)})
	}
	whole.required = slices.DeleteFunc(forms[0].required, func(name string) bool { return requiredBy[name] < len(forms) })
	if summaries = distinct(summaries); len(summaries) > 1 {
		whole.notes = []string{fault.Excerpt("Give the arguments of one of these forms, in which ? marks an optional one: "+strings.Join(summaries, " or ")+".", 4*maxNoted)}
	}
	return whole
}

// union returns a schema that accepts what any of the alternatives does.
func (m *mender) union(alternatives []string) json.RawMessage {
	if len(alternatives) == 1 {
		return json.RawMessage(alternatives[0])
	}
	var schemas []json.RawMessage
	var constants []string
	var description json.RawMessage
	allConstant := true
	for _, alternative := range alternatives {
		e := m.edit(json.RawMessage(alternative))
		constant := constantOf(e)
		schemas, constants, allConstant = append(schemas, json.RawMessage(alternative)), append(constants, rawjson.Text(constant)), allConstant && isString(constant)
		if description == nil {
			description = e.Get("description")
		}
	}
	union := rawjson.Object{{Name: "anyOf", Value: rawjson.Array(schemas)}}
	if allConstant { // the tag of a tagged union
		union = rawjson.Object{{Name: "type", Value: rawjson.String("string")}, {Name: "enum", Value: textList(distinct(constants))}}
	} else if description != nil && len(alternatives) == 2 && alternatives[1] == string(anything) {
		first := m.edit(schemas[0])
		first.remove("description")
		union = rawjson.Object{{Name: "description", Value: description}, {Name: "anyOf", Value: rawjson.Array([]json.RawMessage{first.json(), anything})}}
	}
	return union.JSON()
}

// constantOf returns the only value that a schema allows, or nil.
func constantOf(schema *edit) json.RawMessage {
	if schema.Get("nullable") != nil || schema.Get("$ref") != nil {
		return nil
	}
	if values := elements(schema.Get("enum")); len(values) == 1 {
		return values[0]
	}
	return schema.Get("const")
}

// summary describes a form, such as {kind="page", id, depth?}.
func (m *mender) summary(form shape) string {
	var parts []string
	required, declared := map[string]bool{}, map[string]bool{}
	for _, name := range form.required {
		required[name] = true
	}
	for _, property := range form.properties {
		part := fitName(property.Name)
		if !required[property.Name] {
			part += "?"
		}
		if constant := constantOf(m.edit(property.Value)); constant != nil {
			part += "=" + string(constant)
		}
		parts, declared[property.Name] = append(parts, part), true
	}
	for _, name := range form.required {
		if !declared[name] {
			parts = append(parts, fitName(name))
		}
	}
	return "{" + strings.Join(parts, ", ") + "}"
}

// maxName is the length of the longest name that Anthropic allows an argument. It does not check nested names.
const maxName = 64

// fitName returns a name that is made of letters, digits, '_', '.' and '-'.
func fitName(name string) string {
	words := strings.FieldsFunc(name, func(c rune) bool {
		return (c < 'a' || c > 'z') && (c < 'A' || c > 'Z') && (c < '0' || c > '9') && c != '_' && c != '.' && c != '-'
	})
	name = cmp.Or(strings.Join(words, "_"), "argument")
	return name[:min(len(name), maxName)]
}

// rename gives the root's properties names that fit. It returns the old name of each new one.
func (e *edit) rename() (ownNames map[string]string) {
	properties := e.mender.edit(e.Get("properties"))
	if !slices.ContainsFunc(properties.Object, func(p rawjson.Member) bool { return fitName(p.Name) != p.Name }) {
		return nil
	}
	taken, uses, newNames := map[string]bool{}, map[string]int{}, map[string]string{}
	for _, property := range properties.Object {
		taken[property.Name] = true
	}
	ownNames = map[string]string{}
	for i, property := range properties.Object {
		base := fitName(property.Name)
		if base == property.Name {
			continue
		}
		name := base
		for taken[name] && e.mender.work >= 0 {
			uses[base]++
			e.mender.work -= maxName
			suffix := "_" + strconv.Itoa(uses[base]+1)
			name = base[:min(len(base), maxName-len(suffix))] + suffix
		}
		taken[name], newNames[property.Name], ownNames[name] = true, name, property.Name
		schema := e.mender.edit(property.Value)
		schema.note("The server calls this " + string(rawjson.String(property.Name)) + ".")
		properties.Object[i] = rawjson.Member{Name: name, Value: schema.json()}
	}
	e.set("properties", properties.JSON())
	if required := texts(e.Get("required")); len(required) > 0 {
		for i, name := range required {
			required[i] = cmp.Or(newNames[name], name)
		}
		e.set("required", textList(required))
	}
	// These may speak of the old names.
	e.remove("if", "then", "else", "dependencies", "dependentRequired", "dependentSchemas", "propertyNames", "unevaluatedProperties")
	if e.Get("patternProperties") != nil {
		e.remove("patternProperties", "additionalProperties")
	}
	return ownNames
}
