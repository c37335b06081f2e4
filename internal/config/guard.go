package config

import (
	"slices"

	"github.com/mcprt/mcprt/internal/rules"
	"github.com/mcprt/mcprt/policies"
)

// decodeGuard reads the keys of a server's entry that the guard uses.
func decodeGuard(t *table) policies.Guard {
	return checkGuard(t, policies.Guard{
		Confirm: t.strings("confirm"), Pin: t.string("pin"),
		Private: t.strings("private"), Untrusted: t.strings("untrusted"), Outbound: t.strings("outbound"),
	})
}

// checkGuard records the mistakes of a file's or a program's guard, and returns a copy of the guard.
func checkGuard(t *table, g policies.Guard) policies.Guard {
	g.Confirm = t.checkPatterns("confirm", slices.Clone(g.Confirm))
	g.Private = t.checkPatterns("private", slices.Clone(g.Private))
	g.Untrusted = t.checkPatterns("untrusted", slices.Clone(g.Untrusted))
	g.Outbound = t.checkPatterns("outbound", slices.Clone(g.Outbound))
	t.require(slices.Contains([]string{"", "warn", "hold", "off"}, g.Pin), "pin", "not one of the choices", `"warn", "hold" or "off"`)
	return g
}

// filters returns the entry's filters as the gate applies them.
func (r *resolver) filters() rules.Filters { return r.server.Filters }
