package typed

import (
	"cmp"
	"encoding"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
)

// A shape is what a Go type accepts. The schema is written from it and the
// arguments are checked by it, so the two cannot disagree.
type shape struct {
	goType reflect.Type
	// jsonType is the type in JSON Schema's terms, or "" for a pointer or for any value.
	jsonType string
	// opaque is true if encoding/json fills it in, once its JSON type has been checked.
	opaque bool
	// inner is what a pointer, a list or a map holds.
	inner     *shape
	fields    []field
	recursive bool
	building  bool
}

// A field is one member of a struct's object.
type field struct {
	name, description string
	index             []int
	goType            reflect.Type
	shape             *shape
	tags              reflect.StructTag
	rules

	required, tagged bool
	quoted           bool // by the option "string"
}

// shapes holds those of named types, since every cycle passes through one.
type shapes map[reflect.Type]*shape

// shapeOf returns the shape of T, with the rules of all the fields in it.
func shapeOf[T any]() (*shape, error) {
	s, err := shapes{}.of(reflect.TypeFor[T]())
	if err != nil {
		return nil, err
	}
	return s, s.readRules(map[*shape]bool{})
}

func mustShape[T any](caller string) *shape {
	s, err := shapeOf[T]()
	if err != nil {
		panic(caller + ": " + err.Error())
	}
	return s
}

// readRules comes after building, since a default is checked against a whole shape.
func (s *shape) readRules(seen map[*shape]bool) error {
	if s == nil || seen[s] {
		return nil
	}
	seen[s] = true
	for i := range s.fields {
		f := &s.fields[i]
		if err := cmp.Or(f.shape.readRules(seen), f.readRules()); err != nil {
			return fmt.Errorf("field %s: %w", f.name, err)
		}
	}
	return s.inner.readRules(seen)
}

func (known shapes) of(t reflect.Type) (*shape, error) {
	if s := known[t]; s != nil {
		s.recursive = s.recursive || s.building
		return s, nil
	}
	s := &shape{goType: t, building: true}
	if t.Name() != "" {
		known[t] = s
	}
	var err error
	if s.jsonType, s.opaque = opaqueType(t); !s.opaque {
		err = known.build(s)
	}
	s.building = false
	return s, err
}

// opaqueType returns the JSON type of one that is not taken apart.
func opaqueType(t reflect.Type) (jsonType string, opaque bool) {
	switch pointer := reflect.PointerTo(t); {
	case isNamed(t, "time", "Time"), t.Kind() == reflect.Slice && t.Elem() == reflect.TypeFor[byte]() && pointer.NumMethod() == 0:
		return "string", true
	case isNamed(t, "math/big", "Int"):
		return "integer", true
	case t == reflect.TypeFor[json.Number]():
		return "number", true
	case pointer.Implements(reflect.TypeFor[json.Unmarshaler]()), t.Kind() == reflect.Interface && t.NumMethod() == 0:
		return "", true
	case takesText(t):
		return "string", true
	}
	return "", false
}

// isNamed knows a type without linking its package.
func isNamed(t reflect.Type, pkg, name string) bool { return t.PkgPath() == pkg && t.Name() == name }

func takesText(t reflect.Type) bool {
	return reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextUnmarshaler]())
}

func isSigned(t reflect.Type) bool   { return reflect.Int <= t.Kind() && t.Kind() <= reflect.Int64 }
func isUnsigned(t reflect.Type) bool { return reflect.Uint <= t.Kind() && t.Kind() <= reflect.Uintptr }
func isInteger(t reflect.Type) bool  { return isSigned(t) || isUnsigned(t) }

// scalarType returns the JSON type of a boolean, a number or a string, and otherwise "".
func scalarType(t reflect.Type) string {
	switch kind := t.Kind(); {
	case kind == reflect.Bool:
		return "boolean"
	case kind == reflect.String:
		return "string"
	case kind == reflect.Float32, kind == reflect.Float64:
		return "number"
	case isInteger(t):
		return "integer"
	}
	return ""
}

func (known shapes) build(s *shape) (err error) {
	t := s.goType
	switch s.jsonType = scalarType(t); {
	case s.jsonType != "":
		return nil
	case t.Kind() == reflect.Struct:
		s.jsonType = "object"
		return known.buildFields(s)
	case t.Kind() == reflect.Slice, t.Kind() == reflect.Array:
		s.jsonType = "array"
	case t.Kind() == reflect.Map && (t.Key().Kind() == reflect.String || isInteger(t.Key()) || takesText(t.Key())):
		s.jsonType = "object"
	case t.Kind() != reflect.Pointer, t.Elem().Kind() == reflect.Pointer:
		return fmt.Errorf("an argument cannot be a %v", t)
	}
	s.inner, err = known.of(t.Elem())
	return err
}

func (known shapes) buildFields(s *shape) error {
	all, err := fieldsOf(s.goType, nil, nil)
	if err != nil {
		return err
	}
	for i, f := range all {
		rivals := slices.Concat(all[:i], all[i+1:])
		if slices.ContainsFunc(rivals, func(rival field) bool { return rival.name == f.name && !f.outranks(rival) }) {
			continue
		}
		if f.shape, err = known.of(f.goType); err != nil {
			return fmt.Errorf("field %s: %w", f.name, err)
		}
		s.fields = append(s.fields, f)
	}
	return nil
}

// outranks is encoding/json's rule for fields of one name: the shallower wins, and
// then the one with a tag. If neither does, both are left out.
func (f field) outranks(rival field) bool {
	if len(f.index) != len(rival.index) {
		return len(f.index) < len(rival.index)
	}
	return f.tagged && !rival.tagged
}

// fieldsOf lists the fields of a struct and of those that it embeds. index leads to
// the struct, through the types in outer.
func fieldsOf(t reflect.Type, index []int, outer []reflect.Type) ([]field, error) {
	if slices.Contains(outer, t) {
		return nil, nil
	}
	var fields []field
	for declared := range t.Fields() {
		tag := strings.Split(declared.Tag.Get("json"), ",")
		base, isPointer := declared.Type, declared.Type.Kind() == reflect.Pointer
		if isPointer {
			base = base.Elem()
		}
		embedsStruct := declared.Anonymous && base.Kind() == reflect.Struct
		f := field{
			name: cmp.Or(tag[0], declared.Name), description: declared.Tag.Get("jsonschema"), index: slices.Concat(index, declared.Index), goType: declared.Type,
			required: !isPointer && !slices.Contains(tag[1:], "omitempty") && !slices.Contains(tag[1:], "omitzero"),
			tags:     declared.Tag, tagged: tag[0] != "", quoted: slices.Contains(tag[1:], "string") && scalarType(base) != "",
		}
		switch {
		case declared.Tag.Get("json") == "-", !declared.IsExported() && !embedsStruct:
		case !declared.IsExported() && isPointer && base != t:
			return nil, fmt.Errorf("%v embeds a pointer to the unexported %v, which cannot be set", t, base)
		case embedsStruct && !f.tagged:
			promoted, err := fieldsOf(base, f.index, append(slices.Clip(outer), t))
			if err != nil {
				return nil, err
			}
			for _, p := range promoted {
				p.required = p.required && !isPointer
				fields = append(fields, p)
			}
		default:
			fields = append(fields, f)
		}
	}
	return fields, nil
}
