package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/mcprt/mcprt/internal/core"
	"github.com/mcprt/mcprt/internal/daemon"
	"github.com/mcprt/mcprt/internal/render"
	"github.com/mcprt/mcprt/internal/schema"
	"github.com/mcprt/mcprt/internal/text/rawjson"
	"github.com/mcprt/mcprt/internal/text/terminal"
)

// This file has the commands for a server's resources and prompts.

func (a *app) resourcesCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "resources NAME",
		Short:             "List an integration's resources, and then its templates",
		Example:           "  mcprt resources demo",
		Args:              takes(1, 1),
		ValidArgsFunction: a.complete(false),
		RunE: func(cmd *cobra.Command, args []string) error {
			return perform(cmd.Context(), a, resourcesJob, args[0], args[0], func(listed *core.Result, err error) error {
				return a.printItems(listed, err, "resources", func(item core.Item) string {
					about := cmp.Or(rawjson.Text(rawjson.At(item.Definition, "description")), rawjson.Text(rawjson.At(item.Definition, "name")))
					return terminal.Line(item.Key) + comment(about)
				})
			})
		},
	}
}

var resourcesJob = daemon.Job[string, *core.Result]{
	Name: "resources", Repeatable: true,
	Run: func(ctx context.Context, session *core.Session, integration string, _ daemon.Screen) (*core.Result, error) {
		session, req, err := session.ForURL(ctx, core.Request{Method: core.ListResources, Integration: integration})
		if err != nil {
			return nil, err
		}
		listed, err := session.ResourcesAndTemplates(ctx, req.Integration)
		return &listed, err
	},
}

func (a *app) printItems(listed *core.Result, err error, noun string, line func(core.Item) string) error {
	switch {
	case err != nil:
	case a.json:
		a.out.json(listed.Definitions())
	case len(listed.Page.Items) == 0:
		a.err.line("It has no " + noun + ", or its filters allow none.")
	default:
		for _, item := range listed.Page.Items {
			a.out.text(line(item))
		}
	}
	return err
}

func (a *app) readCommand() *cobra.Command {
	p := &printer{app: a}
	cmd := &cobra.Command{
		Use:               "read NAME URI",
		Short:             "Read a resource and print it",
		Example:           "  mcprt read demo demo://meetings/m7\n  mcprt read acme acme://files/logo --save .",
		Args:              takes(2, 2),
		ValidArgsFunction: a.complete(false),
		RunE: func(cmd *cobra.Command, args []string) error {
			return p.serve(cmd.Context(), printRequest{Request: core.Request{Method: core.ReadResource, Integration: args[0], Name: args[1]}})
		},
	}
	p.addFlags(cmd)
	return cmd
}

func (a *app) promptsCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "prompts NAME",
		Short:             "List an integration's prompts",
		Example:           "  mcprt prompts demo",
		Args:              takes(1, 1),
		ValidArgsFunction: a.complete(false),
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.send(cmd.Context(), core.Request{Method: core.ListPrompts, Integration: args[0]}, func(listed *core.Result, err error) error {
				return a.printItems(listed, err, "prompts", promptLine)
			})
		},
	}
}

// promptLine returns a prompt's name and arguments, and the first sentence of its description.
func promptLine(item core.Item) string {
	var names []string
	for argument := range rawjson.Elements(rawjson.At(item.Definition, "arguments")) {
		name := rawjson.Text(rawjson.At(argument, "name"))
		if string(rawjson.At(argument, "required")) != "true" {
			name += "?"
		}
		names = append(names, name)
	}
	return terminal.Line(item.Key+"("+strings.Join(names, ", ")+")") + comment(rawjson.Text(rawjson.At(item.Definition, "description")))
}

func (a *app) promptCommand() *cobra.Command {
	p := &printer{app: a}
	cmd := &cobra.Command{
		Use:   "prompt NAME PROMPT [key=value | key@=FILE]...",
		Short: "Fill in a prompt and print its messages",
		Long: `Fill in a prompt and print its messages. If there are several, each starts with its role.
An image or other data is only named; --save writes it to a file.`,
		Example:           "  mcprt prompt demo summarize id=m7",
		Args:              takes(2, -1),
		ValidArgsFunction: a.complete(false),
		RunE: func(cmd *cobra.Command, args []string) error {
			arguments, untyped, err := parseArguments(cmd.Context(), "", args[2:])
			if err == nil {
				arguments, err = schema.Parse(json.RawMessage(`{"additionalProperties":{"type":"string"}}`)).TypeMembers(arguments, untyped)
			}
			if err != nil {
				return err
			}
			return p.serve(cmd.Context(), printRequest{Request: core.Request{Method: core.GetPrompt, Integration: args[0], Name: args[1], Arguments: arguments}})
		},
	}
	p.addFlags(cmd)
	return cmd
}

// printMessages prints a prompt that has been filled in.
func (a *app) printMessages(prompt json.RawMessage) {
	messages := slices.Collect(rawjson.Elements(rawjson.At(prompt, "messages")))
	for _, message := range messages {
		block := render.ReadBlock(rawjson.At(message, "content"))
		text := block.Text
		if block.Type != "text" {
			text = strings.TrimSpace(fmt.Sprintf("[%s]\n%s", terminal.Line(block.Type+" "+block.URI+" "+block.MIMEType), block.Text))
		}
		if len(messages) > 1 {
			text = terminal.Line(rawjson.Text(rawjson.At(message, "role"))) + ": " + text
		}
		a.out.text(text)
	}
}
