package main

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/mcprt/mcprt/internal/config"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/gateway"
	"github.com/mcprt/mcprt/internal/text/terminal"
)

func (a *app) clientCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "client",
		Short:   "Give programs tokens for the gateway, and list or revoke tokens",
		Example: "  mcprt client add ci\n  mcprt client list",
		Args:    unknownCommand,
		RunE:    func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(a.clientAddCommand(), &cobra.Command{
		Use:     "list",
		Short:   "List the gateway's clients, and people's personal tokens",
		Example: "  mcprt client list",
		Args:    takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			return a.withGateway(func(g *gateway.Gateway) error { return a.listClients(cmd.Context(), g) })
		},
	}, &cobra.Command{
		Use:   "remove NAME",
		Short: "Remove a client, or revoke personal tokens",
		Long: `Remove a client and its logins. NAME may also be a personal token's name as client
list shows it, or the part before the slash for all of that person's tokens.
Every replica ends their sessions and calls within seconds.`,
		Example: "  mcprt client remove ci",
		Args:    takes(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.withGateway(func(g *gateway.Gateway) (err error) {
				if strings.Contains(args[0], ":") {
					err = revokePersonal(cmd.Context(), g, args[0])
				} else {
					err = g.RemoveClient(cmd.Context(), args[0])
				}
				if err == nil {
					a.print(map[string]string{"removed": args[0]}, "Removed "+args[0]+".")
				}
				return err
			})
		},
	})
	return cmd
}

func (a *app) clientAddCommand() *cobra.Command {
	var groups []string
	cmd := &cobra.Command{
		Use:   "add NAME",
		Short: "Add a client, and print its token once",
		Long: `Add a client, and print its token once. It works at once, on every replica. The client
may use what its groups allow. If the gateway has no groups and no issuer, it may use everything.`,
		Example: "  mcprt client add ci\n  mcprt client add nightly --group eng",
		Args:    takes(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := config.CheckName(args[0]); err != nil {
				return misused(cmd, err.Error())
			}
			return a.withGateway(func(g *gateway.Gateway) error {
				token, err := g.AddClient(cmd.Context(), args[0], groups)
				if err != nil {
					return err
				}
				a.print(map[string]string{"name": args[0], "token": token}, token)
				if !a.json && len(groups) == 0 {
					a.err.line("Added " + args[0] + ", which may use every integration. Its token is not shown again.")
				} else if !a.json {
					a.err.line("Added " + args[0] + ". Its token is not shown again.")
				}
				return nil
			})
		},
	}
	cmd.Flags().StringArrayVar(&groups, "group", nil, "give it the rights of this `GROUP` of [gateway.groups]; may be repeated")
	return cmd
}

// withGateway opens the gateway's stores, and serves nothing.
func (a *app) withGateway(use func(*gateway.Gateway) error) error {
	g, err := gateway.Open(gateway.Options{Core: a.options()})
	if err != nil {
		return err
	}
	defer a.close(g)
	return use(g)
}

// A tokenRow is one line of client list.
type tokenRow struct {
	Name    string    `json:"name"`
	Kind    string    `json:"kind"` // config, added or personal
	Groups  []string  `json:"groups,omitempty"`
	Person  string    `json:"person,omitempty"`
	Label   string    `json:"label,omitempty"`
	Created time.Time `json:"created,omitzero"`
	Expires time.Time `json:"expires,omitzero"`
}

func (a *app) listClients(ctx context.Context, g *gateway.Gateway) error {
	clients, err := g.Callers().Clients(ctx)
	if err != nil {
		return err
	}
	holders, err := g.Callers().Holders(ctx)
	if err != nil {
		return err
	}
	rows := []tokenRow{}
	for _, name := range slices.Sorted(maps.Keys(g.Settings().Clients)) {
		rows = append(rows, tokenRow{Name: name, Kind: "config"})
	}
	for _, c := range clients {
		rows = append(rows, tokenRow{Name: c.Name, Kind: "added", Groups: c.Groups, Created: c.Created})
	}
	for _, h := range holders {
		for _, t := range h.Tokens {
			rows = append(rows, tokenRow{h.Account().Key + "/" + t.ID, "personal", h.Groups, h.Name, t.Label, t.Created, t.Expires})
		}
	}
	if len(rows) == 0 && !a.json {
		a.err.line("The gateway has no clients. To add one, run: mcprt client add NAME")
		return nil
	}
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "NAME\tKIND\tGROUPS\tEXPIRES\tOWNER")
	for _, row := range rows {
		expires, owner := "never", "-"
		if row.Kind == "personal" {
			expires, owner = row.Expires.Local().Format(time.DateOnly), terminal.Line(row.Person+" ("+row.Label+")")
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\n", row.Name, row.Kind, cmp.Or(terminal.Line(strings.Join(row.Groups, ", ")), "-"), expires, owner)
	}
	_ = table.Flush() // a Builder cannot fail
	a.print(rows, text.String())
	return nil
}

// revokePersonal revokes the token ACCOUNT/ID, or all the tokens of ACCOUNT.
func revokePersonal(ctx context.Context, g *gateway.Gateway, name string) error {
	holders, err := g.Callers().Holders(ctx)
	if err != nil {
		return err
	}
	err = fault.New(fault.NotFound, "there is no personal token %q", name).WithCommand("to see them, ", "client list", "")
	for _, h := range holders {
		for _, t := range h.Tokens {
			if account := h.Account().Key; name == account || name == account+"/"+t.ID {
				if err = g.Callers().RevokeToken(ctx, h.ID, t.ID); err != nil {
					return err
				}
			}
		}
	}
	return err
}
