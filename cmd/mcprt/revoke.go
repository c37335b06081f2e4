package main

import (
	"context"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/mcprt/mcprt/internal/config"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/guests/skills"
	"github.com/mcprt/mcprt/internal/rules"
)

func (a *app) revokeCommand() *cobra.Command {
	var inProject bool
	cmd := &cobra.Command{
		Use:   "revoke NAME",
		Short: "Take back a skill's grant",
		Long: `Take back a skill's grant. What only restricts it stays: its limits, a narrowing
of its own server, and a pin that is keeping another version from running. Like
any skill without a grant, it can still call the server of its own name; to stop
it altogether, delete its file.`,
		Example: `  mcprt revoke digest
  mcprt revoke digest --project`,
		Args:              takes(1, 1),
		ValidArgsFunction: a.complete(false),
		RunE:              func(cmd *cobra.Command, args []string) error { return a.revoke(cmd.Context(), inProject, args[0]) },
	}
	cmd.Flags().BoolVar(&inProject, "project", false, "take it from the project's config, not the home's")
	return cmd
}

func (a *app) revoke(ctx context.Context, inProject bool, name string) error {
	extra, err := config.Load(nil, nil, a.configFile)
	if err != nil {
		return err
	}
	inForce := ""
	if entry := extra.Integration(config.Home, name); entry != nil && !inProject {
		inForce = entry.File
	}
	report, err := changeGrant(ctx, inProject, name, inForce, func(folder config.Folder, grant *config.Grant) error {
		left := restrictions(folder, name, *grant)
		if left.Equal(*grant) {
			return fault.New(fault.NotFound, "the config in %s has nothing to take back from %q", folder.Dir, name).
				WithHint("mcprt inspect %s shows what it has; a project's grant needs --project", name)
		}
		*grant = left
		return nil
	})
	if err != nil {
		return err
	} else if a.json {
		a.out.encode(report)
		return nil
	}
	a.out.printf("Revoked the grant of %s.\n", name)
	if tools := report.Grant.OwnTools; tools != nil {
		a.out.printf("Its own server stays narrowed to %s.\n", toolsText(name, tools))
	}
	for _, permission := range rules.Permissions(report.Grant.Access) {
		a.out.printf("Its own server stays narrowed to %s.\n", permissionText(report.Grant.Access, permission))
	}
	if report.Grant.SHA256 != "" {
		a.out.printf("The pin stays, since the skill that is there now is not the one that was granted.\n")
	}
	return nil
}

// restrictions returns the part of a grant without which the guest could do more.
func restrictions(folder config.Folder, name string, grant config.Grant) config.Grant {
	left := config.Grant{Access: rules.Revoked(grant.Access, name)}
	// Under a built-in's name, no pin means no skill.
	if skill := skills.Find(filepath.Join(folder.Dir, skills.Dir), name); skill != nil && !isService(name) && grant.Compare(skill.Version(folder)) != config.NoMismatch {
		left.Pin = grant.Pin
	}
	return left
}
