package main

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/mcprt/mcprt/internal/core"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/manage/authoring"
	"github.com/mcprt/mcprt/internal/manage/phrase"
	"github.com/mcprt/mcprt/internal/script"
	"github.com/mcprt/mcprt/internal/text/terminal"
)

func (a *app) newCommand() *cobra.Command {
	var typeScript bool
	cmd := &cobra.Command{
		Use:   "new NAME [--ts]",
		Short: "Start an integration in TypeScript or Go",
		Long: `Start an integration in a new folder, with a working operation and a SKILL.md.
With --ts it is one file of TypeScript, with declarations of the tools of those
servers that answer. Otherwise it is in Go, with a test and a copy of the SDK.
NAME may be a path that ends in the name. It needs no network, and overwrites nothing.`,
		Example: `  mcprt new acme --ts && mcprt install acme
  mcprt new acme && mcprt build acme && mcprt install acme
  mcprt call acme hello name=Ada`,
		Args:              takes(1, 1),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			if typeScript {
				return a.newInTypeScript(cmd.Context(), args[0])
			}
			made, err := authoring.New(args[0])
			if err == nil {
				a.print(made, created(made, "mcprt build "+terminal.Quote(args[0])+" && mcprt install "+terminal.Quote(args[0])))
			}
			return err
		},
	}
	cmd.Flags().BoolVar(&typeScript, "ts", false, "write it in TypeScript, which needs no compiler")
	return cmd
}

// newInTypeScript declares the integrations that answer soon. No failure of theirs stops it.
func (a *app) newInTypeScript(ctx context.Context, dir string) error {
	const patience = 5 * time.Second
	made, err := authoring.NewTypeScript(dir, func() string {
		var all []script.Interface
		err := a.withSession(func(session *core.Session) (err error) {
			all, err = session.ForSearch(ctx).Lenient(patience).ToolsByIntegration(ctx)
			return err
		})
		if err != nil {
			a.warn(fault.Wrap(err, fault.Config, "declaring no server's tools"))
		}
		return script.Declarations(all)
	})
	if err == nil {
		a.print(made, created(made, "mcprt install "+terminal.Quote(dir))+
			"\nOnce you have added a server, declare its tools for your editor:\n  mcprt types -o "+terminal.Quote(filepath.Join(dir, authoring.DeclarationsFile)))
	}
	return err
}

func created(made *authoring.Scaffold, install string) string {
	return fmt.Sprintf("Created %s: %s.\nTo try it, run:\n  %s\n  mcprt call %s hello name=Ada", phrase.Path(made.Dir), strings.Join(made.Files, ", "), install, made.Name)
}
