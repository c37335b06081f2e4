package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/mcprt/mcprt/internal/config"
	"github.com/mcprt/mcprt/internal/config/project"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/manage/importer"
	"github.com/mcprt/mcprt/internal/manage/phrase"
	"github.com/mcprt/mcprt/internal/text/terminal"
)

// An importReport is what import prints with --json.
type importReport struct {
	File     string             `json:"file"`
	Written  bool               `json:"written"`
	Sources  []*importer.Source `json:"sources"`
	Servers  []*importer.Item   `json:"servers"`
	Snippets []importer.Snippet `json:"snippets"`
}

func (r *importReport) with(action importer.Action) []*importer.Item {
	return slices.DeleteFunc(slices.Clone(r.Servers), func(it *importer.Item) bool { return it.Action != action })
}

func (a *app) importCommand() *cobra.Command {
	var dryRun bool
	cmd := &cobra.Command{
		Use:   "import [FILE]",
		Short: "Add the servers that your other MCP clients are set up with",
		Long: `Add the servers that your other MCP clients are set up with: Claude Code, Claude
Desktop, Cline, Codex, Cursor, Gemini CLI, opencode, Prime Agent, Roo Code, VS Code,
Windsurf and Zed. With no FILE it looks in their usual places, yours and the current
folder's. It shows what it will write, and asks. It changes no entry that you have,
copies no login, and is safe to repeat. It ends with the snippet that gives each
client mcprt serve in place of those servers.`,
		Example: `  mcprt import
  mcprt import ~/.cursor/mcp.json --yes
  mcprt import --project --dry-run`,
		Args:    takes(0, 1),
		PreRunE: a.locate,
		RunE:    func(cmd *cobra.Command, args []string) error { return a.importServers(cmd.Context(), args, dryRun) },
	}
	flags := cmd.Flags()
	flags.BoolVar(&a.target.InProject, "project", false, "write to the project's config, and with no FILE take only this folder's servers")
	flags.BoolVar(&dryRun, "dry-run", false, "show what would be written, and stop")
	flags.BoolVarP(&a.yes, "yes", "y", false, "do not ask")
	return cmd
}

func (a *app) importServers(ctx context.Context, args []string, dryRun bool) error {
	places := a.target.Places
	machine := importer.Machine{OS: runtime.GOOS, UserHome: places.UserHome, WorkDir: places.WorkDir, LookupEnv: os.LookupEnv}
	for _, pair := range os.Environ() {
		name, _, _ := strings.Cut(pair, "=")
		machine.Variables = append(machine.Variables, name)
	}
	var found *importer.Found
	var err error
	if len(args) == 0 {
		found = machine.Search(a.target.InProject)
	} else {
		found, err = machine.Read(args[0])
	}
	if err != nil {
		return err
	}
	into := places.HomeFolder()
	if a.target.InProject {
		into = project.Unchecked(cmp.Or(places.Project, filepath.Join(places.WorkDir, ".mcprt")))
	}
	report, err := a.planImport(into, found)
	if err != nil {
		return err
	}

	// The plan goes to stderr with the question. In a dry run it is the result, and goes to stdout.
	if text := importPlan(report); dryRun && !a.json {
		a.out.write(terminal.Escape(text))
	} else if text != "" && (!a.json || !a.yes && !dryRun || nothingUsable(report) != nil) {
		a.err.line(text)
	}
	if err := nothingUsable(report); err != nil {
		return err
	}
	if added := report.with(importer.Add); len(added) > 0 && !dryRun {
		if err := a.confirm(ctx, fmt.Sprintf("Add %s to %s?", phrase.Count(len(added), "server"), phrase.Path(report.File))); err != nil {
			return err
		}
		err := a.target.Edit(ctx, func(folder config.Folder) (err error) {
			report, err = a.writeImport(folder, found, added)
			return err
		})
		if err != nil {
			return err
		}
	}
	a.print(report, importOutcome(report, args, dryRun))
	if a.target.InProject && report.Written {
		_, untrusted := project.Trusted(places.Home, into.Dir)
		a.warn(untrusted)
	}
	return nil
}

