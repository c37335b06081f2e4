package main

import (
	"bufio"
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/mcprt/mcprt/internal/config"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/project"
	"github.com/mcprt/mcprt/internal/terminal"
)

func (a *app) trustCommand() *cobra.Command {
	var yes, revoke bool
	cmd := &cobra.Command{
		Use:   "trust",
		Short: "Review this project's .mcprt folder, and allow it to be used",
		Long: `Review this project's .mcprt folder, and allow it to be used. Its config can
run programs and send your variables to servers, so it is ignored until you
trust it, and again whenever it changes.`,
		Example: `  mcprt trust
  mcprt trust --revoke`,
		Args:              takes(0, 0),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              func(cmd *cobra.Command, _ []string) error { return a.trust(cmd.Context(), yes, revoke) },
	}
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask")
	cmd.Flags().BoolVar(&revoke, "revoke", false, "stop trusting the project")
	return cmd
}

func (a *app) trust(ctx context.Context, yes, revoke bool) error {
	places, err := project.Locate("", "")
	if err != nil {
		return err
	}
	if places.Project == "" {
		return fault.New(fault.NotFound, "there is no project here: no .mcprt folder in %s or above it", places.WorkDir).
			WithHint("to start one, run: mcprt add NAME URL --project")
	}
	record, outcome := func(config.Folder) error { return project.Distrust(places.Home, places.Project) }, "No longer trusting"
	if !revoke {
		// What is recorded is what was shown, whatever changes in the meantime.
		snapshot, err := project.Scan(places.Project)
		if err != nil {
			return err
		}
		if err := a.review(snapshot); err != nil {
			return err
		}
		if !yes {
			if err := a.confirm(ctx, "Trust it?"); err != nil {
				return err
			}
		}
		record, outcome = func(config.Folder) error { return project.Trust(places.Home, snapshot) }, "Trusted"
	}
	if err := edit(ctx, false, record); err != nil {
		return err
	}
	if a.json {
		a.out.encode(struct {
			Project string `json:"project"`
			Trusted bool   `json:"trusted"`
		}{places.Project, !revoke})
	} else {
		a.out.printf("%s %s.\n", outcome, terminal.Line(places.Project))
	}
	return nil
}

// review shows all that trusting the project would let it do.
func (a *app) review(snapshot *project.Snapshot) error {
	folder := snapshot.Folder()
	c, err := config.Load(builtinServers(), []config.Folder{folder}, "")
	if err != nil {
		return err
	}
	a.err.line("The project in " + terminal.Line(folder.Dir) + " has:")
	for _, name := range snapshot.Files() {
		a.err.line("  file " + terminal.Quote(name))
	}
	for _, name := range slices.Sorted(maps.Keys(c.Servers)) {
		if server := c.Servers[name]; server.Scope == config.Project {
			a.err.line("  server " + terminal.Quote(name) + "\n    " + strings.Join(serverFacts(server), "\n    "))
		}
	}
	for _, name := range slices.Sorted(slices.Values(c.IntegrationNames())) {
		for _, permission := range c.Integration(config.Project, name).Grant.Permissions() {
			a.err.line("  grant to " + terminal.Quote(name) + ": " + permissionText(permission))
		}
	}
	return nil
}

func serverFacts(s *config.Server) []string {
	var facts []string
	add := func(label string, words ...string) {
		if words[0] != "" {
			facts = append(facts, label+" "+quoteAll(words))
		}
	}
	if s.Err != nil {
		return []string{"unusable: " + terminal.Line(s.Err.Error())}
	}
	add("connects to", s.URL)
	add("sends it the token in", s.BearerTokenEnv)
	for _, name := range slices.Sorted(maps.Keys(s.Headers)) {
		add("sends it the header", name+": "+s.Headers[name])
	}
	add("runs, without a sandbox:", append([]string{s.Command}, s.Args...)...)
	if s.Cwd != "." {
		add("in the folder", s.Cwd)
	}
	for _, name := range slices.Sorted(maps.Keys(s.Env)) {
		add("with", name+"="+s.Env[name])
	}
	return facts
}

func quoteAll(words []string) string {
	var quoted []string
	for _, word := range words {
		quoted = append(quoted, terminal.Quote(word))
	}
	return strings.Join(quoted, " ")
}

// confirm returns nil if the user answers yes. Without a terminal it does not wait.
func (a *app) confirm(ctx context.Context, question string) error {
	if !isTerminal(os.Stdin) || !isTerminal(os.Stderr) {
		return fault.New(fault.Usage, "there is no terminal to ask on, so nothing was changed").WithHint("to agree, add --yes")
	}
	fmt.Fprint(os.Stderr, question, " [y/N] ")
	answer, _ := interruptibly(ctx, func() (string, error) { return bufio.NewReader(os.Stdin).ReadString('\n') })
	if !strings.HasSuffix(answer, "\n") {
		a.err.line("")
	}
	switch answer = strings.ToLower(strings.TrimSpace(answer)); {
	case ctx.Err() != nil:
		return fault.Interrupted(ctx)
	case answer != "y" && answer != "yes":
		return fault.New(fault.Denied, "you said no, so nothing was changed")
	}
	return nil
}
