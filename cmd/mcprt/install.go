package main

import (
	"cmp"
	"context"
	"log/slog"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/mcprt/mcprt/internal/config"
	"github.com/mcprt/mcprt/internal/config/project"
	"github.com/mcprt/mcprt/internal/core"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/manage/authoring"
	"github.com/mcprt/mcprt/internal/rules"
	"github.com/mcprt/mcprt/internal/text/terminal"
	"github.com/mcprt/mcprt/policies"
)

// installFlags is what "mcprt install" was told.
type installFlags struct {
	name         string
	project, yes bool
}

func (a *app) installCommand() *cobra.Command {
	var f installFlags
	cmd := &cobra.Command{
		Use:   "install FILE | install DIR",
		Short: "Check a module, and add it to the skills",
		Long: `Check a module, show what it asks for, and add it to the skills, in place of any
of its name. From a folder it takes the one .wasm file, and the SKILL.md.

It grants nothing, but rights go with a name. So it asks before a module gets a
server that is already configured, or the grant of a module from elsewhere. It
never replaces a pinned skill.`,
		Example: `  mcprt install acme
  mcprt install ~/Downloads/digest-v2.wasm --name digest --project`,
		Args: takes(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.withSession(func(session *core.Session) error { return a.install(cmd.Context(), session, args[0], f) })
		},
	}
	cmd.Flags().StringVar(&f.name, "name", "", "install it under this `NAME`")
	cmd.Flags().BoolVar(&f.project, "project", false, "add it to the project's skills, not the home's")
	cmd.Flags().BoolVarP(&f.yes, "yes", "y", false, "do not ask")
	return cmd
}

// An installReport is what install prints with --json.
type installReport struct {
	Guest    *core.Inspection `json:"guest"`
	Replaced []string         `json:"replaced"`
	// Problem says what keeps the module from running, or from getting all that it asks for.
	Problem *fault.Error `json:"problem,omitempty"`
}

func (a *app) install(ctx context.Context, session *core.Session, source string, f installFlags) error {
	module, err := authoring.Find(source)
	if err != nil {
		return err
	}
	name := cmp.Or(f.name, module.Name)
	if err := config.CheckName(name); err != nil {
		return fault.From(err, fault.Usage).WithHint("give it a name with --name NAME")
	}
	renamed := module.Rename(name)
	places, err := project.Locate("", "")
	if err != nil {
		return err
	}
	limits, err := a.homeLimits(places, name)
	if err != nil {
		return err
	}
	if err := module.Load(limits.ModuleSize); err != nil {
		return err
	}
	guest, err := inspectModule(ctx, session, module)
	if err != nil {
		return err
	}
	target := authoring.Target{Places: places, InProject: f.project, Builtin: builtinServers(), ConfigFile: a.configFile}
	review, err := module.Review(target)
	if err != nil {
		return err
	}
	if err := a.agreeToInstall(ctx, source, f, guest, review); err != nil {
		return err
	}
	// Before it is there, so that a runtime which picks it up has nothing to compile.
	if err := module.Warm(ctx, places.Home, limits, slog.New(&logHandler{to: a.err, verbose: a.verbose})); err != nil {
		return fault.From(err, fault.GuestFault)
	}
	installed, err := module.Install(ctx, target, review)
	if err != nil {
		return err
	}

	if module.Stale() {
		a.err.problem("warning", module.Path+" is older than its source", "run: mcprt build "+terminal.Quote(filepath.Dir(module.Path)))
	}
	if renamed {
		a.err.problem("warning", "SKILL.md now gives the name "+name+", but its text may use the old one", "to check it, run: mcprt skills show "+name)
	}
	guest.Path, guest.Source = installed.Path, string(config.Home)
	if f.project {
		guest.Source = string(config.Project)
	}
	report := installReport{Guest: guest, Replaced: installed.Replaced}
	report.assess(ctx, session)
	a.printInstalled(report)
	return nil
}

