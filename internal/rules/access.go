package rules

import (
	"maps"
	"slices"
	"strings"

	"github.com/mcprt/mcprt/policies"
)

// Reach returns the patterns of the tools that a grant leaves a guest on its own server.
func Reach(grant policies.Access, own string) []string {
	granted, named := grant.Servers[own]
	if !named && grant.OwnTools == nil {
		return []string{"*"}
	}
	return withPatterns(grant.OwnTools, granted)
}

// Narrows reports whether a grant keeps a guest from some of its own server's tools.
func Narrows(grant policies.Access, own string) bool { return !slices.Contains(Reach(grant, own), "*") }

// Revoked returns the part of a grant that only restricts. It leaves a guest no more
// than the grant did, and no more than a guest without a grant has.
func Revoked(grant policies.Access, own string) policies.Access {
	if Narrows(grant, own) { // beside narrowed tools, resources only add
		return policies.Access{OwnTools: Reach(grant, own)}
	}
	if uris, listed := grant.Resources[own]; listed {
		return policies.Access{Resources: map[string][]string{own: uris}}
	}
	return policies.Access{}
}

// A Permission is one pattern of an [policies.Access].
type Permission struct {
	Server   string
	Resource bool // or else tools
	Pattern  string
}

// Permissions lists a's patterns: tools first, and by server.
func Permissions(a policies.Access) []Permission {
	var all []Permission
	for i, lists := range []map[string][]string{a.Servers, a.Resources} {
		for _, server := range slices.Sorted(maps.Keys(lists)) {
			for _, pattern := range lists[server] {
				all = append(all, Permission{server, i == 1, pattern})
			}
		}
	}
	return all
}

// Beyond lists a's patterns for all but one server, which is usually the guest's own.
func Beyond(a policies.Access, server string) []Permission { return Permissions(Without(a, server)) }

// Union returns the patterns of all its arguments, and shares no memory with them.
func Union(all ...policies.Access) policies.Access {
	merged := policies.Access{Servers: map[string][]string{}, Resources: map[string][]string{}}
	for _, a := range all {
		addPatterns(merged.Servers, a.Servers)
		addPatterns(merged.Resources, a.Resources)
		if a.OwnTools != nil {
			merged.OwnTools = withPatterns(merged.OwnTools, a.OwnTools)
		}
	}
	return merged
}

func addPatterns(lists, more map[string][]string) {
	for server, patterns := range more {
		lists[server] = withPatterns(lists[server], patterns)
	}
}

// withPatterns returns a new list. It is never nil, since an empty list still narrows.
func withPatterns(patterns, more []string) []string {
	all := append([]string{}, patterns...)
	for _, pattern := range more {
		if !slices.Contains(all, pattern) {
			all = append(all, pattern)
		}
	}
	return all
}

// Without returns a's patterns for all other servers.
func Without(a policies.Access, server string) policies.Access {
	a = Union(policies.Access{Servers: a.Servers, Resources: a.Resources})
	delete(a.Servers, server)
	delete(a.Resources, server)
	return a
}

// patternsFor returns the patterns that decide on p. Access to all of a server's tools
// includes its resources, unless the resources are listed.
func patternsFor(a policies.Access, p Permission) []string {
	if !p.Resource {
		return a.Servers[p.Server]
	}
	patterns, listed := a.Resources[p.Server]
	if !listed && slices.Contains(a.Servers[p.Server], "*") {
		return []string{"*"}
	}
	return patterns
}

// Has reports whether p is in a, exactly as it is written.
func Has(a policies.Access, p Permission) bool {
	if p.Resource {
		return slices.Contains(a.Resources[p.Server], p.Pattern)
	}
	return slices.Contains(a.Servers[p.Server], p.Pattern)
}

// Covers reports whether a surely allows all that p does.
func Covers(a policies.Access, p Permission) bool {
	return slices.ContainsFunc(patternsFor(a, p), func(pattern string) bool {
		prefix, open := strings.CutSuffix(pattern, "*")
		return pattern == p.Pattern || open && prefix == fixedStart(prefix) && strings.HasPrefix(fixedStart(p.Pattern), prefix) ||
			p.Pattern == fixedStart(p.Pattern) && Match([]string{pattern}, p.Pattern)
	})
}

// Overlaps reports whether a may allow some of what p does. It errs towards yes.
func Overlaps(a policies.Access, p Permission) bool {
	return slices.ContainsFunc(patternsFor(a, p), func(pattern string) bool {
		one, other := fixedStart(pattern), fixedStart(p.Pattern)
		switch {
		case one == pattern:
			return Match([]string{p.Pattern}, pattern)
		case other == p.Pattern:
			return Match([]string{pattern}, p.Pattern)
		}
		return strings.HasPrefix(one, other) || strings.HasPrefix(other, one)
	})
}

// fixedStart returns a pattern as far as its first special character.
func fixedStart(pattern string) string { return pattern[:strings.IndexAny(pattern+"*", `*?[\`)] }
