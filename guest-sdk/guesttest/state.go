package guesttest

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	guest "github.com/mcprt/mcprt/guest-sdk"
)

// mcprt's bounds on state.
const (
	maxKey       = 512
	keyCost      = 64
	maxStateSize = 1 << 20
)

// Configure gives the integration its settings, as a JSON object, for the calls that follow.
// Under [Fake], a call fails if a setting is unknown or missing, but their types are not checked.
func (h *Host) Configure(settings string) {
	h.t.Helper()
	if !isObject(guest.JSON(settings)) {
		h.t.Fatalf("guesttest: the settings are not a JSON object: %s", settings)
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.settings = compact(guest.JSON(settings))
}

// givenSettings returns what Configure last gave, or nil.
func (h *Host) givenSettings() guest.JSON {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.settings
}

// fittedSettings returns the settings with their defaults.
func (h *Host) fittedSettings() (guest.JSON, *guest.Error) {
	given, declared := h.givenSettings(), h.manifest.Get("settings")
	for name := range given.Members() {
		if declared.Get(name) == nil {
			return nil, failure(guest.Config, "settings.%s: unknown setting", name)
		}
	}
	var fitted []guest.Member
	for name, schema := range declared.Members() {
		value := given.Get(name)
		if value == nil {
			value = schema.Get("default")
		}
		if value == nil {
			return nil, failure(guest.Config, "settings.%s: missing setting", name)
		}
		fitted = append(fitted, member(name, value))
	}
	return guest.Object(fitted...), nil
}

// compact returns nil for nil. value must be valid.
func compact(value guest.JSON) guest.JSON {
	var text bytes.Buffer
	_ = json.Compact(&text, value)
	return append(guest.JSON(nil), text.Bytes()...)
}

// serveState serves one of the state's functions. Only one guest runs at a time, so it needs no lock.
func (r *run) serveState(function string, request guest.JSON) (guest.JSON, *guest.Error) {
	key := request.Get("key").Text()
	switch {
	case !request.Valid():
		return nil, failure(guest.InvalidArguments, "the request to %s is malformed: %s", function, request)
	case function == "state_keys":
		var keys []guest.JSON
		for _, key := range slices.Sorted(maps.Keys(r.state)) {
			if strings.HasPrefix(key, request.Get("prefix").Text()) {
				keys = append(keys, guest.Quote(key))
			}
		}
		return guest.Array(keys...), nil
	case key == "" || len(key) > maxKey:
		return nil, failure(guest.InvalidArguments, "a key of the state must be a text of 1 to %d bytes", maxKey)
	case function == "state_get":
		return only("value", r.state[key]), nil
	case function != "state_swap":
		return guest.JSON("null"), r.store(key, compact(request.Get("value")))
	case !bytes.Equal(r.state[key], compact(request.Get("old"))):
		return guest.Bool(false), nil
	}
	return guest.Bool(true), r.store(key, compact(request.Get("value")))
}

// store removes the key if value is nil.
func (r *run) store(key string, value guest.JSON) *guest.Error {
	if value == nil {
		delete(r.state, key)
		return nil
	}
	size := keyCost + len(key) + len(value)
	for other, value := range r.state {
		if other != key {
			size += keyCost + len(other) + len(value)
		}
	}
	if size > maxStateSize {
		return failure(guest.Limit, "the state would take %d bytes, over its max_state_size of 1MiB", size)
	}
	r.state[key] = value
	return nil
}

// asTOML writes a value for a config file, in which no placeholder is to be expanded. TOML has
// no null, so a member that is null is left out.
func asTOML(value guest.JSON) string {
	var parts []string
	switch value[0] {
	case '{':
		for name, inner := range value.Members() {
			if string(inner) != "null" {
				parts = append(parts, string(guest.Quote(name))+" = "+asTOML(inner))
			}
		}
		return "{" + strings.Join(parts, ", ") + "}"
	case '[':
		for element := range value.Elements() {
			parts = append(parts, asTOML(element))
		}
		return "[" + strings.Join(parts, ", ") + "]"
	case '"':
		return string(guest.Quote(strings.ReplaceAll(value.Text(), "${", "$${")))
	}
	return string(value)
}
