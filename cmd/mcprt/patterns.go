package main

import (
	"context"
	"slices"
	"strings"

	"github.com/mcprt/mcprt/internal/core"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/rules"
	"github.com/mcprt/mcprt/internal/text/spell"
	"github.com/mcprt/mcprt/policies"
)

// toolPatterns turns the values of --allow or --deny into the patterns of a restriction. Each
// value holds NAME.PATTERN or NAME__PATTERN, or several of them with commas between.
//
// With --allow, NAME alone means all the integration's tools. With --deny it is refused: if the
// user meant a tool's name, the denial would silently match nothing.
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
			_, err := rules.Restrictions{}.With(policies.Restriction{Allow: []string{pattern}})
			if err != nil || strings.HasSuffix(pattern, "__") {
				return nil, fault.New(fault.Usage, "--%s %q is not an integration and a pattern", flag, text).
					WithHint("write one such as 'linear.list_*', 'linear__list_*' or '*.delete_*'")
			}
			patterns = append(patterns, pattern)
		}
	}
	return patterns, nil
}

// warnOfUnknownNames points out the patterns whose integration does not exist. That is
// no error, since the integration may be added later.
func (a *app) warnOfUnknownNames(ctx context.Context, flag string, patterns []string) {
	if len(patterns) == 0 {
		return
	}
	opts := a.options()
	opts.Logger = nil // the gateway reports what is wrong with the config
	opened, err := core.Open(opts)
	if err != nil {
		return
	}
	defer opened.Close()
	var names []string
	for _, in := range opened.Session().Integrations(ctx) {
		names = append(names, in.Name)
	}
	for _, pattern := range patterns {
		name, _, _ := strings.Cut(pattern, "__")
		known := slices.ContainsFunc(names, func(name string) bool { return strings.HasPrefix(pattern, name+"__") })
		if !known && !strings.ContainsAny(name, "*?[") {
			a.warn(fault.New(fault.NotFound, "--%s names %q, which is not an integration", flag, name).
				WithHint("%s", spell.Hint(name, names, "to see them all, run: mcprt list")))
		}
	}
}
