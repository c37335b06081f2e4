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
	log, shown := c.Audit(a.target.Home), &auditListing{out: bufio.NewWriterSize(a.out, 64<<10), json: a.json}
	skipped, err := q.each(ctx, log, shown.add)
	if err != nil && shown.count == 0 {
		return fault.Wrap(err, fault.Config, "cannot read the audit log")
	}
	shown.end()
	switch {
	case err != nil:
		a.json = false // a JSON document has been printed already, and there must be only one
		return fault.Wrap(err, fault.Config, "cannot read the rest of the audit log")
	case skipped > 0:
		a.err.problem("warning", fmt.Sprintf("%s: lines skipped, as damaged or from a later mcprt: %d", log.Path, skipped), "")
	case shown.count == 0 && !a.json:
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

// An auditListing prints entries as they come, since the log may be long.
type auditListing struct {
	out   *bufio.Writer // its output keeps the first error
	json  bool
	count int
}

func (l *auditListing) add(e audit.Entry) {
	const columns = "%-19s  %-10s  %-12s  %-8s  %-15s  %9s  %s\n"
	switch l.count++; {
	case l.json && l.count == 1:
		fmt.Fprint(l.out, "[")
	case l.json:
		fmt.Fprint(l.out, ",")
	case l.count == 1:
		fmt.Fprintf(l.out, columns, "TIME", "IDENTITY", "INTEGRATION", "DECISION", "OUTCOME", "TOOK", "REQUEST")
	}
	if l.json {
		line, _ := e.MarshalJSON() // it never fails
		fmt.Fprint(l.out, terminal.Escape(string(line)))
		return
	}
	request := e.Action + " " + strings.TrimSuffix(e.Server+"."+e.Tool, ".")
	if e.Script != "" {
		request += fmt.Sprintf(" (script %.12s)", e.Script)
	}
	fmt.Fprint(l.out, terminal.Escape(fmt.Sprintf(columns, e.Time.Local().Format(time.DateTime),
		terminal.Line(e.Identity), terminal.Line(e.Integration), terminal.Line(e.Decision), terminal.Line(e.Outcome),
		e.Duration.Round(100*time.Microsecond), terminal.Line(request))))
}

func (l *auditListing) end() {
	if l.json && l.count == 0 {
		fmt.Fprint(l.out, "[")
	}
	if l.json {
		fmt.Fprintln(l.out, "]")
	}
	_ = l.out.Flush()
}
