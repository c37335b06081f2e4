package main

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/mcprt/mcprt/internal/config"
	"github.com/mcprt/mcprt/internal/core"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/guests/skills"
	"github.com/mcprt/mcprt/internal/manage/authoring"
	"github.com/mcprt/mcprt/internal/manage/phrase"
	"github.com/mcprt/mcprt/internal/rules"
	"github.com/mcprt/mcprt/internal/text/rawjson"
	"github.com/mcprt/mcprt/internal/text/terminal"
	"github.com/mcprt/mcprt/policies"
)

func (a *app) inspectCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "inspect NAME | inspect FILE",
		Short: "Show what an integration is, what it asks for, and what it was granted",
		Long: `Show what an integration is, what it asks for, and what it was granted. It runs
with no permissions, so it is safe to inspect a file that you have not installed.`,
		Example: `  mcprt inspect linear
  mcprt inspect ~/Downloads/digest.wasm`,
		Args: takes(1, 1),
		ValidArgsFunction: func(cmd *cobra.Command, args []string, prefix string) ([]cobra.Completion, cobra.ShellCompDirective) {
			names, _ := a.complete(false)(cmd, args, prefix)
			return names, cobra.ShellCompDirectiveDefault
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.withSession(func(session *core.Session) error {
				guest, err := session.Inspect(cmd.Context(), args[0])
				if err != nil {
					return explainFolder(args[0], err)
				}
				var confine *policies.Confinement
				if args[0] == guest.Name { // a file has no server
					confine = session.IntegrationNamed(cmd.Context(), guest.Name).Confine
				}
				a.printInspection(guest, confine)
				return nil
			})
		},
	}
}

// printInspection adds any confinement of the guest's server, and where the skill was installed from if that is recorded.
func (a *app) printInspection(guest *core.Inspection, confine *policies.Confinement) {
	text := inspection(guest)
	if confine != nil {
		text += row("", "server", phrase.Confined(*confine))
	}
	var origin *authoring.Origin
	if a.locate(nil, nil) == nil {
		origin = authoring.OriginOf(a.target.Places, guest)
	}
	if origin != nil {
		lines := []string{phrase.Path(origin.Source)}
		if origin.Required != "" {
			lines = append(lines, "installed with --sha256 "+origin.Required)
		}
		if origin.SHA256 != guest.SHA256 {
			lines = append(lines, "the integration has been changed since it was installed")
		}
		text += row("", "origin", lines...)
	}
	a.print(struct {
		*core.Inspection
		Confine *policies.Confinement `json:"confine,omitempty"`
		Origin  *authoring.Origin     `json:"origin,omitempty"`
	}{guest, confine, origin}, text)
}

