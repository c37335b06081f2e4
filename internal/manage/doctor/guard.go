package doctor

import (
	"fmt"
	"slices"

	"github.com/mcprt/mcprt/internal/core"
	"github.com/mcprt/mcprt/internal/rules"
	"github.com/mcprt/mcprt/internal/text/spell"
)

// checkGuardedNames finds the names in the guard's keys that match no tool. A misspelt name protects nothing.
func (in *integration) checkGuardedNames() {
	if in.server == nil || len(in.tools) == 0 {
		return
	}
	var names []string
	for _, tool := range in.tools {
		names = append(names, tool.OwnName)
	}
	check := func(key string, patterns []string) {
		for _, pattern := range patterns {
			matches := func(tool core.Tool) bool { return rules.Match([]string{pattern}, tool.OwnName) }
			if !slices.ContainsFunc(in.tools, matches) && in.server.Filters.CheckTool(pattern, false) == nil { // a filter may hide the tool
				in.warn("guard", fmt.Sprintf("%q in %s matches none of its tools", pattern, key), spell.Hint(pattern, names, "write the server's own name for a tool, without a prefix"))
			}
		}
	}
	for _, f := range in.server.Filters {
		check("confirm", f.Guard.Confirm)
		check("private", f.Guard.Private)
		check("untrusted", f.Guard.Untrusted)
		check("outbound", f.Guard.Outbound)
		for _, rule := range f.Guard.Rules {
			check("a rule", rule.Tools)
		}
	}
}