// planImport compares the servers that were found with the config as it is now.
func (a *app) planImport(into config.Folder, found *importer.Found) (*importReport, error) {
	folders, _ := a.target.FoldersInUse() // a project that is not trusted has no say in the names
	if into.Scope == config.Project {
		folders = []config.Folder{a.target.HomeFolder(), into}
	}
	target, err := importer.NewTarget(into, a.target.Builtin, folders, a.target.ConfigFile)
	if err != nil {
		return nil, err
	}
	items := found.Plan(target)
	return &importReport{
		File:     filepath.Join(into.Dir, config.TOMLFile),
		Sources:  append([]*importer.Source{}, found.Sources...),
		Servers:  items,
		Snippets: found.Snippets(items, target, a.ownGateway()),
	}, nil
}

// ownGateway says how a client can start this program, with this home.
func (a *app) ownGateway() importer.Gateway {
	var gateway importer.Gateway
	gateway.Path, _ = os.Executable() // without it, the name has to do
	// The path that the PATH gives is preferred, since a package manager keeps that link across versions.
	if found, err := exec.LookPath("mcprt"); err == nil {
		gateway.Path, gateway.OnPath = found, true
	}
	gateway.Path = cmp.Or(gateway.Path, "mcprt")
	if places := a.target.Places; places.Home != filepath.Join(places.UserHome, ".mcprt") {
		gateway.Home = places.Home
	}
	return gateway
}

// writeImport plans again, under the lock, and writes nothing that was not agreed to.
func (a *app) writeImport(into config.Folder, found *importer.Found, agreed []*importer.Item) (*importReport, error) {
	report, err := a.planImport(into, found)
	if err != nil {
		return nil, err
	}
	shown := map[string]string{}
	for _, it := range agreed {
		shown[it.Name] = it.Draft.Remark
	}
	var drafts []config.Draft
	holdsSecret := false
	for _, it := range report.with(importer.Add) {
		if shown[it.Name] != it.Draft.Remark {
			return nil, fault.New(fault.Config, "the config changed in the meantime, so nothing was imported").WithHint("run the command again")
		}
		drafts, holdsSecret = append(drafts, it.Draft), holdsSecret || it.HoldsSecret
	}
	if info, err := os.Stat(report.File); err == nil && holdsSecret && info.Mode()&0o077 != 0 && runtime.GOOS != "windows" {
		if err := os.Chmod(report.File, info.Mode()&^0o077); err != nil {
			return nil, fault.New(fault.Config, "cannot make the config private, as its secrets need: %w", err).WithHint("make it a file of your own")
		}
		a.err.line(phrase.Path(report.File) + " is to hold secrets, so only you can read it now.")
	}
	_, err = config.AddAll(into, drafts, a.target.Builtin)
	report.Written = len(drafts) > 0
	return report, err
}

// nothingUsable returns an error if all that was found has mistakes.
func nothingUsable(r *importReport) error {
	mistakes := len(r.with(importer.Unusable))
	if mistakes == len(r.Servers) && (mistakes > 0 || slices.ContainsFunc(r.Sources, func(s *importer.Source) bool { return s.Err != nil })) {
		return fault.New(fault.Config, "nothing that was found can be imported").WithHint("correct the mistakes that are listed, or use mcprt add")
	}
	return nil
}

// importPlan lists each file, and what becomes of each server in it.
func importPlan(r *importReport) string {
	var text strings.Builder
	for _, source := range r.Sources {
		items := slices.DeleteFunc(slices.Clone(r.Servers), func(it *importer.Item) bool { return it.Path != source.Path })
		if len(items)+len(source.Notes) == 0 && source.Err == nil {
			continue
		}
		fmt.Fprintf(&text, "%s (%s):\n", phrase.Path(source.Path), cmp.Or(source.Client, "no known client"))
		if source.Err != nil {
			fmt.Fprintf(&text, "  cannot be read: %s\n", terminal.Line(strings.TrimSuffix(source.Err.Message+"; "+source.Err.Hint(), "; ")))
		}
		if source.Foreign && slices.ContainsFunc(items, func(it *importer.Item) bool { return it.Action == importer.Add }) {
			text.WriteString("  Someone else may have written this file. Check what it runs, and where it sends your variables.\n")
		}
		for _, it := range items {
			describeItem(&text, it)
		}
		for _, note := range source.Notes {
			fmt.Fprintf(&text, "  note: %s\n", terminal.Line(note))
		}
		text.WriteString("\n")
	}
	return text.String()
}

