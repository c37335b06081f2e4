package main

import (
	"context"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/mcprt/mcprt/internal/config"
	"github.com/mcprt/mcprt/internal/core"
)

func (a *app) callCommand() *cobra.Command {
	req := core.Request{Method: core.CallTool}
	var whole []string
	p := &printer{app: a}
	cmd := &cobra.Command{
		Use:   "call NAME TOOL [key=value | key:=JSON | key@=FILE]...",
		Short: "Call a tool and print its result",
		Long: `Call a tool and print its result. NAME.TOOL works too. NAME may be a
server's URL, which gets no stored credential.

  key=value   typed by the tool's schema; repeat it to make a list
  key:=JSON   raw JSON
  key@=FILE   a file's text, or with - that of standard input`,
		Example: `  mcprt call demo search query=launch
  mcprt call demo.list limit=2
  mcprt call demo list --jq '.meetings[].title'
  mcprt call files read_text_file path=notes.md --text | grep TODO
  mcprt call browser browser_take_screenshot --save shots --timeout 30s
  mcprt call https://mcp.acme.example/mcp search query=launch
  mcprt call demo get id=m7 --render
  mcprt call linear save_issue title="Fix login" description@=notes.md labels:='["bug"]'
  echo '{"id": "m7"}' | mcprt call demo get --args -`,
		Args:              takes(1, -1),
		ValidArgsFunction: a.complete(true),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if err := a.checkScheme(cmd.Context(), args[0]); err != nil {
				return err
			}
			given := len(args)
			args = splitName(args)
			joined := len(args) > given // in NAME.TOOL, the tool cannot be a mistaken key=value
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
			return p.serve(cmd.Context(), printRequest{Request: req})
		},
	}
	hintAtUnknownFlags(cmd, "a tool's arguments are written key=value")
	cmd.Flags().StringArrayVar(&whole, "args", nil, "all the arguments as one object: `JSON`, @FILE, or - for standard input")
	cmd.Flags().BoolVar(&req.SkipValidation, "no-validate", false, "do not check the arguments against the tool's schema")
	p.addFlags(cmd)
	return cmd
}

// checkScheme refuses a URL without its scheme, which splitName would take for NAME.TOOL. A tool's
// name may hold a slash, so only the config tells acme.files/read from a URL.
func (a *app) checkScheme(ctx context.Context, word string) error {
	refusal := config.CheckScheme(word)
	name, tool, joined := strings.Cut(word, ".")
	_, query, _ := strings.Cut(tool, "?")
	if refusal == nil || !joined || strings.Contains(query, "=") { // a query may hold a key, so it is never taken for part of a tool's name
		return refusal
	}
	if names, err := a.integrationNames(ctx); err != nil || slices.Contains(names, name) {
		return err
	}
	return refusal
}

// splitName turns NAME.TOOL into two arguments. A name never holds a dot, and a URL stays whole.
func splitName(args []string) []string {
	if name, tool, ok := strings.Cut(args[0], "."); ok && !config.IsURL(args[0]) {
		return append([]string{name, tool}, args[1:]...)
	}
	return args
}

// shownName returns a name as it is, and a URL without the parts that may hold a key.
func shownName(integration string) string {
	if config.IsURL(integration) {
		return config.Origin(integration)
	}
	return integration
}
