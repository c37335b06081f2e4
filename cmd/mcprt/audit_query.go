package main

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/mcprt/mcprt/internal/audit"
	"github.com/mcprt/mcprt/internal/config"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/rules"
)

// An auditQuery selects entries of the audit log. A field that is zero selects all, apart from listings.
type auditQuery struct {
	name                                 string
	identities, sessions, clients, tools []string
	denied, listings                     bool
	// since is the first moment that is selected, and before is the first that no longer is.
	since, before time.Time
	last          int
}

func (q *auditQuery) check(cmd *cobra.Command) error {
	if cmd.Flags().Changed("last") && q.last < 1 {
		return misused(cmd, "--last must be above zero")
	}
	for _, pattern := range slices.Concat(q.identities, q.sessions, q.clients, q.tools) {
		if pattern == "" {
			return misused(cmd, "a pattern is empty")
		} else if err := rules.CheckPattern(pattern); err != nil {
			return fault.New(fault.Usage, "%w", err).WithFix(fault.From(err, fault.Usage).Fix)
		}
	}
	return nil
}

// setPeriod reads the values of --since, --until and --on.
func (q *auditQuery) setPeriod(cmd *cobra.Command, since, until, day string) error {
	given, now := cmd.Flags().Changed, time.Now()
	if given("on") && (given("since") || given("until")) {
		return misused(cmd, "--on takes the place of --since and --until")
	}
	for _, flag := range [][2]string{{"since", since}, {"until", until}, {"on", day}} {
		if !given(flag[0]) {
			continue
		}
		p, ok := parsePeriod(flag[1], now)
		if !ok {
			return fault.New(fault.Usage, "--%s: %q is not a time", flag[0], flag[1]).
				WithHint("write it like yesterday, monday, 24h, '3 days ago', 14:00, 2026-12-30 or '2026-12-30 14:00'")
		}
		switch flag[0] {
		case "since":
			q.since = p.start
		case "until":
			q.before = p.end
		default:
			p = dayOf(p.start)
			q.since, q.before = p.start, p.end
		}
	}
	if given("since") && given("until") && !q.since.Before(q.before) {
		return misused(cmd, "--since is later than --until")
	}
	return nil
}

// each visits the entries that the query selects. It counts the lines that it could not read, and the listings that it left out.
func (q *auditQuery) each(ctx context.Context, log audit.Reader, visit func(audit.Entry)) (skipped, hidden int, err error) {
	keep := func(e audit.Entry) bool {
		switch {
		case !q.matches(e):
			return false
		case !q.listings && e.IsListing() && e.Decision != audit.Denied:
			hidden++
			return false
		}
		return true
	}
	skipped, err = log.Select(ctx, audit.Query{
		Accounts: q.accounts(), Sessions: exactNames(q.sessions), Since: q.since, Before: q.before, Keep: keep, Last: q.last,
	}, visit)
	return skipped, hidden, err
}

// accounts returns the accounts that the identities name, or nil if any of them may be a person's name.
func (q *auditQuery) accounts() (accounts []string) {
	for _, identity := range exactNames(q.identities) {
		if !strings.HasPrefix(identity, audit.PersonPrefix) {
			return nil
		}
		accounts = append(accounts, audit.AccountOf(identity))
	}
	return accounts
}

// exactNames returns the patterns if each matches only itself, and otherwise nil.
func exactNames(patterns []string) []string {
	if strings.ContainsAny(strings.Join(patterns, ""), `*?[\`) {
		return nil
	}
	return patterns
}

func (q *auditQuery) matches(e audit.Entry) bool {
	return (q.name == "" || q.name == e.Integration || q.name == e.Server) &&
		(!q.denied || e.Decision == audit.Denied) &&
		q.selectsIdentity(e.Identity) && selects(q.sessions, e.Session) && selects(q.clients, e.Client) &&
		(q.tools == nil || q.selectsTool(e.Server, e.Tool) || q.selectsTool(e.Integration, e.Tool) || q.selectsTool(e.Integration, e.Operation))
}

// selectsIdentity finds a gateway's person by their account or their name too.
func (q *auditQuery) selectsIdentity(identity string) bool {
	account, name := config.SplitIdentity(identity)
	return selects(q.identities, identity) || selects(q.identities, account) || selects(q.identities, name)
}

func (q *auditQuery) selectsTool(owner, tool string) bool {
	return tool != "" && (selects(q.tools, tool) || selects(q.tools, owner+"."+tool))
}

// selects is true if there are no patterns. A name that is given exactly matches too, since DOMAIN\user is no pattern for itself.
func selects(patterns []string, name string) bool {
	return patterns == nil || name != "" && (slices.Contains(patterns, name) || rules.Match(patterns, name))
}
