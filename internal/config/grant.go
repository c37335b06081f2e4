package config

import (
	"bytes"
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/rules"
	"github.com/mcprt/mcprt/policies"
)

// An Integration is one entry of [integrations]: a grant, limits, and a skill's settings and aliases.
type Integration struct {
	Scope Scope
	File  string
	// Err is the entry's first mistake. If it is set, the guest must not run.
	Err error

	Grant    Grant
	Limits   policies.Limits
	Settings GuestSettings
	Aliases  rules.Aliases
}

var sha256Hex = regexp.MustCompile(`^[0-9a-f]{64}$`)

func decodeIntegration(t *table, scope Scope) *Integration {
	entry := &Integration{
		Scope: scope,
		File:  t.doc.path,
		Grant: Grant{
			policies.Access{Servers: patternsByServer(t.table("servers")), Resources: patternsByServer(t.table("resources")), OwnTools: t.patterns("own_tools")},
			Pin{strings.ToLower(t.string("sha256")), strings.ToLower(t.string("skill_md_sha256"))},
		},
		Limits:   decodeRunLimits(t, policies.Limits{}),
		Settings: decodeGuestSettings(t.table("settings")),
		Aliases:  decodeAliases(t.table("aliases")),
	}
	entry.Limits.ModuleSize, entry.Limits.StateSize = t.size("max_module_size"), t.size("max_state_size")
	if t.has("sha256") && !sha256Hex.MatchString(entry.Grant.SHA256) {
		t.fail("sha256", "not a SHA-256 digest", "write the 64 hex digits that sha256sum prints for the module")
	}
	switch doc := entry.Grant.DocSHA256; {
	case !t.has("skill_md_sha256"):
	case doc != NoDoc && !sha256Hex.MatchString(doc):
		t.fail("skill_md_sha256", "not a SHA-256 digest", `write the 64 hex digits that sha256sum prints for SKILL.md, or "none"`)
	case !t.has("sha256"):
		t.fail("skill_md_sha256", "is part of a pin, and sha256 is missing", "remove it, or add the module's sha256")
	}
	t.rejectUnknownKeys()
	entry.Err = t.err()
	return entry
}

func patternsByServer(t *table) map[string][]string {
	patterns := map[string][]string{}
	for _, server := range t.keys() {
		if err := CheckName(server); err != nil {
			t.fail(server, err.Error(), "name one configured server")
		}
		patterns[server] = t.patterns(server)
	}
	return patterns
}

func decodeAliases(t *table) rules.Aliases {
	aliases := rules.Aliases{}
	for _, name := range t.keys() {
		aliases[name] = t.string(name)
		if err := cmp.Or(CheckName(name), CheckName(aliases[name])); err != nil {
			t.fail(name, err.Error(), `write the integration's name for a server, and then yours, as in linear = "tracker"`)
		}
	}
	return aliases
}

// A Grant is the part of an [integrations] entry that gives rights.
type Grant struct {
	policies.Access
	Pin
}

// A Pin names the one version of a skill that may run. Its digests are in lower-case hex.
type Pin struct {
	// SHA256 is the module's digest, or "" if nothing is pinned.
	SHA256 string `json:"sha256,omitempty"`
	// DocSHA256 is the digest of its SKILL.md, or NoDoc. It is "" in a pin of the module alone.
	DocSHA256 string `json:"skill_md_sha256,omitempty"`
}

// NoDoc stands for the digest of a SKILL.md that is not there.
const NoDoc = "none"

// A Mismatch says how a version of a skill differs from the version that is pinned.
type Mismatch int

// The results of [Pin.Compare].
const (
	NoMismatch  Mismatch = iota // the version may run
	OtherModule                 // its SKILL.md may differ too
	OtherDoc                    // only its SKILL.md differs
)

// Compare checks a version of a skill against the pin. An empty pin matches every version.
func (p Pin) Compare(version Pin) Mismatch {
	switch {
	case p.SHA256 != "" && p.SHA256 != version.SHA256:
		return OtherModule
	case p.DocSHA256 != "" && p.DocSHA256 != version.DocSHA256:
		return OtherDoc
	}
	return NoMismatch
}

// CheckPin returns the result of [Pin.Compare] as a denial without a fix, or nil if the
// version may run. name and path are the skill's, for the message.
func (p Pin) CheckPin(version Pin, name, path string) *fault.Error {
	change := "has changed"
	switch mismatch := p.Compare(version); {
	case mismatch == NoMismatch:
		return nil
	case mismatch == OtherModule:
		return fault.New(fault.Denied, "%s is not the module that was granted: its sha256 is %s", path, version.SHA256)
	case p.DocSHA256 == NoDoc:
		change = "has been added"
	case version.DocSHA256 == NoDoc:
		change = "has been removed, or become unreadable,"
	}
	return fault.New(fault.Denied, "the SKILL.md of %s %s since the skill was pinned", name, change)
}

