package main

import (
	"cmp"
	"context"
	"strings"
	"sync"

	"github.com/spf13/cobra"

	"github.com/mcprt/mcprt/internal/config"
	"github.com/mcprt/mcprt/internal/core"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/guard/pins"
	"github.com/mcprt/mcprt/internal/manage/phrase"
	"github.com/mcprt/mcprt/internal/text/rawjson"
	"github.com/mcprt/mcprt/internal/text/terminal"
)

const pinsClientUsage = "ask the server as the gateway's client of this `NAME`, and leave out other accounts' changes"

func (a *app) diffCommand() *cobra.Command {
	var check bool
	var client string
	cmd := &cobra.Command{
		Use:   "diff [NAME]",
		Short: "Show how servers' tool definitions differ from their pins",
		Long: `Show how servers' tool definitions and instructions differ from their pins, which
were recorded on first use. It asks the server afresh, and spells out invisible
characters. Without NAME it covers every server that has pins.`,
		Example: `  mcprt diff github
  mcprt diff --check --json`,
		Args:              takes(0, 1),
		ValidArgsFunction: a.complete(false),
		PreRunE:           a.locate,
		RunE: func(cmd *cobra.Command, names []string) error {
			return a.withAccount(cmd, client, func(session *core.Session) error { return a.diff(cmd.Context(), session, names, check) })
		},
	}
	cmd.Flags().BoolVar(&check, "check", false, "fail if anything has changed")
	cmd.Flags().StringVar(&client, "client", "", pinsClientUsage)
	return cmd
}

// A comparedServer is an item of what diff prints with --json.
type comparedServer struct {
	*core.Diff
	Problem *fault.Error `json:"problem,omitempty"`
}

// compareAll asks several servers at a time.
func compareAll(ctx context.Context, session *core.Session, names []string) []comparedServer {
	const atOnce = 16 // well below the pool's limit on connections
	all, running := make([]comparedServer, len(names)), make(chan struct{}, atOnce)
	var asking sync.WaitGroup
	for i, name := range names {
		running <- struct{}{}
		asking.Go(func() {
			defer func() { <-running }()
			d, err := session.Diff(ctx, name)
			all[i].Diff = cmp.Or(d, &core.Diff{Server: name, Changes: []pins.Change{}})
			if err != nil {
				all[i].Problem = fault.From(err, fault.Config)
			}
		})
	}
	asking.Wait()
	return all
}

func (a *app) diff(ctx context.Context, session *core.Session, names []string, check bool) error {
	isNamed := len(names) > 0
	if !isNamed {
		names = session.PinnedServers(ctx)
	}
	a.err.working("comparing")
	all := compareAll(ctx, session, names)
	if isNamed && all[0].Problem != nil {
		return all[0].Problem
	}

	var failure *fault.Error
	var texts, changed []string
	for _, server := range all {
		switch {
		case server.Problem != nil:
			a.warn(fault.In(server.Problem, "cannot compare "+server.Server))
			failure = cmp.Or(failure, fault.New(server.Problem.Kind, "not every server could be compared"))
		case len(server.Changes) == 0:
			texts = append(texts, diffText(server.Diff))
		default:
			changed = append(changed, server.Server)
			texts = append(texts, diffText(server.Diff)+forPerson("\nTo pin this, run: mcprt accept "+server.Server+"\n"))
		}
	}
	if check && len(changed) > 0 {
		failure = fault.New(fault.Denied, "the definitions of %s have changed", strings.Join(changed, ", "))
	}
	document, _ := rawjson.Marshal(all) // the definitions are valid JSON
	document = []byte(terminal.Reveal(string(document)))
	switch {
	case a.json && failure != nil:
		failure.Result = document // --json prints this in place of the error
	case a.json:
		a.out.json(document)
	case len(all) == 0:
		a.out.text("No server has pins yet. Each gets them when it is first used.")
	default:
		a.out.text(strings.Join(texts, ""))
	}
	if failure != nil {
		return failure
	}
	return nil
}

func diffText(d *core.Diff) string {
	if len(d.Changes) == 0 {
		return d.Server + ": no changes\n"
	}
	var text strings.Builder
	text.WriteString(d.Server + ": " + pins.Summary(d.Changes, false))
	if d.Mode == pins.Hold {
		text.WriteString("; what is new or changed is withheld")
	}
	text.WriteString("\n")
	for _, change := range d.Changes {
		text.WriteString("\n" + change.Text())
	}
	return text.String()
}

func (a *app) acceptCommand() *cobra.Command {
	var client string
	var inProject bool
	cmd := &cobra.Command{
		Use:   "accept NAME",
		Short: "Review a server's changed tool definitions, and pin them",
		Long: `Review a server's changed tool definitions and instructions, and pin exactly what
is shown. That releases what pin = "hold" withholds, in a running gateway or
daemon too. With --project it also writes the pins to .mcprt/pins/NAME.json, to
be committed: a teammate's first use is then compared with that file.`,
		Example: `  mcprt accept github
  mcprt accept github --project --yes`,
		Args:              takes(1, 1),
		ValidArgsFunction: a.complete(false),
		PreRunE:           a.locate,
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.withAccount(cmd, client, func(session *core.Session) error { return a.accept(cmd.Context(), session, args[0], inProject) })
		},
	}
	cmd.Flags().BoolVarP(&a.yes, "yes", "y", false, "do not ask")
	cmd.Flags().BoolVar(&inProject, "project", false, "also write the pins to the project's folder")
	cmd.Flags().StringVar(&client, "client", "", pinsClientUsage)
	return cmd
}

func (a *app) accept(ctx context.Context, session *core.Session, name string, inProject bool) error {
	if inProject {
		if _, err := a.target.ProjectToChange(); err != nil {
			return err
		}
	}
	d, err := session.Diff(ctx, name)
	if err != nil {
		return err
	}
	outcome := name + " has no changes to accept."
	if len(d.Changes) > 0 {
		for line := range strings.Lines(diffText(d)) {
			a.err.line(strings.TrimSuffix(line, "\n"))
		}
		if err := a.confirmInPerson(ctx, "Accept it?"); err != nil {
			return err
		}
		if err := session.Accept(ctx, d, session.UserName()); err != nil {
			return err
		}
		outcome = "Accepted for " + name + ": " + pins.Summary(d.Changes, false) + "."
	}
	var path string
	if inProject {
		path, err = a.writePins(ctx, d)
		if err != nil {
			return err
		}
		outcome += "\nWrote its pins to " + phrase.Path(path) + ". Review that file, and commit it."
	}
	a.print(struct {
		*core.Diff
		File string `json:"file,omitempty"`
	}{d, path}, outcome)
	return nil
}

func (a *app) writePins(ctx context.Context, d *core.Diff) (path string, _ error) {
	data, err := d.ProjectFile(ctx)
	if err != nil {
		return "", err
	}
	err = a.target.Edit(ctx, func(config.Folder) (err error) { // for the lock
		path, err = a.target.Now().WritePins(d.Server, data)
		return err
	})
	return path, err
}

// forgetPins deletes the pins of a server that has been removed, so that another can take its name.
func (a *app) forgetPins(ctx context.Context, folder config.Folder, name string) {
	if err := pins.Forget(ctx, a.stores().State, folder, name); err != nil {
		a.warn(fault.Wrap(err, fault.Config, "the pinned definitions of "+name+" are still stored"))
	}
}
