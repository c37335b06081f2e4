package main

import (
	"fmt"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/mcprt/mcprt/internal/core"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/manage/phrase"
	"github.com/mcprt/mcprt/internal/text/terminal"
)

func (a *app) listCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "list",
		Short: "List the integrations, and what to do next with each",
		Long: `List the integrations, and what to do next with each. Nothing is started or
contacted. CODE is what adds tools to the server, and can call it: an installed
file, or mcprt's own.`,
		Example: `  mcprt list
  mcprt list --json`,
		Args:              takes(0, 0),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return a.withSession(func(session *core.Session) error {
				listed := session.Integrations(cmd.Context())
				a.print(listed, listing(listed))
				return nil
			})
		},
	}
}

// listing is a table, and below it the confinements and the problems, which are too long for a cell.
func listing(integrations []core.Integration) string {
	var text, below strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "NAME\tSTATUS\tSOURCE\tCODE\tNEXT")
	for _, in := range integrations {
		name, next := terminal.Line(in.Name), "run: mcprt tools "+in.Name
		if in.Confine != nil {
			fmt.Fprintf(&below, "\n%s is %s.\n", name, phrase.Confined(*in.Confine))
		}
		if p := in.Problem; p != nil && p.Kind == fault.NotEnabled {
			next = p.Hint()
		} else if p != nil {
			next = "see below"
			fmt.Fprintf(&below, "\n%s: %s\n", name, terminal.Block(p.Message+"\n"+p.Hint()))
		}
		code := phrase.Path(in.Guest)
		if in.Guest == "generic" {
			code = "none"
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\n", name, strings.ReplaceAll(in.Status, "_", " "), in.Source, code, terminal.Line(next))
	}
	_ = table.Flush() // a strings.Builder cannot fail
	return text.String() + below.String()
}

// nextSteps says what to do now with a server. If an installed module can call the server, it says that first.
func nextSteps(in core.Integration) string {
	next := "run: mcprt tools " + in.Name
	if in.Problem != nil {
		next = in.Problem.Hint()
	}
	text := "Next, " + terminal.Line(next) + "\n"
	if in.Guest != "generic" && in.Guest != "built-in" {
		return "The integration in " + phrase.Path(in.Guest) + " can call this server.\n" + text
	}
	return text
}
