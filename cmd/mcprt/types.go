package main

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/mcprt/mcprt/internal/core"
	"github.com/mcprt/mcprt/internal/daemon"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/files"
	"github.com/mcprt/mcprt/internal/guests/skilldoc"
	"github.com/mcprt/mcprt/internal/manage/phrase"
	"github.com/mcprt/mcprt/internal/python"
	"github.com/mcprt/mcprt/internal/script"
	"github.com/mcprt/mcprt/internal/text/bytesize"
)

func (a *app) typesCommand() *cobra.Command {
	var output string
	cmd := &cobra.Command{
		Use:   "types [NAME]...",
		Short: "Write TypeScript declarations, or Python stubs, of the tools",
		Long: `Write TypeScript declarations of the named integrations' tools, from their
servers' schemas, and of the globals that sandboxed code has. With no NAME it
takes every integration that is ready, and warns of any that it leaves out.

With --python it writes a stub for each module of "mcprt skills export DIR --python".
Give that DIR to --output.`,
		Example: `  mcprt types demo
  mcprt types linear notion -o overdue/mcprt.d.ts
  mcprt types --python -o tools`,
		Args: takes(0, -1),
		ValidArgsFunction: func(cmd *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
			return a.complete(false)(cmd, nil, typed)
		},
		RunE: func(cmd *cobra.Command, names []string) error {
			if a.python && output == "" && len(names) != 1 {
				return misused(cmd, "a stub is for one integration: name one, or give --output a folder")
			} else if a.python && filepath.Ext(output) == ".pyi" {
				return misused(cmd, "with --python, --output is a folder: give that of the export")
			}
			return perform(cmd.Context(), a, typesJob, "", typesInput{names, a.python}, func(declared []declarationFile, err error) error {
				switch {
				case err != nil:
					return err
				case output != "":
					return a.saveDeclarations(output, declared)
				}
				a.print(map[string]string{"declarations": declared[0].Text}, declared[0].Text)
				return nil
			})
		},
	}
	cmd.Flags().StringVarP(&output, "output", "o", "", "write them to this `FILE`, or with --python to this folder; a failure changes nothing")
	cmd.Flags().BoolVar(&a.python, "python", false, "write Python stubs")
	return cmd
}

type typesInput struct {
	Names  []string
	Python bool
}

// A declarationFile is a stub, or else all the TypeScript declarations, which have no Name.
type declarationFile struct{ Name, Text string }

var typesJob = daemon.Job[typesInput, []declarationFile]{
	Name: "types", Repeatable: true,
	Run: func(ctx context.Context, session *core.Session, in typesInput, _ daemon.Screen) (stubs []declarationFile, _ error) {
		all, err := interfacesOf(ctx, session, in.Names)
		if err != nil {
			return nil, err
		} else if !in.Python {
			return []declarationFile{{Text: script.Declarations(all)}}, nil
		}
		modules := pythonModules(session.Integrations(ctx))
		for _, one := range all {
			stubs = append(stubs, declarationFile{modules[one.Name] + ".pyi", python.Stub(one.Tools)})
		}
		return stubs, nil
	},
}

// interfacesOf lists the tools of the named integrations, or of all if none is named.
func interfacesOf(ctx context.Context, session *core.Session, names []string) (all []script.Interface, _ error) {
	if len(names) == 0 {
		return session.ForSearch(ctx).ToolsByIntegration(ctx)
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		listed, err := session.Do(ctx, core.Request{Method: core.ListTools, Integration: name, Fresh: true})
		if err != nil {
			return nil, err
		}
		all = append(all, script.Interface{Name: name, Tools: listed.Tools})
	}
	return all, nil
}

func (a *app) saveDeclarations(output string, declared []declarationFile) error {
	heading, place, example := script.DeclarationsHeading, "file", "mcprt.d.ts"
	if a.python {
		heading, place, example = skilldoc.StubHeading, "folder", "that of mcprt skills export --python"
	}
	unwritable := func(err error) error {
		return fault.New(fault.Usage, "cannot write the declarations: %w", err).WithHint("give --output a %s that you can write to", place)
	}
	var all []files.File
	paths, report := []string{}, ""
	for _, file := range declared {
		path := output
		if a.python {
			path = filepath.Join(output, file.Name)
		}
		old, err := files.Read(path, bytesize.GiB)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return unwritable(err)
		} else if len(old) > 0 && !bytes.HasPrefix(old, []byte(heading)) {
			return fault.New(fault.Usage, "%s exists, and mcprt types did not write it", path).WithHint("give --output another %s, such as %s", place, example)
		}
		all, paths = append(all, files.File{Path: path, Data: []byte(file.Text)}), append(paths, path)
		report += "Wrote " + phrase.Path(path) + ".\n"
	}
	if err := files.ReplaceAll(files.Shared, all...); err != nil {
		return unwritable(err)
	}
	if a.python {
		a.print(map[string][]string{"paths": paths}, report)
	} else {
		a.print(map[string]string{"path": output}, report)
	}
	return nil
}
