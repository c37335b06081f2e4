package main

import (
	"strings"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/policies"
)

// toolPatterns respells the values of --allow or --deny as a restriction has them. Each
// holds NAME.PATTERN or NAME__PATTERN, or several with commas between.
//
// NAME alone allows all its tools. It denies none, and is refused: were it meant for a
// tool's name, the denial would silently match nothing.
func toolPatterns(flag string, values []string) (patterns []string, _ error) {
	for _, value := range values {
		for text := range strings.SplitSeq(value, ",") {
			pattern := strings.TrimSpace(text)
			switch name, tool, dotted := strings.Cut(pattern, "."); {
			case strings.Contains(name, "__"), name == "", !dotted && name[0] == '*':
			case dotted:
				pattern = name + "__" + tool
			case flag == "allow":
				pattern += "__*"
			}
			_, err := policies.Restrictions{}.With(policies.Restriction{Allow: []string{pattern}})
			if err != nil || strings.HasSuffix(pattern, "__") {
				return nil, fault.New(fault.Usage, "--%s %q is not an integration and a pattern", flag, text).
					WithHint("write one such as 'linear.list_*', 'linear__list_*' or '*.delete_*'")
			}
			patterns = append(patterns, pattern)
		}
	}
	return patterns, nil
}
