package main

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/mcprt/mcprt/internal/core"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/manage/authoring"
	"github.com/mcprt/mcprt/internal/manage/phrase"
	"github.com/mcprt/mcprt/internal/text/rawjson"
	"github.com/mcprt/mcprt/internal/text/terminal"
)

func (a *app) installCommand() *cobra.Command {
	var req authoring.Request
	cmd := &cobra.Command{
		Use:   "install FILE | install DIR | install URL",
		Short: "Check an integration, and add it to the skills directory",
		Long: `Check an integration, show what it asks for, and add it to the skills directory,
in place of any of its name. It is a .ts, .js or .wasm file, a folder with one,
or a .tgz or .zip of such a folder. A URL is HTTPS. A folder's SKILL.md goes
along, with its references, scripts and other files.

It grants nothing, but rights go with a name. So it asks before the code gets a
server that is already configured, or a grant that was given to other code. It
never replaces a pinned integration.`,
		Example: `  mcprt install acme
  mcprt install https://acme.example/skills/overdue.ts --sha256 HEX
  mcprt install ~/Downloads/digest-v2.wasm --name digest --project`,
		Args:    takes(1, 1),
		PreRunE: a.locate,
		RunE: func(cmd *cobra.Command, args []string) error {
			req.Source = args[0]
			return a.withSession(func(session *core.Session) error { return a.install(cmd.Context(), session, req) })
		},
	}
	cmd.Flags().StringVar(&req.Name, "name", "", "install it under this `NAME`")
	cmd.Flags().StringVar(&req.SHA256, "sha256", "", "refuse it unless the file has this digest, in `HEX`")
	cmd.Flags().BoolVar(&a.target.InProject, "project", false, "add it to the project's skills directory, not the home's")
	cmd.Flags().BoolVarP(&a.yes, "yes", "y", false, "do not ask")
	return cmd
}

func (a *app) install(ctx context.Context, session *core.Session, req authoring.Request) error {
	a.err.working("reading the integration")
	plan, err := authoring.PlanInstall(ctx, session, a.target, req)
	if err != nil {
		return err
	}
	if guest := plan.Guest; len(plan.Gains) > 0 {
		a.err.line("As " + guest.Name + ", " + phrase.Path(guest.Path) + " (sha256 " + guest.SHA256 + ") would:\n  " + strings.Join(plan.Gains, "\n  "))
		if err := a.confirm(ctx, "Install it under that name?"); err != nil {
			return err
		}
	}
	report, err := plan.Install(ctx, session, a.logger())
	if err != nil {
		return err
	}
	a.warn(report.Warnings...)
	if a.json {
		a.out.encode(report)
		return nil
	}
	a.out.printf("Installed %s as %s.\n", report.Guest.Name, phrase.Path(report.Guest.Path))
	for _, path := range report.Replaced {
		a.out.printf("It replaces the earlier %s.\n", phrase.Path(path))
	}
	a.out.write(row("  ", "version", phrase.Remark(report.Origin.SkillVersion)) + shortInspection(report.Guest, permissions(report.Guest)))
	if report.Problem == nil {
		a.out.printf("To see its tools, run: mcprt tools %s\n", report.Guest.Name)
	} else {
		a.warn(report.Problem)
	}
	return nil
}

func (a *app) updateCommand() *cobra.Command {
	var sha256 string
	cmd := &cobra.Command{
		Use:   "update [NAME]",
		Short: "Fetch an integration again from where it was installed from",
		Long: `Fetch an integration again from where it was installed from, or all of them, and
show what has changed. It asks if the new version wants more rights, and a yes
grants them. Rights that are no longer wanted are taken back. If anything fails,
the old version stays.

An integration that is pinned, or was installed with --sha256, is updated only
when you name it, and agree.`,
		Example: `  mcprt update
  mcprt update overdue --sha256 HEX`,
		Args:              takes(0, 1),
		ValidArgsFunction: a.complete(false),
		PreRunE:           a.locate,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 && sha256 != "" {
				return misused(cmd, "--sha256 needs the name of an integration")
			}
			return a.withSession(func(session *core.Session) error {
				if len(args) == 0 {
					return a.updateAll(cmd.Context(), session)
				}
				outcome := a.update(cmd.Context(), session, args[0], sha256, true)
				if outcome.Error != nil {
					return outcome.Error
				} else if a.json {
					a.out.encode([]updateOutcome{outcome})
				}
				return nil
			})
		},
	}
	cmd.Flags().StringVar(&sha256, "sha256", "", "refuse the new version unless its file has this digest, in `HEX`")
	cmd.Flags().BoolVar(&a.target.InProject, "project", false, "update the project's integrations, not the home's")
	cmd.Flags().BoolVarP(&a.yes, "yes", "y", false, "do not ask")
	return cmd
}

// An updateOutcome is what --json prints of one skill.
type updateOutcome struct {
	Name string `json:"name"`
	// Status is "updated", "current", "pinned" or "failed".
	Status  string           `json:"status"`
	From    authoring.Origin `json:"from,omitzero"`
	To      authoring.Origin `json:"to,omitzero"`
	Changes []string         `json:"changes"`
	Problem *fault.Error     `json:"problem,omitempty"`
	Error   *fault.Error     `json:"error,omitempty"`
}

