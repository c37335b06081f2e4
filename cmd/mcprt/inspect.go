package main

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/mcprt/mcprt/internal/config"
	"github.com/mcprt/mcprt/internal/core"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/manage/authoring"
	"github.com/mcprt/mcprt/internal/rules"
	"github.com/mcprt/mcprt/internal/text/rawjson"
	"github.com/mcprt/mcprt/internal/text/terminal"
	"github.com/mcprt/mcprt/policies"
)

func (a *app) inspectCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "inspect NAME | inspect FILE",
		Short: "Show what a guest is, what it asks for, and what it was granted",
		Long: `Show what a guest is, what it asks for, and what it was granted. The guest runs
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
				switch {
				case err != nil:
					return explainFolder(args[0], err)
				case a.json:
					a.out.encode(guest)
				default:
					a.out.write(inspection(guest))
				}
				return nil
			})
		},
	}
}

// explainFolder points to the module, if what could not be inspected is a folder, as
// install takes.
func explainFolder(target string, failure error) error {
	if info, err := os.Stat(target); err != nil || !info.IsDir() {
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

// maxRemark bounds a guest's own words on a line.
const maxRemark = 200

func remark(text string) string { return terminal.Line(fault.Excerpt(text, maxRemark)) }

func inspection(guest *core.Inspection) string {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	section := func(label string, lines ...string) {
		for _, line := range slices.DeleteFunc(lines, func(line string) bool { return line == "" }) {
			fmt.Fprintf(table, "%s\t%s\n", label, line)
			label = ""
		}
	}
	module := "built in"
	if guest.Path != "" {
		module = terminal.Line(shortPath(guest.Path))
	}
	section("name", guest.Name)
	section("module", module)
	section("size", fmt.Sprintf("%d bytes", guest.Size))
	section("sha256", guest.SHA256)
	section("abi", guest.ABI)
	section("imports", importLines(guest.Imports)...)
	section("description", remark(guest.Description))
	section("suggests", remark(guest.URL))
	var operations []string
	for _, definition := range guest.Operations {
		op, _ := rawjson.Parse(definition)
		operations = append(operations, strings.TrimSuffix(rawjson.Text(op.Get("name"))+": "+remark(rawjson.Text(op.Get("description"))), ": "))
	}
	section("operations", operations...)
	section("handles", quoteAll(guest.Handles))
	section("hides", quoteAll(guest.Hides))
	section("permissions", permissions(guest)...)
	_ = table.Flush() // a strings.Builder cannot fail
	return text.String()
}

// importLines groups imports by their module.
func importLines(imports []string) []string {
	byModule := map[string][]string{}
	for _, name := range imports {
		at := strings.LastIndexByte(name, '.')
		byModule[name[:at]] = append(byModule[name[:at]], name[at+1:])
	}
	var lines []string
	for _, module := range slices.Sorted(maps.Keys(byModule)) {
		lines = append(lines, terminal.Line(module+": "+strings.Join(slices.Compact(slices.Sorted(slices.Values(byModule[module]))), " ")))
	}
	return lines
}

// ungrantedText says what a guest may do with these tools of its own server.
func ungrantedText(name string, tools []string) []string {
	return []string{
		toolsText(name, tools) + ", its own server: needs no grant, except to call",
		"  a destructive tool that its caller did not name, or",
		"  in place of one of the server's tools, another that is not read-only",
	}
}

func toolsText(server string, patterns []string) string {
	switch {
	case len(patterns) == 0:
		return "no tools of " + server
	case slices.Contains(patterns, "*"):
		return "all of " + server
	}
	return "the tools " + quoteAll(patterns) + " of " + server
}

// unnamed is what a grant of a guest's own server adds to [ungrantedText].
const unnamed = "whichever tool its caller names, and even if destructive"

// permissions sets what a guest asks for against what it was granted.
func permissions(guest *core.Inspection) []string {
	var lines []string
	switch granted, named := guest.Granted.Servers[guest.Name]; {
	case guest.WaitsForGrant():
		lines = append(lines, "none for now: it replaces the built-in guest only after a grant")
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
		lines = append(lines, grantText(both, p, guest.Name)+": "+status)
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

// grantText is permissionText for the named guest.
func grantText(access policies.Access, p rules.Permission, guest string) string {
	if p.Server == guest && !p.Resource {
		return permissionText(access, p) + ", " + unnamed
	}
	return permissionText(access, p)
}

// permissionText describes one of the permissions in access.
func permissionText(access policies.Access, p rules.Permission) string {
	_, listed := access.Resources[p.Server]
	switch {
	case p.Resource:
		return fmt.Sprintf("the resources %s of %s", terminal.Quote(p.Pattern), terminal.Quote(p.Server))
	case p.Pattern == "*" && !listed:
		return "all tools and all resources of " + terminal.Quote(p.Server)
	}
	return fmt.Sprintf("the tools %s of %s", terminal.Quote(p.Pattern), terminal.Quote(p.Server))
}
