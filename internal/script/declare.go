package script

import (
	_ "embed" // for the declarations of the globals
	"slices"
	"strings"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/guests/host"
	"github.com/mcprt/mcprt/internal/text/rawjson"
	"github.com/mcprt/mcprt/internal/text/terminal"
)

// DeclarationsHeading is the first line of what [Declarations] returns.
const DeclarationsHeading = "// Written by `mcprt types`. To bring it up to date, run that again.\n"

//go:embed globals.d.ts
var globalsDTS string

// An Interface is an integration's name, and its tools.
type Interface struct {
	Name  string
	Tools []host.Tool
}

// Declarations returns a .d.ts file for scripts and skills that use the integrations.
func Declarations(integrations []Interface) string {
	var out strings.Builder
	out.WriteString(DeclarationsHeading + "\n" + globalsDTS)
	for _, in := range integrations {
		out.WriteString("\ndeclare namespace Mcprt {\n  interface Tools {\n    " + quote(in.Name) + ": {\n")
		for _, tool := range in.Tools {
			if !slices.Contains(ownMembers, tool.OwnName) { // only call_tool reaches those
				out.WriteString(indented(method(tool), "      "))
			}
		}
		out.WriteString("    };\n  }\n}\n")
		if isGlobal(in.Name) && !slices.Contains([]string{"args", "crypto", "read_result"}, in.Name) { // those are declared already
			out.WriteString("declare const " + in.Name + ": Mcprt.Server<" + quote(in.Name) + ">;\n")
		}
	}
	return terminal.Escape(out.String()) // in a string or a comment, an escape means what it stands for
}

// method declares one tool.
func method(t host.Tool) string {
	d := detail{doc: inFull.doc, memberDoc: inFull.memberDoc, depth: 12, size: 64 << 10}
	doc := untagged(fault.Excerpt(strings.TrimSpace(t.Description), d.doc))
	if t.Operation {
		doc += "\n@remarks The integration adds this operation to its server's tools. A script can call it, and another integration cannot."
	}
	name := t.OwnName
	if !isIdentifier(name) || name == "new" {
		name = quote(name)
	}
	arguments, required := typeFor(forArguments, rawjson.At(t.Definition, "inputSchema"), d)
	optional := "?"
	if required {
		optional = ""
	}
	result, _ := typeFor(forResults, rawjson.At(t.Definition, "outputSchema"), d)
	return comment(doc, "") + name + "<Raw extends boolean = false>(args" + optional + ": " + arguments + ", options?: Options<Raw>): Answer<Raw, " + result + ">;\n"
}

// untagged keeps a server's text from passing for a tag or a directive, such as @ts-expect-error.
func untagged(text string) string { return strings.ReplaceAll(text, "@", `\@`) }

func indented(text, indent string) string {
	return indent + strings.ReplaceAll(strings.TrimSuffix(text, "\n"), "\n", "\n"+indent) + "\n"
}
