package main

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/mcprt/mcprt/internal/core"
	"github.com/mcprt/mcprt/internal/fault"
)

func (a *app) callCommand() *cobra.Command {
	req := core.Request{Method: core.CallTool}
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
  mcprt call demo get id=m7 --render
  mcprt call linear save_issue title="Fix login" description@=notes.md labels:='["bug"]'
  echo '{"id": "m7"}' | mcprt call demo get --args -`,
		Args:              takes(1, -1),
		ValidArgsFunction: a.complete(true),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			joined := strings.Contains(args[0], ".") // in NAME.TOOL, the tool cannot be a mistaken key=value
			args = splitName(args)
			if len(args) < 2 || !joined && strings.Contains(args[1], "=") {
				return misused(cmd, "no tool is named")
			}
			if len(whole) > 1 || slices.Contains(whole, "") {
				return misused(cmd, "--args is repeated or empty")
			}
			req.Integration, req.Name = args[0], args[1]
			req.Arguments, req.Untyped, err = parseArguments(cmd.Context(), strings.Join(whole, ""), args[2:])
			if err != nil {
				return err
			}
			return a.send(cmd.Context(), req, a.form(), func(result *core.Result, err error) error {
				return a.printOutcome(fault.Call{Server: req.Integration, Tool: req.Name}.Name(), result, err)
			})
		},
	}
	hintAtUnknownFlags(cmd, "a tool's arguments are written key=value")
	cmd.Flags().StringArrayVar(&whole, "args", nil, "all the arguments as one object: `JSON`, @FILE, or - for standard input")
	cmd.Flags().BoolVar(&req.SkipValidation, "no-validate", false, "do not check the arguments against the tool's schema")
	cmd.Flags().BoolVar(&a.render, "render", false, renderUsage)
	return cmd
}

// splitName turns NAME.TOOL into two arguments. A name never holds a dot.
func splitName(args []string) []string {
	if name, tool, ok := strings.Cut(args[0], "."); ok {
		return append([]string{name, tool}, args[1:]...)
	}
	return args
}

const renderUsage = "print what a model would get under the result policy, which may shorten it"

// printOutcome is printResult for a tool or a script. If the output cannot be written, its error
// says that the call has run, so that nobody repeats the call.
func (a *app) printOutcome(what string, result *core.Result, err error) error {
	if err := a.printResult(result, err); err != nil || a.out.err == nil {
		return err
	}
	return fault.AfterSend(fault.Wrap(a.out.err, fault.Usage, what+" had run"))
}

func (a *app) printResult(result *core.Result, err error) error {
	switch {
	case result == nil:
		return err
	case result.JSON != nil:
		a.out.json(result.JSON)
	default:
		a.out.text(result.Text)
	}
	for _, note := range result.Notes {
		a.err.line(note)
	}
	return err
}
