package typed

import (
	"reflect"

	guest "github.com/mcprt/mcprt/guest-sdk"
)

// SettingsOf returns the [guest.Integration.Settings] that have a setting for each field
// of the struct T. The tags are those of an input. A field that is optional and has no
// default tag gets the default null, and [Settings] leaves it zero.
//
// SettingsOf panics unless T is a struct that JSON can be decoded into, and does not contain itself.
func SettingsOf[T any]() map[string]guest.JSON {
	s := mustShape[T]("typed.SettingsOf")
	w := &writer{root: s}
	settings := map[string]guest.JSON{}
	for _, f := range s.fields {
		settings[f.name] = w.property(f)
		if !f.required && f.fallback == nil {
			settings[f.name] = settings[f.name].With("default", guest.JSON("null"))
		}
	}
	if s.goType.Kind() != reflect.Struct || s.opaque || s.recursive || w.defined != nil {
		panic("typed.SettingsOf: " + s.goType.String() + " must be a struct, and no part of it may contain itself")
	}
	return settings
}

// Settings returns the integration's settings, which [SettingsOf] has declared.
func Settings[T any]() (T, error) {
	var settings T
	var set []guest.Member
	for name, value := range guest.Settings().Members() {
		if string(value) != "null" {
			set = append(set, guest.Member{Name: name, Value: value})
		}
	}
	if err := mustShape[T]("typed.Settings").fill(reflect.ValueOf(&settings).Elem(), guest.Object(set...), nil); err != nil {
		return settings, &guest.Error{Kind: guest.ToolError, Message: "the settings cannot be used: " + err.Error()}
	}
	return settings, nil
}

// Get decodes the value of a key of [guest.State]. It returns the zero T if the key is not set.
func Get[T any](key string) (T, error) {
	value, err := guest.State.Get(key)
	if err != nil {
		return *new(T), err
	}
	return decodeOrZero[T](value)
}

func decodeOrZero[T any](value guest.JSON) (T, error) {
	if value == nil {
		return *new(T), nil
	}
	return Decode[T](value)
}

// Set encodes a value, and stores it under a key of [guest.State].
func Set(key string, value any) error {
	encoded, err := Encode(value)
	if err != nil {
		return err
	}
	return guest.State.Set(key, encoded)
}

// Update is [guest.Store.Update] with Go values. change gets the zero T if the key is not set.
func Update[T any](key string, change func(old T) (T, error)) (T, error) {
	var value T
	_, err := guest.State.Update(key, func(encoded guest.JSON) (_ guest.JSON, err error) {
		value, err = decodeOrZero[T](encoded)
		if err == nil {
			value, err = change(value)
		}
		if err != nil {
			return nil, err
		}
		return Encode(value)
	})
	return value, err
}
