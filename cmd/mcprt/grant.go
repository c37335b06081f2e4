package main

import (
	"cmp"
	"context"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/mcprt/mcprt/integrations"
	"github.com/mcprt/mcprt/internal/config"
	"github.com/mcprt/mcprt/internal/core"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/rules"
	"github.com/mcprt/mcprt/internal/text/spell"
	"github.com/mcprt/mcprt/internal/text/terminal"
	"github.com/mcprt/mcprt/policies"
)

// grantFlags is what "mcprt grant" was told.
type grantFlags struct {
	tools, resources, own []string
	pin, project, yes     bool
}

func (f grantFlags) namesPatterns() bool { return len(f.tools)+len(f.resources)+len(f.own) > 0 }

func (a *app) grantCommand() *cobra.Command {
	var f grantFlags
	cmd := &cobra.Command{
		Use:   "grant NAME",
		Short: "Review what a skill asks for, and allow it",
		Long: `Review what a skill asks for, and allow it. With any of the --allow flags, only
those are granted. Either way, what was granted before stays. Of another server,
a guest gets what it both asks for and is granted.

On its own server, a guest needs a grant to call a destructive tool that its
caller did not name, or to write when it stands in for another tool. --allow-own
gives that. So does --allow, which also narrows the server to the tools granted.`,
		Example: `  mcprt grant digest
  mcprt grant digest --allow 'linear.list_*' --allow notion.notion-search --pin
  mcprt grant files --allow-own move_file`,
		Args:              takes(1, 1),
		ValidArgsFunction: a.complete(false),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := config.CheckName(args[0]); err != nil {
				return fault.From(err, fault.Usage).WithHint("a grant is for an installed skill; mcprt list shows them")
			}
			return a.withSession(func(session *core.Session) error {
				p, err := f.propose(cmd.Context(), session, args[0])
				if err != nil {
					return err
				}
				return a.grant(cmd.Context(), f, p)
			})
		},
	}
	flags := cmd.Flags()
	flags.StringArrayVar(&f.tools, "allow", nil, "grant these tools, as `SERVER.PATTERN` (repeatable)")
	flags.StringArrayVar(&f.resources, "allow-resource", nil, "grant these resources, as `SERVER.PATTERN` (repeatable)")
	flags.StringArrayVar(&f.own, "allow-own", nil, "grant the tools of its own server that match `PATTERN`, and keep the rest (repeatable)")
	flags.BoolVar(&f.pin, "pin", false, "let only this very module, with this SKILL.md, run under the name")
	flags.BoolVar(&f.project, "project", false, "the skill is the project's, and so is the grant")
	flags.BoolVarP(&f.yes, "yes", "y", false, "do not ask")
	return cmd
}

// A proposal is what a grant would add.
type proposal struct {
	guest  *core.Inspection
	access policies.Access
	pin    bool
	// narrows is true if --allow names the guest's own server.
	narrows bool
	// url is the server to add, if the guest suggests one and there is none.
	url string
	// servers names those that are configured.
	servers []string
}

func (f grantFlags) propose(ctx context.Context, session *core.Session, name string) (*proposal, error) {
	guest, err := session.Inspect(ctx, name)
	switch {
	case err != nil:
		return nil, err
	case guest.Source == string(config.Project) && !f.project:
		return nil, fault.New(fault.Usage, "here %s is the project's skill, and a grant belongs with its skill", name).
			WithHint("add --project; or, for a skill of that name in the home, run this outside the project")
	case guest.Source == string(config.Home) && f.project:
		return nil, fault.New(fault.Usage, "%s is the home's skill, and a grant belongs with its skill", name).WithHint("leave out --project")
	}
	p := &proposal{guest: guest, pin: f.pin || guest.Pinned != ""}
	if p.pin && guest.Path == "" {
		return nil, fault.New(fault.Usage, "%s has no skill, so there is no module to pin", name).WithHint("remove sha256 from its entry, or leave out --pin")
	}
	if p.access, err = f.access(guest); err != nil {
		return nil, err
	}
	p.narrows = slices.ContainsFunc(f.tools, func(text string) bool { return strings.HasPrefix(text, name+".") })
	switch after := rules.Union(p.access, guest.Granted); {
	case guest.Path == "" && len(rules.Beyond(p.access, name)) > 0:
		return nil, fault.New(fault.Usage, "%s has no skill, so it has no use for another server", name).WithHint("install the skill first")
	case guest.Path == "" && slices.Contains(f.own, "*"):
		return nil, fault.New(fault.Usage, "%s has no skill, and any that came later would get all of its server", name).
			WithHint("install the skill first, or name each tool")
	case !guest.WaitsForGrant():
	case after.Servers[name] != nil || after.OwnTools != nil: // which alone would not let it replace anything
		p.pin = true
	default:
		p.access.Servers[name] = []string{"*"}
	}
	if now := integrationNamed(ctx, session, name); now.Source == guest.Source && now.Server == "" && now.Problem == nil {
		p.url = guest.URL
	}
	for _, in := range session.Integrations(ctx) {
		if in.Server != "" || in.Problem != nil && in.Problem.Kind == fault.Config { // the latter may be an entry with a mistake
			p.servers = append(p.servers, in.Name)
		}
	}
	return p, nil
}

