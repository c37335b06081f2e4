package config

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/BurntSushi/toml"
)

// A Setting is the value of one key, in a form that may be stored and shown. Only one
// of its two fields is set.
type Setting struct {
	// Value is the JSON of a value that cannot be a secret.
	Value string `json:"value,omitempty"`
	// SHA256 is the digest of any other value, which is enough to see that the value has changed.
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
		words := strings.ReplaceAll(strings.Join(key, " "), "_", "") // JSON may use camelCase
		if table, ok := value.(map[string]any); ok && len(table) > 0 {
			for name, inner := range table {
				walk(append(slices.Clip(key), name), inner)
			}
		} else if text := string(tomlAsJSON(value)); publicKey().MatchString(words) {
			settings[key.String()] = Setting{Value: text}
		} else {
			settings[key.String()] = Setting{SHA256: fmt.Sprintf("%x", sha256.Sum256([]byte(doc.path+key.String()+text)))}
		}
	}
	for name, value := range doc.root {
		if !doc.json || name == doc.serversKey() { // the other keys of a JSON file are other programs'
			walk(toml.Key{name}, value)
		}
	}
	return settings
}

// publicKey matches the keys that hold no secret. Any other key may hold a secret, even a misspelt key.
var publicKey = sync.OnceValue(func() *regexp.Regexp {
	const (
		limits  = `max\w+|\w+timeout|memory`
		results = `results (?:max\w+|includestructuredcontent|structuredonly|strictjson|directory)`
		server  = `include|exclude|readonly|resources|prompts|roots|sampling|enabled|required|keepalive|type|protocol|catalogttl|cwd|` +
			`oauth|resource|dpop|clientcredentials|scopes|allowinsecurehttp|secrets|notsecrets|inheritenv`
		grant = `(?:servers|resources) \S+|owntools|sha256|skillmdsha256`
	)
	return regexp.MustCompile(`(?i)^(?:(?:mcp)?servers \S+ (?:` + server + `|` + limits + `|` + results + `)|` +
		`integrations \S+ (?:` + grant + `|` + limits + `)|scripts (?:` + limits + `)|` + results + `)$`)
})