// agreeToInstall returns nil if the module gains nothing by its name, or the user agrees.
func (a *app) agreeToInstall(ctx context.Context, source string, f installFlags, guest *core.Inspection, review *authoring.Review) error {
	name, gains := guest.Name, []string(nil)
	for _, server := range review.Servers {
		gains = append(gains, "get your server "+name+" ("+terminal.Line(shortPath(server))+"), with its credentials")
	}
	for _, permission := range rules.Permissions(review.Grant) {
		gains = append(gains, "get the grant of that name: "+grantText(review.Grant, permission, name))
	}
	displaces := "take the place of " + terminal.Line(shortPath(review.Displaced))
	if review.HidesPinned {
		gains = append(gains, displaces+", which is pinned, in this project")
	}
	// A stranger's folder must not choose its name unseen, even under --yes.
	typed, _ := filepath.Abs(source)
	if f.name == "" && name != strings.TrimSuffix(filepath.Base(typed), ".wasm") && (gains != nil || review.Displaced != "") {
		return fault.New(fault.Denied, "%s calls itself %s, and so would %s", source, name, append(gains, displaces)[0]).
			WithHint("if you mean that, add --name %s (and --yes, not to be asked); to keep them apart, give another name", name)
	}
	if gains == nil {
		return nil
	}
	if review.Displaced != "" && !review.HidesPinned {
		gains = append(gains, displaces+", which was not installed from there")
	}
	if len(guest.Handles) > 0 {
		gains = append(gains, "stand in for the server's tools "+remark(quoteAll(guest.Handles)))
	}
	a.err.line("As " + name + ", " + terminal.Line(shortPath(guest.Path)) + " (sha256 " + guest.SHA256 + ") would:\n  " + strings.Join(gains, "\n  "))
	if f.yes {
		return nil
	}
	return a.confirm(ctx, "Install it under that name?")
}

// homeLimits returns the limits under which a module that is not installed is inspected.
func (a *app) homeLimits(places project.Places, name string) (policies.Limits, error) {
	loaded, err := config.Load(builtinServers(), []config.Folder{places.HomeFolder()}, a.configFile)
	if err != nil {
		return policies.Limits{}, err
	}
	return cmp.Or(loaded.Integration(config.Home, name), &config.Integration{}).Limits.WithDefaults(), nil
}

// assess finds out how the runtime takes the module, now that it is there.
func (r *installReport) assess(ctx context.Context, session *core.Session) {
	name, inProject := r.Guest.Name, r.Guest.Source == string(config.Project)
	found, err := session.Inspect(ctx, name)
	ignored := err != nil || found.Path != r.Guest.Path
	switch {
	case ignored && inProject && !projectIsTrusted():
		r.Problem = fault.New(fault.Denied, "it will not run until the project is trusted").WithHint("to review the project, run: mcprt trust")
	case err != nil:
		r.Problem = fault.From(err, fault.Config)
	case ignored:
		r.Problem = fault.New(fault.Config, "in this folder, %s runs in its place", found.Path).WithHint("to replace that one, add --project")
	default:
		r.Guest, r.Problem = found, grantNeeded(found, integrationNamed(ctx, session, name))
	}
}

func projectIsTrusted() bool {
	places, err := project.Locate("", "")
	if err == nil {
		_, err = project.Trusted(places.Home, places.Project)
	}
	return err == nil
}

// grantNeeded says why an installed guest needs a grant, or else what else it lacks.
func grantNeeded(guest *core.Inspection, in core.Integration) *fault.Error {
	asked := rules.Permissions(guest.Requested())
	var problem *fault.Error
	switch {
	case guest.Mismatch() == config.OtherModule:
		problem = fault.New(fault.Denied, "it will not run, because the name is pinned to another module")
	case guest.Mismatch() == config.OtherDoc:
		problem = fault.New(fault.Denied, "it will not run, because its SKILL.md is not as it was pinned")
	case guest.WaitsForGrant():
		problem = fault.New(fault.Denied, "it will not replace the built-in guest until it has a grant")
	case slices.ContainsFunc(asked, func(p rules.Permission) bool { return !rules.Covers(guest.Granted, p) }):
		problem = fault.New(fault.Denied, "it asks for more than it has been granted")
	case in.Problem == nil && in.Server == "" && guest.URL != "":
		problem = fault.New(fault.Config, "it suggests a server, and has none yet")
	default:
		return in.Problem
	}
	if guest.Source == string(config.Project) {
		return problem.WithHint("to review that and allow it, run: mcprt grant %s --project", guest.Name)
	}
	return problem.WithHint("to review that and allow it, run: mcprt grant %s", guest.Name)
}

func (a *app) printInstalled(r installReport) {
	if a.json {
		a.out.encode(r)
		return
	}
	a.out.printf("Installed %s as %s.\n", r.Guest.Name, terminal.Line(shortPath(r.Guest.Path)))
	for _, path := range r.Replaced {
		a.out.printf("It replaces the earlier %s.\n", terminal.Line(shortPath(path)))
	}
	a.out.write(guestSummary(r.Guest, permissions(r.Guest)))
	if r.Problem == nil {
		a.out.printf("To see its tools, run: mcprt tools %s\n", r.Guest.Name)
	} else {
		a.err.problem("warning", r.Problem.Message, r.Problem.Hint())
	}
}
