package main

import (
	"bufio"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/mcprt/mcprt/internal/audit"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/manage/phrase"
	"github.com/mcprt/mcprt/internal/text/terminal"
)

// An auditQuery selects entries of the audit log.
type auditQuery struct {
	name   string
	denied bool
	since  time.Duration
	last   int
}

func (a *app) auditCommand() *cobra.Command {
	var q auditQuery
	cmd := &cobra.Command{
		Use:   "audit [NAME]",
		Short: "Show what was asked of servers, and what was decided",
		Long: `Show what was asked of servers, and what was decided, oldest first. NAME keeps
the entries of that integration or server. Argument values are never recorded.`,
		Example: `  mcprt audit --last 20
  mcprt audit digest --denied --since 24h --json`,
		Args:              takes(0, 1),
		ValidArgsFunction: a.complete(false),
		PreRunE:           a.locate,
		RunE: func(cmd *cobra.Command, args []string) error {
			if cmd.Flags().Changed("last") && q.last < 1 || cmd.Flags().Changed("since") && q.since <= 0 {
				return misused(cmd, "--last and --since must be above zero")
			}
			q.name = strings.Join(args, "")
			return a.audit(cmd.Context(), q)
		},
	}
	cmd.Flags().BoolVar(&q.denied, "denied", false, "show only what was refused")
	cmd.Flags().DurationVar(&q.since, "since", 0, "show only the last `TIME`, such as 30m or 24h")
	cmd.Flags().IntVarP(&q.last, "last", "n", 0, "show only the last `N` entries")
	return cmd
}

func (a *app) audit(ctx context.Context, q auditQuery) error {
	c, err := a.target.LoadHome()
	if err != nil {
		return err
	}
	for _, warning := range c.Warnings {
		a.warn(warning)
	}
	log, out, shown := c.Audit(a.target.Home), bufio.NewWriterSize(a.out, 64<<10), 0
	skipped, err := q.each(ctx, log, func(e audit.Entry) { // entries are printed as they come, since the log may be long
		fmt.Fprint(out, terminal.Escape(a.auditText(e, shown == 0)))
		shown++
	})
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
		a.err.problem("warning", fmt.Sprintf("%s: lines skipped, as damaged or from a later mcprt: %d", log.Path, skipped), "")
	case shown == 0 && !a.json:
		a.err.line("There are no such entries in " + phrase.Path(log.Path) + ".")
	}
	return nil
}

// each visits the entries that match the query, and counts the lines that it could not read.
func (q auditQuery) each(ctx context.Context, log audit.Settings, visit func(audit.Entry)) (skipped int, err error) {
	var held []audit.Entry
	now := time.Now()
	skipped, err = log.Each(ctx, func(e audit.Entry) {
		switch {
		case q.name != "" && q.name != e.Integration && q.name != e.Server:
		case q.denied && e.Decision != audit.Denied:
		case q.since > 0 && now.Sub(e.Time) > q.since:
		case q.last > 0:
			held = append(held[max(0, len(held)-q.last+1):], e)
		default:
			visit(e)
		}
	})
	for _, e := range held {
		visit(e)
	}
	return skipped, err
}

// auditText returns an entry as a row of the table, or with --json as an item of the array.
// The first entry also opens the table or the array.
func (a *app) auditText(e audit.Entry, first bool) string {
	if a.json {
		item, _ := e.MarshalJSON() // it never fails
		if first {
			return "[" + string(item)
		}
		return "," + string(item)
	}
	request := e.Action + " " + strings.TrimSuffix(e.Server+"."+e.Tool, ".")
	if e.Script != "" {
		request += fmt.Sprintf(" (script %.12s)", e.Script)
	}
	const columns = "%-19s  %-10s  %-12s  %-8s  %-15s  %9s  %s\n"
	row := fmt.Sprintf(columns, e.Time.Local().Format(time.DateTime),
		terminal.Line(e.Identity), terminal.Line(e.Integration), terminal.Line(e.Decision), terminal.Line(e.Outcome),
		e.Duration.Round(100*time.Microsecond), terminal.Line(request))
	if first {
		return fmt.Sprintf(columns, "TIME", "IDENTITY", "INTEGRATION", "DECISION", "OUTCOME", "TOOK", "REQUEST") + row
	}
	return row
}
