package grants

import (
	"slices"
	"strings"

	"github.com/mcprt/mcprt/internal/config"
	"github.com/mcprt/mcprt/internal/core"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/rules"
	"github.com/mcprt/mcprt/policies"
)

// A Request is what the user wants to grant. Without patterns, it grants all that the
// skill's manifest asks for.
type Request struct {
	// Tools and Resources hold SERVER.PATTERN.
	Tools, Resources []string
	// OwnTools holds patterns for the tools of the skill's own server.
	OwnTools []string
	// Pin lets no other version of the skill run.
	Pin bool
}

func (r Request) hasPatterns() bool { return len(r.Tools)+len(r.Resources)+len(r.OwnTools) > 0 }

// access returns what to add to the guest's grant.
func (r Request) access(guest *core.Inspection) (policies.Access, error) {
	name, own := guest.Name, r.OwnTools
	access, err := parseAccess(r.Tools, r.Resources)
	if err != nil {
		return access, err
	}
	for _, pattern := range own {
		if pattern == "" || !rules.ValidPattern(pattern) {
			return access, fault.New(fault.Usage, "%q is not a pattern", pattern).WithHint("give --allow-own a tool's name, or a pattern like 'delete_*'")
		}
	}
	if !r.hasPatterns() {
		access = guest.Requested()
		own = access.Servers[name]
		delete(access.Servers, name)
	}
	narrowing, narrows := access.Servers[name]
	switch {
	case narrows && guest.Path == "": // under servers, the patterns would be a grant to any skill that is installed later
		access.OwnTools = narrowing
		delete(access.Servers, name)
	case !narrows && len(own) > 0 && !slices.Contains(own, "*") && guest.Granted.Servers[name] == nil && guest.Granted.OwnTools == nil:
		access.OwnTools = []string{"*"} // or the grant of some tools would take away the others
	}
	if len(own) > 0 {
		access = rules.Union(access, policies.Access{Servers: map[string][]string{name: own}})
	}
	return access, nil
}

func parseAccess(tools, resources []string) (policies.Access, error) {
	// A denial suggests a command with a tool name that the guest chose. If commas separated
	// patterns, that name could slip a second pattern into the command.
	if slices.ContainsFunc(tools, func(text string) bool { return strings.Contains(text, ",") }) {
		return policies.Access{}, fault.New(fault.Usage, "a grant takes one pattern at a time, with no comma").
			WithHint("repeat --allow for each; for a comma in a tool's name, write ?")
	}
	var lists [2]map[string][]string
	for i, given := range [][]string{tools, resources} {
		lists[i] = map[string][]string{}
		for _, text := range given {
			server, pattern, _ := strings.Cut(text, ".")
			if config.CheckName(server) != nil || pattern == "" || !rules.ValidPattern(pattern) {
				return policies.Access{}, fault.New(fault.Usage, "%q is not a server's name, a dot and a pattern", text).
					WithHint("write it like 'linear.list_*', or 'linear.*' for all")
			}
			lists[i][server] = append(lists[i][server], pattern)
		}
	}
	return policies.Access{Servers: lists[0], Resources: lists[1]}, nil
}
