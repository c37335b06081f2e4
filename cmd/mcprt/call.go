package main

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/runtime"
)

func (a *app) callCommand() *cobra.Command {
	var req runtime.Request
	var whole []string
	var render bool
	cmd := &cobra.Command{
		Use:   "call NAME TOOL [key=value | key:=JSON | key@=FILE]...",
		Short: "Call a tool and print its result",
		Long: `Call a tool and print its result. NAME.TOOL works too.

  key=value   typed by the tool's schema; repeat it to make a list
  key:=JSON   raw JSON
  key@=FILE   a file's text, or with - that of standard input`,
		Example: `  mcprt call demo search query=launch
  mcprt call demo.list limit=2
  mcprt call demo get id=m7 --render
  mcprt call linear save_issue title="Fix login" description@=notes.md labels:='["bug"]'
  echo '{"id": "m7"}' | mcprt call demo get --args -`,
		Args:              takes(1, -1),
		ValidArgsFunction: a.complete(true),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if args = splitName(args); len(args) < 2 || strings.Contains(args[1], "=") {
				return misused(cmd, "no tool is named")
			}
			if len(whole) > 1 || slices.Contains(whole, "") {
				return misused(cmd, "--args is repeated or empty")
			}
			if render && a.json {
				return renderWithJSON()
			}
			req.Integration, req.Tool = args[0], args[1]
			if req.Arguments, req.Untyped, err = parseArguments(cmd.Context(), strings.Join(whole, ""), args[2:]); err != nil {
				return err
			}
			if a.err.terminal {
				req.Progress = a.err.progress
			}
			return a.fetch(cmd.Context(), req.Integration, render, func(rt *runtime.Runtime) (*runtime.Result, error) {
				return rt.Call(cmd.Context(), req)
			})
		},
	}
	cmd.Flags().StringArrayVar(&whole, "args", nil, "all the arguments as one object: `JSON`, @FILE, or - for standard input")
	cmd.Flags().BoolVar(&req.SkipValidation, "no-validate", false, "do not check the arguments against the tool's schema")
	cmd.Flags().BoolVar(&render, "render", false, renderUsage)
	return cmd
}

// splitName turns NAME.TOOL into two arguments. A name never holds a dot.
func splitName(args []string) []string {
	if name, tool, ok := strings.Cut(args[0], "."); ok {
		return append([]string{name, tool}, args[1:]...)
	}
	return args
}

func (a *app) readCommand() *cobra.Command {
	var render bool
	cmd := &cobra.Command{
		Use:               "read NAME URI",
		Short:             "Read a resource and print it",
		Example:           "  mcprt read demo demo://meetings/m7",
		Args:              takes(2, 2),
		ValidArgsFunction: a.complete(false),
		RunE: func(cmd *cobra.Command, args []string) error {
			if render && a.json {
				return renderWithJSON()
			}
			return a.fetch(cmd.Context(), args[0], render, func(rt *runtime.Runtime) (*runtime.Result, error) {
				return rt.Read(cmd.Context(), args[0], args[1])
			})
		},
	}
	cmd.Flags().BoolVar(&render, "render", false, renderUsage)
	return cmd
}

const renderUsage = "print what a model would get under the result policy, which may shorten it"

func renderWithJSON() error {
	return fault.New(fault.Usage, "--render and --json cannot be combined").
		WithHint("use --render for what a model would get, or --json for the whole result")
}

// fetch prints what get returns from the named integration.
func (a *app) fetch(ctx context.Context, name string, render bool, get func(*runtime.Runtime) (*runtime.Result, error)) error {
	return a.withRuntime(func(rt *runtime.Runtime) error {
		if !render {
			return a.printResult(get(rt))
		}
		if _, err := rt.ResultPolicy(name); err != nil { // before a tool has run
			return err
		}
		result, failure := get(rt)
		if failure != nil && !errors.Is(failure, runtime.ToolError) {
			return failure
		}
		response, err := rt.Render(ctx, name, result, failure)
		if err != nil {
			return err
		}
		a.out.text(string(response)) // never indented, since the limit counts every character
		if failure != nil {
			// The tool's own words would bring all that was cut back by way of stderr.
			return fault.New(fault.ToolError, "%s: the tool reported failure", name)
		}
		return nil
	})
}

func (a *app) printResult(result *runtime.Result, err error) error {
	switch {
	case err != nil:
		return err
	case a.json:
		a.out.json(result.MCP())
		return nil
	case result.JSON != nil:
		a.out.json(result.JSON)
	default:
		a.out.text(result.Text)
	}
	for _, note := range result.Notes {
		a.err.line(note)
	}
	return nil
}
