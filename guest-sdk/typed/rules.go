package typed

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	guest "github.com/mcprt/mcprt/guest-sdk"
)

// rules are what a field's tags enum, default, minimum and maximum say. Each is nil if its tag is absent.
type rules struct {
	enum                       []guest.JSON
	fallback, minimum, maximum guest.JSON
}

// scalar returns the shape that enum, minimum and maximum are about: what a pointer or a list holds.
func (s *shape) scalar() *shape {
	if !s.recursive && s.inner != nil && s.goType.Kind() != reflect.Map {
		return s.inner.scalar()
	}
	return s
}

// literal returns the value that text stands for in a tag. A string is written without quotes.
func (s *shape) literal(text string) (guest.JSON, error) {
	if s.goType.Kind() == reflect.Pointer {
		return s.inner.literal(text)
	}
	value := guest.JSON(strings.TrimSpace(text))
	if s.jsonType == "string" {
		value = guest.Quote(text)
	} else if !value.Valid() {
		return nil, fmt.Errorf("%q is not JSON", text)
	}
	if s.fill(reflect.New(s.goType).Elem(), value, path{"."}) != nil {
		return nil, fmt.Errorf("%q is not a valid %v", text, s.goType)
	}
	return value, nil
}

// readRules reads the field's tags, and checks that they suit its type and each other.
func (f *field) readRules() (err error) {
	scalar := f.shape.scalar()
	isNumber := !scalar.opaque && (scalar.jsonType == "integer" || scalar.jsonType == "number")
	read := func(tag string, s *shape, text string) guest.JSON {
		value, problem := s.literal(text)
		switch {
		case tag != "default" && f.quoted:
			problem = errors.New(`it cannot go with the option "string"`)
		case tag == "enum" && !isNumber && scalar.jsonType != "string":
			problem = errors.New("it needs a string or a number")
		case tag != "enum" && tag != "default" && !isNumber:
			problem = errors.New("it needs a number")
		}
		if problem != nil && err == nil {
			err = fmt.Errorf("its tag %s: %w", tag, problem)
		}
		return value
	}
	if text, ok := f.tags.Lookup("enum"); ok {
		for choice := range strings.SplitSeq(text, ",") {
			f.enum = append(f.enum, read("enum", scalar, strings.TrimSpace(choice)))
		}
	}
	if text, ok := f.tags.Lookup("minimum"); ok {
		f.minimum = read("minimum", scalar, text)
	}
	if text, ok := f.tags.Lookup("maximum"); ok {
		f.maximum = read("maximum", scalar, text)
	}
	if text, ok := f.tags.Lookup("default"); ok {
		f.fallback, f.required = read("default", f.shape, text), false
	}
	switch {
	case err != nil:
		return err
	case f.minimum != nil && f.maximum != nil && compareNumbers(f.minimum, f.maximum) > 0:
		return errors.New("its minimum is above its maximum")
	case f.fallback != nil && f.check(f.fallback, nil) != nil:
		return errors.New("its default breaks its other tags")
	case f.fallback != nil && f.quoted:
		f.fallback = guest.Quote(string(f.fallback))
	}
	return nil
}

// check applies the rules to a value that is known to have the field's type.
func (r rules) check(value guest.JSON, at path) error {
	if r.enum == nil && r.minimum == nil && r.maximum == nil {
		return nil
	}
	isValue := func(choice guest.JSON) bool {
		return choice.Text() == value.Text() && (typeOf(value) != "number" || compareNumbers(choice, value) == 0)
	}
	switch {
	case typeOf(value) == "null":
	case typeOf(value) == "array":
		for i, element := range slices.Collect(value.Elements()) {
			if err := r.check(element, append(at, "["+strconv.Itoa(i)+"]")); err != nil {
				return err
			}
		}
	case r.enum != nil && !slices.ContainsFunc(r.enum, isValue):
		return invalid("argument %q must be one of %s, not %.60s", at, guest.Array(r.enum...), value)
	case r.minimum != nil && compareNumbers(value, r.minimum) < 0:
		return invalid("argument %q must be at least %s, not %.60s", at, r.minimum, value)
	case r.maximum != nil && compareNumbers(value, r.maximum) > 0:
		return invalid("argument %q must be at most %s, not %.60s", at, r.maximum, value)
	}
	return nil
}

// compareNumbers is exact for integers of 64 bits.
func compareNumbers(a, b guest.JSON) int {
	x, _ := a.Float()
	y, _ := b.Float()
	digitsA, wholeA := wholeNumber(a)
	digitsB, wholeB := wholeNumber(b)
	if x != y || !wholeA || !wholeB {
		return cmp.Compare(x, y)
	}
	order := cmp.Or(cmp.Compare(len(digitsA), len(digitsB)), cmp.Compare(digitsA, digitsB))
	if x < 0 {
		return -order
	}
	return order
}

// constrain adds enum, minimum and maximum to the schema of a field, or of its items.
func (r rules) constrain(schema guest.JSON) guest.JSON {
	if r.enum == nil && r.minimum == nil && r.maximum == nil {
		return schema
	}
	if items := schema.Get("items"); items != nil {
		return schema.With("items", r.constrain(items))
	}
	if r.enum != nil && typeOf(schema.Get("type")) == "array" { // a pointer may be null
		schema = schema.With("enum", guest.Array(append(slices.Clip(r.enum), nil)...))
	} else if r.enum != nil {
		schema = schema.With("enum", guest.Array(r.enum...))
	}
	if r.minimum != nil {
		schema = schema.With("minimum", r.minimum)
	}
	if r.maximum != nil {
		schema = schema.With("maximum", r.maximum)
	}
	return schema
}