// Equal reports whether the two grants would be written the same.
func (g Grant) Equal(h Grant) bool { return g.lines() == h.lines() }

// ReplacesBuiltin reports whether the grant lets a skill replace the built-in guest of that
// name. A grant that only narrows the name's own server does not, since it may be meant
// for the built-in guest.
func (g Grant) ReplacesBuiltin(name string) bool {
	return g.SHA256 != "" || slices.Contains(g.Servers[name], "*") || len(rules.Beyond(g.Access, name)) > 0
}

var grantKeys = []string{"servers", "resources", "own_tools", "sha256", "skill_md_sha256"}

// ChangeGrant lets change edit the named integration's grant in the folder's
// config.toml, and returns that file's path. The entry's other keys stay, and so
// do all comments.
func ChangeGrant(folder Folder, name string, change func(*Grant) error) (string, error) {
	if err := CheckName(name); err != nil {
		return "", fault.From(err, fault.Usage)
	}
	doc, err := folder.document(TOMLFile)
	if err != nil {
		return "", err
	}
	entryIn := func(d *document) *Integration {
		return cmp.Or(d.decode(folder, nil).integrations[name], &Integration{})
	}
	entry := entryIn(doc)
	if entry.Err != nil {
		return "", entry.Err
	}
	grant := entry.Grant
	before := grant.lines()
	if err := change(&grant); err != nil || grant.lines() == before {
		return doc.path, err
	}

	table := []string{"integrations", name}
	edited, err := parse(doc.path, doc.withGrant(table, grant.lines()))
	if err == nil && entryIn(edited).Grant.Equal(grant) && edited.differsOnlyIn(doc, table, grantKeys) {
		return doc.path, doc.save(edited.text)
	}
	if grant.lines() == "" {
		return "", doc.uneditable(name)
	}
	return "", doc.uneditable(name).WithHint("write this under [integrations.%s] by hand: %s", name, strings.ReplaceAll(strings.TrimSpace(grant.lines()), "\n", "; "))
}

// lines returns the grant as lines of TOML.
func (g Grant) lines() string {
	return tomlLines([]tomlField{
		{"servers", tomlTable(g.Servers)},
		{"resources", tomlTable(g.Resources)},
		{"own_tools", when(g.OwnTools != nil, tomlValue(g.OwnTools))},
		{"sha256", unlessZero(g.SHA256)},
		{"skill_md_sha256", unlessZero(g.DocSHA256)},
	})
}

// withGrant returns the text with lines in place of the table's grant, or nil
// if the table is written inline or with dotted keys, and so has no header of its own.
func (d *document) withGrant(table []string, lines string) []byte {
	var (
		text         []byte
		header       *statement
		at           = -1 // where the lines go
		from, others int
		inTable      bool
		inSubtable   bool // such as [integrations.NAME.settings]
	)
	for _, s := range statements(d.text) {
		own := slices.Equal(s.key[:min(2, len(s.key))], table)
		if s.header {
			inTable, inSubtable = slices.Equal(s.key, table), own && len(s.key) > 2
		}
		switch {
		case own && len(s.key) > 2 && slices.Contains(grantKeys, s.key[2]):
			text, from = append(text, d.text[from:s.start]...), s.end
			for _, comment := range s.comments {
				text = append(text, comment+d.lineEnd()...)
			}
			if inTable {
				at = len(text)
			}
		case inTable && s.header:
			header, at = &s, len(text)+s.end-from
		case inTable:
			others++
		case inSubtable:
		case own, !s.header && slices.Equal(s.key, table[:1]):
			return nil
		}
	}
	text = append(text, d.text[from:]...)

	switch {
	case header == nil && lines == "":
		return text
	case header == nil:
		return d.appended(text, "["+strings.Join(table, ".")+"]\n"+lines)
	case lines == "" && others == 0 && header.comments == nil:
		return d.withoutStatements(text, func(key []string) bool { return slices.Equal(key, table) })
	case lines != "" && !bytes.HasSuffix(text[:at], []byte("\n")):
		lines = "\n" + lines
	}
	return slices.Concat(text[:at], []byte(strings.ReplaceAll(lines, "\n", d.lineEnd())), text[at:])
}
