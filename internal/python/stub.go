package python

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/mcprt/mcprt/internal/guests/host"
	"github.com/mcprt/mcprt/internal/guests/skilldoc"
	"github.com/mcprt/mcprt/internal/schema/typewalk"
	"github.com/mcprt/mcprt/internal/text/rawjson"
)

const (
	maxTypeSize  = 64 << 10 // bytes of one tool's arguments, or of its result
	maxTypeDepth = 12       // levels of objects

	anyType, literalType, objectType = "_t.Any", "_t.Literal[", "_Object"
	// argumentsForm stands for the object whose members are a function's parameters.
	argumentsForm = objectType + " of the arguments"
)

// A stub is one integration's .pyi file while it is written. Each name that it adds starts with _, as no tool's function does.
type stub struct {
	functions map[string]bool   // the names of the tools' functions
	objects   strings.Builder   // the TypedDicts
	named     map[string]string // the name of each TypedDict, by its members
}

var inDocstring = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n\n", "\n\n    ", "\n", "\n    ")

// Stub returns the .pyi file for the module of an integration that has the tools.
func Stub(tools []host.Tool) string {
	names, written := attributes(tools), map[string]bool{}
	s := &stub{functions: map[string]bool{}, named: map[string]string{}}
	for _, name := range names {
		s.functions[name] = true
	}
	var functions strings.Builder
	for i, name := range names {
		if name == "" || written[name] {
			continue
		}
		written[name] = true
		result := s.newWriter(rawjson.At(tools[i].Definition, "outputSchema"), false)
		doc := inDocstring.Replace(describe(tools[i], name).Doc)
		fmt.Fprintf(&functions, "\nasync def %s(%s) -> %s:\n    \"\"\"%s\"\"\"\n", name, s.parameters(tools[i].InputSchema), result.spell(result.forms()), doc)
	}
	return skilldoc.StubHeading + `
import builtins as _builtins
from decimal import Decimal as _Decimal

import typing_extensions as _t
` + imports + "\n_integration: _Integration\n" + methods + "\n" + s.objects.String() + functions.String()
}

// parameters returns a function's parameters. An argument that cannot be a keyword goes in a dict before them.
func (s *stub) parameters(schema json.RawMessage) string {
	t := s.newWriter(schema, true)
	forms := t.forms()
	if !slices.Equal(forms, []string{argumentsForm}) || len(t.arguments) != 1 {
		t.arguments = []arguments{{isOpen: true}}
	}
	var keywords []string
	all := t.arguments[0]
	takesDict := all.isOpen
	for _, m := range all.members {
		switch {
		case !isIdentifier(m.name):
			takesDict = true
		case m.isRequired:
			keywords = append(keywords, m.name+": "+m.annotation)
		default:
			keywords = append(keywords, m.name+": "+m.annotation+" = ...")
		}
	}
	var lines []string
	if takesDict {
		lines = append(lines, "_arguments: _t.Mapping["+s.builtin("str")+", _t.Any] = ...", "/")
	}
	if keywords != nil {
		lines = append(append(lines, "*"), keywords...)
	}
	if all.isOpen {
		lines = append(lines, "**_others: _t.Any")
	}
	if lines == nil {
		return ""
	}
	return "\n    " + strings.Join(lines, ",\n    ") + ",\n"
}

// builtin returns the name of a built-in type, which a tool's function may hide.
func (s *stub) builtin(name string) string {
	if s.functions[name] {
		return "_builtins." + name
	}
	return name
}

// A typeWriter writes a JSON Schema as a Python type. It is a [typewalk.Language].
// A type checker takes a type at its word, so what Python cannot say widens the type.
type typeWriter struct {
	*typewalk.Walk
	*stub
	root        json.RawMessage
	isArguments bool
	// arguments has each object at the top level, if the schema is that of the arguments.
	arguments []arguments
}

type arguments struct {
	members []member
	isOpen  bool
}

type member struct {
	name, annotation string
	isRequired       bool
}

func (s *stub) newWriter(schema json.RawMessage, isArguments bool) *typeWriter {
	t := &typeWriter{stub: s, root: schema, isArguments: isArguments}
	t.Walk = typewalk.New(t, schema, maxTypeSize)
	return t
}

func (t *typeWriter) forms() []string { return t.Union(t.root, 0, 0) }

