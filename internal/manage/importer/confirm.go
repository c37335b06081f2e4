package importer

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/mcprt/mcprt/internal/rules"
)

const uncarriedCheck = "not carried over: a mode or a rule that limits its tools by more than their names; set confirm, rules or exclude"

// confirmations carries over the client's explicit rules to ask. A client that only asks by
// default adds nothing, since it goes on asking about mcprt's tools.
func (t *translator) confirmations() {
	t.confirm(patterns(ruledName, toolsOf(t.rules.asked, t.name))...)
	for _, list := range t.rules.ordered {
		t.confirm(askedIn(list, t.name)...)
	}
	if toolsOf(t.rules.checked, t.name) != nil {
		t.caution(uncarriedCheck)
	}
}

func (t *translator) confirm(tools ...string) {
	guard := &t.draft.Filters[0].Guard
	guard.Confirm = joined(guard.Confirm, tools)
}

// approvalMode reads one of Codex's modes for some tools. With "auto", Codex goes by the
// server's marks. "writes" does too, but only to spare the tools that are marked read-only.
func (t *translator) approvalMode(tools, mode string) {
	switch mode {
	case "", "approve":
	case "auto":
		t.caution(uncarriedCheck)
	default:
		t.confirm(tools)
	}
}

// askedIn returns patterns for the tools of a server that opencode's rules ask about. A later rule
// lifts an earlier rule only if it replaces that rule whole, since confirm has no exceptions.
func askedIn(list []permission, server string) (asked []string) {
	for _, rule := range list {
		pattern := rule.pattern
		if rule.effect == "ask" {
			pattern = strings.ReplaceAll(pattern, "?", "*") // this can only ask more
		}
		for _, tools := range remainders(pattern, ruleName(server)+"_") {
			if rule.effect == "ask" {
				asked = append(asked, tools)
			} else {
				asked = slices.DeleteFunc(asked, func(earlier string) bool { return matchesGlob(tools, earlier) })
			}
		}
	}
	return patterns(ruledName, asked)
}

// neverAutoApproved reads VS Code's table of tools that always ask. A key is SERVER/TOOL, or a tool of any server.
func neverAutoApproved(table json.RawMessage) (asked []toolRule) {
	for _, tool := range object(table) {
		switch {
		case string(tool.Value) != "false", tool.Name == "runInTerminal", tool.Name == "runTask": // these two are VS Code's own
		case strings.Contains(tool.Name, "/"):
			asked = append(asked, toolRule{pattern: tool.Name, between: "/"})
		default:
			asked = append(asked, toolRule{pattern: "*:" + tool.Name, between: ":"})
		}
	}
	return asked
}

// joined returns the patterns of both lists in order, or nil if there are none.
func joined(a, b []string) []string {
	all := slices.Concat(a, b)
	if slices.ContainsFunc(all, func(pattern string) bool { return pattern != "" && strings.Trim(pattern, "*") == "" }) {
		return []string{"*"}
	}
	return slices.Compact(slices.Sorted(slices.Values(all)))
}

// confirmed returns the patterns that any of the filters asks about.
func confirmed(filters rules.Filters) (all []string) {
	for _, filter := range filters {
		all = joined(all, filter.Guard.Confirm)
	}
	return all
}

// uncovered returns the wanted patterns that those in force lack.
func uncovered(inForce, wanted []string) (lacking []string) {
	for _, pattern := range wanted {
		if !slices.Contains(inForce, "*") && !slices.Contains(inForce, pattern) && !slices.Contains(inForce, strings.ReplaceAll(pattern, "[_./]", "_")) {
			lacking = append(lacking, pattern)
		}
	}
	return lacking
}

func confirmNote(confirm []string) string {
	if confirm[0] == "*" {
		return "every call will ask you first, even of a tool that the client let through; to be asked less, name the tools in confirm. mcprt approvals lists the calls that could not ask"
	}
	return "calls of the tools in confirm will ask you first; mcprt approvals lists the calls that could not ask"
}

func quoteAll(words []string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = quote(word)
	}
	return strings.Join(quoted, ", ")
}
