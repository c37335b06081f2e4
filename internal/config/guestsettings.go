package config

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/BurntSushi/toml"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/schema"
	"github.com/mcprt/mcprt/internal/secret/credential"
	"github.com/mcprt/mcprt/internal/text/rawjson"
	"github.com/mcprt/mcprt/internal/text/spell"
	"github.com/mcprt/mcprt/internal/text/terminal"
)

// GuestSettings are the values that the user or a program has given one integration's guest.
type GuestSettings struct {
	// doc is where they are written, or would be. Its path is "" if they are a program's.
	doc         *document
	integration string
	values      rawjson.Object // by name
	// variables holds each placeholder that [GuestSettings.Expand] has replaced.
	variables []settingVariable
}

type settingVariable struct{ setting, name, value string }

// NoSettings returns the settings of an integration that has no entry in file. file is "" for a program's guest.
func NoSettings(file, integration string) GuestSettings {
	return GuestSettings{doc: &document{path: file}, integration: integration}
}

// GivenSettings returns a program's settings, in which no placeholder is expanded.
func GivenSettings(integration string, values map[string]any) (GuestSettings, error) {
	s := NoSettings("", integration)
	for _, name := range slices.Sorted(maps.Keys(values)) {
		value, err := rawjson.Marshal(values[name])
		if err != nil {
			return s, s.mistake(name, err.Error(), "give a value that encoding/json can write")
		}
		s.values = append(s.values, rawjson.Member{Name: name, Value: value})
	}
	return s, nil
}

func decodeGuestSettings(t *table) GuestSettings {
	s := GuestSettings{doc: t.doc, integration: t.key[1]}
	for _, name := range t.keys() {
		value, err := rawjson.Marshal(t.values[name])
		if err != nil {
			t.fail(name, "inf and nan cannot be given to an integration", "write a finite number")
			continue
		}
		s.values = append(s.values, rawjson.Member{Name: name, Value: value})
	}
	return s
}

// IsEmpty reports whether no value was given.
func (s GuestSettings) IsEmpty() bool { return len(s.values) == 0 }

// Equal reports whether both have the same values from the same place.
func (s GuestSettings) Equal(t GuestSettings) bool {
	return s.doc.path == t.doc.path && slices.Equal(s.variables, t.variables) && string(s.values.JSON()) == string(t.values.JSON())
}

// mistake returns an error that names the file, the line and the key.
func (s GuestSettings) mistake(name, problem, fix string) *fault.Error {
	if s.doc.path == "" {
		return fault.New(fault.Config, "Options.Settings[%q][%q]: %s", s.integration, name, problem).WithProgramHint("%s", fix)
	}
	key := []string{"integrations", s.integration, "settings", name}
	return fault.New(fault.Config, "%s: %w", s.doc.place(key), &Mistake{key, problem}).WithHint("%s", fix)
}

// Expand returns the settings with the placeholders in their texts replaced, at any depth.
func (s GuestSettings) Expand(env Environment) (GuestSettings, error) {
	if s.doc.path == "" {
		return s, nil
	}
	s.values = slices.Clone(s.values)
	for i, setting := range s.values {
		var expanded []byte
		from := 0
		for token := range rawjson.Tokens(setting.Value) {
			text := rawjson.Text(setting.Value[token.Start:token.End])
			if token.IsName || !strings.Contains(text, "${") {
				continue
			}
			r := resolver{server: &Server{}, env: env}
			replaced := r.expandWith("settings", text, func(value string, start, end int) string {
				s.variables = append(s.variables, settingVariable{setting.Name, placeholder.FindStringSubmatch(text[start:end])[1], value})
				return value
			})
			if r.err != nil {
				return s, s.mistake(setting.Name, r.problem, r.err.Hint())
			}
			expanded, from = rawjson.AppendString(append(expanded, setting.Value[from:token.Start]...), replaced), token.End
		}
		s.values[i].Value = slices.Concat(expanded, setting.Value[from:])
	}
	return s, nil
}

