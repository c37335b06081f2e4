package config

import (
	"slices"

	"github.com/mcprt/mcprt/internal/rules"
	"github.com/mcprt/mcprt/policies"
)

// decodeGuard reads the keys of a server's entry that the guard uses.
func decodeGuard(t *table) policies.Guard {
	return checkGuard(t, policies.Guard{
		Confirm: t.strings("confirm"), Rules: decodeRules(t), Pin: t.string("pin"),
		Private: t.strings("private"), Untrusted: t.strings("untrusted"), Outbound: t.strings("outbound"),
	})
}

// checkGuard records the mistakes of a file's or a program's guard, and returns a copy of the guard.
func checkGuard(t *table, g policies.Guard) policies.Guard {
	g.Confirm = t.checkPatterns("confirm", slices.Clone(g.Confirm))
	g.Rules = checkRules(t, g.Rules)
	g.Private = t.checkPatterns("private", slices.Clone(g.Private))
	g.Untrusted = t.checkPatterns("untrusted", slices.Clone(g.Untrusted))
	g.Outbound = t.checkPatterns("outbound", slices.Clone(g.Outbound))
	t.require(slices.Contains([]string{"", "warn", "hold", "off"}, g.Pin), "pin", "not one of the choices", `"warn", "hold" or "off"`)
	return g
}

// FiltersIn returns the entry's filters as the gate applies them.
func (s *Server) FiltersIn(env Environment) rules.Filters {
	filters := slices.Clone(s.Filters)
	for i, f := range filters {
		filters[i].Guard.Rules = expander{env.UserHome, env.WorkDir, f.File == ""}.rules(f.Guard.Rules)
	}
	return filters.Compile(s.Name, s.pathSpace())
}

// restrictingKeys are the keys of the filter and of the guard.
var restrictingKeys = []string{"include", "exclude", "read_only", "resources", "prompts", "confirm", "rules", "pin", "private", "untrusted", "outbound"}

// Guarded returns, in order, the servers that one of the folder's files filters, guards, confines or disables.
func Guarded(folder Folder, file string) (names []string) {
	doc, err := folder.document(file)
	if err != nil {
		return nil
	}
	for name, entry := range doc.table().entries(doc.serversKey()) {
		if slices.ContainsFunc(restrictingKeys, entry.has) || entry.has("confine") || !entry.bool("enabled", true) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// OnlyAdds reports whether the entry has no address, and so can only add its filter and guard to another entry.
func (s *Server) OnlyAdds() bool { return s.filtersOnly && s.isAddition }

// onlyRestricts reports whether an entry holds keys of the filter or the guard, and no others.
func onlyRestricts(t *table) bool {
	keys := append([]string{t.spelling("read_only")}, restrictingKeys...)
	return len(t.values) > 0 && !slices.ContainsFunc(t.keys(), func(key string) bool { return !slices.Contains(keys, key) })
}
