package main

import (
	"errors"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/text/spell"
)

func unknownCommand(root *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	var names []string
	for _, cmd := range root.Commands() {
		if !cmd.Hidden {
			names = append(names, cmd.Name())
		}
	}
	hint := spell.Hint(args[0], names, "run: "+root.CommandPath()+" --help")
	if args[0] == "uninstall" { // the nearest name would be install
		hint = "to uninstall a skill, delete it from the skills folder, and run mcprt revoke NAME; for a server, run: mcprt remove NAME"
	}
	return fault.New(fault.Usage, "unknown command %q", args[0]).WithHint("%s", hint)
}

// knownTopic refuses help on a command that does not exist.
func knownTopic(help *cobra.Command, args []string) error {
	if topic, _, _ := help.Root().Find(args); topic == help.Root() {
		return unknownCommand(topic, args)
	}
	return nil
}

// takes accepts between least and most arguments; most is -1 for no limit.
func takes(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		switch {
		case len(args) < least:
			return misused(cmd, "too few arguments")
		case most >= 0 && len(args) > most:
			return misused(cmd, "too many arguments")
		case len(args) > 0 && args[0] == "": // as a path, it would be the current folder
			return misused(cmd, "the first argument is empty")
		}
		return nil
	}
}

func misused(cmd *cobra.Command, problem string) error {
	return fault.New(fault.Usage, "%s", problem).WithHint("usage: %s %s", cmd.Parent().CommandPath(), cmd.Use)
}

// checkFlags refuses the flags that would silently do nothing. An empty value most often comes
// from a variable that is not set.
func (a *app) checkFlags(cmd *cobra.Command, _ []string) (err error) {
	if a.configs > 1 {
		return fault.New(fault.Usage, "--config is given more than once").WithHint("put the entries in one file")
	}
	if a.render && a.json {
		return fault.New(fault.Usage, "--render and --json cannot be combined").
			WithHint("use --render for what a model would get, or --json for the whole result")
	}
	cmd.Flags().Visit(func(flag *pflag.Flag) {
		if flag.Value.Type() == "string" && flag.Value.String() == "" || flag.Name == "config" && a.target.ConfigFile == "" {
			err = fault.New(fault.Usage, "--%s is empty", flag.Name).WithHint("give it a value, or leave it out")
		}
	})
	return err
}

// hintAtUnknownFlags is for a command whose unknown flags are most likely meant for something else.
func hintAtUnknownFlags(cmd *cobra.Command, hint string) {
	cmd.SetFlagErrorFunc(func(_ *cobra.Command, err error) error {
		if _, unknown := errors.AsType[*pflag.NotExistError](err); unknown {
			return fault.From(err, fault.Usage).WithHint("%s; for the flags, run: %s --help", hint, cmd.CommandPath())
		}
		return err
	})
}
