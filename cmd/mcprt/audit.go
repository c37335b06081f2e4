package main

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/mcprt/mcprt/internal/audit"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/manage/phrase"
	"github.com/mcprt/mcprt/internal/stores/database"
	"github.com/mcprt/mcprt/internal/text/terminal"
)

func (a *app) auditCommand() *cobra.Command {
	var q auditQuery
	var since, until, day string
	var asTree bool
	cmd := &cobra.Command{
		Use:   "audit [NAME]",
		Short: "Show what was asked of servers, and what was decided",
		Long: `Show what was asked of servers, and what was decided, oldest first. NAME keeps
the entries of that integration or server. Listings that were allowed are left out.
Arguments are recorded only if the config has arguments = true under [audit].

A TIME is local, such as today, yesterday, monday, 24h, 2d, '3 days ago', 14:00,
2026-12-30 or '2026-12-30 14:00'. In a PATTERN, * stands for any text.`,
		Example: `  mcprt audit --on yesterday --tree
  mcprt audit --session k3v9qa2x
  mcprt audit --tool 'github.delete_*' --since monday
  mcprt audit digest --denied --since 24h --json`,
		Args:              takes(0, 1),
		ValidArgsFunction: a.complete(false),
		PreRunE:           a.locate,
		RunE: func(cmd *cobra.Command, args []string) error {
			q.name = strings.Join(args, "")
			if err := cmp.Or(q.check(cmd), q.setPeriod(cmd, since, until, day)); err != nil {
				return err
			}
			return a.audit(cmd.Context(), q, asTree || q.sessions != nil && !cmd.Flags().Changed("tree"))
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&since, "since", "", "show only what happened from this `TIME` on")
	flags.StringVar(&until, "until", "", "show only what happened up to this `TIME`; a day counts whole")
	flags.StringVar(&day, "on", "", "show only this `DAY`, such as yesterday")
	flags.StringArrayVar(&q.sessions, "session", nil, "show the session with this `ID`, as a tree (repeatable)")
	flags.StringArrayVar(&q.identities, "identity", nil, "show only the identities that match this `PATTERN` (repeatable)")
	flags.StringArrayVar(&q.clients, "client", nil, "show only the clients that match this `PATTERN` (repeatable)")
	flags.StringArrayVar(&q.tools, "tool", nil, "show only where TOOL or SERVER.TOOL matches this `PATTERN` (repeatable)")
	flags.BoolVar(&q.denied, "denied", false, "show only what was refused")
	flags.BoolVar(&q.listings, "all", false, "show listings too")
	flags.IntVarP(&q.last, "last", "n", 0, "show only the last `N` entries")
	flags.BoolVar(&asTree, "tree", false, "group the entries by session, script and operation")
	return cmd
}

func (a *app) audit(ctx context.Context, q auditQuery, asTree bool) error {
	c, err := a.target.LoadHome()
	if err != nil {
		return err
	}
	for _, warning := range c.Warnings {
		a.warn(warning)
	}
	files := c.Audit(a.target.Home)
	place := phrase.Path(files.Path)
	if a.stores().DB != nil {
		place = database.Place
	}
	log, out, shown := a.stores().Audit(files), bufio.NewWriterSize(a.out, 64<<10), 0
	tree, table := auditTree{out: out}, auditTable{out: out}
	skipped, hidden, err := q.each(ctx, log, func(e audit.Entry) { // entries are printed as they come, since the log may be long
		switch {
		case a.json:
			item, _ := e.MarshalJSON() // it never fails
			before := ","
			if shown == 0 {
				before = "["
			}
			fmt.Fprint(out, before, terminal.Escape(string(item)))
		case asTree:
			tree.add(e)
		default:
			table.add(e)
		}
		shown++
	})
	tree.flush()
	table.flush()
	_ = out.Flush() // a.out keeps the first error
	switch {
	case shown == 0 && err != nil:
		return fault.Wrap(err, fault.Config, "cannot read the audit log")
	case a.json && shown == 0:
		a.out.text("[]")
	case a.json:
		a.out.text("]")
	}
	switch {
	case err != nil:
		a.json = false // a JSON document has been printed already, and there must be only one
		return fault.Wrap(err, fault.Config, "cannot read the rest of the audit log")
	case skipped > 0:
		a.err.problem("warning", fmt.Sprintf("%s: lines skipped, as damaged or from a later mcprt: %d", place, skipped), "")
	case shown == 0 && !a.json && hidden > 0:
		a.err.line("There are no such entries in " + place + ", apart from listings. --all shows those.")
	case shown == 0 && !a.json:
		a.err.line("There are no such entries in " + place + ".")
	}
	return nil
}

// An auditTable aligns rowsAtOnce rows at a time, since the log may be long.
type auditTable struct {
	out     io.Writer
	columns *tabwriter.Writer // nil until there is a row
	rows    int
}

const rowsAtOnce = 10_000

func (t *auditTable) add(e audit.Entry) {
	const row = "%s\t%s\t%s\t%s\t%s\t%9s\t%s\t%s\n"
	if t.columns == nil {
		t.columns = tabwriter.NewWriter(t.out, 0, 0, 2, ' ', 0)
		fmt.Fprintf(t.columns, row, "TIME", "IDENTITY", "INTEGRATION", "DECISION", "OUTCOME", "TOOK", "SESSION", "REQUEST")
	}
	request := e.Action + " " + auditSubject(e)
	if e.Script != "" {
		request += fmt.Sprintf(" (script %.12s)", e.Script)
	}
	fmt.Fprintf(t.columns, row, e.Time.Local().Format(time.DateTime),
		terminal.Line(e.Identity), terminal.Line(e.Integration), terminal.Line(e.Decision), terminal.Line(e.Outcome),
		e.Duration.Round(100*time.Microsecond), terminal.Line(cmp.Or(e.Session, "-")), terminal.Line(request))
	t.rows++
	if t.rows%rowsAtOnce == 0 {
		t.flush()
	}
}

func (t *auditTable) flush() {
	if t.columns != nil {
		_ = t.columns.Flush() // the command's output keeps the first error
	}
}

// auditSubject names what an entry is about, or is "" for a script's own entry.
func auditSubject(e audit.Entry) string {
	if e.Action == audit.Operation {
		return e.Integration + "." + cmp.Or(e.Operation, e.Tool)
	}
	return strings.TrimSuffix(e.Server+"."+e.Tool, ".")
}
