package main

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/mcprt/mcprt/auth"
	"github.com/mcprt/mcprt/internal/config"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/manage/phrase"
	"github.com/mcprt/mcprt/internal/text/terminal"
)

func (a *app) removeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "remove NAME",
		Short: "Remove a server from the config",
		Long:  "Remove a server from the config. A skill of the same name stays, and so do its grant\nand the login.",
		Example: `  mcprt remove acme
  mcprt remove notes --project`,
		Args:              takes(1, 1),
		ValidArgsFunction: a.complete(false),
		PreRunE:           a.locate,
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.target.Edit(cmd.Context(), func(folder config.Folder) error { return a.remove(cmd.Context(), folder, args[0]) })
		},
	}
	cmd.Flags().BoolVar(&a.target.InProject, "project", false, "remove it from the project's config, not the home's")
	return cmd
}

func (a *app) remove(ctx context.Context, folder config.Folder, name string) error {
	paths, err := config.Remove(folder, name)
	if err != nil {
		return err
	}
	if len(paths) == 0 {
		err := fault.New(fault.NotFound, "the config in %s has no server named %q", folder.Dir, name)
		if a.isBuiltin(name) {
			return err.WithHint("it is built in; to turn it off, set enabled = false under [servers.%s]", name)
		}
		return err.WithHint("mcprt list shows each one's source; a project's needs --project, and a skill is removed by deleting its file")
	}
	a.print(map[string][]string{"files": paths}, "Removed "+terminal.Line(name)+" from "+phrase.Path(strings.Join(paths, " and "))+".")
	// No listing will show the tokens once their server is gone.
	if login, _ := auth.NewFileStore(a.target.Home).Load(ctx, "mcp:"+name); login != nil && !a.isBuiltin(name) {
		a.err.problem("warning", "the login to "+name+" is still stored", "to end it, run: mcprt logout "+name)
	}
	return nil
}
