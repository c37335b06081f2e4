package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/mcprt/mcprt/internal/core"
	"github.com/mcprt/mcprt/internal/daemon"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/manage/phrase"
)

const (
	idleVariable = "MCPRT_DAEMON_IDLE_TIMEOUT"
	defaultIdle  = "30m"
)

func (a *app) daemonCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "daemon start|stop|status",
		Short: "Keep connections open between calls",
		Long: `Keep connections open between calls. While the daemon runs, calls go through it:
they are quicker, and a stdio server keeps its state. A server with
keep_alive = true starts it on demand.`,
		Example: `  mcprt daemon start --idle-timeout 8h
  mcprt daemon status
  mcprt daemon stop`,
		Args: func(cmd *cobra.Command, _ []string) error { return misused(cmd, "say start, stop or status") },
		Run:  func(*cobra.Command, []string) {}, // or cobra would print the help, and succeed
	}
	var idle string
	var foreground bool
	start := a.daemonSubcommand("start", "Start the daemon, unless it is running", func(ctx context.Context, folder daemon.Folder) error {
		timeout, err := idleTimeout(idle)
		if err != nil {
			return err
		}
		if !foreground {
			return a.daemonStart(ctx, folder, idle, timeout)
		}
		a.limitHeap()
		return folder.Serve(ctx, daemon.Options{IdleTimeout: timeout, ServersDir: a.options().ServersDir, DemoCommand: demoCommand(), Jobs: jobs})
	})
	start.Flags().StringVar(&idle, "idle-timeout", "", "exit after this `TIME` without a call (default $"+idleVariable+", or "+defaultIdle+")")
	start.Flags().BoolVar(&foreground, "foreground", false, "do not detach, as for a service manager")
	cmd.AddCommand(start,
		a.daemonSubcommand("stop", "Let calls finish, then stop the daemon and its servers", a.daemonStop),
		a.daemonSubcommand("status", "Say whether the daemon is running, and which servers it keeps", a.daemonStatus))
	return cmd
}

func (a *app) daemonSubcommand(name, short string, run func(context.Context, daemon.Folder) error) *cobra.Command {
	return &cobra.Command{
		Use: name, Short: short, Example: "  mcprt daemon " + name, Args: takes(0, 0), ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			folder, err := daemonFolder()
			if err != nil {
				return err
			}
			return run(cmd.Context(), folder)
		},
	}
}

func daemonFolder() (daemon.Folder, error) {
	home, err := homeDir()
	return daemon.In(home), err
}

// idleTimeout reads --idle-timeout, which is "" if it was not given.
func idleTimeout(flag string) (time.Duration, error) {
	source, text := "--idle-timeout", flag
	if flag == "" {
		source, text = idleVariable, cmp.Or(os.Getenv(idleVariable), defaultIdle)
	}
	timeout, err := time.ParseDuration(text)
	if err != nil || timeout < time.Second {
		return 0, fault.New(fault.Usage, "%s: %q is not a time of a second or more", source, text).WithHint("write one such as 90s, 30m or 8h")
	}
	return timeout, nil
}

// startDaemon is [daemon.Folder.Start] for this program.
func startDaemon(ctx context.Context, folder daemon.Folder, idle string) (_ *daemon.Conn, started bool, _ error) {
	timeout, err := idleTimeout(idle)
	if err != nil {
		return nil, false, err
	}
	self, err := os.Executable()
	if err != nil {
		return nil, false, fault.New(fault.Config, "cannot find this program, to start the daemon: %w", err)
	}
	return folder.Start(ctx, []string{self, "daemon", "start", "--foreground", "--json", "--idle-timeout", timeout.String()})
}

func (a *app) daemonStart(ctx context.Context, folder daemon.Folder, idle string, timeout time.Duration) error {
	started := false
	conn, err := folder.Dial(ctx)
	if err == nil && conn.Stopping {
		conn.Close()
		err = daemon.ErrAbsent
	}
	if errors.Is(err, daemon.ErrAbsent) {
		conn, started, err = startDaemon(ctx, folder, idle)
	}
	if err != nil {
		return err
	}
	defer conn.Close()
	if err := conn.Usable(); err != nil {
		return err
	}
	if idle != "" && conn.IdleTimeout != timeout.String() {
		a.err.problem("warning", "the daemon keeps the idle timeout that it was started with", "to change it, first run: mcprt daemon stop")
	}
	if started {
		a.printDaemon(ctx, "Started the daemon", folder, conn)
	} else {
		a.printDaemon(ctx, "The daemon is running already", folder, conn)
	}
	return nil
}

func (a *app) daemonStop(ctx context.Context, folder daemon.Folder) error {
	conn, err := folder.Dial(ctx)
	if err == nil {
		defer conn.Close()
		if conn.Calls > 0 {
			a.err.working("waiting for calls to finish")
		}
		err = conn.Stop(ctx)
	}
	switch {
	case err == nil:
		a.print(map[string]bool{"stopped": true}, "Stopped the daemon.")
	case errors.Is(err, daemon.ErrAbsent):
		a.print(map[string]bool{"stopped": false}, "The daemon is not running.")
	default:
		return err
	}
	return nil
}

func (a *app) daemonStatus(ctx context.Context, folder daemon.Folder) error {
	conn, err := folder.Dial(ctx)
	switch {
	case err == nil:
		defer conn.Close()
		a.printDaemon(ctx, "The daemon is running", folder, conn)
	case errors.Is(err, daemon.ErrAbsent):
		a.print(map[string]bool{"running": false}, "The daemon is not running.")
	default:
		return err
	}
	return nil
}

func (a *app) printDaemon(ctx context.Context, headline string, folder daemon.Folder, conn *daemon.Conn) {
	problem, _ := errors.AsType[*fault.Error](conn.Usable())
	if conn.Stopping {
		problem = fault.New(fault.Transport, "the daemon is stopping").WithHint("to wait for that, run: mcprt daemon stop")
	}
	kept := conn.Connections(ctx)
	if a.json {
		a.out.encode(struct {
			Running bool `json:"running"`
			daemon.Status
			Servers []core.Connection `json:"servers"`
			Log     string            `json:"log"`
			Problem *fault.Error      `json:"problem,omitempty"`
		}{true, conn.Status, kept, folder.Log(), problem})
		return
	}
	a.out.printf("%s: process %d, version %s, since %s.\n", headline, conn.PID, conn.Version, conn.Started.Local().Format(time.DateTime))
	a.out.printf("Calls under way: %d. It exits after %s without one.\nIts log: %s\n", conn.Calls, conn.IdleTimeout, phrase.ShortPath(folder.Log()))
	if len(kept) > 0 {
		a.out.text("It keeps:")
	}
	for _, c := range kept {
		what := "a connection"
		if c.PID != 0 {
			what = fmt.Sprintf("process %d in %s", c.PID, phrase.Path(c.Dir))
		}
		a.out.printf("  %s: %s, idle for %s\n", c.Server, what, time.Since(c.Used).Round(time.Second))
	}
	if problem != nil {
		a.out.printf("Calls from here do not use it: %s; %s\n", problem.Message, problem.Hint())
	}
}