func describeItem(text *strings.Builder, it *importer.Item) {
	original, notes := terminal.Quote(fault.Excerpt(it.Original, 80)), it.Notes
	if it.Project != "" {
		original += " (for " + terminal.Quote(phrase.ShortPath(it.Project)) + ")"
	}
	switch it.Action {
	case importer.Add:
		kind := "a server that mcprt will connect to"
		if it.Draft.Command != "" {
			kind = "a program that mcprt will run, without a sandbox"
		}
		fmt.Fprintf(text, "  %s: add as %s, %s\n", original, it.Name, kind)
		for line := range strings.Lines(it.Entry) {
			text.WriteString("      " + line)
		}
		if len(it.Variables) > 0 {
			fmt.Fprintf(text, "    it gets your variables %s\n", strings.Join(it.Variables, ", "))
		}
	case importer.Present:
		fmt.Fprintf(text, "  %s: already there, as %s\n", original, terminal.Line(it.Name))
	case importer.Duplicate:
		fmt.Fprintf(text, "  %s: the same server as %s\n", original, terminal.Line(it.Name))
	default:
		fmt.Fprintf(text, "  %s: left out, since %s\n", original, terminal.Line(notes[0]))
		notes = nil
	}
	for _, note := range notes {
		fmt.Fprintf(text, "    note: %s\n", terminal.Line(note))
	}
}

// importOutcome says what was done, and what is left for the user to do.
func importOutcome(r *importReport, named []string, dryRun bool) string {
	var text strings.Builder
	added, file := phrase.Count(len(r.with(importer.Add)), "server"), phrase.Path(r.File)
	switch {
	case len(r.Servers) == 0 && len(named) > 0:
		return "Found no servers in " + terminal.Line(named[0]) + ". They are looked for under mcpServers, mcp_servers, context_servers, servers, mcp and mcp.servers.\n"
	case len(r.Servers) == 0:
		return "Found no servers to import in the usual places of your clients, or of this folder. To name a client's config, run: mcprt import FILE\n"
	case dryRun:
		return fmt.Sprintf("This would add %s to %s. Nothing was changed.\n", added, file) + snippetsText(r.Snippets)
	case r.Written:
		fmt.Fprintf(&text, "Added %s to %s.\n", added, file)
	default:
		text.WriteString("There is nothing new to import.\n")
	}
	if n := len(r.with(importer.Unusable)); n > 0 {
		fmt.Fprintf(&text, "Left out %s that mcprt cannot use.\n", phrase.Count(n, "server"))
	}
	for _, source := range r.Sources {
		if source.Err != nil {
			fmt.Fprintf(&text, "Left out %s, which cannot be read.\n", phrase.Path(source.Path))
		}
	}
	for _, it := range r.Servers {
		if it.Action == importer.Add && it.Draft.Disabled {
			fmt.Fprintf(&text, "%s is disabled.\n", it.Name)
		}
		if len(it.Unset) > 0 {
			fmt.Fprintf(&text, "For %s, set %s.\n", it.Name, strings.Join(it.Unset, ", "))
		}
		switch it.Login {
		case "needed":
			fmt.Fprintf(&text, "Logins are not copied. For %s, run: mcprt login %[1]s\n", it.Name)
		case "maybe":
			fmt.Fprintf(&text, "Logins are not copied. If %s needs one, run: mcprt login %[1]s\n", it.Name)
		}
	}
	return text.String() + "Next, check them with: mcprt doctor\n" + snippetsText(r.Snippets)
}

func snippetsText(snippets []importer.Snippet) string {
	var text strings.Builder
	for _, snippet := range snippets {
		fmt.Fprintf(&text, "\nTo give %s mcprt serve, put this in %s, in place of the imported servers:\n", cmp.Or(snippet.Client, "your client"), phrase.Path(snippet.File))
		for _, note := range snippet.Notes {
			fmt.Fprintf(&text, "  note: %s\n", terminal.Line(note))
		}
		text.WriteString("\n" + snippet.Text)
	}
	return text.String()
}
