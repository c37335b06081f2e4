package main

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"slices"

	"github.com/spf13/cobra"

	"github.com/mcprt/mcprt/internal/core"
	"github.com/mcprt/mcprt/internal/daemon"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/files"
	"github.com/mcprt/mcprt/internal/manage/phrase"
	"github.com/mcprt/mcprt/internal/script"
	"github.com/mcprt/mcprt/internal/text/bytesize"
)

func (a *app) typesCommand() *cobra.Command {
	var output string
	cmd := &cobra.Command{
		Use:   "types [NAME]...",
		Short: "Write TypeScript declarations for scripts and skills",
		Long: `Write TypeScript declarations of the named integrations' tools, from their
servers' schemas, and of the globals that scripts and skills have. With no NAME it
takes every integration that is ready, and warns of any that it leaves out.`,
		Example: `  mcprt types demo
  mcprt types linear notion -o overdue/mcprt.d.ts`,
		Args: takes(0, -1),
		ValidArgsFunction: func(cmd *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
			return a.complete(false)(cmd, nil, typed)
		},
		RunE: func(cmd *cobra.Command, names []string) error {
			return perform(cmd.Context(), a, typesJob, "", names, func(declarations string, err error) error {
				if err == nil && output != "" {
					return a.saveDeclarations(output, declarations)
				} else if err == nil {
					a.print(map[string]string{"declarations": declarations}, declarations)
				}
				return err
			})
		},
	}
	cmd.Flags().StringVarP(&output, "output", "o", "", "write them to this `FILE`, which a failure leaves as it was")
	return cmd
}

var typesJob = daemon.Job[[]string, string]{
	Name: "types", Repeatable: true,
	Run: func(ctx context.Context, session *core.Session, names []string, _ daemon.Screen) (string, error) {
		if len(names) == 0 {
			all, err := searchable(ctx, session).ToolsByIntegration(ctx)
			return script.Declarations(all), err
		}
		var all []script.Interface
		for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
			listed, err := session.Do(ctx, core.Request{Method: core.ListTools, Integration: name, Fresh: true})
			if err != nil {
				return "", err
			}
			all = append(all, script.Interface{Name: name, Tools: listed.Tools})
		}
		return script.Declarations(all), nil
	},
}

func (a *app) saveDeclarations(path, declarations string) error {
	old, err := files.Read(path, bytesize.GiB)
	if err == nil && len(old) > 0 && !bytes.HasPrefix(old, []byte(script.DeclarationsHeading)) {
		return fault.New(fault.Usage, "%s exists, and mcprt types did not write it", path).WithHint("give --output another file, such as mcprt.d.ts")
	}
	if err == nil || errors.Is(err, fs.ErrNotExist) {
		err = files.ReplaceAll(files.Shared, files.File{Path: path, Data: []byte(declarations)})
	}
	if err != nil {
		return fault.New(fault.Usage, "cannot write the declarations: %w", err).WithHint("give --output a file that you can write to")
	}
	a.print(map[string]string{"path": path}, "Wrote "+phrase.Path(path)+".")
	return nil
}
