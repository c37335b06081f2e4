package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/mcprt/mcprt/internal/config"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/manage/phrase"
	"github.com/mcprt/mcprt/internal/stores/database"
)

func (a *app) databaseCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "database status|import|rekey",
		Short: "Look after the PostgreSQL database that replicas share",
		Long: `Look after the PostgreSQL database that database names under [gateway]. It holds
the logins, state, approvals and audit log, in place of the home's files.`,
		Example: `  mcprt database status
  mcprt database import
  mcprt database rekey`,
		Args: func(cmd *cobra.Command, _ []string) error { return misused(cmd, "say status, import or rekey") },
		Run:  func(*cobra.Command, []string) {}, // or cobra would print the help, and succeed
	}
	cmd.AddCommand(
		a.databaseSubcommand("status", "Make or upgrade its tables, and say which keys it needs", a.databaseStatus),
		a.databaseSubcommand("import", "Copy the home's data in, and replace nothing", a.databaseImport),
		a.databaseSubcommand("rekey", "Encrypt everything with the first key, so that the others can go", a.databaseRekey))
	return cmd
}

func (a *app) databaseSubcommand(name, short string, run func(context.Context, *database.DB) error) *cobra.Command {
	return &cobra.Command{
		Use: name, Short: short, Example: "  mcprt database " + name, Args: takes(0, 0), ValidArgsFunction: cobra.NoFileCompletions, PreRunE: a.locate,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if _, err := a.target.LoadHome(); err != nil {
				return err
			} else if a.stores().DB == nil {
				return fault.New(fault.Config, "the config names no database").
					WithFix(fault.Fix{Advice: `set database = "${DATABASE_URL}" and encryption_keys = ["${MCPRT_KEY}"] under [gateway]`})
			}
			return run(cmd.Context(), a.stores().DB)
		},
	}
}

func (a *app) databaseStatus(ctx context.Context, db *database.DB) error {
	keys, err := db.Keys(ctx)
	if err != nil {
		return err
	}
	a.print(map[string]any{"keys": keys}, "The database is ready."+keysText(keys))
	return nil
}

func keysText(keys []database.KeyUse) string {
	uses := map[string]string{
		"encrypts": "encrypts.",
		"needed":   "may still be needed. To replace it, run: mcprt database rekey",
		"retired":  "is no longer needed, and can be removed. Older backups still need it.",
		"unused":   "has encrypted nothing.",
	}
	var text strings.Builder
	for i, key := range keys {
		fmt.Fprintf(&text, "\nKey %d (id %s) %s", i+1, key.ID, uses[key.Use])
	}
	return text.String()
}

func (a *app) databaseRekey(ctx context.Context, db *database.DB) error {
	a.err.working("encrypting")
	rows, err := db.Rekey(ctx)
	a.err.show("")
	if err != nil {
		return err
	}
	keys, err := db.Keys(ctx)
	if err != nil {
		return err
	}
	a.print(map[string]any{"rows": rows, "keys": keys}, "Encrypted "+phrase.Count(rows, "row")+" again."+keysText(keys))
	return nil
}

func (a *app) databaseImport(ctx context.Context, db *database.DB) error {
	home := a.target.Home
	c, err := a.target.LoadHome()
	if err != nil {
		return err
	}
	gateway, err := config.LoadGateway(home, a.target.ConfigFile)
	if err != nil {
		return err
	}
	a.err.working("copying")
	tallies, err := db.Import(ctx, database.Home{Dir: home, GatewayDir: gateway.Directory, Audit: c.Audit(home), SavedTTL: gateway.SavedTTL})
	a.err.show("")
	if err != nil {
		return err
	}
	var text strings.Builder
	for _, t := range tallies {
		fmt.Fprintf(&text, "%s: %d copied, %d skipped\n", t.Kind, t.Copied, t.Skipped)
	}
	a.print(tallies, text.String()+"The files in "+phrase.Path(home)+" are as they were. They are not encrypted, and are no longer used.")
	return nil
}
