package policies

import (
	"maps"
	"slices"
	"strings"
)

// Access lists tools and resources as patterns, by server name. It is what a
// manifest asks for, and what a user grants.
type Access struct {
	Servers   map[string][]string `json:"servers,omitempty"`
	Resources map[string][]string `json:"resources,omitempty"`
}

// A Permission is one pattern of an [Access].
type Permission struct {
	Server   string
	Resource bool // or else tools
	Pattern  string
}

// Permissions lists a's patterns: tools first, and by server.
func Permissions(a Access) []Permission {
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
func Beyond(a Access, server string) []Permission { return Permissions(Without(a, server)) }

// Union returns the patterns of all, and shares no memory with them.
func Union(all ...Access) Access {
	merged := Access{map[string][]string{}, map[string][]string{}}
	for _, a := range all {
		addPatterns(merged.Servers, a.Servers)
		addPatterns(merged.Resources, a.Resources)
	}
	return merged
}

func addPatterns(lists, more map[string][]string) {
	for server, patterns := range more {
		lists[server] = append([]string{}, lists[server]...) // an empty list still narrows
		for _, pattern := range patterns {
			if !slices.Contains(lists[server], pattern) {
				lists[server] = append(lists[server], pattern)
			}
		}
	}
}

// Only returns a's patterns for one server.
func Only(a Access, server string) Access {
	return a.drop(func(name string) bool { return name != server })
}

// Without returns a's patterns for all other servers.
func Without(a Access, server string) Access {
	return a.drop(func(name string) bool { return name == server })
}

func (a Access) drop(unwanted func(server string) bool) Access {
	a = Union(a)
	for _, lists := range []map[string][]string{a.Servers, a.Resources} {
		maps.DeleteFunc(lists, func(server string, _ []string) bool { return unwanted(server) })
	}
	return a
}

// patterns returns those that decide on p. Access to all of a server's tools
// includes its resources, unless these are listed.
func (a Access) patterns(p Permission) []string {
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
func Has(a Access, p Permission) bool {
	if p.Resource {
		return slices.Contains(a.Resources[p.Server], p.Pattern)
	}
	return slices.Contains(a.Servers[p.Server], p.Pattern)
}

// Covers reports whether a surely allows all that p does.
func Covers(a Access, p Permission) bool {
	return slices.ContainsFunc(a.patterns(p), func(pattern string) bool {
		prefix, open := strings.CutSuffix(pattern, "*")
		return pattern == p.Pattern || open && prefix == fixedStart(prefix) && strings.HasPrefix(fixedStart(p.Pattern), prefix) ||
			p.Pattern == fixedStart(p.Pattern) && Match([]string{pattern}, p.Pattern)
	})
}

// Overlaps reports whether a may allow some of what p does. It errs towards yes.
func Overlaps(a Access, p Permission) bool {
	return slices.ContainsFunc(a.patterns(p), func(pattern string) bool {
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
