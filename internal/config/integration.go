package config

import (
	"regexp"
	"strings"

	"github.com/mcprt/mcprt/policies"
)

// An Integration is one entry of [integrations]: a grant and limits.
type Integration struct {
	Scope Scope
	File  string
	// Err is the entry's first mistake. If it is set, the guest must not run.
	Err error

	Grant  Grant
	Limits policies.Limits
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
		Limits: decodeRunLimits(t, policies.Limits{}),
	}
	entry.Limits.ModuleSize = t.size("max_module_size")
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
