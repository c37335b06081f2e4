package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/mcprt/mcprt/internal/core"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/text/terminal"
)

func (a *app) listCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "list",
		Short: "List the integrations, and what to do next with each",
		Long: `List the integrations, and what to do next with each. Nothing is started or
contacted. GUEST is the code that may call the server of the same name.`,
		Example: `  mcprt list
  mcprt list --json`,
		Args:              takes(0, 0),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return a.withSession(func(session *core.Session) error {
				if a.json {
					a.out.encode(session.Integrations(cmd.Context()))
				} else {
					a.out.write(listing(session.Integrations(cmd.Context())))
				}
				return nil
			})
		},
	}
}

// listing is a table, and below it the problems that are too long for a cell.
func listing(integrations []core.Integration) string {
	var text, problems strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "NAME\tSTATUS\tSOURCE\tGUEST\tNEXT")
	for _, in := range integrations {
		name, next := terminal.Line(in.Name), "run: mcprt tools "+in.Name
		if p := in.Problem; p != nil && p.Kind == fault.NotEnabled {
			next = p.Hint()
		} else if p != nil {
			next = "see below"
			fmt.Fprintf(&problems, "\n%s: %s\n", name, terminal.Block(p.Message+"\n"+p.Hint()))
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\n",
			name, strings.ReplaceAll(in.Status, "_", " "), in.Source, terminal.Line(shortPath(in.Guest)), terminal.Line(next))
	}
	_ = table.Flush() // a strings.Builder cannot fail
	return text.String() + problems.String()
}

// integrationNamed returns the zero Integration if there is none of that name.
func integrationNamed(ctx context.Context, session *core.Session, name string) core.Integration {
	for _, in := range session.Integrations(ctx) {
		if in.Name == name {
			return in
		}
	}
	return core.Integration{}
}

// nextSteps names the guest that has access to a server, and what to do now.
func nextSteps(in core.Integration) string {
	next := "run: mcprt tools " + in.Name
	if in.Problem != nil {
		next = in.Problem.Hint()
	}
	guest := terminal.Line(shortPath(in.Guest))
	if in.Guest == "generic" {
		guest += " (mcprt's own, which passes calls through)"
	}
	return fmt.Sprintf("The guest that may call it: %s\nNext, %s\n", guest, terminal.Line(next))
}

// shortPath writes the user's home directory as ~.
func shortPath(path string) string {
	home, _ := os.UserHomeDir()
	if rest, ok := strings.CutPrefix(path, cmp.Or(home, "~")+string(filepath.Separator)); ok {
		return filepath.Join("~", rest)
	}
	return path
}
