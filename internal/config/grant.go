package config

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/policies"
)

// A Grant is the part of an [integrations] entry that gives rights.
type Grant struct {
	policies.Access
	// SHA256, in lower-case hex, is the one module that the grant is for, or "".
	SHA256 string `json:"sha256,omitempty"`
}

// Given is false for an entry that only sets limits.
func (g Grant) Given() bool { return len(g.Servers)+len(g.Resources) > 0 || g.SHA256 != "" }

var grantKeys = []string{"servers", "resources", "sha256"}

// ChangeGrant lets change edit the named integration's grant in the folder's
// config.toml, and returns that file's path. The entry's limits stay, and so
// does every other byte of the file.
func ChangeGrant(folder Folder, name string, change func(*Grant) error) (string, error) {
	if err := CheckName(name); err != nil {
		return "", fault.From(err, fault.Usage)
	}
	doc, err := folder.document(TOMLFile)
	if err != nil {
		return "", err
	}
	var grant Grant
	if entry := doc.decode(folder, nil).integrations[name]; entry != nil {
		if grant = entry.Grant; entry.Err != nil {
			return "", entry.Err
		}
	}
	before := grant.lines()
	if err := change(&grant); err != nil || slices.Equal(grant.lines(), before) {
		return doc.path, err
	}

	table := []string{"integrations", name}
	edited, err := parse(doc.path, doc.withGrant(table, grant.lines()))
	if err == nil {
		var written Grant
		if entry := edited.decode(folder, nil).integrations[name]; entry != nil {
			written = entry.Grant
		}
		if slices.Equal(written.lines(), grant.lines()) && edited.beside(table, grantKeys...) == doc.beside(table, grantKeys...) {
			return doc.path, doc.save(edited.text)
		}
	}
	if !grant.Given() {
		return "", doc.uneditable(name)
	}
	return "", doc.uneditable(name).WithHint("write this under [integrations.%s] by hand: %s", name, strings.Join(grant.lines(), "; "))
}

func (g Grant) lines() []string {
	var lines []string
	for i, patterns := range []map[string][]string{g.Servers, g.Resources} {
		var entries []string
		for _, server := range slices.Sorted(maps.Keys(patterns)) {
			entries = append(entries, server+" = "+tomlValue(append([]string{}, patterns[server]...)))
		}
		if len(entries) > 0 {
			lines = append(lines, fmt.Sprintf("%s = { %s }", grantKeys[i], strings.Join(entries, ", ")))
		}
	}
	if g.SHA256 != "" {
		lines = append(lines, "sha256 = "+tomlValue(g.SHA256))
	}
	return lines
}

// withGrant returns the text with lines in place of the table's grant, or nil
// if the table is not one that a header can name.
func (d *document) withGrant(table, lines []string) []byte {
	text := d.withoutStatements(d.text, func(key []string) bool {
		return len(key) > 2 && slices.Equal(key[:2], table) && slices.Contains(grantKeys, key[2])
	})
	var own []statement
	for _, s := range statements(text) {
		if slices.Equal(s.key[:min(2, len(s.key))], table) || !s.header && slices.Equal(s.key, table[:1]) {
			own = append(own, s)
		}
	}
	added := strings.Join(append(lines, ""), "\n")
	switch {
	case len(own) == 0 && len(lines) == 0:
		return text
	case len(own) == 0:
		return d.appended(text, "["+strings.Join(table, ".")+"]\n"+added)
	case !own[0].header || len(own[0].key) != 2:
		return nil
	case len(own) == 1 && len(lines) == 0:
		return d.withoutStatements(text, func(key []string) bool { return slices.Equal(key, table) })
	}
	at := own[0].end
	if !bytes.HasSuffix(text[:at], []byte("\n")) {
		added = "\n" + added
	}
	return slices.Concat(text[:at], []byte(strings.ReplaceAll(added, "\n", d.lineEnd())), text[at:])
}
