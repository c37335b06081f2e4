package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/mcprt/mcprt/internal/manage/authoring"
	"github.com/mcprt/mcprt/internal/manage/phrase"
	"github.com/mcprt/mcprt/internal/text/terminal"
)

func (a *app) newCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "new NAME",
		Short: "Start an integration in Go",
		Long: `Start an integration in Go, in a new folder: source with a working operation, a
test, a SKILL.md and a copy of the SDK. NAME may be a path that ends in the name.
It needs no network, and overwrites nothing.`,
		Example: `  mcprt new acme && mcprt build acme && mcprt install acme
  mcprt call acme hello name=Ada`,
		Args:              takes(1, 1),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(_ *cobra.Command, args []string) error {
			made, err := authoring.New(args[0])
			if err != nil {
				return err
			}
			a.print(made, fmt.Sprintf("Created %s: %s.\nTo try it, run:\n  mcprt build %s && mcprt install %[3]s\n  mcprt call %s hello name=Ada",
				phrase.Path(made.Dir), strings.Join(made.Files, ", "), terminal.Quote(args[0]), made.Name))
			return nil
		},
	}
}