// spell joins forms, with all the literals as one.
func (t *typeWriter) spell(forms []string) string {
	var literals, others []string
	for _, form := range forms {
		switch value, isLiteral := strings.CutPrefix(form, literalType); {
		case isLiteral:
			literals = append(literals, strings.TrimSuffix(value, "]"))
		case form == typewalk.Unknown:
			return anyType
		case form == typewalk.AnyObject:
			others = append(others, t.dict(anyType))
		default:
			others = append(others, form)
		}
	}
	if literals != nil {
		others = slices.Insert(others, 0, literalType+strings.Join(literals, ", ")+"]")
	}
	return strings.Join(others, " | ")
}

func (t *typeWriter) dict(values string) string {
	return t.builtin("dict") + "[" + t.builtin("str") + ", " + values + "]"
}

// isInteger reports whether a JSON value is an integer. A very long one does not count, since Python refuses to read it.
func isInteger(text string) bool { return len(text) <= 100 && strings.Trim(text, "-0123456789") == "" }

func (t *typeWriter) Literal(value json.RawMessage) []string {
	form := typewalk.Unknown
	switch text := string(value); {
	case text[0] == '"':
		form = literalType + quote(rawjson.Text(value)) + "]"
	case text == "true" || text == "false":
		form = literalType + strings.ToUpper(text[:1]) + text[1:] + "]"
	case text == "null":
		form = "None"
	case isInteger(text):
		form = literalType + text + "]"
	case text[0] != '{' && text[0] != '[':
		form = t.builtin("float")
	}
	return []string{t.Count(form)}
}

var simpleTypes = map[string]string{"string": "str", "integer": "int", "number": "float", "boolean": "bool", "null": "None"}

func (t *typeWriter) Named(name string, keywords rawjson.Object, level, nesting int) string {
	switch {
	case simpleTypes[name] != "":
		return t.Count(t.builtin(simpleTypes[name]))
	case name == "array":
		if keywords.Get("prefixItems") != nil { // then items says nothing of the first ones
			keywords = nil
		}
		return t.Count(t.builtin("list")+"[") + t.spell(t.Union(keywords.Get("items"), level, nesting)) + "]"
	case name == "object":
		return t.object(keywords, level, nesting)
	}
	return t.Count(typewalk.Unknown)
}

// Intersect returns the first part, unless that could be a TypedDict that lacks the members of another part.
func (t *typeWriter) Intersect(parts [][]string) []string {
	if slices.ContainsFunc(parts[0], func(form string) bool { return strings.Contains(form, objectType) }) {
		return []string{typewalk.Unknown}
	}
	return parts[0]
}

func (t *typeWriter) object(keywords rawjson.Object, level, nesting int) string {
	properties, others := t.Parse(keywords.Get("properties")), keywords.Get("additionalProperties")
	isTop, isOpen := t.isArguments && level == 0, typewalk.IsOpen(keywords)
	switch {
	case isTop && (keywords.Get("properties") != nil || string(others) == "false"):
	case isTop || level >= maxTypeDepth || len(properties) > 0 && isOpen:
		return t.Count(typewalk.AnyObject)
	case len(properties) == 0 && rawjson.IsObject(others) && keywords.Get("patternProperties") == nil:
		return t.dict(t.spell(t.Union(others, level+1, nesting)))
	case len(properties) == 0:
		return t.Count(typewalk.AnyObject)
	}

	properties, required := typewalk.Order(properties, keywords, isTop)
	var members []member
	for _, property := range properties {
		if t.Full() {
			isOpen = true
			break
		}
		forms := t.Union(property.Value, level+1, nesting)
		if t.isArguments && slices.Contains(forms, t.builtin("float")) {
			forms = append(forms, "_Decimal")
		}
		members = append(members, member{t.Count(property.Name), t.spell(forms), required[property.Name]})
	}
	if isTop {
		t.arguments = append(t.arguments, arguments{members, isOpen})
		return argumentsForm
	} else if isOpen {
		return typewalk.AnyObject
	}
	return t.typedDict(members)
}

// typedDict declares a TypedDict unless the stub has it already, and returns its name.
func (s *stub) typedDict(members []member) string {
	var body strings.Builder
	for _, m := range members {
		if !m.isRequired {
			m.annotation = "_t.NotRequired[" + m.annotation + "]"
		}
		body.WriteString("    " + quote(m.name) + ": " + m.annotation + ",\n")
	}
	name := s.named[body.String()]
	if name == "" {
		name = fmt.Sprint(objectType, len(s.named)+1)
		s.named[body.String()] = name
		fmt.Fprintf(&s.objects, "%s = _t.TypedDict(%q, {\n%s})\n", name, name, &body)
	}
	return name
}
