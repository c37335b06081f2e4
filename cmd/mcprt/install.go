package main

import (
	"cmp"
	"context"
	"log/slog"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/mcprt/mcprt/internal/authoring"
	"github.com/mcprt/mcprt/internal/config"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/project"
	"github.com/mcprt/mcprt/internal/skills"
	"github.com/mcprt/mcprt/internal/terminal"
	"github.com/mcprt/mcprt/policies"
	"github.com/mcprt/mcprt/runtime"
)

// installFlags is what "mcprt install" was told.
type installFlags struct {
	name    string
	project bool
}

func (a *app) installCommand() *cobra.Command {
	var f installFlags
	cmd := &cobra.Command{
		Use:   "install FILE | install DIR",
		Short: "Check a module, and add it to the skills",
		Long: `Check a module, show what it asks for, and add it to the skills, in place of any
of its name. From a folder it takes the one .wasm file, and the SKILL.md.
It grants nothing, though a grant that the name already has stays. So a folder
that calls itself by a name in use needs --name, the first time.`,
		Example: `  mcprt install acme
  mcprt install ~/Downloads/digest-v2.wasm --name digest --project`,
		Args: takes(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.withRuntime(func(rt *runtime.Runtime) error { return a.install(cmd.Context(), rt, args[0], f) })
		},
	}
	cmd.Flags().StringVar(&f.name, "name", "", "install it under this `NAME`")
	cmd.Flags().BoolVar(&f.project, "project", false, "add it to the project's skills, not the home's")
	return cmd
}

// An installReport is what install prints with --json.
type installReport struct {
	Guest    *runtime.Inspection `json:"guest"`
	Replaced []string            `json:"replaced"`
	// Problem says what keeps the module from running, or from getting all that it asks for.
	Problem *runtime.Error `json:"problem,omitempty"`
}

func (a *app) install(ctx context.Context, rt *runtime.Runtime, source string, f installFlags) error {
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
	// Rights go with a name, so a stranger's folder must not choose one unseen.
	if typed, _ := filepath.Abs(source); f.name == "" && name != strings.TrimSuffix(filepath.Base(typed), ".wasm") {
		if gain, err := a.gainedByName(module, places, f.project); err != nil {
			return err
		} else if gain != "" {
			return fault.New(fault.Denied, "%s calls itself %s, and so %s", source, name, gain).
				WithHint("if you mean that, add --name %s; to keep them apart, give another name", name)
		}
	}
	limits, err := a.homeLimits(places, name)
	if err != nil {
		return err
	}
	if err := module.Load(limits.ModuleSize); err != nil {
		return err
	}
	guest, err := inspectModule(ctx, rt, module)
	if err != nil {
		return err
	}
	// Before it is there, so that a runtime which picks it up has nothing to compile.
	if err := module.Warm(ctx, places.Home, limits, slog.New(&logHandler{to: a.err, verbose: a.verbose})); err != nil {
		return fault.From(err, fault.GuestFault)
	}
	installed, err := module.Install(ctx, places, f.project)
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
	report.assess(ctx, rt)
	a.printInstalled(report)
	return nil
}

// gainedByName says what the module would take over along with its name. That is ""
// if the name is free, or is already that of an earlier build of the module.
func (a *app) gainedByName(module *authoring.Module, places project.Places, inProject bool) (string, error) {
	skillIn := func(dir string) *skills.Skill {
		if dir == "" {
			return nil
		}
		return skills.Find(filepath.Join(dir, skills.Dir), module.Name)
	}
	scope, dir := config.Home, places.Home
	if inProject {
		scope, dir = config.Project, places.Project
	}
	installed := skillIn(dir)
	if installed != nil && module.Updates(places.Home, installed.Path) {
		return "", nil
	}
	folders, _ := foldersInUse(places) // trust will show an untrusted project's grants
	loaded, err := config.Load(builtinServers(), folders, a.configFile)
	if err != nil {
		return "", err
	}
	entry, displaced := loaded.Integration(scope, module.Name), cmp.Or(installed, skillIn(places.Home))
	switch {
	case loaded.Servers[module.Name] != nil:
		return "could call your server of that name", nil
	case entry != nil && entry.Grant.Given() && entry.Grant.SHA256 == "":
		return "would get the grant of that name", nil
	case displaced != nil:
		return "would take the place of " + displaced.Path, nil
	}
	return "", nil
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
func (r *installReport) assess(ctx context.Context, rt *runtime.Runtime) {
	name, inProject := r.Guest.Name, r.Guest.Source == string(config.Project)
	found, err := rt.Inspect(ctx, name)
	ignored := err != nil || found.Path != r.Guest.Path
	switch {
	case ignored && inProject && !projectIsTrusted():
		r.Problem = fault.New(fault.Denied, "it will not run until the project is trusted").WithHint("to review the project, run: mcprt trust")
	case err != nil:
		r.Problem = fault.From(err, fault.Config)
	case ignored:
		r.Problem = fault.New(fault.Config, "in this folder, %s runs in its place", found.Path).WithHint("to replace that one, add --project")
	default:
		r.Guest, r.Problem = found, grantNeeded(found, integrationNamed(rt, name))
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
func grantNeeded(guest *runtime.Inspection, in runtime.Integration) *runtime.Error {
	var asked []policies.Permission
	if guest.Asked != nil {
		asked = policies.Beyond(*guest.Asked, guest.Name)
	}
	var problem *runtime.Error
	switch {
	case guest.Pinned != "" && guest.Pinned != guest.SHA256:
		problem = fault.New(fault.Denied, "it will not run, because the name is pinned to another module")
	case waitsForGrant(guest):
		problem = fault.New(fault.Denied, "it will not replace the built-in guest until it has a grant")
	case slices.ContainsFunc(asked, func(p policies.Permission) bool { return !policies.Covers(guest.Granted, p) }):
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
		a.err.problem("warning", r.Problem.Message, r.Problem.Hint)
	}
}
