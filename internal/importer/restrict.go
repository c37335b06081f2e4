package importer

import (
	"cmp"
	"encoding/json"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcprt/mcprt/internal/rawjson"
	"github.com/mcprt/mcprt/policies"
)

// The clients list names where mcprt has patterns. A * stays a wildcard among the
// tools that are refused, since that can only refuse more.
var (
	allowedName = strings.NewReplacer(`\`, `\\`, "[", `\[`, "?", `\?`, "*", `\*`)
	refusedName = strings.NewReplacer(`\`, `\\`, "[", `\[`, "?", `\?`)
	// Claude Code writes a dot or a slash in a tool's name as an underscore.
	ruledName = strings.NewReplacer(`\`, `\\`, "[", `\[`, "?", `\?`, "_", "[_./]")
)

// restrictions carries over all that narrows a server. What it cannot turns the server off.
func (t *translator) restrictions() {
	f, sound := t.from, len(t.from.wrong)
	disabled, enabled := f.bool("disabled", false), f.bool("enabled", true)
	t.draft.Disabled = disabled || !enabled

	filter := policies.Filter{Include: f.texts("include"), Exclude: f.texts("exclude"), ReadOnly: f.bool("readonly", false)}
	allowed := []string{"enabledtools", "includetools", "allowedtools"}
	if rawjson.IsObject(f.peek("tools")) {
		filter.Exclude = append(filter.Exclude, t.toolSettings(f.raw("tools"))...)
	} else {
		allowed = append(allowed, "tools")
	}
	for _, key := range allowed {
		// Only Codex is sure to take a * for itself.
		if names := f.texts(key); names != nil && (t.client == codex || !slices.Contains(names, "*")) {
			filter = narrowest(filter, policies.Filter{Include: patterns(allowedName, names)})
		}
	}
	refused := patterns(ruledName, t.rules.refused(t.name))
	for _, key := range []string{"disabledtools", "excludetools", "blockedtools"} {
		refused = append(refused, patterns(refusedName, f.texts(key))...)
	}
	t.draft.Filters = policies.Filters{narrowest(filter, policies.Filter{Exclude: refused})}

	for _, key := range f.wrong[sound:] {
		t.disable("%s has the wrong type of value", quote(key))
	}
	if t.rules.unreadable != "" {
		t.disable("%s, which may restrict it, cannot be read", t.short(t.rules.unreadable))
	} else if t.rules.off[t.name] {
		t.draft.Disabled = true
		t.note("it is turned off in Claude Code's settings")
	}
	if mode := f.text("defaulttoolsapprovalmode"); mode != "" && mode != "approve" || t.rules.asks[ruleName(t.name)] {
		t.note(noApprovals)
	}
}

const noApprovals = "not carried over: asking before a tool runs; set that up for mcprt's tools in your client"

// toolSettings reads Codex's table of tools, and returns patterns for those that are off.
func (t *translator) toolSettings(value json.RawMessage) (off []string) {
	for _, tool := range object(value) {
		f := newFields(tool.Value)
		if mode := f.text("approvalmode"); mode != "" && mode != "approve" {
			t.note(noApprovals)
		}
		if !f.bool("enabled", true) || string(tool.Value) == "false" {
			off = append(off, refusedName.Replace(tool.Name))
		}
		if len(f.wrong)+len(f.unread()) > 0 || !rawjson.IsObject(tool.Value) && string(tool.Value) != "false" {
			t.disable(`"tools" may restrict it, and mcprt cannot carry all of that over`)
		}
	}
	return off
}

func (t *translator) disable(format string, args ...any) {
	t.draft.Disabled = true
	t.note("it is imported disabled, because "+format+"; set include or exclude, then remove enabled = false", args...)
}

// mayRestrict guesses at a key that no client here is known to have.
func mayRestrict(key string, value json.RawMessage) bool {
	has := func(words ...string) bool {
		return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(key, word) })
	}
	switch {
	case has("alwaysallow", "approv", "timeout", "parallel", "insecure"): // these permit, or tune
		return false
	case has("allow", "include", "enable", "whitelist") && string(value) == "[]": // it may allow none
		return true
	}
	return !isEmpty(value) && has("tool", "allow", "deny", "denied", "block", "include", "exclude", "disable", "filter",
		"permission", "readonly", "restrict", "sandbox", "whitelist", "blacklist", "resources")
}

func patterns(syntax *strings.Replacer, names []string) []string {
	list := make([]string, len(names))
	for i, name := range names {
		list[i] = syntax.Replace(name)
	}
	return list
}

// narrowest returns a filter that allows no more than either.
func narrowest(a, b policies.Filter) policies.Filter {
	both := policies.Filter{Include: a.Include, ReadOnly: a.ReadOnly || b.ReadOnly}
	both.Exclude = slices.Compact(slices.Sorted(slices.Values(slices.Concat(a.Exclude, b.Exclude))))
	if a.Include == nil {
		both.Include = b.Include
	} else if b.Include != nil {
		other := slices.Sorted(slices.Values(b.Include))
		both.Include = slices.DeleteFunc(append([]string{}, a.Include...), func(pattern string) bool {
			_, shared := slices.BinarySearch(other, pattern)
			return !shared
		})
	}
	return both
}

// claudeRules is what Claude Code's settings say of the servers in one folder. They
// go by the names of its tools, and so would not apply to the same tools behind mcprt.
type claudeRules struct {
	denied     map[string][]string // tools, by ruleName or "*"
	asks, off  map[string]bool
	unreadable string // a file, or ""
}

func (c claudeRules) refused(server string) []string {
	return slices.Concat(c.denied["*"], c.denied[ruleName(server)])
}

// ruleName spells a server's name as it is in mcp__SERVER__TOOL.
func ruleName(server string) string {
	return strings.Map(func(r rune) rune {
		if isWordCharacter(r) || r == '-' {
			return r
		}
		return '_'
	}, server)
}

func (r *reader) claudeRules(l list) claudeRules {
	dir := cmp.Or(l.workspace, r.here[len(r.here)-1])
	rules := claudeRules{denied: map[string][]string{}, asks: map[string]bool{}, off: map[string]bool{}}
	for _, path := range []string{
		under(cmp.Or(r.getenv("CLAUDE_CONFIG_DIR"), under(r.UserHome, ".claude")), "settings.json"),
		filepath.Join(dir, ".claude/settings.json"), filepath.Join(dir, ".claude/settings.local.json"),
	} {
		settings, err := r.parse(path)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			rules.unreadable = path
		}
		permissions := newFields(settings.Get("permissions"))
		eachRule(permissions.texts("deny"), func(server, tool string) { rules.denied[server] = append(rules.denied[server], tool) })
		eachRule(permissions.texts("ask"), func(server, _ string) { rules.asks[server] = true })
		if l.workspace != "" && l.project == "" {
			rules.turnOff(settings)
		}
	}
	if l.project != "" {
		rules.turnOff(l.settings)
	} else if l.workspace != "" {
		state, _ := r.parse(r.claudeState()) // if it is damaged, Claude Code has lost these too
		for _, project := range object(state.Get("projects")) {
			if sameFile(project.Name, dir) {
				rules.turnOff(object(project.Value))
			}
		}
	}
	return rules
}

func (c claudeRules) turnOff(settings rawjson.Object) {
	for _, key := range []string{"disabledMcpServers", "disabledMcpjsonServers"} {
		names, _ := scalars(settings.Get(key))
		for _, name := range names {
			c.off[name] = true
		}
	}
}

// eachRule visits the rules for MCP tools. The tool is "*" in one for a whole server.
func eachRule(rules []string, visit func(server, tool string)) {
	for _, rule := range rules {
		if rest, ok := strings.CutPrefix(rule, "mcp__"); ok {
			rest, _, _ = strings.Cut(rest, "(")
			visit(rest, "*")
			// Either name may hold two underscores itself.
			for at := range min(len(rest), 256) {
				if tool, ok := strings.CutPrefix(rest[at:], "__"); ok {
					visit(rest[:at], tool)
				}
			}
		}
	}
}
