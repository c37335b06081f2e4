package main

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/mcprt/mcprt/internal/core"
	"github.com/mcprt/mcprt/internal/daemon"
	"github.com/mcprt/mcprt/internal/schema"
)

func completionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "completion bash|zsh|fish|powershell",
		Short: "Print a script that completes commands, integrations, tools and arguments",
		Example: `  source <(mcprt completion bash)
  mcprt completion fish > ~/.config/fish/completions/mcprt.fish`,
		Args:      takes(1, 1),
		ValidArgs: []string{"bash", "zsh", "fish", "powershell"},
		RunE: func(cmd *cobra.Command, args []string) error {
			root, out := cmd.Root(), cmd.OutOrStdout()
			switch args[0] {
			case "bash":
				return root.GenBashCompletionV2(out, true)
			case "zsh":
				return root.GenZshCompletion(out)
			case "fish":
				return root.GenFishCompletion(out, true)
			case "powershell":
				return root.GenPowerShellCompletionWithDesc(out)
			}
			return misused(cmd, "unknown shell")
		},
	}
}

// complete offers integrations for the first argument and, if withTools is
// set, tools for the second and their parameters after that.
func (a *app) complete(withTools bool) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, prefix string) ([]cobra.Completion, cobra.ShellCompDirective) {
		ctx, cancel := context.WithTimeout(cmd.Context(), 3*time.Second)
		defer cancel()
		directive := cobra.ShellCompDirectiveNoFileComp
		var offers []cobra.Completion
		// A server chooses these names, and a shell is about to read them.
		offer := func(name, suffix string) {
			if plainName.MatchString(name) && strings.HasPrefix(name, prefix) {
				offers = append(offers, name+suffix)
			}
		}
		if len(args) > 0 {
			args = splitName(args)
		}
		// Errors are ignored: they leave nothing to offer, and must not be printed into a prompt.
		switch {
		case len(args) == 0: // no server is involved
			_ = a.withSession(func(session *core.Session) error {
				for _, in := range session.Integrations(ctx) {
					offer(in.Name, "")
				}
				return nil
			})
		case len(args) == 1 && withTools:
			_ = perform(ctx, a, completionJob, args[0], printRequest{Request: toolsRequest(args[:1])}, func(listed *core.Result, _ error) error {
				for _, tool := range cmp.Or(listed, &core.Result{}).Tools {
					offer(tool.Name, "")
				}
				return nil
			})
		case len(args) > 1 && cmd.Name() == "call":
			directive |= cobra.ShellCompDirectiveNoSpace
			_ = a.send(ctx, toolsRequest(args[:2]), func(listed *core.Result, _ error) error {
				for _, tool := range cmp.Or(listed, &core.Result{}).Tools {
					for _, p := range schema.Parse(tool.InputSchema).Parameters() {
						offer(p.Name, "=")
					}
				}
				return nil
			})
		}
		return offers, directive
	}
}

// completionJob is queryJob for a shell, which throws warnings away.
var completionJob = daemon.Job[printRequest, *core.Result]{
	Name: "completion", Repeatable: true,
	Run: func(ctx context.Context, session *core.Session, in printRequest, screen daemon.Screen) (*core.Result, error) {
		return serveForPrinting(ctx, session.Unheard(), in, screen)
	},
}
