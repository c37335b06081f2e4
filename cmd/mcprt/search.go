package main

import (
	"context"
	"encoding/json"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/mcprt/mcprt/internal/daemon"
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
			return perform(cmd.Context(), a, searchJob, "", searchInput{strings.Join(args, " "), limit}, func(tools []runtime.Tool, err error) error {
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

type searchInput struct {
	Query string
	Limit int
}

var searchJob = daemon.Job[searchInput, []runtime.Tool]{
	Name: "search", Repeatable: true,
	Run: func(ctx context.Context, rt *runtime.Runtime, in searchInput, _ daemon.Screen) ([]runtime.Tool, error) {
		var ready []string
		for _, found := range rt.Integrations() {
			if found.Status == "ready" || !found.Hidden && found.Status != "disabled" {
				ready = append(ready, found.Name)
			}
		}
		return rt.ToolSetOf(ready...).Lenient(searchPatience).Search(ctx, in.Query, in.Limit)
	},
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
		a.out.text(toolLine(tool))
	}
}
