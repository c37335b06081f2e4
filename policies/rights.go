package policies

import (
	"cmp"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/terminal"
)

// Rights is what one guest may reach.
//
// Its own server, the one named like the integration, is open to it unless the
// grant names that server and so narrows it. Anything else must be both asked
// for and granted.
type Rights struct {
	Integration string
	// Asked comes from the manifest. It is nil for a module without one, whose
	// rights are the grant alone.
	Asked   *Access
	Granted Access
	// GrantCommand adds to this guest's grant, for messages. It is "" if the grant
	// is a program's.
	GrantCommand string
}

// CheckServer returns nil if the guest may use any of the server's tools.
func (r Rights) CheckServer(server string) error {
	return r.check(Permission{Server: server}, "list the tools of", func(a Access) bool {
		return len(a.Servers[server]) > 0
	})
}

// AllowsTool is CheckTool without the cost of an explanation.
func (r Rights) AllowsTool(server, tool string) bool {
	asked, granted := r.decide(server, func(a Access) bool { return Match(a.Servers[server], tool) })
	return asked && granted
}

// CheckTool returns nil if the guest may call the tool.
func (r Rights) CheckTool(server, tool string) error {
	if r.AllowsTool(server, tool) {
		return nil
	}
	return r.check(Permission{Server: server, Pattern: literal.Replace(tool)}, "call "+tool+" on", func(a Access) bool {
		return Match(a.Servers[server], tool)
	})
}

// CheckResource returns nil if the guest may read the resource.
func (r Rights) CheckResource(server, uri string) error {
	needed := Permission{server, true, literal.Replace(uri)}
	return r.check(needed, "read "+uri+" from", func(a Access) bool { return matchURI(a.patterns(needed), uri) })
}

func (r Rights) decide(server string, allows func(Access) bool) (asked, granted bool) {
	if server != r.Integration {
		return r.Asked == nil || allows(*r.Asked), allows(r.Granted)
	}
	grant := r.Granted
	if _, narrowed := grant.Servers[server]; !narrowed {
		grant.Servers = map[string][]string{server: {"*"}}
	}
	return true, allows(grant)
}

// check decides one request, and names the grant that would allow it.
func (r Rights) check(needed Permission, action string, allows func(Access) bool) error {
	asked, granted := r.decide(needed.Server, allows)
	if asked && granted {
		return nil
	}
	denial := fault.New(fault.Denied, "%s may not %s server %q", r.Integration, action, needed.Server)
	if !asked {
		return denial.WithHint("its manifest does not ask for that, so no grant can allow it")
	}
	if r.GrantCommand == "" {
		return denial.WithHint("to allow it, add it to Options.Grants[%q]", r.Integration)
	}
	if needed.Pattern == "" && r.Asked != nil { // any of what it asks for will do
		return denial.WithHint("to allow it, run: %s", r.GrantCommand)
	}
	flag := "--allow"
	if needed.Resource {
		flag = "--allow-resource"
	}
	return denial.WithHint("to allow it, run: %s %s %s", r.GrantCommand, flag, terminal.Quote(needed.Server+"."+cmp.Or(needed.Pattern, "*")))
}
