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

	"github.com/mcprt/mcprt/internal/authoring"
	"github.com/mcprt/mcprt/internal/config"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/rawjson"
	"github.com/mcprt/mcprt/internal/terminal"
	"github.com/mcprt/mcprt/policies"
	"github.com/mcprt/mcprt/runtime"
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
			return a.withRuntime(func(rt *runtime.Runtime) error {
				guest, err := rt.Inspect(cmd.Context(), args[0])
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

func inspection(guest *runtime.Inspection) string {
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

// permissions sets what a guest asks for against what it was granted.
func permissions(guest *runtime.Inspection) []string {
	var lines []string
	if _, narrowed := guest.Granted.Servers[guest.Name]; waitsForGrant(guest) {
		lines = append(lines, "none for now: it replaces the built-in guest only after a grant")
	} else if !narrowed {
		lines = append(lines, fmt.Sprintf("all of %s, its own server: needs no grant", guest.Name))
	}
	var asked policies.Access
	if guest.Asked != nil {
		asked = policies.Without(*guest.Asked, guest.Name)
	}
	both := policies.Union(asked, guest.Granted)
	for _, p := range policies.Permissions(both) {
		status := "granted"
		switch wanted := guest.Asked == nil || p.Server == guest.Name; {
		case policies.Has(asked, p) && policies.Covers(guest.Granted, p):
			status = "asked for, and granted"
		case policies.Has(asked, p) && policies.Overlaps(guest.Granted, p):
			status = "asked for, and granted in part"
		case policies.Has(asked, p):
			status = "asked for, NOT granted"
		case !wanted && !policies.Overlaps(asked, p):
			status = "granted, but not asked for"
		}
		lines = append(lines, permissionText(both, p)+": "+status)
	}
	if guest.Pinned != "" && guest.Pinned != guest.SHA256 {
		lines = append(lines, "none of these for now: the grant is pinned to another module, "+guest.Pinned)
	} else if guest.Pinned != "" {
		lines = append(lines, "the grant is pinned to this module")
	}
	return lines
}

// permissionText describes one of the permissions in access.
func permissionText(access policies.Access, p policies.Permission) string {
	_, listed := access.Resources[p.Server]
	switch {
	case p.Resource:
		return fmt.Sprintf("the resources %s of %s", terminal.Quote(p.Pattern), terminal.Quote(p.Server))
	case p.Pattern == "*" && !listed:
		return "all tools and all resources of " + terminal.Quote(p.Server)
	}
	return fmt.Sprintf("the tools %s of %s", terminal.Quote(p.Pattern), terminal.Quote(p.Server))
}

// waitsForGrant reports whether a skill is ignored in favour of a built-in guest.
func waitsForGrant(guest *runtime.Inspection) bool {
	return guest.Path != "" && isService(guest.Name) && !config.Grant{Access: guest.Granted, SHA256: guest.Pinned}.ReplacesBuiltin(guest.Name)
}
