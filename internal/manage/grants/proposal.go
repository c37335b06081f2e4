package grants

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/mcprt/mcprt/internal/config"
	"github.com/mcprt/mcprt/internal/config/project"
	"github.com/mcprt/mcprt/internal/core"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/manage/phrase"
	"github.com/mcprt/mcprt/internal/rules"
	"github.com/mcprt/mcprt/internal/text/spell"
	"github.com/mcprt/mcprt/internal/text/terminal"
	"github.com/mcprt/mcprt/policies"
)

// A Proposal is a change to a grant that has not been written yet.
type Proposal struct {
	Guest *core.Inspection
	// Changes says all that would change, in phrases that follow "it would". It is empty if
	// the guest has all that was requested.
	Changes []string
	// Warnings point out the parts of the request that would have no effect.
	Warnings []error
	// MayNeedOwnTools is true if the manifest alone was granted, and the skill has a server of
	// its own that no grant covers.
	MayNeedOwnTools bool

	target  project.Target
	access  policies.Access // what to add
	pin     bool
	narrows bool   // Request.Tools names the guest's own server
	url     string // the server to add, if the guest suggests one and has none
}

// Propose works out what a request would change in the named grant. It changes nothing.
func Propose(ctx context.Context, session *core.Session, target project.Target, name string, req Request) (*Proposal, error) {
	guest, err := session.Inspect(ctx, name)
	if err != nil {
		return nil, err
	}
	p := &Proposal{Guest: guest, target: target, pin: req.Pin || guest.Pinned != ""}
	p.narrows = slices.ContainsFunc(req.Tools, func(text string) bool { return strings.HasPrefix(text, name+".") })
	if err := p.setAccess(req); err != nil {
		return nil, err
	}
	var servers []string
	for _, in := range session.Integrations(ctx) {
		if in.Server != "" || in.Problem != nil && in.Problem.Kind == fault.Config { // an entry with a mistake shows no server
			servers = append(servers, in.Name)
		} else if in.Name == name && in.Source == guest.Source && in.Problem == nil && guest.Aliases[name] == "" {
			p.url = guest.URL
		}
	}
	if err := config.CheckSuggestedURL(p.url); p.url != "" && err != nil {
		p.warn("the server that it suggests is left out: "+err.Error(), "to add one, run: mcprt add "+name+" URL")
		p.url = ""
	}
	p.warnOfUnusedPatterns(servers)
	p.Changes = p.changes()
	if len(p.Changes) == 0 && guest.Asked == nil && !req.hasPatterns() {
		return nil, fault.New(fault.Usage, "%s has no manifest, so it asks for nothing", name).WithHint("say what to grant, with --allow 'SERVER.PATTERN' or --allow-own PATTERN")
	}
	p.MayNeedOwnTools = !req.hasPatterns() && guest.Path != "" && slices.Contains(servers, name) && guest.Granted.Servers[name] == nil
	return p, nil
}

// setAccess sets what the grant gains, or returns why the request does not suit the guest.
func (p *Proposal) setAccess(req Request) (err error) {
	guest, name, hasSkill := p.Guest, p.Guest.Name, p.Guest.Path != ""
	switch {
	case guest.Source == string(config.Project) && !p.target.InProject:
		return fault.New(fault.Usage, "here %s is the project's integration, and a grant belongs with its integration", name).
			WithHint("add --project; or, for an integration of that name in the home, run this outside the project")
	case guest.Source == string(config.Home) && p.target.InProject:
		return fault.New(fault.Usage, "%s is the home's integration, and a grant belongs with its integration", name).WithHint("leave out --project")
	case p.pin && !hasSkill:
		return fault.New(fault.Usage, "%s is not an installed integration, so there is no module to pin", name).WithHint("remove sha256 from its entry, or leave out --pin")
	}
	p.access, err = req.access(guest)
	switch after := rules.Union(p.access, guest.Granted); {
	case err != nil:
		return err
	case !hasSkill && len(rules.Beyond(p.access, name)) > 0:
		return fault.New(fault.Usage, "%s is not an installed integration, so it has no use for another server", name).
			WithHint("install the integration first")
	case !hasSkill && slices.Contains(req.OwnTools, "*"):
		return fault.New(fault.Usage, "%s is not an installed integration, and any that came later would get all of its server", name).
			WithHint("install the integration first, or name each tool")
	case !guest.WaitsForGrant():
	case after.Servers[name] != nil || after.OwnTools != nil: // a narrowed server needs a pin to replace the built-in guest
		p.pin = true
	default:
		p.access.Servers[name] = []string{"*"}
	}
	return nil
}

