// Package typed makes a guest's operations of typed functions, and calls tools
// with Go values. It is apart from package guest because it links encoding/json,
// which makes a module larger and slower to load.
//
// An operation's schema comes from its input type, as encoding/json sees it:
//
//	type searchInput struct {
//		Query string    `json:"query" jsonschema:"What to look for."`
//		Since time.Time `json:"since,omitzero"`
//		Order string    `json:"order" enum:"newest,oldest" default:"newest"`
//		Limit int       `json:"limit" minimum:"1" maximum:"100" default:"20"`
//	}
//
// The tag jsonschema describes a field. A field is required unless it is a pointer
// or is tagged omitempty or omitzero, and only a pointer may be null. Structs may be
// nested, embedded and recursive. Integers are exact, and a number in an interface is
// a json.Number. A [guest.JSON] or any other json.Unmarshaler takes any value, and an
// encoding.TextUnmarshaler a string.
//
// The tag enum lists the strings or numbers that are allowed, with commas between them, and
// minimum and maximum bound a number. On a list, those three are about its items. A field with
// the tag default is optional, and has that value if it is left out. A default is written as
// JSON, but a string without its quotes.
package typed

import (
	"bytes"
	"encoding/json"
	"fmt"
	"reflect"

	guest "github.com/mcprt/mcprt/guest-sdk"
)

// Operation returns an operation that checks its arguments against In, and passes
// them to run. One that is missing, unknown or of the wrong type is an error of kind
// [guest.InvalidArguments], whether or not the host has checked.
//
// If Out is a string, the answer is text; if it is a [guest.Output], it is that; and
// otherwise it is Out as JSON, and the operation gets the OutputSchema of that type, if one can be told.
//
// Operation panics unless In is a struct or a map that JSON can be decoded into, and its tags suit their fields.
// An operation without arguments takes struct{}.
func Operation[In, Out any](name, description string, run func(*guest.Request, In) (Out, error)) guest.Operation {
	input, err := shapeOf[In]()
	if err == nil && input.jsonType != "object" {
		err = fmt.Errorf("its input is %v, and must be a struct or a map", input.goType)
	}
	if err != nil {
		panic("typed.Operation " + name + ": " + err.Error())
	}
	return guest.Operation{
		Name: name, Description: description, InputSchema: input.document(false), OutputSchema: outputSchema[Out](),
		Run: func(req *guest.Request) (guest.Output, error) {
			var in In
			if err := input.fill(reflect.ValueOf(&in).Elem(), req.Arguments, nil); err != nil {
				return guest.Output{}, err
			}
			out, err := run(req, in)
			if err != nil {
				return guest.Output{}, err
			}
			return output(out)
		},
	}
}

// ReadOnly returns the operation with [guest.Operation.ReadOnly] set.
func ReadOnly(op guest.Operation) guest.Operation {
	op.ReadOnly = true
	return op
}

// Destructive returns the operation with [guest.Operation.Destructive] set.
func Destructive(op guest.Operation) guest.Operation {
	op.Destructive = true
	return op
}

// outputSchema returns nil if the type does not say what its JSON is like.
func outputSchema[Out any]() guest.JSON {
	s, err := shapeOf[Out]()
	if err != nil || s.goType == reflect.TypeFor[string]() || s.goType == reflect.TypeFor[guest.Output]() || s.opaque && s.jsonType == "" {
		return nil
	}
	return s.document(true)
}

func output(value any) (guest.Output, error) {
	switch value := value.(type) {
	case string:
		return guest.Output{Text: value}, nil
	case guest.Output:
		return value, nil
	}
	encoded, err := Encode(value)
	return guest.Output{JSON: encoded}, err
}

// Call calls a tool of a server, or of the integration's own if server is empty,
// and decodes its value. arguments must encode as an object, or be nil.
func Call[Out any](server, tool string, arguments any) (Out, error) {
	var none Out
	encoded, err := Encode(arguments)
	if err != nil {
		return none, err
	}
	result, err := guest.CallTool(guest.Call{Server: server, Tool: tool, Arguments: encoded})
	if err != nil {
		return none, err
	}
	out, err := Decode[Out](result.Value())
	if err != nil {
		return none, &guest.Error{Kind: guest.ToolError, Message: tool + ": " + err.Error(), MayHaveRun: true}
	}
	return out, nil
}

// Decode decodes a value as json.Unmarshal would, so members that T lacks are
// ignored. A number that goes into an interface is a json.Number, and stays exact.
func Decode[T any](value guest.JSON) (T, error) {
	var out T
	if value == nil {
		return out, fmt.Errorf("there is no value to decode into %v", reflect.TypeFor[T]())
	}
	if err := unmarshal(value, &out); err != nil {
		return out, fmt.Errorf("the value does not fit %v: %w", reflect.TypeFor[T](), err)
	}
	return out, nil
}

func unmarshal(value guest.JSON, into any) error {
	decoder := json.NewDecoder(bytes.NewReader(value))
	decoder.UseNumber()
	return decoder.Decode(into)
}

// Encode is json.Marshal of a pointer to value, without its escapes for HTML. Its
// error has the kind [guest.GuestFault].
func Encode(value any) (guest.JSON, error) {
	addressable := value // or else a big.Int, whose methods are its pointer's, would be {}
	if value != nil {
		pointer := reflect.New(reflect.TypeOf(value))
		pointer.Elem().Set(reflect.ValueOf(value))
		addressable = pointer.Interface()
	}
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(addressable); err != nil {
		return nil, &guest.Error{Kind: guest.GuestFault, Message: fmt.Sprintf("cannot encode a %T: %v", value, err)}
	}
	return bytes.TrimSuffix(text.Bytes(), []byte("\n")), nil
}
