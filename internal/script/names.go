package script

import (
	"regexp"
	"slices"
	"strings"

	"github.com/mcprt/mcprt/internal/guests/host"
	"github.com/mcprt/mcprt/internal/text/rawjson"
)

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

// reference returns the expression for an integration.
func reference(integration string) string {
	if isGlobal(integration) {
		return integration
	}
	return "mcp[" + quote(integration) + "]"
}

// callee returns a call of the tool, up to its arguments.
func callee(t host.Tool) string {
	switch {
	case slices.Contains(ownMembers, t.OwnName):
		return reference(t.Integration) + ".call_tool(" + quote(t.OwnName) + ", "
	case isIdentifier(t.OwnName):
		return reference(t.Integration) + "." + t.OwnName + "("
	}
	return reference(t.Integration) + "[" + quote(t.OwnName) + "]("
}

// quote returns a string literal that stays on one line.
func quote(text string) string { return lineEnds.Replace(string(rawjson.String(text))) }

var lineEnds = strings.NewReplacer("\u0085", `\u0085`, "\u2028", `\u2028`, "\u2029", `\u2029`)
