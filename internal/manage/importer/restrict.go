package importer

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/mcprt/mcprt/internal/rules"
	"github.com/mcprt/mcprt/internal/text/rawjson"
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

// restrictions carries over everything that narrows a server. If a restriction cannot be carried over, the server is disabled.
func (t *translator) restrictions() {
	t.draft.Filters = rules.Filters{{}}
	t.narrow(policies.Filter{Exclude: patterns(ruledName, toolsOf(t.rules.denied, t.name))})
	t.ownRestrictions(t.from)
	for _, overlay := range t.rules.overlays[t.name] {
		wasOff := t.draft.Disabled
		other := newFields(overlay)
		t.ownRestrictions(other)
		if t.draft.Disabled && !wasOff {
			t.note("it is imported disabled, because another of %s's files turns it off; to use it all the same, remove enabled = false", t.client.name)
		}
		if t.client == opencode && (other.peek("environment") != nil || other.peek("headers") != nil) {
			t.note("not carried over: what another of opencode's files has for a server of this name; add that to env or headers if it needs it")
		}
	}
	t.applyProfiles()

	for _, ban := range t.rules.bans {
		if ban.matches(t.subject) {
			t.draft.Disabled = true
			t.note("it is imported disabled, because %s; to use it all the same, remove enabled = false", ban.reason)
		}
	}
	t.confirmations()
	for _, hook := range t.rules.hooks {
		if hook.mayMatch(t.name) {
			t.caution("not carried over: a hook in " + hook.file + " that may check its tools. Behind mcprt they have other names; change the hook, or set exclude")
		}
	}
	for _, dir := range t.rules.agentDirs { // a caution is given once
		t.caution("not carried over: any limits on its tools in the agents in " + dir + ". Behind mcprt its tools have other names; change those limits, or set include or exclude")
	}
	var folders []string
	for _, there := range t.rules.elsewhere {
		if there.restrict(t.subject) {
			folders = append(folders, quote(there.folder))
		}
	}
	if folders != nil {
		t.caution("not carried over: Claude Code's rules for it in another folder (" + strings.Join(folders, ", ") +
			"), such as permissions.deny or a hook; to apply them everywhere, set exclude or enabled = false")
	}
}

// applyProfiles narrows the server to the profiles that are in use, and names any other that is narrower still.
func (t *translator) applyProfiles() {
	for _, p := range t.rules.profiles {
		if !p.inUse {
			continue
		}
		if filter := p.filter(t.name); allowsNone(filter) {
			t.draft.Disabled = true
			t.note("it is imported disabled, because none of its tools is on for %s; to use it all the same, remove enabled = false", p.name)
		} else if !covers(nil, filter) {
			t.narrow(filter)
			t.note("it has only the tools that are on for %s", p.name)
		}
	}
	for _, p := range t.rules.profiles {
		if !p.inUse && !t.draft.Disabled && !covers(t.draft.Filters, p.filter(t.name)) {
			t.caution("not carried over: the limits of " + p.name + ". Behind mcprt its tools have other names; change those limits, or set include or exclude")
		}
	}
}

func allowsNone(filter policies.Filter) bool {
	return filter.Include != nil && len(filter.Include) == 0
}

func (t *translator) narrow(filter policies.Filter) {
	t.draft.Filters[0].Filter = narrowest(t.draft.Filters[0].Filter, filter)
}

// ownRestrictions reads the restrictions in a server's own keys.
func (t *translator) ownRestrictions(f *fields) {
	sound := len(f.wrong)
	disabled, enabled := f.bool("disabled", false), f.bool("enabled", true)
	t.draft.Disabled = t.draft.Disabled || disabled || !enabled

	t.narrow(policies.Filter{Include: f.texts("include"), Exclude: f.texts("exclude"), ReadOnly: f.bool("readonly", false)})
	t.confirm(f.texts("confirm")...)
	allowed := []string{"enabledtools", "includetools", "allowedtools"}
	if rawjson.IsObject(f.peek("tools")) {
		t.narrow(policies.Filter{Exclude: t.toolSettings(f.raw("tools"))})
	} else {
		allowed = append(allowed, "tools")
	}
	for _, key := range allowed {
		// Only Codex and Gemini CLI are sure to take a * literally.
		if names := f.texts(key); names != nil && (t.client == codex || t.client == gemini || !slices.Contains(names, "*")) {
			for i := range names {
				names[i], _, _ = strings.Cut(names[i], "(") // Gemini CLI ignores what follows
			}
			t.narrow(policies.Filter{Include: patterns(allowedName, names)})
		}
	}
	for _, key := range []string{"disabledtools", "excludetools", "blockedtools"} {
		t.narrow(policies.Filter{Exclude: patterns(refusedName, f.texts(key))})
	}

	for _, key := range f.wrong[sound:] {
		t.disable("%s has the wrong type of value", quote(key))
	}
	t.approvalMode("*", f.text("defaulttoolsapprovalmode"))
}

// caution notes a guard of the client's that is lost even if the config has the server already.
func (t *translator) caution(text string) {
	if !t.noted[text] {
		t.cautions = append(t.cautions, text)
	}
	t.note("%s", text)
}

// toolSettings reads Codex's table of tools, and returns patterns for those that are off.
func (t *translator) toolSettings(value json.RawMessage) (off []string) {
	for _, tool := range object(value) {
		f := newFields(tool.Value)
		t.approvalMode(refusedName.Replace(tool.Name), f.text("approvalmode"))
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

// mayRestrict guesses whether an unknown key restricts a server.
func mayRestrict(key string, value json.RawMessage) bool {
	has := func(words ...string) bool {
		return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(key, word) })
	}
	switch {
	case has("alwaysallow", "approv", "timeout", "parallel", "insecure"): // these permit, or tune
		return false
	case has("allow", "include", "enable", "whitelist") && string(value) == "[]": // it may allow none
		return true
	case has("allow", "enable", "active") && !has("sandbox", "disallow", "inactive", "interactive") && string(value) == "false":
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
