package main

import (
	"context"
	"os"
	"slices"

	"github.com/mcprt/mcprt/internal/config"
	"github.com/mcprt/mcprt/internal/core"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/rules"
	"github.com/mcprt/mcprt/internal/text/rawjson"
	"github.com/mcprt/mcprt/internal/text/terminal"
)

const (
	confirmWritten = "Calls of the tools in confirm will ask you first. mcprt approvals lists the calls that could not ask."
	confirmHint    = `To be asked before a tool runs, add confirm = ["TOOL"] to its entry, or add it with --confirm TOOL.`
)

// mayNeedConfirm is false if the user has already decided about the tools that do harm.
func mayNeedConfirm(server config.Draft) bool {
	return server.Filters[0].Guard.Confirm == nil && !server.Filters[0].ReadOnly
}

// canOffer reports whether a person is there to be asked, and the new server is ready to list its tools.
func (a *app) canOffer(added *core.Integration) bool {
	return interactive() && isTerminal(os.Stdout) && !a.json && added != nil && added.Problem == nil
}

// confirmNotes returns what add says of confirm without asking.
func (a *app) confirmNotes(server config.Draft, added *core.Integration) []string {
	switch {
	case server.Filters[0].Guard.Confirm != nil:
		return []string{confirmWritten}
	case mayNeedConfirm(server) && !a.canOffer(added) && !a.json:
		return []string{confirmHint}
	}
	return nil
}

// offerConfirm offers to write confirm for a new server's destructive tools. It starts or contacts
// the server only if the user agrees. The entry is written by now, so only an interruption is a failure.
func (a *app) offerConfirm(ctx context.Context, server config.Draft, added *core.Integration) error {
	if !mayNeedConfirm(server) || !a.canOffer(added) {
		return nil
	}
	err := a.chooseConfirm(ctx, server)
	if ctx.Err() != nil {
		return fault.Interrupted(ctx)
	} else if err != nil {
		a.warn(err)
		a.err.line(confirmHint)
	}
	return nil
}

func (a *app) chooseConfirm(ctx context.Context, server config.Draft) error {
	verb := "Connect to "
	if server.Command != "" {
		verb = "Start "
	}
	if a.agreed(ctx, "mcprt can ask you before a destructive tool runs. "+verb+server.Name+" now, to see if it has any?") != nil {
		return nil //nolint:nilerr // the answer was no
	}
	names, err := a.destructiveTools(ctx, server.Name)
	if err != nil {
		return err
	} else if names == nil {
		a.err.line("It marks no tool destructive. " + confirmHint)
		return nil
	}
	amended := server
	amended.Filters = slices.Clone(server.Filters)
	guard := &amended.Filters[0].Guard
	a.err.line("It marks these tools destructive:")
	for _, name := range names {
		a.err.line("  " + terminal.Reveal(terminal.Line(name)))
		guard.Confirm = append(guard.Confirm, rules.Literal(name))
	}
	if answer, err := a.ask(ctx, "Ask before each call of these? [Y/n] "); err != nil || answer != "" && !isYes(answer) {
		return nil //nolint:nilerr // the answer was no
	}
	err = a.target.Edit(ctx, func(folder config.Folder) error { return config.Amend(folder, server, amended, a.target.Builtin) })
	if err == nil {
		a.err.line(confirmWritten)
	}
	return err
}

// destructiveTools returns the names of the tools that the server itself marks destructive.
func (a *app) destructiveTools(ctx context.Context, server string) (names []string, _ error) {
	req := toolsRequest([]string{server})
	req.Fresh = true
	err := a.send(ctx, req, func(listed *core.Result, err error) error {
		if err != nil {
			return err
		}
		for _, tool := range listed.Tools {
			if !tool.Operation && !tool.ReadOnly && string(rawjson.At(tool.Definition, "annotations", "destructiveHint")) == "true" {
				names = append(names, tool.Name)
			}
		}
		return nil
	})
	return names, err
}
