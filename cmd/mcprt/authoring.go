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
	return []*cobra.Command{a.buildCommand(), a.installCommand()}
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

func (a *app) installCommand() *cobra.Command {
	var name string
	cmd := &cobra.Command{
		Use:   "install FILE | install DIR",
		Short: "Check a module, and add it to the skills",
		Long: `Check a module, show what it asks for, and add it to the skills, in place of any
of its name. From a folder it takes the one .wasm file, and the SKILL.md with
its references, scripts and other files.

It grants nothing, but rights go with a name. So it asks before a module gets a
server that is already configured, or the grant of a module from elsewhere. It
never replaces a pinned skill.`,
		Example: `  mcprt install acme
  mcprt install ~/Downloads/digest-v2.wasm --name digest --project`,
		Args:    takes(1, 1),
		PreRunE: a.locate,
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.withSession(func(session *core.Session) error { return a.install(cmd.Context(), session, args[0], name) })
		},
	}
	cmd.Flags().StringVar(&name, "name", "", "install it under this `NAME`")
	cmd.Flags().BoolVar(&a.target.InProject, "project", false, "add it to the project's skills, not the home's")
	cmd.Flags().BoolVarP(&a.yes, "yes", "y", false, "do not ask")
	return cmd
}

func (a *app) install(ctx context.Context, session *core.Session, source, name string) error {
	plan, err := authoring.PlanInstall(ctx, session, a.target, source, name)
	if err != nil {
		return err
	}
	if guest := plan.Guest; len(plan.Gains) > 0 {
		a.err.line("As " + guest.Name + ", " + phrase.Path(guest.Path) + " (sha256 " + guest.SHA256 + ") would:\n  " + strings.Join(plan.Gains, "\n  "))
		if err := a.confirm(ctx, "Install it under that name?"); err != nil {
			return err
		}
	}
	report, err := plan.Install(ctx, session, a.logger())
	if err != nil {
		return err
	}
	a.warn(report.Warnings...)
	if a.json {
		a.out.encode(report)
		return nil
	}
	a.out.printf("Installed %s as %s.\n", report.Guest.Name, phrase.Path(report.Guest.Path))
	for _, path := range report.Replaced {
		a.out.printf("It replaces the earlier %s.\n", phrase.Path(path))
	}
	a.out.write(shortInspection(report.Guest, permissions(report.Guest)))
	if report.Problem == nil {
		a.out.printf("To see its tools, run: mcprt tools %s\n", report.Guest.Name)
	} else {
		a.warn(report.Problem)
	}
	return nil
}
