package main

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/mcprt/mcprt/internal/config"
	"github.com/mcprt/mcprt/internal/core"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/manage/grants"
	"github.com/mcprt/mcprt/internal/manage/phrase"
	"github.com/mcprt/mcprt/internal/rules"
)

func (a *app) grantCommand() *cobra.Command {
	var req grants.Request
	cmd := &cobra.Command{
		Use:   "grant NAME",
		Short: "Review what an integration asks for, and allow it",
		Long: `Review what an integration asks for, and allow it. With any of the --allow flags,
only those are granted. Either way, what was granted before stays. Of another
server, an integration gets what it both asks for and is granted.

On its own server, it needs a grant to call a destructive tool that its
caller did not name, or to write when it stands in for another tool. --allow-own
gives that. So does --allow, which also narrows the server to the tools granted.`,
		Example: `  mcprt grant digest
  mcprt grant digest --allow 'linear.list_*' --allow notion.notion-search --pin
  mcprt grant files --allow-own move_file`,
		Args:              takes(1, 1),
		ValidArgsFunction: a.complete(false),
		PreRunE:           a.locate,
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := config.CheckName(args[0]); err != nil {
				return fault.From(err, fault.Usage).WithHint("a grant is for an installed integration; mcprt list shows them")
			}
			return a.withSession(func(session *core.Session) error { return a.grant(cmd.Context(), session, args[0], req) })
		},
	}
	flags := cmd.Flags()
	flags.StringArrayVar(&req.Tools, "allow", nil, "grant these tools, as `SERVER.PATTERN` (repeatable)")
	flags.StringArrayVar(&req.Resources, "allow-resource", nil, "grant these resources, as `SERVER.PATTERN` (repeatable)")
	flags.StringArrayVar(&req.OwnTools, "allow-own", nil, "grant the tools of its own server that match `PATTERN`, and keep the rest (repeatable)")
	flags.BoolVar(&req.Pin, "pin", false, "let only this very module, with this SKILL.md, run under the name")
	flags.BoolVar(&a.target.InProject, "project", false, "the integration is the project's, and so is the grant")
	flags.BoolVarP(&a.yes, "yes", "y", false, "do not ask")
	return cmd
}

func (a *app) grant(ctx context.Context, session *core.Session, name string, req grants.Request) error {
	proposal, err := grants.Propose(ctx, session, a.target, name, req)
	if err != nil {
		return err
	}
	a.warn(proposal.Warnings...)
	if guest := proposal.Guest; len(proposal.Changes) > 0 {
		a.err.line(name + " (" + modulePath(guest) + ", sha256 " + guest.SHA256 + ") would:\n  " + strings.Join(proposal.Changes, "\n  "))
		for _, alias := range phrase.Aliases(guest.Aliases) {
			a.err.line("By an alias, " + alias + ".")
		}
		if err := a.confirm(ctx, "Grant that?"); err != nil {
			return err
		}
	}
	report, err := proposal.Write(ctx)
	if err != nil {
		return err
	}
	a.warn(report.Warning)
	text := "Nothing to grant: " + name + " has all that was asked for.\n"
	if len(proposal.Changes) > 0 {
		text = "Granted, in " + phrase.Path(report.File) + ".\n"
	} else if proposal.MayNeedOwnTools {
		text += "To let it call tools of its own server that its caller did not name, add: --allow-own PATTERN\n"
	}
	a.print(report, text)
	return nil
}

func (a *app) revokeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "revoke NAME",
		Short: "Take back an integration's grant",
		Long: `Take back an integration's grant. What only restricts it stays: its limits, a
narrowing of its own server, and a pin that is keeping another version from
running. It can still call the server of its own name; to stop it altogether,
uninstall it.`,
		Example: `  mcprt revoke digest
  mcprt revoke digest --project`,
		Args:              takes(1, 1),
		ValidArgsFunction: a.complete(false),
		PreRunE:           a.locate,
		RunE:              func(cmd *cobra.Command, args []string) error { return a.revoke(cmd.Context(), args[0]) },
	}
	cmd.Flags().BoolVar(&a.target.InProject, "project", false, "take it from the project's config, not the home's")
	return cmd
}

func (a *app) revoke(ctx context.Context, name string) error {
	report, err := grants.Revoke(ctx, a.target, name)
	if err != nil {
		return err
	}
	if a.json {
		a.out.encode(report)
		return nil
	}
	a.out.printf("Revoked the grant of %s.\n", name)
	if tools := report.Grant.OwnTools; tools != nil {
		a.out.printf("Its own server stays narrowed to %s.\n", phrase.Tools(name, tools))
	}
	for _, permission := range rules.Permissions(report.Grant.Access) {
		a.out.printf("Its own server stays narrowed to %s.\n", phrase.Permission(report.Grant.Access, permission))
	}
	if report.Grant.SHA256 != "" {
		a.out.printf("The pin stays, since the integration that is there now is not the one that was granted.\n")
	}
	return nil
}
