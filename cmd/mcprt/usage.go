package main

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/rules"
	"github.com/mcprt/mcprt/internal/text/spell"
	"github.com/mcprt/mcprt/policies"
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

// toolPatterns turns the values of --allow or --deny into the patterns of a restriction. Each
// value holds NAME.PATTERN or NAME__PATTERN, or several of them with commas between.
//
// With --allow, NAME alone means all the integration's tools. With --deny it is refused: if the
// user meant a tool's name, the denial would silently match nothing.
func toolPatterns(flag string, values []string) (patterns []string, _ error) {
	for _, value := range values {
		for text := range strings.SplitSeq(value, ",") {
			pattern := strings.TrimSpace(text)
			switch name, tool, dotted := strings.Cut(pattern, "."); {
			case strings.Contains(name, "__"), name == "", !dotted && name[0] == '*':
			case dotted:
				pattern = name + "__" + tool
			case flag == "allow":
				pattern += "__*"
			}
			_, err := rules.Restrictions{}.With(policies.Restriction{Allow: []string{pattern}})
			if err != nil || strings.HasSuffix(pattern, "__") {
				return nil, fault.New(fault.Usage, "--%s %q is not an integration and a pattern", flag, text).
					WithHint("write one such as 'linear.list_*', 'linear__list_*' or '*.delete_*'")
			}
			patterns = append(patterns, pattern)
		}
	}
	return patterns, nil
}

// warnOfUnknownNames points out the patterns whose integration does not exist. That is
// no error, since the integration may be added later.
func (a *app) warnOfUnknownNames(ctx context.Context, flag string, patterns []string) {
	if len(patterns) == 0 {
		return
	}
	names, err := a.integrationNames(ctx)
	if err != nil { // the gateway reports what is wrong with the config
		return
	}
	for _, pattern := range patterns {
		name, _, _ := strings.Cut(pattern, "__")
		known := slices.ContainsFunc(names, func(name string) bool { return strings.HasPrefix(pattern, name+"__") })
		if !known && !strings.ContainsAny(name, "*?[") {
			a.warn(fault.New(fault.NotFound, "--%s names %q, which is not an integration", flag, name).
				WithHint("%s", spell.Hint(name, names, "to see them all, run: mcprt list")))
		}
	}
}
