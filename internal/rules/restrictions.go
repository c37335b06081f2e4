package rules

import (
	"slices"
	"strings"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/text/modelname"
	"github.com/mcprt/mcprt/policies"
)

// Restrictions must all agree.
type Restrictions []policies.Restriction

// With returns rs with a copy of r added.
func (rs Restrictions) With(r policies.Restriction) (Restrictions, error) {
	for _, patterns := range []*[]string{&r.Allow, &r.Deny} {
		*patterns = slices.Clone(*patterns)
		for i, pattern := range *patterns {
			if err := CheckPattern(pattern); err != nil {
				return nil, err
			}
			(*patterns)[i] = strings.ToLower(pattern)
			if !namesIntegration((*patterns)[i]) {
				return nil, fault.New(fault.Config, "the pattern %q does not start with an integration and __, or with *", pattern).
					WithHint("write it as a model sees it, such as notes__list_meetings or notes__*")
			}
		}
	}
	return append(slices.Clip(rs), r), nil
}

// namesIntegration is false for a pattern that is spelled as in a filter or a grant.
// On a deny list, such a pattern would silently match nothing.
func namesIntegration(pattern string) bool {
	integration, _, qualified := strings.Cut(pattern, "__")
	start := fixedStart(integration)
	return !modelname.Unfit.MatchString(start) && (qualified || strings.HasPrefix(pattern, "*") || len(start) == modelname.MaxLength)
}

// Reach reports whether any tool of the integration may be allowed.
func (rs Restrictions) Reach(integration string) bool {
	return !slices.ContainsFunc(rs, func(r policies.Restriction) bool {
		return r.Allow != nil && !mayMatch(r.Allow, integration) || matchAll(r.Deny, integration)
	})
}

// ReadOnly reports whether the caller is read-only.
func (rs Restrictions) ReadOnly() bool {
	return slices.ContainsFunc(rs, func(r policies.Restriction) bool { return r.ReadOnly })
}

// AllowWhole reports whether the caller may itself use an integration's resources and prompts. An
// allow list must then have a pattern for all the integration's tools.
func (rs Restrictions) AllowWhole(integration string) bool {
	return rs.CheckResources(integration) == nil &&
		!slices.ContainsFunc(rs, func(r policies.Restriction) bool { return r.Allow != nil && !matchAll(r.Allow, integration) })
}

// matchAll reports whether one of the patterns matches every tool that an integration could have.
func matchAll(patterns []string, integration string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		return pattern == fixedStart(pattern)+"*" && slices.ContainsFunc(prefixes(integration), func(prefix string) bool {
			return strings.HasPrefix(prefix, fixedStart(pattern))
		})
	})
}

// Allow reports whether the caller may itself call the tool, going by its name.
func (rs Restrictions) Allow(integration, tool string) bool {
	return !slices.ContainsFunc(rs, func(r policies.Restriction) bool {
		return r.Allow != nil && !matchTool(r.Allow, integration, tool) || matchTool(r.Deny, integration, tool)
	})
}

// CheckTool returns nil if a server's tool may be called on the caller's behalf.
// readOnly is the server's mark on the tool.
func (rs Restrictions) CheckTool(server, tool string, readOnly bool) error {
	for _, r := range rs {
		if matchTool(r.Deny, server, tool) {
			return fault.New(fault.Denied, "%s is on the caller's deny list", modelname.Of(server, tool)).WithRule("caller's deny list")
		} else if r.ReadOnly && !readOnly {
			return fault.New(fault.Denied, "the caller is read-only, and %s is not", modelname.Of(server, tool)).WithRule("read-only caller")
		}
	}
	return nil
}

// CheckResources returns nil if a server's resources and prompts may be used on the caller's
// behalf. They often hold what a refused tool would return.
func (rs Restrictions) CheckResources(server string) error {
	if slices.ContainsFunc(rs, func(r policies.Restriction) bool { return mayMatch(r.Deny, server) }) {
		return fault.New(fault.Denied, "the resources and prompts of %s are closed, because the caller may not use all of its tools", server).WithRule("caller's deny list")
	}
	return nil
}

// matchTool tries each spelling, so that neither shortening nor renaming lets a
// denied tool slip.
func matchTool(patterns []string, integration, tool string) bool {
	return len(patterns) > 0 && (Match(patterns, modelname.Of(integration, tool)) ||
		Match(patterns, modelname.Whole(integration, tool)) || Match(patterns, strings.ToLower(integration+"__"+tool)))
}

// prefixes returns how the spellings of an integration's tools start.
func prefixes(integration string) []string {
	return []string{modelname.Prefix(integration), integration + "__"}
}

// mayMatch reports whether any pattern may match a tool of the integration. It errs
// towards yes.
func mayMatch(patterns []string, integration string) bool {
	for _, prefix := range prefixes(integration) {
		prefix = prefix[:min(len(prefix), modelname.KeptLength)]
		for _, pattern := range patterns {
			if start := fixedStart(pattern); strings.HasPrefix(start, prefix) || start != pattern && strings.HasPrefix(prefix, start) {
				return true
			}
		}
	}
	return false
}