// explainFolder improves the error for a folder. install takes a folder, but inspect needs the module in it.
func explainFolder(target string, failure error) error {
	if info, err := os.Stat(target); err != nil || !info.IsDir() {
		return failure
	} else if skill := skills.At(target); skill != nil && skill.IsSource() && strings.ContainsAny(target, `./\`) {
		return failure
	}
	module, err := authoring.Find(target)
	switch isPath := strings.ContainsAny(target, `./\`); {
	case isPath && err != nil:
		return err
	case isPath:
		return fault.New(fault.Usage, "%s is a folder", target).WithHint("run: mcprt inspect %s", terminal.Quote(module.Path))
	case err == nil && errors.Is(failure, fault.NotFound):
		return fault.From(failure, fault.NotFound).WithHint("for the module in that folder, run: mcprt inspect %s", terminal.Quote(module.Path))
	}
	return failure
}

// row returns a label and its lines, with all lines in one column. It leaves out empty lines.
func row(indent, label string, lines ...string) (text string) {
	for _, line := range lines {
		if line != "" {
			text += fmt.Sprintf("%s%-13s%s\n", indent, label, line)
			label = ""
		}
	}
	return text
}

func modulePath(guest *core.Inspection) string { return cmp.Or(phrase.Path(guest.Path), "built in") }

// operations returns the name of each operation, and each name with its description.
func operations(guest *core.Inspection) (names, described []string) {
	for _, definition := range guest.Operations {
		op, _ := rawjson.Parse(definition)
		name := rawjson.Text(op.Get("name"))
		names = append(names, name)
		if string(rawjson.At(definition, "annotations", "readOnlyHint")) == "true" {
			name += " (read-only)"
		} else if string(rawjson.At(definition, "annotations", "destructiveHint")) == "true" {
			name += " (destructive)"
		}
		described = append(described, strings.TrimSuffix(name+": "+phrase.Remark(rawjson.Text(op.Get("description"))), ": "))
	}
	return names, described
}

func inspection(guest *core.Inspection) string {
	_, described := operations(guest)
	return row("", "name", guest.Name) +
		row("", "module", modulePath(guest)) +
		row("", "size", fmt.Sprintf("%d bytes", guest.Size)) +
		row("", "sha256", guest.SHA256) +
		row("", "abi", guest.ABI) +
		row("", "imports", importLines(guest)...) +
		row("", "description", phrase.Remark(guest.Description)) +
		row("", "version", phrase.Remark(guest.SkillVersion)) +
		row("", "suggests", phrase.Remark(guest.URL)) +
		row("", "operations", described...) +
		row("", "settings", settingLines(guest)...) +
		row("", "aliases", phrase.Aliases(guest.Aliases)...) +
		row("", "handles", phrase.QuoteAll(guest.Handles)) +
		row("", "hides", phrase.QuoteAll(guest.Hides)) +
		row("", "permissions", permissions(guest)...)
}

// shortInspection is the part of an [inspection] that build and install print.
func shortInspection(guest *core.Inspection, permissions []string) string {
	names, _ := operations(guest)
	return row("  ", "size", fmt.Sprintf("%d bytes", guest.Size)) +
		row("  ", "operations", phrase.Remark(strings.Join(names, ", "))) +
		row("  ", "settings", settingLines(guest)...) +
		row("  ", "handles", phrase.Remark(phrase.QuoteAll(guest.Handles))) +
		row("  ", "suggests", phrase.Remark(guest.URL)) +
		row("  ", "permissions", permissions...)
}

// settingLines gives each setting's schema, and says which are required.
func settingLines(guest *core.Inspection) (lines []string) {
	for _, name := range slices.Sorted(maps.Keys(guest.Settings)) {
		schema := guest.Settings[name]
		if rawjson.At(schema, "default") == nil {
			name += " (required)"
		}
		lines = append(lines, name+": "+phrase.Remark(string(rawjson.Compact(schema))))
	}
	return lines
}

// importLines groups imports by their module.
func importLines(guest *core.Inspection) []string {
	if guest.ABI == "script" { // it imports files
		return []string{terminal.Line(strings.Join(guest.Imports, " "))}
	}
	byModule := map[string][]string{}
	for _, name := range guest.Imports {
		at := strings.LastIndexByte(name, '.')
		byModule[name[:at]] = append(byModule[name[:at]], name[at+1:])
	}
	var lines []string
	for _, module := range slices.Sorted(maps.Keys(byModule)) {
		lines = append(lines, terminal.Line(module+": "+strings.Join(slices.Compact(slices.Sorted(slices.Values(byModule[module]))), " ")))
	}
	return lines
}

// ungrantedText says what a guest may do with these tools of its own server, without a grant.
func ungrantedText(name string, tools []string) []string {
	return []string{
		phrase.Tools(name, tools) + ", its own server: needs no grant, except to call",
		"  a destructive tool that its caller did not name, or",
		"  in place of one of the server's tools, another that is not read-only",
	}
}

// permissions compares what a guest asks for with what it was granted.
func permissions(guest *core.Inspection) []string {
	var lines []string
	switch granted, named := guest.Granted.Servers[guest.Name]; {
	case guest.WaitsForGrant():
		lines = append(lines, "none for now: it replaces the built-in integration only after a grant")
	case !named:
		lines = ungrantedText(guest.Name, rules.Reach(guest.Granted, guest.Name))
	case len(guest.Granted.OwnTools) > 0 && !slices.Contains(granted, "*"):
		lines = ungrantedText(guest.Name, guest.Granted.OwnTools)
	}
	asked := guest.Requested()
	both := rules.Union(asked, guest.Granted)
	for _, p := range rules.Permissions(both) {
		status := "granted"
		switch wanted := guest.Asked == nil || p.Server == guest.Name; {
		case rules.Has(asked, p) && rules.Covers(guest.Granted, p):
			status = "asked for, and granted"
		case rules.Has(asked, p) && rules.Overlaps(guest.Granted, p):
			status = "asked for, and granted in part"
		case rules.Has(asked, p):
			status = "asked for, NOT granted"
		case !wanted && !rules.Overlaps(asked, p):
			status = "granted, but not asked for"
		}
		lines = append(lines, phrase.Granted(both, p, guest.Name)+": "+status)
	}
	switch {
	case guest.Pinned == "":
	case guest.Mismatch() == config.OtherModule:
		lines = append(lines, "none of these for now: the grant is pinned to another module, "+guest.Pinned)
	case guest.Mismatch() == config.OtherDoc:
		lines = append(lines, "none of these for now: its SKILL.md is not as it was pinned")
	case guest.PinnedDoc == "":
		lines = append(lines, "the grant is pinned to this module, with any SKILL.md; mcprt grant pins that too")
	default:
		lines = append(lines, "the grant is pinned to this module and its SKILL.md")
	}
	return lines
}
