package doctor

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/manage/phrase"
	"github.com/mcprt/mcprt/internal/schema"
	"github.com/mcprt/mcprt/policies"
)

// This file finds what a model API or a client would refuse in the tools that "mcprt serve" offers.

const (
	// mostTools is how many tools OpenAI's API takes in one request.
	mostTools = 128
	// longestName is what Cursor leaves for a tool's name, if its config calls the gateway "mcprt".
	longestName = 60 - len("mcprt")

	useCodeMode = "or offer the tools through two others, with: mcprt serve --code"
)

// checkOffer checks the schemas and the names of an integration's tools.
func (in *integration) checkOffer() {
	if in.listed.Hidden {
		return
	}
	var flaws, longNames []string
	for _, tool := range in.tools {
		if flaw := schema.Flaw(tool.InputSchema); flaw != "" {
			flaws = append(flaws, fmt.Sprintf("the schema of %q %s", fault.Excerpt(tool.OwnName, 100), flaw))
		}
		if name := policies.ModelName(in.name, tool.OwnName); len(name) > longestName {
			longNames = append(longNames, name)
		}
	}
	if len(flaws) > 0 {
		in.warn("models", fault.Excerpt(strings.Join(flaws, "; "), 800),
			"if a model's API refuses your requests, leave such tools out with exclude in the server's entry, "+useCodeMode)
	}
	if len(longNames) > 0 {
		in.warn("models", fmt.Sprintf("Cursor leaves out %s with a name of over %d characters: %s",
			phrase.Count(len(longNames), "tool"), longestName, fault.Excerpt(strings.Join(longNames, ", "), 400)),
			"if you use Cursor, give this integration a shorter name, "+useCodeMode)
	}
}

// checkToolCount counts the tools of all the integrations that were checked.
func (s *setup) checkToolCount(checked []*integration) {
	offered := slices.DeleteFunc(slices.Clone(checked), func(in *integration) bool { return in.listed.Hidden || len(in.tools) == 0 })
	slices.SortStableFunc(offered, func(a, b *integration) int { return cmp.Compare(len(b.tools), len(a.tools)) })
	total := 1 // the gateway's own read_result
	var largest []string
	for i, in := range offered {
		total += len(in.tools)
		if i < 3 {
			largest = append(largest, fmt.Sprintf("%s has %d", in.name, len(in.tools)))
		}
	}
	if total > mostTools {
		s.warn("models", fmt.Sprintf("mcprt serve offers %d tools, and OpenAI's API refuses a request with over %d (%s)", total, mostTools, strings.Join(largest, ", ")),
			"keep only the tools that you need, with include or exclude in a server's entry, "+useCodeMode)
	}
}