// update leaves a pinned skill as it is, unless the user has named the skill.
func (a *app) update(ctx context.Context, session *core.Session, name, sha256 string, named bool) updateOutcome {
	outcome := updateOutcome{Name: name, Changes: []string{}}
	failed := func(err error) updateOutcome {
		outcome.Status, outcome.Error = "failed", fault.Wrap(err, fault.Config, terminal.Quote(name)+" is not updated")
		return outcome
	}
	done := func(status, text string) updateOutcome {
		if outcome.Status = status; !a.json {
			a.out.text(text)
			if outcome.Problem != nil {
				a.warn(outcome.Problem)
			}
		}
		return outcome
	}
	a.err.working("fetching " + terminal.Quote(name))
	u, err := authoring.PlanUpdate(ctx, session, a.target, name, sha256)
	if err != nil {
		return failed(err)
	}
	outcome.From, outcome.To = u.From, u.To
	outcome.Changes = append(outcome.Changes, slices.Concat(u.Concerns, u.Changes)...)
	from, to := versionName(u.From, u.To), versionName(u.To, u.From)
	step := name + " from " + from + " to " + to
	asks := len(u.Concerns) > 0 && !a.yes
	switch {
	case u.Current:
		return done("current", name+" is up to date, at "+from+".")
	case u.Pinned && !named:
		return done("pinned", name+" is pinned to "+from+". To review "+to+", run: "+phrase.Command("update", name, a.target.Scope()))
	case asks:
		a.err.line("If updated from " + from + " to " + to + " (" + phrase.Path(u.To.Source) + "), " + name + " would:\n  " + strings.Join(outcome.Changes, "\n  "))
		if err := a.confirm(ctx, "Update "+name+"?"); err != nil {
			return failed(err)
		}
	}
	report, err := u.Install(ctx, session, a.logger())
	if err != nil {
		return failed(err)
	}
	a.warn(report.Warnings...)
	outcome.Problem = report.Problem
	if asks { // the question has listed the changes
		return done("updated", "Updated "+step+".")
	} else if len(outcome.Changes) == 0 {
		return done("updated", "Updated "+step+". It asks for the same rights.")
	}
	return done("updated", "Updated "+step+". It will:\n  "+strings.Join(outcome.Changes, "\n  "))
}

// versionName adds the start of the digest if the manifest's version does not tell v from other.
func versionName(v, other authoring.Origin) string {
	name := phrase.Remark(v.SkillVersion)
	if name != "" && (v == other || v.SkillVersion != other.SkillVersion) {
		return name
	}
	return strings.TrimSpace(name + " sha256:" + v.SHA256[:min(12, len(v.SHA256))])
}

// updateAll goes on after a failure, and returns an error of the first failure's kind.
func (a *app) updateAll(ctx context.Context, session *core.Session) error {
	names, err := authoring.Updatable(a.target)
	if err != nil {
		return err
	}
	outcomes := []updateOutcome{}
	var first *fault.Error
	var failed []string
	for _, name := range names {
		outcome := a.update(ctx, session, name, "", false)
		if ctx.Err() != nil {
			return fault.Interrupted(ctx)
		} else if e := outcome.Error; e != nil {
			first, failed = cmp.Or(first, e), append(failed, name)
			a.err.problem("error", e.Message, e.Hint())
		}
		outcomes = append(outcomes, outcome)
	}
	if first != nil {
		failure := fault.New(first.Kind, "not updated: %s", strings.Join(failed, ", "))
		failure.Result, _ = rawjson.Marshal(outcomes) // --json prints this in place of the error
		return failure
	}
	if a.json {
		a.out.encode(outcomes)
	} else if len(names) == 0 {
		a.out.printf("No integration of the %s was put there by mcprt install.\n", a.target.Scope())
	}
	if inProject := a.target; !inProject.InProject && inProject.Project != "" {
		inProject.InProject = true
		if names, _ := authoring.Updatable(inProject); len(names) > 0 { // with --project, its errors are reported
			a.err.line("To update this project's integrations too, run: mcprt update --project")
		}
	}
	return nil
}

func (a *app) uninstallCommand() *cobra.Command {
	var withState bool
	cmd := &cobra.Command{
		Use:   "uninstall NAME",
		Short: "Remove an integration and its grant",
		Long: `Remove an integration and its grant, and say what is left. Its state stays,
unless you ask. So do your settings for it, any server of its name, and your own
files in its folder.`,
		Example: `  mcprt uninstall overdue
  mcprt uninstall overdue --project --remove-state`,
		Args:              takes(1, 1),
		ValidArgsFunction: a.complete(false),
		PreRunE:           a.locate,
		RunE: func(cmd *cobra.Command, args []string) error {
			r, err := authoring.Uninstall(cmd.Context(), a.target, args[0], withState)
			if err != nil {
				return err
			}
			a.print(r, removalText(r))
			return nil
		},
	}
	cmd.Flags().BoolVar(&withState, "remove-state", false, "also remove what it has stored, for every account")
	cmd.Flags().BoolVar(&a.target.InProject, "project", false, "remove it from the project, not the home")
	return cmd
}

func removalText(r *authoring.Removal) string {
	lines := []string{"Uninstalled " + r.Name + "."}
	for _, path := range r.Removed {
		lines = append(lines, "Removed "+phrase.Path(path)+".")
	}
	if r.GrantRemoved {
		lines = append(lines, "Removed its grant.")
	}
	if r.StateRemoved {
		lines = append(lines, "Removed its state.")
	}
	for _, left := range r.Left {
		lines = append(lines, "Left "+left) // it may end in a command
	}
	return strings.Join(lines, "\n")
}
