package main

import (
	"encoding/json"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/mcprt/mcprt/runtime"
)

// searchPatience is how long a search waits for a server that has no cached catalogue.
const searchPatience = 15 * time.Second

func (a *app) searchCommand() *cobra.Command {
	var limit int
	cmd := &cobra.Command{
		Use:   "search WORDS...",
		Short: "Find tools in every integration that is ready",
		Long: `Find tools by name and description in every integration that is ready, best first.
A server that fails is left out, with a warning.`,
		Example:           "  mcprt search list meetings",
		Args:              takes(1, -1),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.withRuntime(func(rt *runtime.Runtime) error {
				var ready []string
				for _, in := range rt.Integrations() {
					if in.Status == "ready" || !in.Hidden && in.Status != "disabled" {
						ready = append(ready, in.Name)
					}
				}
				tools, err := rt.ToolSetOf(ready...).Lenient(searchPatience).Search(cmd.Context(), strings.Join(args, " "), limit)
				if err == nil {
					a.printFound(tools)
				}
				return err
			})
		},
	}
	cmd.Flags().IntVar(&limit, "limit", 10, "print at most `N` tools, or with 0 all")
	return cmd
}

func (a *app) printFound(tools []runtime.Tool) {
	if a.json {
		type hit struct {
			Integration string          `json:"integration"`
			Tool        json.RawMessage `json:"tool"`
		}
		hits := []hit{}
		for _, tool := range tools {
			hits = append(hits, hit{tool.Integration, tool.Definition})
		}
		a.out.encode(hits)
		return
	}
	if len(tools) == 0 {
		a.err.line("No tool matches. Try other words, or run: mcprt list")
	}
	for _, tool := range tools {
		tool.Name = tool.Integration + "." + tool.OwnName
		a.out.text(strings.TrimSuffix(signature(tool)+"  # "+summary(tool), "  # "))
	}
}
