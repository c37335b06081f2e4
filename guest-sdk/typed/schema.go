package typed

import (
	"encoding"
	"encoding/json"
	"reflect"
	"slices"
	"strconv"
	"strings"

	guest "github.com/mcprt/mcprt/guest-sdk"
)

// A writer writes one JSON Schema.
type writer struct {
	root *shape
	// defined holds the recursive shapes, which are written once, under $defs.
	defined []*shape
	// isOutput is true if the schema is of what encoding/json writes, and not of what is accepted.
	isOutput bool
}

// document returns the schema that has s at its root.
func (s *shape) document(isOutput bool) guest.JSON {
	w := &writer{root: s, isOutput: isOutput}
	schema := w.inline(s)
	var definitions []guest.Member
	for i := 0; i < len(w.defined); i++ { // writing one may add more
		definitions = append(definitions, guest.Member{Name: w.name(i), Value: w.inline(w.defined[i])})
	}
	if definitions != nil {
		schema = schema.With("$defs", guest.Object(definitions...))
	}
	return schema
}

// name numbers a definition, since types of two packages may share a name.
func (w *writer) name(i int) string {
	name, _, _ := strings.Cut(w.defined[i].goType.Name(), "[")
	return name + "-" + strconv.Itoa(i+1)
}

func only(keyword string, value guest.JSON) guest.JSON {
	return guest.Object(guest.Member{Name: keyword, Value: value})
}

func (w *writer) schema(s *shape) guest.JSON {
	switch {
	case s == w.root:
		return only("$ref", guest.Quote("#"))
	case !s.recursive:
		return w.inline(s)
	case !slices.Contains(w.defined, s):
		w.defined = append(w.defined, s)
	}
	return only("$ref", guest.Quote("#/$defs/"+w.name(slices.Index(w.defined, s))))
}

func (w *writer) inline(s *shape) guest.JSON {
	schema := w.nonNil(s)
	if kind := s.goType.Kind(); w.isOutput && s.jsonType != "" && (kind == reflect.Slice || kind == reflect.Map) {
		return nullable(schema)
	}
	return schema
}

func (w *writer) nonNil(s *shape) guest.JSON {
	t, schema := s.goType, only("type", guest.Quote(s.jsonType))
	switch {
	case s.opaque && s.jsonType == "", w.isOutput && isWrittenOtherwise(t):
		return guest.Object()
	case isNamed(t, "time", "Time"):
		return schema.With("format", guest.Quote("date-time"))
	case s.opaque && t.Kind() == reflect.Slice && !takesText(t):
		return schema.With("contentEncoding", guest.Quote("base64"))
	case s.opaque:
		return schema
	case isInteger(t):
		return withRange(schema, t)
	}
	switch t.Kind() {
	case reflect.Pointer:
		return nullable(w.schema(s.inner))
	case reflect.Slice:
		return schema.With("items", w.schema(s.inner))
	case reflect.Array:
		length := guest.Int(int64(t.Len()))
		return schema.With("items", w.schema(s.inner)).With("minItems", length).With("maxItems", length)
	case reflect.Map:
		return schema.With("additionalProperties", w.schema(s.inner))
	case reflect.Struct:
		return w.withFields(schema, s.fields)
	}
	return schema
}

// isWrittenOtherwise reports whether encoding/json may write a type in another form than it reads.
func isWrittenOtherwise(t reflect.Type) bool {
	pointer := reflect.PointerTo(t)
	if pointer.Implements(reflect.TypeFor[json.Marshaler]()) {
		return !isNamed(t, "time", "Time") && !isNamed(t, "math/big", "Int")
	}
	return pointer.Implements(reflect.TypeFor[encoding.TextMarshaler]()) != takesText(t)
}

// withRange leaves out the bounds of 64 bits, which many readers would round.
func withRange(schema guest.JSON, t reflect.Type) guest.JSON {
	switch bits := t.Bits(); {
	case bits == 64 && isSigned(t):
		return schema
	case bits == 64:
		return schema.With("minimum", guest.Int(0))
	case isSigned(t):
		return schema.With("minimum", guest.Int(-1<<(bits-1))).With("maximum", guest.Int(1<<(bits-1)-1))
	default:
		return schema.With("minimum", guest.Int(0)).With("maximum", guest.Int(1<<bits-1))
	}
}

func nullable(schema guest.JSON) guest.JSON {
	null := guest.Quote("null")
	if schema.Get("$ref") != nil {
		return only("anyOf", guest.Array(schema, only("type", null)))
	}
	var members []guest.Member
	for keyword, value := range schema.Members() {
		if keyword == "type" && typeOf(value) == "string" {
			value = guest.Array(value, null)
		}
		members = append(members, guest.Member{Name: keyword, Value: value})
	}
	return guest.Object(members...)
}

func (w *writer) withFields(schema guest.JSON, fields []field) guest.JSON {
	var properties []guest.Member
	var required []guest.JSON
	for _, f := range fields {
		if properties = append(properties, guest.Member{Name: f.name, Value: w.property(f)}); f.required {
			required = append(required, guest.Quote(f.name))
		}
	}
	if schema = schema.With("properties", guest.Object(properties...)); required != nil {
		schema = schema.With("required", guest.Array(required...))
	}
	return schema.With("additionalProperties", guest.Bool(false))
}

func (w *writer) property(f field) guest.JSON {
	property := f.constrain(w.schema(f.shape))
	if f.quoted {
		if property = only("type", guest.Quote("string")); f.goType.Kind() == reflect.Pointer {
			property = nullable(property)
		}
	}
	if f.fallback != nil {
		property = property.With("default", f.fallback)
	}
	if f.description != "" {
		property = property.With("description", guest.Quote(f.description))
	}
	return property
}
