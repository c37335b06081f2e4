package rules

import (
	"cmp"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/text/terminal"
	"github.com/mcprt/mcprt/policies"
)

// Rights is what one guest may reach.
//
// Its own server is the one named like the integration. The guest may use the tools in
// its [Reach] there, as far as [Rights.CheckEffect] allows. Any other server must be both
// asked for and granted.
type Rights struct {
	Integration string
	// Called is the tool or operation that the guest's caller named.
	Called string
	// ReadOnly is true if Called is an operation that is declared read-only.
	ReadOnly bool
	// Asked comes from the manifest. It is nil for a module without a manifest, whose
	// rights are the grant alone.
	Asked   *policies.Access
	Granted policies.Access
	// Grant is the command that adds to this guest's grant. It is zero if the grant is a program's.
	Grant fault.Command
}

// CheckServer returns nil if the guest may use any of the server's tools.
func (r Rights) CheckServer(server string) error {
	return r.check(Permission{Server: server}, "list the tools of", func(a policies.Access) bool {
		return len(a.Servers[server]) > 0
	})
}

// AllowsTool is CheckTool without the cost of an explanation.
func (r Rights) AllowsTool(server, tool string) bool {
	asked, granted := r.decide(server, func(a policies.Access) bool { return Match(a.Servers[server], tool) })
	return asked && granted
}

// CheckTool returns nil if the guest may call the tool.
func (r Rights) CheckTool(server, tool string) error {
	if r.AllowsTool(server, tool) {
		return nil
	}
	return r.check(Permission{Server: server, Pattern: Literal(tool)}, "call "+tool+" on", func(a policies.Access) bool {
		return Match(a.Servers[server], tool)
	})
}

// CheckEffect returns nil if the guest may call a tool that its server does not mark
// read-only, and that CheckTool allows. Without a grant, a guest cannot do harm that its
// caller had no reason to expect. takesOver reports whether the caller named one of the
// server's own tools.
func (r Rights) CheckEffect(server, tool string, destructive bool, takesOver func() bool) error {
	var reason string
	switch {
	case r.ReadOnly:
		return fault.New(fault.Denied, "%s may not call %s on server %q, since the operation %s is read-only and the server does not mark that tool so", r.Integration, tool, server, r.Called).
			WithRule("read-only operation").WithHint("no grant can allow it; the operation must not be declared read-only")
	case server == r.Integration && tool == r.Called, Match(r.Granted.Servers[server], tool):
		return nil
	case destructive:
		reason = "it is marked destructive"
	case takesOver():
		reason = "it is not marked read-only"
	default:
		return nil
	}
	denial := fault.New(fault.Denied, "%s may not call %s when %s was asked for, since %s", r.Integration, tool, r.Called, reason).WithRule("grant")
	if r.Grant.Verb == "" {
		return denial.WithProgramHint(`to allow it, add it to Options.Grants[%q].Servers[%[1]q]; OwnTools: {"*"} keeps the server's other tools`, server)
	}
	return denial.WithFix(r.grantWith(" --allow-own " + terminal.Quote(Literal(tool))))
}

// CheckResource returns nil if the guest may read the resource.
func (r Rights) CheckResource(server, uri string) error {
	needed := Permission{server, true, Literal(uri)}
	return r.check(needed, "read "+uri+" from", func(a policies.Access) bool { return matchURI(patternsFor(a, needed), uri) })
}

func (r Rights) decide(server string, allows func(policies.Access) bool) (asked, granted bool) {
	if server != r.Integration {
		return r.Asked == nil || allows(*r.Asked), allows(r.Granted)
	}
	grant := r.Granted
	grant.Servers = map[string][]string{server: Reach(grant, server)}
	return true, allows(grant)
}

// check decides one request, and names the grant that would allow it.
func (r Rights) check(needed Permission, action string, allows func(policies.Access) bool) error {
	asked, granted := r.decide(needed.Server, allows)
	if asked && granted {
		return nil
	}
	denial := fault.New(fault.Denied, "%s may not %s server %q", r.Integration, action, needed.Server).WithRule("grant")
	if !asked {
		return denial.WithRule("manifest").WithHint("its manifest does not ask for that, so no grant can allow it")
	}
	if r.Grant.Verb == "" {
		return denial.WithProgramHint("to allow it, add it to Options.Grants[%q]", r.Integration)
	}
	if needed.Pattern == "" && r.Asked != nil { // granting what the manifest asks for is enough
		return denial.WithFix(r.grantWith(""))
	}
	flag := " --allow "
	if needed.Resource {
		flag = " --allow-resource "
	}
	return denial.WithFix(r.grantWith(flag + terminal.Quote(needed.Server+"."+cmp.Or(needed.Pattern, "*"))))
}

// grantWith returns the fix of running the grant command with more flags.
func (r Rights) grantWith(flags string) fault.Fix {
	command := r.Grant
	command.Lead, command.Rest = "to allow it, ", command.Rest+flags
	return fault.Fix{Command: command}
}
