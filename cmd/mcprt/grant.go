package main

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/mcprt/mcprt/integrations"
	"github.com/mcprt/mcprt/internal/config"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/skills"
	"github.com/mcprt/mcprt/internal/terminal"
	"github.com/mcprt/mcprt/policies"
	"github.com/mcprt/mcprt/runtime"
)

// grantFlags is what "mcprt grant" was told.
type grantFlags struct {
	tools, resources  []string
	pin, project, yes bool
}

func (a *app) grantCommand() *cobra.Command {
	var f grantFlags
	cmd := &cobra.Command{
		Use:   "grant NAME",
		Short: "Review what a skill asks for, and allow it",
		Long: `Review what a skill asks for, and allow it. With --allow or --allow-resource,
only those are granted. Either way, what was granted before stays. A guest gets
what it both asks for and is granted.`,
		Example: `  mcprt grant digest
  mcprt grant digest --allow 'linear.list_*' --allow notion.notion-search --pin`,
		Args:              takes(1, 1),
		ValidArgsFunction: a.complete(false),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := config.CheckName(args[0]); err != nil {
				return fault.From(err, fault.Usage).WithHint("a grant is for an installed skill; mcprt list shows them")
			}
			return a.withRuntime(func(rt *runtime.Runtime) error {
				p, err := f.propose(cmd.Context(), rt, args[0])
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
	flags.BoolVar(&f.pin, "pin", false, "let only this very module run under the name")
	flags.BoolVar(&f.project, "project", false, "the skill is the project's, and so is the grant")
	flags.BoolVarP(&f.yes, "yes", "y", false, "do not ask")
	return cmd
}

// A proposal is what a grant would add.
type proposal struct {
	guest  *runtime.Inspection
	access policies.Access
	pin    bool
	// url is the server to add, if the guest suggests one and there is none.
	url string
}

func (f grantFlags) propose(ctx context.Context, rt *runtime.Runtime, name string) (*proposal, error) {
	guest, err := rt.Inspect(ctx, name)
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
	if p.access, err = f.access(); err != nil {
		return nil, err
	}
	if len(f.tools)+len(f.resources) == 0 && guest.Asked != nil {
		p.access = guest.Asked.Without(name) // to name its own server would narrow that
	}
	now := integrationNamed(rt, name)
	if _, narrowed := p.access.With(guest.Granted).Servers[name]; guest.Path != "" && now.Guest != guest.Path && !narrowed {
		p.access = p.access.With(policies.Access{Servers: map[string][]string{name: {"*"}}})
	}
	if now.Source == guest.Source && now.Server == "" && now.Problem == nil {
		p.url = guest.URL
	}
	return p, nil
}

func (f grantFlags) access() (policies.Access, error) {
	var lists [2]map[string][]string
	for i, given := range [][]string{f.tools, f.resources} {
		lists[i] = map[string][]string{}
		for _, text := range given {
			server, pattern, _ := strings.Cut(text, ".")
			if config.CheckName(server) != nil || pattern == "" || !policies.ValidPattern(pattern) {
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
	guest := p.guest
	_, narrowed := guest.Granted.Servers[guest.Name]
	if guest.Path != "" && isService(guest.Name) && guest.Pinned == "" && len(guest.Granted.Permissions()) == 0 {
		lines = append(lines, "replace the built-in guest of that name")
	} else if own, named := p.access.Servers[guest.Name]; named && !narrowed && !slices.Contains(own, "*") {
		lines = append(lines, "lose the use of its own server, but for the tools below")
	}
	for _, permission := range p.access.Permissions() {
		if !guest.Granted.Has(permission) {
			lines = append(lines, "use "+permissionText(permission))
		}
	}
	if p.url != "" {
		lines = append(lines, "get a server of its own, at the address that it suggests: "+terminal.Quote(p.url))
	}
	if p.pin && guest.Pinned != guest.SHA256 {
		lines = append(lines, "be the only module that may run under this name")
	}
	return lines
}

func isService(name string) bool { return integrations.Services()[name] != "" }

func (a *app) grant(ctx context.Context, f grantFlags, p *proposal) error {
	guest := p.guest
	if err := config.CheckSuggestedURL(p.url); p.url != "" && err != nil {
		a.err.problem("warning", "the server that it suggests is left out: "+err.Error(), "to add one, run: mcprt add "+guest.Name+" URL")
		p.url = ""
	}
	changes := p.changes()
	if len(changes) == 0 && guest.Asked == nil && len(f.tools)+len(f.resources) == 0 {
		return fault.New(fault.Usage, "%s has no manifest, so it asks for nothing", guest.Name).WithHint("say what to grant, with --allow 'SERVER.PATTERN'")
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
	return a.changeGrant(ctx, f.project, guest.Name, func(folder config.Folder, grant *config.Grant) (string, error) {
		if len(changes) == 0 {
			return "Nothing to grant: " + guest.Name + " has all that was asked for.", nil
		}
		if grant.Access = grant.With(p.access); p.pin {
			grant.SHA256 = guest.SHA256 // what was shown, whatever is there by now
		}
		return "Granted, in " + terminal.Line(shortPath(filepath.Join(folder.Dir, config.TOMLFile))) + ".", nil
	}, p.url)
}

// changeGrant edits a grant, adds the integration's server if url is set, and reports.
func (a *app) changeGrant(ctx context.Context, inProject bool, name string, change func(config.Folder, *config.Grant) (outcome string, _ error), url string) error {
	var report struct {
		File  string       `json:"file"`
		Grant config.Grant `json:"grant"`
		URL   string       `json:"url,omitempty"`
	}
	var outcome string
	err := edit(ctx, inProject, func(folder config.Folder) (err error) {
		report.File, err = config.ChangeGrant(folder, name, func(grant *config.Grant) (err error) {
			outcome, err = change(folder, grant)
			report.Grant = *grant
			return err
		})
		return err
	})
	if err == nil && url != "" {
		err = edit(ctx, inProject, func(folder config.Folder) error {
			_, err := config.Add(folder, config.Server{Name: name, URL: url}, builtinServers())
			return err
		})
	}
	switch report.URL = url; {
	case err != nil:
		return err
	case a.json:
		a.out.encode(report)
	default:
		a.out.text(outcome)
	}
	return nil
}

func (a *app) revokeCommand() *cobra.Command {
	var inProject bool
	cmd := &cobra.Command{
		Use:   "revoke NAME",
		Short: "Take back a skill's grant",
		Long: `Take back a skill's grant, and its pin. Its limits stay. It can still call the
server of its own name, under any narrowing of that; to stop it altogether,
delete its file.`,
		Example: `  mcprt revoke digest
  mcprt revoke digest --project`,
		Args:              takes(1, 1),
		ValidArgsFunction: a.complete(false),
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.changeGrant(cmd.Context(), inProject, args[0], func(folder config.Folder, grant *config.Grant) (string, error) {
				return revoke(folder, args[0], grant)
			}, "")
		},
	}
	cmd.Flags().BoolVar(&inProject, "project", false, "take it from the project's config, not the home's")
	return cmd
}

func revoke(folder config.Folder, name string, grant *config.Grant) (outcome string, _ error) {
	if !grant.Given() {
		return "", fault.New(fault.NotFound, "the config in %s has no grant for %q", folder.Dir, name).
			WithHint("mcprt inspect %s shows what it has; a project's grant needs --project", name)
	}
	outcome = "Revoked the grant of " + name + "."
	// To drop what narrows its own server would give it more. But any grant at
	// all lets a skill stand in for a built-in guest.
	own := grant.Only(name)
	switch {
	case isService(name) && skills.Find(filepath.Join(folder.Dir, skills.Dir), name) != nil:
		own, outcome = policies.Access{}, outcome+" The built-in guest serves that name again."
	case slices.Contains(own.Servers[name], "*") && len(own.Resources) == 0:
		own = policies.Access{}
	case len(own.Servers)+len(own.Resources) > 0:
		outcome += " What narrows its own server stays."
	}
	*grant = config.Grant{Access: own}
	return outcome, nil
}
