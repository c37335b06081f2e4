package rules

import (
	"cmp"
	"maps"
	"slices"

	"github.com/mcprt/mcprt/policies"
)

// Aliases holds the user's name for a server, by a guest's name for it. A request is renamed
// once, before any rule sees it. So grants, filters, restrictions and the audit log know only the
// user's names, and a grant never follows an alias to another server.
type Aliases map[string]string

// Server returns the server that a guest means by name.
func (a Aliases) Server(name string) string { return cmp.Or(a[name], name) }

// Asked returns what a manifest asks for, in the user's names. It returns nil for nil.
//
// A guest need not ask for its own server. If an alias takes that name elsewhere, the guest
// counts as asking for all of the other server, unless it lists some tools. That needs a grant.
func (a Aliases) Asked(asked *policies.Access, own string) *policies.Access {
	if asked == nil || len(a) == 0 {
		return asked
	}
	renamed := Union()
	for _, name := range slices.Sorted(maps.Keys(asked.Servers)) {
		addPatterns(renamed.Servers, map[string][]string{a.Server(name): asked.Servers[name]})
	}
	for _, name := range slices.Sorted(maps.Keys(asked.Resources)) {
		addPatterns(renamed.Resources, map[string][]string{a.Server(name): asked.Resources[name]})
	}
	if a.Server(own) != own && len(asked.Servers[own]) == 0 {
		addPatterns(renamed.Servers, map[string][]string{a.Server(own): {"*"}})
	}
	return &renamed
}
