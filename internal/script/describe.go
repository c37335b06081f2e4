package script

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/guests/host"
	"github.com/mcprt/mcprt/internal/text/rawjson"
)

const guide = `Run JavaScript or TypeScript that calls tools. Use await, and return the answer or end with it. ` +
	`Only that value and console.log output come back, so filter and combine results in the script.

const r = await NAME.tool_name({key: "value"}); return r.items.map(i => i.id)

- Each integration is a global; mcp["any-name"] and NAME["tool-name"](args) reach other names.
- Do not guess tools or arguments: search first, or return help(NAME) or help(NAME.tool). Also: await NAME.list_tools(), await NAME.call_tool(name, args).
- Results are parsed: JSON as a value, text as a string. Integers beyond 2^53 are BigInt. NAME.tool(args, {raw: true}) gives the whole MCP result.
- If a result was cut short with [Full MCP result: …], do not page or call again: await read_result("its id or path") gives its whole value, to filter.
- To see an image, return its block from the whole result. To follow a resource_link: await NAME.read_resource(uri). Also: await NAME.list_resources().
- You have URL, URLSearchParams, TextEncoder, TextDecoder, atob, btoa, structuredClone, crypto, timers and AbortController. Time is UTC, the locale is en-US, and there is no Intl.
- Promise.all runs calls at once. A failed call throws McpToolError, NotEnabled, Denied or McpError (see e.kind).
- There is no fetch, import, require, process or file access, and no variable is kept between runs.

Integrations: `

// Guide teaches a model to write scripts for the given integrations.
func Guide(integrations []string) string {
	const mostNamed = 100
	var names []string
	for _, name := range integrations[:min(len(integrations), mostNamed)] {
		names = append(names, Reference(name))
	}
	switch more := len(integrations) - len(names); {
	case len(names) == 0:
		return guide + "none is enabled"
	case more > 0:
		names = append(names, fmt.Sprintf("and %d more in Object.keys(mcp)", more))
	}
	return guide + strings.Join(names, ", ")
}

// A detail says how much a signature shows.
type detail struct {
	doc, memberDoc int // characters of the tool's description, and of each member's
	depth          int // levels of objects
	size           int // bytes of a type, past which members are left out
}

var (
	inFull  = detail{doc: 8000, memberDoc: 1000, depth: 8, size: 16 << 10}
	inBrief = detail{doc: 600, memberDoc: 160, depth: 3, size: 2 << 10}
	inLine  = detail{doc: 120, depth: 1, size: 256}
)

// maxListing bounds the bytes of several tools' signatures.
const maxListing = 16 << 10

// Signatures describes tools in TypeScript, as many as fit in a bounded text.
func Signatures(tools []host.Tool) string {
	return listing(tools, inBrief, "\n\n", "narrow the search to see them")
}

func overview(tools []host.Tool) string {
	return listing(tools, inLine, "\n", "list_tools() returns them all")
}

func listing(tools []host.Tool, d detail, separator, advice string) string {
	var signatures []string
	size := 0
	for i, tool := range tools {
		signature := signature(tool, d)
		size += len(signature) + len(separator)
		if size > maxListing {
			signatures = append(signatures, fmt.Sprintf("// and %d more: %s", len(tools)-i, advice))
			break
		}
		signatures = append(signatures, signature)
	}
	return strings.Join(signatures, separator)
}

// signature returns the tool's description as a comment, and then how it is called.
func signature(t host.Tool, d detail) string {
	definition, _ := rawjson.Parse(t.Definition) // what is not an object says nothing
	doc := fault.Excerpt(strings.TrimSpace(t.Description), d.doc)
	if t.ReadOnly {
		doc += "\n@readonly"
	}
	if d == inLine {
		doc = oneLine(doc)
	}
	arguments, required := typeOf(definition.Get("inputSchema"), d)
	arguments = ": " + arguments
	if !required {
		arguments = "?" + arguments
	}
	if d == inBrief { // of a result, the shape is enough
		d.memberDoc, d.size = 0, d.size/2
	}
	result, _ := typeOf(definition.Get("outputSchema"), d)
	return comment(doc, "") + callee(t) + "args" + arguments + "): Promise<" + result + ">"
}

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

// comment returns lines that nothing in text can end early, or "" for no text.
func comment(text, indent string) string {
	var lines []string
	for line := range strings.FieldsFuncSeq(text, fault.IsLineEnd) {
		line = strings.Map(func(r rune) rune {
			if unicode.IsControl(r) {
				return ' '
			}
			return r
		}, line)
		line = strings.TrimRight(line, " ")
		if line != "" {
			lines = append(lines, strings.ReplaceAll(line, "*/", `*\/`))
		}
	}
	switch len(lines) {
	case 0:
		return ""
	case 1:
		return indent + "/** " + lines[0] + " */\n"
	}
	return indent + "/**\n" + indent + " * " + strings.Join(lines, "\n"+indent+" * ") + "\n" + indent + " */\n"
}

// taken lists the words that an integration could be named, and that already mean
// something in a script. An integration's name has no capitals.
const taken = " arguments async atob await break btoa case catch class console const constructor continue debugger default" +
	" delete do else enum escape eval export extends false finally for function help if implements import in instanceof" +
	" interface let mcp new null package performance private protected public return static super switch this throw true" +
	" try typeof undefined unescape var void while with yield "

// ownMembers are the members of an integration that are never a tool, as in the prelude.
var ownMembers = []string{"call_tool", "list_tools", "then", "toJSON"}

var isIdentifier = regexp.MustCompile(`^[A-Za-z_$][A-Za-z0-9_$]*$`).MatchString

func isGlobal(integration string) bool {
	return isIdentifier(integration) && !strings.Contains(taken, " "+integration+" ")
}

// Reference returns the expression for an integration.
func Reference(integration string) string {
	if isGlobal(integration) {
		return integration
	}
	return "mcp[" + quote(integration) + "]"
}

// callee returns a call of the tool, up to its arguments.
func callee(t host.Tool) string {
	switch {
	case slices.Contains(ownMembers, t.OwnName):
		return Reference(t.Integration) + ".call_tool(" + quote(t.OwnName) + ", "
	case isIdentifier(t.OwnName):
		return Reference(t.Integration) + "." + t.OwnName + "("
	}
	return Reference(t.Integration) + "[" + quote(t.OwnName) + "]("
}

// quote returns a string literal that stays on one line.
func quote(text string) string { return lineEnds.Replace(string(rawjson.String(text))) }

var lineEnds = strings.NewReplacer("\u0085", `\u0085`, "\u2028", `\u2028`, "\u2029", `\u2029`)
