package main

import (
	"log/slog"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/mcprt/mcprt/internal/core"
	"github.com/mcprt/mcprt/internal/guests/skilldoc"
	"github.com/mcprt/mcprt/internal/pipe"
	"github.com/mcprt/mcprt/internal/python"
)

// This file has the command that the Python package runs, and what an export tells that package.

func (a *app) pipeCommand() *cobra.Command {
	return &cobra.Command{
		Use: "pipe", Short: "Serve the Python package over stdio", Hidden: true, Args: takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			// If Python is killed, a write to it must not end mcprt before a refreshed token is saved.
			signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
			level := slog.LevelInfo
			if a.verbose {
				level = slog.LevelDebug
			}
			out := pipe.Greet(os.Stdout)
			a.err.json = slog.New(slog.NewJSONHandler(out, &slog.HandlerOptions{Level: level, ReplaceAttr: logAttr}))
			a.warn(pipe.Serve(cmd.Context(), os.Stdin, out, a.options()))
			return nil
		},
	}
}

func pythonModules(integrations []core.Integration) python.Modules {
	var names []string
	for _, in := range integrations {
		names = append(names, in.Name)
	}
	return python.NameModules(names)
}

// pythonOrigin says how the modules in dir reach the servers that this command has.
func (a *app) pythonOrigin(dir string) (origin python.Origin) {
	places := a.target.Places
	origin.Binary, _ = os.Executable() // without it, Python looks on the PATH
	if places.Home != filepath.Join(places.UserHome, ".mcprt") {
		origin.Home = places.Home
	}
	if a.target.ConfigFile != "" {
		origin.Config, _ = filepath.Abs(a.target.ConfigFile) // the session has read it
	}
	if places.Project != "" {
		origin.Project = skilldoc.PathFrom(dir, filepath.Dir(places.Project))
	}
	return origin
}