func (p *Proposal) warn(message, hint string) {
	p.Warnings = append(p.Warnings, fault.New(fault.Config, "%s", message).WithHint("%s", hint))
}

// warnOfUnusedPatterns points out what the guest does not ask for, and each server that is not configured.
func (p *Proposal) warnOfUnusedPatterns(configured []string) {
	var absent []string
	for _, permission := range rules.Beyond(p.access, p.Guest.Name) {
		if asked := p.Guest.Asked; asked != nil && !rules.Overlaps(*asked, permission) {
			p.warn("this module does not ask for "+phrase.Permission(p.access, permission)+", so it will not get that", "")
		}
		if server := permission.Server; !slices.Contains(configured, server) && !slices.Contains(absent, server) {
			absent = append(absent, server)
		}
	}
	for _, server := range absent {
		p.warn("the server "+terminal.Quote(server)+" is not configured; the grant will apply to any server that gets that name",
			spell.Hint(server, configured, "if you have it under another name, set aliases in [integrations."+p.Guest.Name+"]; to add it, run: mcprt add "+terminal.Quote(server)+" URL"))
	}
}

// changes says in words all that the proposal would change.
func (p *Proposal) changes() []string {
	var lines []string
	guest, name, after := p.Guest, p.Guest.Name, p.Guest.Grant()
	p.addTo(&after)
	swapped := guest.Mismatch() == config.OtherModule
	if swapped {
		lines = append(lines, "take the place of the module that was granted, sha256 "+guest.Pinned)
	}
	if guest.WaitsForGrant() {
		lines = append(lines, "replace the built-in integration of that name")
	}
	// A guest may use its own server without a grant, so compare what it can reach there.
	had, reach := rules.Union(guest.Granted), rules.Reach(after.Access, name)
	had.Servers[name] = rules.Reach(guest.Granted, name)
	if rules.Narrows(after.Access, name) && !rules.Narrows(guest.Granted, name) {
		lines = append(lines, "lose the use of its own server, but for "+phrase.Tools(name, reach))
	} else if swapped || slices.ContainsFunc(reach, func(tools string) bool {
		return !rules.Covers(had, rules.Permission{Server: name, Pattern: tools})
	}) {
		lines = append(lines, "use "+phrase.Tools(name, reach)+", its own server")
	}
	for _, server := range slices.Sorted(maps.Keys(p.access.Resources)) {
		if _, listed := guest.Granted.Resources[server]; !listed && slices.Contains(had.Servers[server], "*") {
			lines = append(lines, "lose the resources of "+terminal.Quote(server)+", but for those below")
		}
	}
	for _, permission := range rules.Permissions(after.Access) {
		if swapped || !rules.Has(guest.Granted, permission) {
			lines = append(lines, "use "+phrase.Granted(after.Access, permission, name))
		}
	}
	if p.url != "" {
		lines = append(lines, "get a server of its own, at the address that it suggests: "+terminal.Quote(p.url))
	}
	if after.SHA256 != guest.Pinned {
		lines = append(lines, "be the only module that may run under this name")
	}
	switch after.DocSHA256 {
	case guest.PinnedDoc:
	case config.NoDoc:
		lines = append(lines, "run only while it has no SKILL.md")
	default:
		lines = append(lines, "run only with the SKILL.md that it has now, sha256 "+after.DocSHA256)
	}
	return lines
}

// addTo makes the proposed change to a grant.
func (p *Proposal) addTo(grant *config.Grant) {
	if p.narrows && slices.Contains(grant.OwnTools, "*") {
		grant.OwnTools = nil
	}
	grant.Access = rules.Union(grant.Access, p.access)
	if p.pin {
		grant.Pin = p.Guest.Version() // the version that the user saw, even if the file has changed since
	}
	if grant.Servers[p.Guest.Name] == nil && slices.Contains(grant.OwnTools, "*") {
		grant.OwnTools = nil // all of them is the default
	}
}

// Write writes the grant, and then adds the server that the guest suggests.
func (p *Proposal) Write(ctx context.Context) (Report, error) {
	report, err := write(ctx, p.target, p.Guest.Name, p.Guest.GrantFile, func(_ config.Folder, grant *config.Grant) error {
		p.addTo(grant)
		return nil
	})
	if err != nil || p.url == "" {
		return report, err
	}
	err = p.target.Edit(ctx, func(folder config.Folder) error {
		_, err := config.Add(folder, config.Server{Name: p.Guest.Name, URL: p.url}, p.target.Builtin)
		return err
	})
	if err != nil {
		report.Warning = fault.Wrap(err, fault.Config, "the grant is written, but its server was not added")
	} else {
		report.URL = p.url
	}
	return report, nil
}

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
