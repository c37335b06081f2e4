package typed

import (
	"encoding"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	guest "github.com/mcprt/mcprt/guest-sdk"
)

// Arguments are not left to encoding/json, which would match names in any case,
// take null for any type, overlook what is missing, and refuse 10.0 as an integer.

// maxDepth bounds how often a byte is scanned: once for each level around it.
const maxDepth = 100

// A path leads to a value: each step is ".key" or "[index]".
type path []string

func (p path) String() string { return strings.TrimPrefix(strings.Join(p, ""), ".") }

func invalid(format string, args ...any) error {
	return &guest.Error{Kind: guest.InvalidArguments, Message: fmt.Sprintf(format, args...)}
}

// fill checks a value against s, and stores it in v.
func (s *shape) fill(v reflect.Value, value guest.JSON, at path) error {
	switch kind := s.goType.Kind(); {
	case len(at) > maxDepth:
		return invalid("argument %q is nested more than %d deep", at[:1], maxDepth)
	case kind == reflect.Pointer && string(value) == "null":
		return nil
	case kind == reflect.Pointer:
		v.Set(reflect.New(s.goType.Elem()))
		return s.inner.fill(v.Elem(), value, at)
	case s.jsonType == "integer":
		return s.fillInteger(v, value, at)
	case s.jsonType != "" && s.jsonType != typeOf(value):
		return mistyped(at, s.jsonType, value)
	case s.opaque, s.jsonType == "number":
		return fillOpaque(v, value, at)
	case kind == reflect.Struct:
		return s.fillStruct(v, value, at)
	case kind == reflect.Map:
		return s.fillMap(v, value, at)
	case kind == reflect.Slice, kind == reflect.Array:
		return s.fillList(v, value, at)
	case kind == reflect.Bool:
		v.SetBool(value.Bool())
	default:
		v.SetString(value.Text())
	}
	return nil
}

func typeOf(value guest.JSON) string {
	if len(value) == 0 {
		return "null"
	}
	switch value[0] {
	case '{':
		return "object"
	case '[':
		return "array"
	case '"':
		return "string"
	case 't', 'f':
		return "boolean"
	case 'n':
		return "null"
	}
	return "number"
}

func mistyped(at path, want string, value guest.JSON) error {
	if len(at) == 0 {
		return invalid("the arguments must be an object, not %.60s", value)
	}
	return invalid("argument %q must be %s, not %.60s", at, want, value)
}

func fillOpaque(v reflect.Value, value guest.JSON, at path) error {
	if err := unmarshal(value, v.Addr().Interface()); err != nil {
		return invalid("argument %q: %.200s", at, err)
	}
	return nil
}

func (s *shape) fillInteger(v reflect.Value, value guest.JSON, at path) error {
	digits, whole := wholeNumber(value)
	switch {
	case !whole:
		return mistyped(at, "integer", value)
	case s.opaque:
		return fillOpaque(v, guest.JSON(digits), at)
	case !setInteger(v, digits):
		return invalid("argument %q is out of range for %v: %.60s", at, v.Kind(), value)
	}
	return nil
}

// wholeNumber spells a number such as 10.0 or 1e3 in plain digits, without rounding.
// One whose exponent is too large to spell out is returned as it is.
func wholeNumber(value guest.JSON) (digits string, whole bool) {
	const mostZeros = 1000
	if typeOf(value) != "number" {
		return "", false
	}
	mantissa, exponent, _ := strings.Cut(strings.ToLower(string(value)), "e")
	integer, fraction, _ := strings.Cut(mantissa, ".")
	unsigned, negative := strings.CutPrefix(integer+fraction, "-")
	unsigned = strings.TrimLeft(unsigned, "0")
	digits = strings.TrimRight(unsigned, "0")
	power, _ := strconv.ParseInt(exponent, 10, 32) // 0 if there is none, and clamped if it is huge
	zeros := power - int64(len(fraction)) + int64(len(unsigned)-len(digits))
	switch {
	case digits == "":
		return "0", true
	case zeros < 0:
		return "", false
	case zeros > mostZeros:
		return string(value), true
	case negative:
		digits = "-" + digits
	}
	return digits + strings.Repeat("0", int(zeros)), true
}

func setInteger(v reflect.Value, digits string) (fits bool) {
	if v.CanInt() {
		n, err := strconv.ParseInt(digits, 10, v.Type().Bits())
		v.SetInt(n)
		return err == nil
	}
	n, err := strconv.ParseUint(digits, 10, v.Type().Bits())
	v.SetUint(n)
	return err == nil
}

func (s *shape) fillList(v reflect.Value, value guest.JSON, at path) error {
	elements := slices.Collect(value.Elements())
	if v.Kind() == reflect.Slice {
		v.Set(reflect.MakeSlice(s.goType, len(elements), len(elements)))
	} else if len(elements) != v.Len() {
		return invalid("argument %q must have %d items, not %d", at, v.Len(), len(elements))
	}
	for i, element := range elements {
		if err := s.inner.fill(v.Index(i), element, append(at, "["+strconv.Itoa(i)+"]")); err != nil {
			return err
		}
	}
	return nil
}

func (s *shape) fillMap(v reflect.Value, value guest.JSON, at path) error {
	v.Set(reflect.MakeMap(s.goType))
	for name, member := range value.Members() {
		at := append(at, "."+name)
		key, element := reflect.New(s.goType.Key()).Elem(), reflect.New(s.goType.Elem()).Elem()
		if !setKey(key, name) {
			return invalid("argument %.200q: its key is not a valid %v", at, key.Type())
		}
		if err := s.inner.fill(element, member, at); err != nil {
			return err
		}
		v.SetMapIndex(key, element)
	}
	return nil
}

func setKey(key reflect.Value, name string) (valid bool) {
	if text, ok := reflect.TypeAssert[encoding.TextUnmarshaler](key.Addr()); ok {
		return text.UnmarshalText([]byte(name)) == nil
	}
	if key.Kind() != reflect.String {
		return setInteger(key, name)
	}
	key.SetString(name)
	return true
}

func (s *shape) fillStruct(v reflect.Value, value guest.JSON, at path) error {
	given := make([]bool, len(s.fields))
	for name, member := range value.Members() {
		at := append(at, "."+name)
		i := slices.IndexFunc(s.fields, func(f field) bool { return f.name == name })
		switch {
		case i < 0:
			return invalid("unknown argument %.200q", at)
		case given[i]:
			return invalid("argument %q is given twice", at)
		}
		given[i] = true
		if err := s.fields[i].fill(v, member, at); err != nil {
			return err
		}
	}
	for i, f := range s.fields {
		switch {
		case given[i]:
		case f.required:
			return invalid("missing argument %q", append(at, "."+f.name))
		case f.fallback != nil:
			if err := f.fill(v, f.fallback, append(at, "."+f.name)); err != nil {
				return err
			}
		}
	}
	return nil
}

// fill sets the field of the struct v, making any embedded struct on the way to it.
func (f field) fill(v reflect.Value, value guest.JSON, at path) error {
	for _, i := range f.index {
		if v.Kind() == reflect.Pointer && v.IsNil() {
			v.Set(reflect.New(v.Type().Elem()))
		}
		v = reflect.Indirect(v).Field(i)
	}
	if f.quoted && string(value) != "null" {
		inner := guest.JSON(strings.TrimSpace(value.Text()))
		if !inner.Valid() {
			return mistyped(at, "a string that holds its value", value)
		}
		value = inner
	}
	if err := f.shape.fill(v, value, at); err != nil {
		return err
	}
	return f.check(value, at)
}
