package config

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/BurntSushi/toml"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/rules"
)

// A Draft is an entry that has yet to be written. Its zero fields are left out, so
// that they keep their defaults. Only its first filter is written.
type Draft struct {
	Server
	// Remark is one line of comment, which goes beside the header and so is removed with it.
	Remark string
	// NoKeepAlive writes keep_alive = false, as a record that the user chose so.
	NoKeepAlive bool
}

// Escape returns text in a form that the expansion of placeholders turns back into text.
func Escape(text string) string { return strings.ReplaceAll(text, "${", "$${") }

// Check reads the entry as it would be read from a file, and returns its first mistake.
func (d *Draft) Check(builtin []Server) error {
	if err := CheckName(d.Name); err != nil {
		return fault.From(err, fault.Usage)
	}
	doc, err := parse(TOMLFile, []byte(d.TOML()))
	if err != nil {
		return err
	}
	err = doc.decode(Folder{Scope: Home}, byName(builtin)).servers[0].Err
	if mistake, ok := errors.AsType[*Mistake](err); ok { // without the file and the line, which do not exist yet
		return fault.New(fault.Usage, "%w", mistake).WithFix(fault.From(err, fault.Config).Fix)
	}
	return err
}

// TOML returns the entry's text. A loopback URL is allowed to be plain HTTP.
func (d *Draft) TOML() string {
	var filter rules.Filter
	if len(d.Filters) > 0 {
		filter = d.Filters[0]
	}
	header := "[servers." + d.Name + "]" + when(d.Remark != "", " # "+d.Remark)
	return header + "\n" + tomlLines([]tomlField{
		{"description", unlessZero(d.Description)},
		{"type", unlessZero(d.Type)},
		{"url", unlessZero(d.URL)},
		{"command", unlessZero(d.Command)},
		{"args", unlessEmpty(d.Args)},
		{"cwd", unlessZero(d.Cwd)},
		{"env", tomlTable(d.Env)},
		{"inherit_env", unlessEmpty(d.InheritEnv)},
		{"confine", confineTOML(d.Confine)},
		{"oauth", unlessZero(d.OAuth)},
		{"client_id", unlessZero(d.Client.ID)},
		{"client_secret", unlessZero(d.Client.Secret.Reveal())},
		{"client_credentials", unlessZero(d.Client.Credentials)},
		{"scopes", unlessEmpty(d.Client.Scopes)},
		{"authorization_url", unlessZero(d.Client.AuthorizationURL)},
		{"token_url", unlessZero(d.Client.TokenURL)},
		{"redirect_url", unlessZero(d.Client.RedirectURL)},
		{"bearer_token_env", unlessZero(d.BearerTokenEnv)},
		{"headers", tomlTable(d.Headers)},
		{"secrets", unlessEmpty(d.Secrets)},
		{"allow_insecure_http", unlessZero(d.AllowInsecureHTTP || isLoopbackHTTP(d.URL))},
		{"include", when(filter.Include != nil, tomlValue(filter.Include))}, // an empty list allows no tool
		{"exclude", unlessEmpty(filter.Exclude)},
		{"read_only", unlessZero(filter.ReadOnly)},
		{"confirm", unlessEmpty(filter.Guard.Confirm)},
		{"connect_timeout", tomlDuration(d.ConnectTimeout)},
		{"tool_timeout", tomlDuration(d.ToolTimeout)},
		{"keep_alive", when(d.KeepAlive || d.NoKeepAlive, tomlValue(d.KeepAlive))},
		{"required", when(d.Optional, "false")},
		{"enabled", when(d.Disabled, "false")},
	})
}

// A tomlField is a key and the TOML of its value, which is "" if the key is left out.
type tomlField struct{ key, value string }

func tomlLines(fields []tomlField) (text string) {
	for _, field := range fields {
		text += when(field.value != "", field.key+" = "+field.value+"\n")
	}
	return text
}

func when(wanted bool, text string) string {
	if !wanted {
		return ""
	}
	return text
}

func unlessZero[T string | bool](value T) string {
	var zero T
	return when(value != zero, tomlValue(value))
}

func unlessEmpty(list []string) string { return when(len(list) > 0, tomlValue(list)) }

func tomlDuration(d time.Duration) string { return when(d != 0, `"`+d.String()+`"`) }

func tomlValue[T string | bool | []string](value T) string {
	line, _ := toml.Marshal(map[string]T{"v": value})                                // these types always encode
	return cmp.Or(strings.TrimSpace(strings.TrimPrefix(string(line), "v = ")), "[]") // the library leaves out a nil list
}

func tomlTable[T string | []string](values map[string]T) string {
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(values)) {
		pairs = append(pairs, toml.Key{name}.String()+" = "+tomlValue(values[name]))
	}
	return when(len(pairs) > 0, "{ "+strings.Join(pairs, ", ")+" }")
}
