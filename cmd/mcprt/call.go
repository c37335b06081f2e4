package main

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/mcprt/mcprt/runtime"
)

func (a *app) callCommand() *cobra.Command {
	var req runtime.Request
	var whole []string
	cmd := &cobra.Command{
		Use:   "call NAME TOOL [key=value | key:=JSON | key@=FILE]...",
		Short: "Call a tool and print its result",
		Long: `Call a tool and print its result. NAME.TOOL works too.

  key=value   typed by the tool's schema; repeat it to make a list
  key:=JSON   raw JSON
  key@=FILE   a file's text, or with - that of standard input`,
		Example: `  mcprt call demo search query=launch
  mcprt call demo.list limit=2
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
			req.Integration, req.Tool = args[0], args[1]
			if req.Arguments, req.Untyped, err = parseArguments(cmd.Context(), strings.Join(whole, ""), args[2:]); err != nil {
				return err
			}
			if a.err.terminal {
				req.Progress = a.err.progress
			}
			return a.withRuntime(func(rt *runtime.Runtime) error {
				return a.printResult(rt.Call(cmd.Context(), req))
			})
		},
	}
	cmd.Flags().StringArrayVar(&whole, "args", nil, "all the arguments as one object: `JSON`, @FILE, or - for standard input")
	cmd.Flags().BoolVar(&req.SkipValidation, "no-validate", false, "do not check the arguments against the tool's schema")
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
	return &cobra.Command{
		Use:               "read NAME URI",
		Short:             "Read a resource and print it",
		Example:           "  mcprt read demo demo://meetings/m7",
		Args:              takes(2, 2),
		ValidArgsFunction: a.complete(false),
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.withRuntime(func(rt *runtime.Runtime) error {
				return a.printResult(rt.Read(cmd.Context(), args[0], args[1]))
			})
		},
	}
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