// access returns what to add to the guest's grant.
func (f grantFlags) access(guest *core.Inspection) (policies.Access, error) {
	name, own := guest.Name, f.own
	access, err := parseAccess(f.tools, f.resources)
	if err != nil {
		return access, err
	}
	for _, pattern := range own {
		if pattern == "" || !rules.ValidPattern(pattern) {
			return access, fault.New(fault.Usage, "%q is not a pattern", pattern).WithHint("give --allow-own a tool's name, or a pattern like 'delete_*'")
		}
	}
	if !f.namesPatterns() {
		access = guest.Requested()
		own = access.Servers[name]
		delete(access.Servers, name)
	}
	narrowing, narrows := access.Servers[name]
	switch {
	case narrows && guest.Path == "": // a skill that came later would take it for a grant
		access.OwnTools = narrowing
		delete(access.Servers, name)
	case !narrows && len(own) > 0 && !slices.Contains(own, "*") && guest.Granted.Servers[name] == nil && guest.Granted.OwnTools == nil:
		access.OwnTools = []string{"*"}
	}
	if len(own) > 0 {
		access = rules.Union(access, policies.Access{Servers: map[string][]string{name: own}})
	}
	return access, nil
}

func parseAccess(tools, resources []string) (policies.Access, error) {
	// They are not split, since the command that a denial suggests holds a name that the guest chose.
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

// changes says in words all that the proposal would change.
func (p *proposal) changes() []string {
	var lines []string
	guest, name, after := p.guest, p.guest.Name, p.guest.Grant()
	p.apply(&after)
	swapped := guest.Mismatch() == config.OtherModule
	if swapped {
		lines = append(lines, "take the place of the module that was granted, sha256 "+guest.Pinned)
	}
	if guest.WaitsForGrant() {
		lines = append(lines, "replace the built-in guest of that name")
	}
	// Its own server is a matter of reach as well as of grants.
	had, reach := rules.Union(guest.Granted), rules.Reach(after.Access, name)
	had.Servers[name] = rules.Reach(guest.Granted, name)
	if rules.Narrows(after.Access, name) && !rules.Narrows(guest.Granted, name) {
		lines = append(lines, "lose the use of its own server, but for "+toolsText(name, reach))
	} else if swapped || slices.ContainsFunc(reach, func(tools string) bool {
		return !rules.Covers(had, rules.Permission{Server: name, Pattern: tools})
	}) {
		lines = append(lines, "use "+toolsText(name, reach)+", its own server")
	}
	for _, server := range slices.Sorted(maps.Keys(p.access.Resources)) {
		if _, listed := guest.Granted.Resources[server]; !listed && slices.Contains(had.Servers[server], "*") {
			lines = append(lines, "lose the resources of "+terminal.Quote(server)+", but for those below")
		}
	}
	for _, permission := range rules.Permissions(after.Access) {
		if swapped || !rules.Has(guest.Granted, permission) {
			lines = append(lines, "use "+grantText(after.Access, permission, name))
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

func (p *proposal) apply(grant *config.Grant) {
	if p.narrows && slices.Contains(grant.OwnTools, "*") {
		grant.OwnTools = nil
	}
	grant.Access = rules.Union(grant.Access, p.access)
	if p.pin {
		grant.Pin = p.guest.Version() // what was shown, whatever is there by now
	}
	if grant.Servers[p.guest.Name] == nil && slices.Contains(grant.OwnTools, "*") {
		grant.OwnTools = nil // the default
	}
}

func isService(name string) bool { return integrations.Services()[name] != "" }

// warnOfUseless drops a suggested server that is unsafe, and points out what would have no effect.
func (a *app) warnOfUseless(p *proposal) {
	guest := p.guest
	if err := config.CheckSuggestedURL(p.url); p.url != "" && err != nil {
		a.err.problem("warning", "the server that it suggests is left out: "+err.Error(), "to add one, run: mcprt add "+guest.Name+" URL")
		p.url = ""
	}
	for _, permission := range rules.Beyond(p.access, guest.Name) {
		if guest.Asked != nil && !rules.Overlaps(*guest.Asked, permission) {
			a.err.problem("warning", "this module does not ask for "+permissionText(p.access, permission)+", so it will not get that", "")
		}
	}
	var absent []string
	for _, permission := range rules.Beyond(p.access, guest.Name) {
		if server := permission.Server; !slices.Contains(p.servers, server) && !slices.Contains(absent, server) {
			absent = append(absent, server)
			a.err.problem("warning", "the server "+terminal.Quote(server)+" is not configured; the grant will apply to any that gets that name",
				spell.Hint(server, p.servers, "to add it, run: mcprt add "+terminal.Quote(server)+" URL"))
		}
	}
}

func (a *app) grant(ctx context.Context, f grantFlags, p *proposal) error {
	guest := p.guest
	a.warnOfUseless(p)
	changes := p.changes()
	if len(changes) == 0 && guest.Asked == nil && !f.namesPatterns() {
		return fault.New(fault.Usage, "%s has no manifest, so it asks for nothing", guest.Name).WithHint("say what to grant, with --allow 'SERVER.PATTERN' or --allow-own PATTERN")
	}
	if len(changes) > 0 {
		a.err.line(guest.Name + " (" + terminal.Line(cmp.Or(shortPath(guest.Path), "built in")) + ", sha256 " + guest.SHA256 + ") would:")
		a.err.line("  " + strings.Join(changes, "\n  "))
		if !f.yes {
			if err := a.confirm(ctx, "Grant that?"); err != nil {
				return err
			}
		}
	}
	report, err := changeGrant(ctx, f.project, guest.Name, guest.GrantFile, func(_ config.Folder, grant *config.Grant) error {
		p.apply(grant)
		return nil
	})
	if err != nil {
		return err
	}
	if p.url != "" {
		report.URL = a.addSuggested(ctx, f.project, p)
	}
	switch {
	case a.json:
		a.out.encode(report)
	case len(changes) == 0:
		a.out.printf("Nothing to grant: %s has all that was asked for.\n", guest.Name)
		if !f.namesPatterns() && guest.Path != "" && slices.Contains(p.servers, guest.Name) && guest.Granted.Servers[guest.Name] == nil {
			a.out.printf("To let it call tools of its own server that its caller did not name, add: --allow-own PATTERN\n")
		}
	default:
		a.out.printf("Granted, in %s.\n", terminal.Line(shortPath(report.File)))
	}
	return nil
}

// addSuggested returns the address that it added. The grant is written by now, so
// nothing here is a failure.
func (a *app) addSuggested(ctx context.Context, inProject bool, p *proposal) string {
	err := edit(ctx, inProject, func(folder config.Folder) error {
		_, err := config.Add(folder, config.Server{Name: p.guest.Name, URL: p.url}, builtinServers())
		return err
	})
	if err != nil {
		a.warn(fault.Wrap(err, fault.Config, "the grant is written, but its server was not added"))
		return ""
	}
	return p.url
}

// A grantReport is what grant and revoke print with --json.
type grantReport struct {
	File  string       `json:"file"`
	Grant config.Grant `json:"grant"`
	URL   string       `json:"url,omitempty"`
}

// changeGrant edits a grant. inForce is the file whose entry applies, or "".
func changeGrant(ctx context.Context, inProject bool, name, inForce string, change func(config.Folder, *config.Grant) error) (report grantReport, err error) {
	err = edit(ctx, inProject, func(folder config.Folder) (err error) {
		if path := filepath.Join(folder.Dir, config.TOMLFile); inForce != "" && inForce != path {
			return fault.New(fault.Usage, "the entry for %s that applies here is in %s, not in %s", name, inForce, path).
				WithHint("edit that file, or choose the other with --project or without it")
		}
		report.File, err = config.ChangeGrant(folder, name, func(grant *config.Grant) error {
			defer func() { report.Grant = *grant }()
			return change(folder, grant)
		})
		return err
	})
	return report, err
}
