package policies

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/mcprt/mcprt/internal/fault"
)

// A Restriction narrows what one caller, such as an agent, may use. Its patterns
// are those of [Match], on the names of [ModelName], and their case does not
// matter. They also match integration__tool as the server spells it, and must hold
// the __ unless they start with *. The zero Restriction allows everything.
type Restriction struct {
	// Allow, unless nil, lists the only tools that the caller may call. To allow a
	// guest's operation is to allow the calls that the guest has been granted.
	Allow []string
	// Deny lists tools that are refused even if allowed, to the caller and to any
	// guest that it runs. It also closes the resources of their servers.
	Deny []string
	// ReadOnly lets only those calls through that their server marks read-only,
	// whoever makes them, and closes all resources.
	ReadOnly bool
}

// Restrictions must all agree.
type Restrictions []Restriction

// With returns rs and a copy of one more.
func (rs Restrictions) With(r Restriction) (Restrictions, error) {
	for _, patterns := range []*[]string{&r.Allow, &r.Deny} {
		*patterns = slices.Clone(*patterns)
		for i, pattern := range *patterns {
			if err := CheckPattern(pattern); err != nil {
				return nil, err
			}
			if (*patterns)[i] = strings.ToLower(pattern); !namesIntegration((*patterns)[i]) {
				return nil, fault.New(fault.Config, "the pattern %q does not start with an integration and __, or with *", pattern).
					WithHint("write it as a model sees it, such as notes__list_meetings or notes__*")
			}
		}
	}
	return append(slices.Clip(rs), r), nil
}

// namesIntegration is false of a pattern in the spelling of a filter or a grant,
// which as a denial would silently match nothing.
func namesIntegration(pattern string) bool {
	integration, _, qualified := strings.Cut(pattern, "__")
	start := fixedStart(integration)
	return !unfitForModels.MatchString(start) && (qualified || strings.HasPrefix(pattern, "*") || len(start) == maxName)
}

// Reach reports whether any tool of the integration may be allowed.
func (rs Restrictions) Reach(integration string) bool {
	return !slices.ContainsFunc(rs, func(r Restriction) bool {
		return r.Allow != nil && !mayMatch(r.Allow, integration) || slices.ContainsFunc(r.Deny, func(pattern string) bool {
			return pattern == fixedStart(pattern)+"*" && slices.ContainsFunc(prefixes(integration), func(prefix string) bool {
				return strings.HasPrefix(prefix, fixedStart(pattern))
			})
		})
	})
}

// Allow reports whether the caller may itself call the tool, going by its name.
func (rs Restrictions) Allow(integration, tool string) bool {
	return !slices.ContainsFunc(rs, func(r Restriction) bool {
		return r.Allow != nil && !matchTool(r.Allow, integration, tool) || matchTool(r.Deny, integration, tool)
	})
}

// CheckTool returns nil if a server's tool may be called on the caller's behalf.
// readOnly is what the server says of it.
func (rs Restrictions) CheckTool(server, tool string, readOnly bool) error {
	for _, r := range rs {
		if matchTool(r.Deny, server, tool) {
			return fault.New(fault.Denied, "%s is on the caller's deny list", ModelName(server, tool))
		} else if r.ReadOnly && !readOnly {
			return fault.New(fault.Denied, "the caller is read-only, and %s is not", ModelName(server, tool))
		}
	}
	return nil
}

// CheckResources returns nil if a server's resources may be read on the caller's
// behalf. They often hold what a refused tool would return.
func (rs Restrictions) CheckResources(server string) error {
	if slices.ContainsFunc(rs, func(r Restriction) bool { return r.ReadOnly || mayMatch(r.Deny, server) }) {
		return fault.New(fault.Denied, "the resources of %s are closed, because the caller may not use all of its tools", server)
	}
	return nil
}

// matchTool tries each spelling, so that neither shortening nor renaming lets a
// denied tool slip.
func matchTool(patterns []string, integration, tool string) bool {
	return len(patterns) > 0 && (Match(patterns, ModelName(integration, tool)) ||
		Match(patterns, wholeName(integration, tool)) || Match(patterns, strings.ToLower(integration+"__"+tool)))
}

// prefixes returns how the spellings of an integration's tools start.
func prefixes(integration string) []string {
	return []string{namePrefix(integration), integration + "__"}
}

// mayMatch reports whether any pattern may match a tool of the integration. It errs
// towards yes.
func mayMatch(patterns []string, integration string) bool {
	for _, prefix := range prefixes(integration) {
		prefix = prefix[:min(len(prefix), keptOfLongName)]
		for _, pattern := range patterns {
			if start := fixedStart(pattern); strings.HasPrefix(start, prefix) || start != pattern && strings.HasPrefix(prefix, start) {
				return true
			}
		}
	}
	return false
}

// A Call is a request that every rule allows, and that is about to be sent to a
// server. Its Tool, URI and Arguments come from a model or a guest, and are untrusted.
type Call struct {
	// Account is the key of the account on whose behalf it is made, or "".
	Account string
	// Integration is the one that was called, whose guest makes this request.
	Integration string
	Server      string
	// Tool is the server's own name for the tool, or "" if URI is set.
	Tool string
	// Arguments is a copy of the JSON object that will be sent to the tool.
	Arguments json.RawMessage
	// ReadOnly is what the server says of the tool.
	ReadOnly bool
	// URI is the resource to be read, or "".
	URI string
}
