package main

import (
	"context"
	"encoding/json"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/mcprt/mcprt/internal/core"
	"github.com/mcprt/mcprt/internal/daemon"
	"github.com/mcprt/mcprt/internal/fault"
)

// searchTimeout is how long a search waits for a server that has no cached catalogue.
const searchTimeout = 15 * time.Second

func (a *app) searchCommand() *cobra.Command {
	var limit int
	cmd := &cobra.Command{
		Use:   "search WORDS...",
		Short: "Find tools in every integration that is ready",
		Long: `Find tools by name and description in every integration that is ready, best first.
A server that fails is left out, with a warning. With --json the first hit then has
"problems", and a search with no hit fails.`,
		Example:           "  mcprt search list meetings",
		Args:              takes(1, -1),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			return perform(cmd.Context(), a, searchJob, "", searchInput{strings.Join(args, " "), limit}, a.printFound)
		},
	}
	cmd.Flags().IntVar(&limit, "limit", 10, "print at most `N` tools, or with 0 all")
	return cmd
}

type searchInput struct {
	Query string
	Limit int
}

type searchOutput struct {
	Tools []core.Tool
	// Problems say what was not searched.
	Problems []*fault.Error
}

var searchJob = daemon.Job[searchInput, searchOutput]{
	Name: "search", Repeatable: true,
	Run: func(ctx context.Context, session *core.Session, in searchInput, _ daemon.Screen) (searchOutput, error) {
		var ready []string
		for _, found := range session.Integrations(ctx) {
			if found.Status == "ready" || !found.Hidden && found.Status != "disabled" {
				ready = append(ready, found.Name)
			}
		}
		set := session.Only(ready...).Lenient(searchTimeout)
		tools, err := set.Search(ctx, in.Query, in.Limit)
		out := searchOutput{Tools: tools}
		for _, problem := range set.Problems() {
			out.Problems = append(out.Problems, fault.From(problem, fault.Transport))
		}
		return out, err
	},
}

func (a *app) printFound(found searchOutput, err error) error {
	if err != nil {
		return err
	}
	if a.json {
		type hit struct {
			Integration string          `json:"integration"`
			Tool        json.RawMessage `json:"tool"`
		}
		var hits []hit
		for _, tool := range found.Tools {
			hits = append(hits, hit{tool.Integration, tool.Definition})
		}
		return encodePartial(a.out, hits, found.Problems)
	}
	if len(found.Tools) == 0 {
		a.err.line("No tool matches. Try other words, or run: mcprt list")
	}
	for _, tool := range found.Tools {
		tool.Name = tool.Integration + "." + tool.OwnName
		a.out.text(toolLine(tool))
	}
	if len(found.Problems) > 0 { // some problems, such as names that collide, get no warning of their own
		a.err.line("Not every tool could be searched. For all the reasons, add --json.")
	}
	return nil
}
