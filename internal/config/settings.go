package config

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/BurntSushi/toml"

	"github.com/mcprt/mcprt/internal/text/rawjson"
)

// A Setting is the value of one key, in a form that may be stored and shown.
type Setting struct {
	// Value is the JSON of a value that cannot be a secret, or of a guest's setting with any secret masked.
	Value string `json:"value,omitempty"`
	// SHA256 is the digest of a value that Value does not show whole, which is enough to see that the value has changed.
	SHA256 string `json:"sha256,omitempty"`
}

// Settings returns every key of one of the folder's files, by its dotted name, or nil if
// the file does not parse. It reads the file's own keys, so it also covers keys that mcprt adds later.
func Settings(folder Folder, file string) map[string]Setting {
	doc, err := folder.document(file)
	if err != nil {
		return nil
	}
	settings := map[string]Setting{}
	var walk func(key toml.Key, value any)
	walk = func(key toml.Key, value any) {
		if table, ok := value.(map[string]any); ok && len(table) > 0 {
			for name, inner := range table {
				walk(append(slices.Clip(key), name), inner)
			}
			return
		}
		var setting Setting
		text := string(tomlAsJSON(value))
		if publicKey().MatchString(strings.ReplaceAll(strings.Join(key, " "), "_", "")) { // JSON may use camelCase
			setting.Value = text
		} else if len(key) > 3 && key[0] == "integrations" && key[2] == "settings" {
			setting.Value = maskedSetting(key[len(key)-1], value)
		}
		if setting.Value != text {
			setting.SHA256 = fmt.Sprintf("%x", sha256.Sum256([]byte(doc.path+key.String()+text)))
		}
		settings[key.String()] = setting
	}
	for name, value := range doc.root {
		if !doc.json || name == doc.serversKey() { // the other keys of a JSON file are other programs'
			walk(toml.Key{name}, value)
		}
	}
	return settings
}

// maskedSetting returns the JSON of a guest's setting, without any secret that is written out in it.
func maskedSetting(name string, value any) string {
	switch value := value.(type) {
	case string:
		m := masker{server: &Server{}}
		return string(rawjson.String(m.text(name, value, m.finder.Value(name, value))))
	case []any:
		var items []string
		for _, item := range value {
			items = append(items, maskedSetting(name, item))
		}
		return "[" + strings.Join(items, ",") + "]"
	}
	m, text := masker{server: &Server{}}, string(tomlAsJSON(value))
	return m.text(name, text, m.finder.Value(name, text))
}

// publicKey matches the keys that hold no secret. Any other key may hold a secret, even a misspelt key.
var publicKey = sync.OnceValue(func() *regexp.Regexp {
	const (
		limits  = `max\w+|\w+timeout|memory`
		results = `results (?:max\w+|includestructuredcontent|structuredonly|strictjson|directory)`
		server  = `include|exclude|readonly|resources|prompts|roots|sampling|enabled|required|keepalive|type|protocol|catalogttl|cwd|` +
			`confirm|pin|private|untrusted|outbound|` +
			`oauth|resource|dpop|clientcredentials|scopes|allowinsecurehttp|secrets|notsecrets|inheritenv|confine(?: (?:read|write|network))?`
		grant = `(?:servers|resources|aliases) \S+|owntools|sha256|skillmdsha256`
	)
	return regexp.MustCompile(`(?i)^(?:(?:mcp)?servers \S+ (?:` + server + `|` + limits + `|` + results + `)|` +
		`integrations \S+ (?:` + grant + `|` + limits + `)|scripts (?:` + limits + `)|` + results + `)$`)
})
