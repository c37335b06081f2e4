package core

import (
	"cmp"
	"context"
	"maps"
	"path/filepath"
	"slices"
	"time"

	"github.com/mcprt/mcprt/integrations"
	"github.com/mcprt/mcprt/internal/config"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/guests"
	"github.com/mcprt/mcprt/internal/guests/skills"
	"github.com/mcprt/mcprt/internal/text/bytesize"
	"github.com/mcprt/mcprt/internal/text/spell"
	"github.com/mcprt/mcprt/policies"
)

// An integration is everything that goes by one name: a server, a guest, or both.
type integration struct {
	name      string
	isService bool               // it has a built-in guest, as Linear and Notion do
	server    *config.Server     // or nil
	skill     *skills.Skill      // or nil
	loan      *guests.Loan       // nil unless the skill is a tenant's
	folder    config.Folder      // the skill's, or else the home
	entry     config.Integration // the grant, limits, settings and aliases; File is "" if the limits are the program's
	// ungranted explains why a skill does not replace the built-in guest, or is nil.
	ungranted *fault.Error
}

// names returns every name that may be an integration's, in order.
func (c *Call) names() []string {
	if t := c.session.tenant; t != nil {
		return slices.Compact(slices.Sorted(slices.Values(append(t.names(), c.session.core.opts.Tenants.Shared...))))
	}
	names := slices.AppendSeq(c.config.IntegrationNames(), maps.Keys(c.config.Servers))
	names = slices.AppendSeq(names, maps.Keys(c.session.core.given))
	for _, folder := range c.config.folders {
		found, err := skills.Names(filepath.Join(folder.Dir, skills.Dir))
		if err != nil {
			c.warnOnce(err)
			continue
		}
		c.session.core.forgetRemovedSkills(folder, found)
		names = append(names, found...)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// find returns the named integration as it is on disk now, or nil.
func (c *Call) find(name string) *integration { return c.findAsIfGranted(name, false) }

// findAsIfGranted is find. If granted is true, a skill replaces a built-in guest even without a grant.
func (c *Call) findAsIfGranted(name string, granted bool) *integration {
	core, folders := c.session.core, c.config.folders
	in := &integration{name: name, isService: integrations.Services()[name] != "", server: c.config.Servers[name]}
	if c.session.isTenants(name) {
		return c.session.tenant.find(in, core.opts.Tenants.Limits)
	}
	if given, ok := core.given[name]; ok {
		in.skill, in.folder.Scope = given.skill, config.Program
		in.entry.Grant.Access, in.entry.Settings = given.grant, config.NoSettings("", name)
		return c.session.withOptions(in)
	}
	if len(folders) > 0 {
		in.folder = folders[0]
	}
	entry := cmp.Or(c.config.Integration(config.Home, name), c.config.Integration(config.Project, name))
	for _, folder := range slices.Backward(folders) {
		skill := skills.Find(filepath.Join(folder.Dir, skills.Dir), name)
		if skill == nil {
			core.guests.Forget(skillKey(folder, name))
			continue
		}
		own := c.config.Integration(folder.Scope, name)
		if in.isService && !granted && (own == nil || !own.Grant.ReplacesBuiltin(name)) {
			command := grantCommand(name, folder.Scope)
			command.Lead = "to use it, "
			in.ungranted = ignoredSkill(skill).WithFix(fault.Fix{Command: command})
			continue
		}
		in.skill, in.folder, entry = skill, folder, own
		break
	}
	if entry != nil {
		in.entry = *entry
	} else if in.folder.Dir != "" {
		in.entry.File = filepath.Join(in.folder.Dir, config.TOMLFile)
		in.entry.Settings = config.NoSettings(in.entry.File, name)
	}
	if in.server == nil && in.skill == nil && in.entry.Err == nil {
		return nil
	}
	return c.session.withOptions(in)
}

// withOptions puts the program's limits, settings and aliases in place of the config's. Only a skill has aliases.
func (s *Session) withOptions(in *integration) *integration {
	c := s.core
	if s.tenant != nil {
		in.entry.Grant.Access = s.tenant.withoutOwnServers(in.entry.Grant.Access)
	}
	if limits, ok := c.opts.Limits[in.name]; ok {
		in.entry.Limits, in.entry.File = limits, ""
	}
	if settings, ok := c.settings[in.name]; ok {
		in.entry.Settings = settings
	}
	if aliases, ok := c.opts.Aliases[in.name]; ok {
		in.entry.Aliases = aliases
	}
	if in.skill == nil {
		in.entry.Aliases = nil
	}
	return in
}

// givenGuest returns the guest that the program or the session's tenant has given under a name, or the zero guest.
func (s *Session) givenGuest(name string) givenGuest {
	if s.isTenants(name) {
		return s.tenant.guests[name]
	}
	return s.core.given[name]
}

func ignoredSkill(skill *skills.Skill) *fault.Error {
	return fault.New(fault.Denied, "%s is ignored, because replacing a built-in integration needs a grant", skill.Path)
}

// grantCommand returns the command that changes a grant. A program's grant has none.
func grantCommand(name string, scope config.Scope) fault.Command {
	switch scope {
	case config.Program:
		return fault.Command{}
	case config.Project:
		return fault.Command{Verb: "grant", Name: name, Rest: " --project"}
	}
	return fault.Command{Verb: "grant", Name: name}
}

func (in *integration) grantCommand() fault.Command {
	return grantCommand(in.name, cmp.Or(in.entry.Scope, in.folder.Scope))
}

// findUsable sets the call's integration, unless a listing has found it already. It returns
// what stops every use of the integration.
func (c *Call) findUsable(ctx context.Context, name string) error {
	if c.integration == nil {
		c.integration = c.find(name)
	}
	if c.integration == nil {
		return c.unknown(name)
	}
	if c.integration.ungranted != nil {
		c.warnOnce(c.integration.ungranted)
	}
	if err := c.check(ctx, c.integration); err != nil {
		return c.session.adapt(err)
	}
	return nil
}

func (c *Call) unknown(name string) error {
	if err := config.RefuseURL(name); err != nil {
		return err
	}
	names := slices.DeleteFunc(c.names(), func(name string) bool { return c.find(name) == nil })
	otherwise := c.session.commandOr(fault.Command{Lead: "to see them all, ", Verb: "list"}, "add it to Options.Servers or Options.Guests")
	return fault.New(fault.NotFound, "there is no integration named %q", name).WithFix(spell.Fix(name, names, otherwise))
}

// check returns what stops every use of an integration, or nil. A skill's own operations
// may work without its server's credentials.
func (c *Call) check(ctx context.Context, in *integration) error {
	switch {
	case in.skill != nil && in.skill.Err != nil && !c.hasLastWorking(in):
		return in.skill.Err
	case in.entry.Err != nil:
		return in.entry.Err
	case in.server != nil && (in.skill == nil || in.server.Disabled || in.server.Err != nil):
		return c.server(ctx, in.name).err
	}
	return nil
}

// needsNoEntry reports whether in is a built-in service that no program has asked for. A login enables it.
func (in *integration) needsNoEntry() bool {
	return in.isService && in.server.Scope != config.Program
}

// isHiddenDemo reports whether in, which may be nil, is the demo and the config has no entry for it.
func (in *integration) isHiddenDemo() bool {
	return in != nil && in.name == config.Demo && in.skill == nil && in.server != nil && in.server.Scope == config.Builtin
}

// guestLimits returns the limits of the integration's own guest.
func (in *integration) guestLimits() policies.Limits { return in.withDefaults(in.entry.Limits) }

// withDefaults fills in the zero limits, with room for one call to the integration's server.
// So a user who raises a server's limit need not raise its guest's limits too.
func (in *integration) withDefaults(l policies.Limits) policies.Limits {
	var server config.Tuning
	if in.server != nil {
		server = in.server.Tuning
	}
	usual := policies.Limits{}.WithDefaults()
	l.ComputeTimeout = cmp.Or(l.ComputeTimeout, usual.ComputeTimeout*time.Duration(max(1, server.MaxMessageSize/usual.OutputSize)))
	l.RunTimeout = cmp.Or(l.RunTimeout, max(usual.RunTimeout, server.ConnectTimeout+server.DiscoveryTimeout+server.ToolTimeout))
	l.Memory = cmp.Or(l.Memory, max(usual.Memory, 8*min(server.MaxMessageSize, bytesize.GiB)))
	l.OutputSize = cmp.Or(l.OutputSize, max(usual.OutputSize, server.MaxMessageSize))
	return l.WithDefaults()
}
