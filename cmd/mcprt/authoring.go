package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/mcprt/mcprt/internal/core"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/manage/authoring"
	"github.com/mcprt/mcprt/internal/manage/phrase"
	"github.com/mcprt/mcprt/internal/rules"
	"github.com/mcprt/mcprt/internal/text/terminal"
)

// packageCommands returns the commands that build an integration and manage its installed copy.
func (a *app) packageCommands() []*cobra.Command {
	return []*cobra.Command{a.buildCommand(), a.installCommand(), a.updateCommand(), a.uninstallCommand()}
}

func (a *app) buildCommand() *cobra.Command {
	opts, output := authoring.BuildOptions{Note: a.err.line, Warn: func(err error) { a.warn(err) }}, ""
	cmd := &cobra.Command{
		Use:   "build [DIR]",
		Short: "Compile an integration in Go into a module",
		Long: `Compile the Go package in DIR, or in this folder, into NAME.wasm beside it. The
module is checked first, so a failure leaves the previous one in place.`,
		Example: `  mcprt build acme
  mcprt build --update-sdk`,
		Args:              takes(0, 1),
		ValidArgsFunction: cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs),
		PreRunE:           a.locate,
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
	a.err.working("building")
	module, err := authoring.Build(ctx, dir, opts)
	if err != nil {
		return err
	}
	module.Path, err = filepath.Abs(cmp.Or(output, module.Path))
	if err != nil {
		return fault.From(err, fault.Usage)
	}
	guest, err := module.Inspect(ctx, session)
	if err != nil {
		return err
	}
	if err := module.Save(a.target.Places); err != nil {
		return err
	}
	a.print(guest, fmt.Sprintf("Built %s.\n%sTo install it, run: mcprt install %s", phrase.Path(guest.Path), shortInspection(guest, neededPermissions(guest)), terminal.Quote(cmp.Or(output, dir))))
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

// neededPermissions lists what a module that is not installed would use, and what of that needs a grant.
func neededPermissions(guest *core.Inspection) []string {
	lines, asked := ungrantedText(guest.Name, []string{"*"}), guest.Requested()
	for _, p := range rules.Permissions(asked) {
		lines = append(lines, phrase.Granted(asked, p, guest.Name)+": needs a grant")
	}
	return lines
}
