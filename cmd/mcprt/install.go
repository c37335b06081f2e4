package main

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/mcprt/mcprt/internal/core"
	"github.com/mcprt/mcprt/internal/manage/authoring"
	"github.com/mcprt/mcprt/internal/manage/phrase"
)

func (a *app) installCommand() *cobra.Command {
	var name string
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
		Args:    takes(1, 1),
		PreRunE: a.locate,
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.withSession(func(session *core.Session) error { return a.install(cmd.Context(), session, args[0], name) })
		},
	}
	cmd.Flags().StringVar(&name, "name", "", "install it under this `NAME`")
	cmd.Flags().BoolVar(&a.target.InProject, "project", false, "add it to the project's skills, not the home's")
	cmd.Flags().BoolVarP(&a.yes, "yes", "y", false, "do not ask")
	return cmd
}

func (a *app) install(ctx context.Context, session *core.Session, source, name string) error {
	plan, err := authoring.PlanInstall(ctx, session, a.target, source, name)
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
	a.out.write(shortInspection(report.Guest, permissions(report.Guest)))
	if report.Problem == nil {
		a.out.printf("To see its tools, run: mcprt tools %s\n", report.Guest.Name)
	} else {
		a.warn(report.Problem)
	}
	return nil
}
