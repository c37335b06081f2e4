package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/mcprt/mcprt/internal/config"
	"github.com/mcprt/mcprt/internal/config/project"
	"github.com/mcprt/mcprt/internal/core"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/manage/authoring"
	"github.com/mcprt/mcprt/internal/rules"
	"github.com/mcprt/mcprt/internal/text/rawjson"
	"github.com/mcprt/mcprt/internal/text/terminal"
)

func (a *app) buildCommand() *cobra.Command {
	opts, output := authoring.BuildOptions{Note: a.err.line, Warn: a.warn}, ""
	cmd := &cobra.Command{
		Use:   "build [DIR]",
		Short: "Compile an integration in Go into a module",
		Long: `Compile the Go package in DIR, or in this folder, into NAME.wasm beside it. The
module is checked first, so a failure leaves the previous one in place.`,
		Example: `  mcprt build acme
  mcprt build --update-sdk`,
		Args:              takes(0, 1),
		ValidArgsFunction: cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs),
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.withSession(func(session *core.Session) error {
				return a.build(cmd.Context(), session, append(args, ".")[0], output, opts)
			})
		},
	}
	cmd.Flags().StringVarP(&output, "output", "o", "", "write the module to this `FILE`")
	cmd.Flags().BoolVar(&opts.UpdateSDK, "update-sdk", false, "replace the folder's copy of the SDK with this mcprt's, unless it has been edited")
	return cmd
}

func (a *app) build(ctx context.Context, session *core.Session, dir, output string, opts authoring.BuildOptions) error {
	if info, err := os.Stat(output); err == nil && !info.Mode().IsRegular() || strings.HasSuffix(filepath.ToSlash(output), "/") {
		return fault.New(fault.Usage, "%s is not a regular file", output).WithHint("give --output the path of a .wasm file")
	} else if err == nil && info.Size() > 0 && filepath.Ext(output) != ".wasm" && !isModule(output) {
		return fault.New(fault.Usage, "%s exists, and is not a module", output).WithHint("give --output the path of a .wasm file")
	}
	if a.err.terminal {
		a.err.show("mcprt: building")
	}
	module, err := authoring.Build(ctx, dir, opts)
	if err != nil {
		return err
	}
	if module.Path, err = filepath.Abs(cmp.Or(output, module.Path)); err != nil {
		return fault.From(err, fault.Usage)
	}
	guest, err := inspectModule(ctx, session, module)
	if err != nil {
		return err
	}
	places, err := project.Locate("", "")
	if err == nil {
		err = module.Save(places)
	}
	if err != nil {
		return err
	}
	if a.json {
		a.out.encode(guest)
	} else {
		a.out.printf("Built %s.\n%sTo install it, run: mcprt install %s\n", terminal.Line(shortPath(guest.Path)), guestSummary(guest, asks(guest)), terminal.Quote(cmp.Or(output, dir)))
	}
	return nil
}

func isModule(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	var magic [4]byte
	_, err = file.ReadAt(magic[:], 0)
	return err == nil && string(magic[:]) == "\x00asm"
}

// inspectModule inspects a module's bytes under its name, on which its manifest may depend.
func inspectModule(ctx context.Context, session *core.Session, module *authoring.Module) (*core.Inspection, error) {
	dir, err := os.MkdirTemp("", "mcprt-module-")
	if err != nil {
		return nil, fault.From(err, fault.Config)
	}
	defer os.RemoveAll(dir)
	path := filepath.Join(dir, "guest.wasm")
	if config.CheckName(module.Name) == nil {
		path = filepath.Join(dir, module.Name+".wasm")
	}
	if err := os.WriteFile(path, module.Wasm, 0o600); err != nil {
		return nil, fault.From(err, fault.Config)
	}
	guest, err := session.Inspect(ctx, path)
	if err == nil {
		guest.Path = module.Path
	}
	return guest, err
}

// asks lists what a guest would be able to use.
func asks(guest *core.Inspection) []string {
	lines, asked := ungrantedText(guest.Name, []string{"*"}), guest.Requested()
	for _, p := range rules.Permissions(asked) {
		lines = append(lines, grantText(asked, p, guest.Name)+": needs a grant")
	}
	return lines
}

// guestSummary is the part of an [inspection] that an author wants after every change.
func guestSummary(guest *core.Inspection, permissions []string) string {
	var text strings.Builder
	row := func(label string, lines ...string) {
		if lines[0] != "" {
			fmt.Fprintf(&text, "  %-13s%s\n", label, strings.Join(lines, fmt.Sprintf("\n  %-13s", "")))
		}
	}
	var operations []string
	for _, definition := range guest.Operations {
		op, _ := rawjson.Parse(definition)
		operations = append(operations, rawjson.Text(op.Get("name")))
	}
	row("size", fmt.Sprintf("%d bytes", guest.Size))
	row("operations", remark(strings.Join(operations, ", ")))
	row("handles", remark(quoteAll(guest.Handles)))
	row("suggests", remark(guest.URL))
	row("permissions", permissions...)
	return text.String()
}