// CheckSecrets refuses expanded settings if one of their variables holds a secret: one that its
// name or its form gives away, one that a server signs in with, or one of the gateway's.
func (c *Config) CheckSecrets(s GuestSettings, env Environment) error {
	if len(s.variables) == 0 {
		return nil
	}
	known := c.secrets(env)
	for _, v := range s.variables {
		isKnown := func(secret string) bool {
			return secret == strings.TrimSpace(v.value) || !credential.IsPlain(secret) && strings.Contains(v.value, secret)
		}
		found := credential.Finder{}.Value(v.name, v.value)
		if v.name != "" && v.name != workDirName && v.value != "" && (slices.ContainsFunc(known, isKnown) || credential.Is(v.setting, v.value) ||
			slices.ContainsFunc(found, func(m credential.Match) bool { return !m.Guessed })) {
			return s.mistake(v.setting, "the variable "+v.name+" holds a secret, and an integration is given none",
				"give the secret to a server's entry, and let the integration call that server; if it is no secret, write the value itself")
		}
	}
	return nil
}

// secrets returns the credentials of all servers, and the gateway's own.
func (c *Config) secrets(env Environment) (secrets []string) {
	variables := append(slices.Collect(maps.Keys(c.reserved)), TokenVariable)
	for _, server := range c.Servers {
		variables = append(variables, server.BearerTokenEnv) // even that of an entry with a mistake
		variables = append(variables, server.Secrets...)
		if server.Err == nil {
			r := resolver{server: server, env: env, forLogin: true}
			r.endpoint()
			secrets = append(secrets, r.credentials()...)
		}
	}
	for _, name := range variables {
		value, _ := env.LookupEnv(name)
		secrets = append(secrets, strings.TrimSpace(value))
	}
	return slices.DeleteFunc(secrets, func(secret string) bool { return secret == "" })
}

// Fit checks expanded settings against the schemas that a guest declares, and returns them as an
// object with the defaults added. If declared is nil, any settings will do.
func (s GuestSettings) Fit(declared map[string]json.RawMessage) (json.RawMessage, error) {
	if declared == nil {
		return s.values.JSON(), nil
	}
	names := slices.Sorted(maps.Keys(declared))
	for _, given := range s.values {
		if declared[given.Name] != nil {
			continue
		}
		otherwise := "remove it; " + s.integration + " has no settings"
		if len(names) > 0 {
			otherwise = "remove it; the settings of " + s.integration + " are " + fault.Excerpt(strings.Join(names, ", "), 400)
		}
		return nil, s.mistake(given.Name, "unknown setting", spell.Hint(given.Name, names, otherwise))
	}
	var fitted rawjson.Object
	for _, name := range names {
		value, err := s.fit(name, declared[name])
		if err != nil {
			return nil, err
		}
		fitted = append(fitted, rawjson.Member{Name: name, Value: value})
	}
	return fitted.JSON(), nil
}

// fit returns one setting's value. A variable holds only text, so its value is converted to the type that is declared.
func (s GuestSettings) fit(name string, declared json.RawMessage) (json.RawMessage, error) {
	only := func(name string, value json.RawMessage) json.RawMessage {
		return rawjson.Object{{Name: name, Value: value}}.JSON()
	}
	value, fallback := s.values.Get(name), rawjson.At(declared, "default")
	if value == nil && fallback != nil {
		return fallback, nil
	}
	asArgument := schema.Parse(only("properties", only(name, declared)))
	parameter := schema.Parameter{Type: "any value", Example: json.RawMessage(`"…"`)}
	if parameters := asArgument.Parameters(); len(parameters) > 0 {
		parameter = parameters[0]
	}
	if value == nil {
		fix := fmt.Sprintf("under [integrations.%s], write: settings = { %s = %s }", s.integration, toml.Key{name}, terminal.Line(string(parameter.Example)))
		if s.doc.path == "" {
			fix = "add it to Options.Settings"
		}
		return nil, s.mistake(name, "missing setting ("+parameter.Type+")", fix)
	}
	argument := only(name, value)
	if slices.ContainsFunc(s.variables, func(v settingVariable) bool { return v.setting == name }) {
		argument = asArgument.Retype(argument, func(string) bool { return false })
	}
	if err := asArgument.Validate(argument); err != nil && !errors.Is(err, schema.ErrUnusable) {
		problem := strings.TrimLeft(strings.TrimPrefix(err.Error(), fmt.Sprintf("argument %q", name)), ": ")
		return nil, s.mistake(name, problem, "change the value; mcprt inspect "+s.integration+" shows what the setting takes")
	}
	return rawjson.At(argument, name), nil
}
