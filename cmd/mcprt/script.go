package main

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/mcprt/mcprt/internal/core"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/policies"
)

func (a *app) runCommand() *cobra.Command {
	var code, allow, whole []string
	var rights policies.Restriction
	p := &printer{app: a}
	cmd := &cobra.Command{
		Use:   "run FILE | -e CODE | - [key=value | key:=JSON | key@=FILE]...",
		Short: "Run a script that calls integrations, and print what it returns",
		Long: `Run JavaScript or TypeScript that calls integrations, and print what it returns,
or its last expression. It may use await, and has no network, files or modules. Each
integration is a global, and help(demo) describes one. console.log goes to stderr.

The script reads its arguments as args:

  key=value   a string; repeat it to make a list
  key:=JSON   raw JSON
  key@=FILE   a file's text, or with - that of standard input`,
		Example: `  mcprt run -e 'const r = await demo.search({query: "launch"}); return r.results.map(m => m.title)'
  mcprt run -e 'return help(demo.list)'
  mcprt run report.ts team=core days:=30
  mcprt run report.js --allow 'linear.list_*' --allow notion.notion-search --read-only`,
		Args: takes(0, -1),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			paths, pairs := splitScript(args, len(code) > 0)
			if len(paths)+len(code) != 1 {
				return misused(cmd, "give one script: a file, -e CODE, or - for standard input")
			}
			if len(whole) > 1 || slices.Contains(whole, "") {
				return misused(cmd, "--args is repeated or empty")
			}
			rights.Allow, err = toolPatterns("allow", allow)
			if err != nil {
				return err
			}
			script := core.Script{Source: strings.Join(code, "")}
			readsStdin := func(pair string) bool { return strings.HasSuffix(pair, "@=-") && strings.Count(pair, "=") == 1 }
			if slices.Contains(paths, "-") && (slices.ContainsFunc(pairs, readsStdin) || slices.Contains(whole, "-") || slices.Contains(whole, "@-")) {
				return fault.New(fault.Usage, "the script and an argument both read standard input")
			}
			if len(paths) == 1 {
				script.Name, script.Source, err = readScript(cmd.Context(), paths[0])
				if err != nil {
					return err
				}
			}
			script.Arguments, script.Untyped, err = parseArguments(cmd.Context(), strings.Join(whole, ""), pairs)
			if err != nil {
				return err
			}
			return p.runScript(cmd.Context(), script, rights)
		},
	}
	cmd.Flags().StringArrayVarP(&code, "eval", "e", nil, "run this `CODE`")
	cmd.Flags().StringArrayVar(&whole, "args", nil, "all the arguments as one object: `JSON`, @FILE, or - for standard input")
	cmd.Flags().StringArrayVar(&allow, "allow", nil, "let it call only the tools that match a `NAME.PATTERN`, such as 'notes.list_*'")
	cmd.Flags().BoolVar(&rights.ReadOnly, "read-only", false, "let it call only the tools that their server marks read-only")
	p.addFlags(cmd)
	return cmd
}

// splitScript separates the path of a script from its arguments. Beside -e, the first is a path only if it is no argument.
func splitScript(args []string, hasCode bool) (paths, pairs []string) {
	if len(args) == 0 || hasCode && strings.Contains(args[0], "=") {
		return nil, args
	}
	return args[:1], args[1:]
}

func readScript(ctx context.Context, path string) (name, source string, _ error) {
	text, err := (&inputs{ctx: ctx}).read(path)
	if errors.Is(err, fault.Usage) {
		return "", "", fault.From(err, fault.Usage).WithHint("name a text file in UTF-8 or UTF-16, or give the code itself after -e")
	}
	if path == "-" {
		path = ""
	}
	return path, string(text), err
}

func (p *printer) runScript(ctx context.Context, script core.Script, rights policies.Restriction) error {
	err := p.serve(ctx, printRequest{Request: core.Request{Method: core.RunScript, Script: script}, Rights: rights})
	if p.render && errors.Is(err, fault.ToolError) { // the script's own message has been printed
		return fault.New(fault.ToolError, "the script failed")
	}
	return err
}
