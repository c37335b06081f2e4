// Package python writes what Python is given of an integration: its module, the names and
// documentation of its tools' functions, and its stub. The package that they use is in clients/python.
package python

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/mcprt/mcprt/internal/guests/host"
	"github.com/mcprt/mcprt/internal/text/wordlist"
)

const (
	keywords = `False None True and as assert async await break class continue def del elif else except finally for from
global if import in is lambda nonlocal not or pass raise return try while with yield`

	// otherModules are loaded by Python itself or by a type checker, or are those that an agent's MCP code imports.
	otherModules = "mcprt mcp rlm sitecustomize usercustomize typing_extensions mypy_extensions"

	// ownAttributes belong to a module or to McpIntegration, or are probed by IPython or an agent's kernel.
	ownAttributes = `list_tools call_tool list_resources read_resource list_prompts get_prompt server url bearer_token_env
McpError McpToolError NotEnabled Denied run getdoc trait_names`
)

var plainName = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[A-Za-z][A-Za-z0-9_]*$`) })

// isPlainName leaves out names that start with _, which Python and its tools give meanings of their own.
func isPlainName(name string) bool { return plainName().MatchString(name) }

// isIdentifier reports whether a name can be written as it is.
func isIdentifier(name string) bool { return isPlainName(name) && !wordlist.Has(keywords, name) }

func isTaken(module string) bool {
	return wordlist.Has(standardModules, module) || wordlist.Has(otherModules, module)
}

// Modules has the name of each integration's module.
type Modules map[string]string

// NameModules gives each integration a module that can be imported, and that hides none of Python's own.
// If several come to one name, those that had to change for it end in a digest.
func NameModules(integrations []string) Modules {
	modules, uses := Modules{}, map[string]int{}
	for _, integration := range integrations {
		name := strings.ReplaceAll(integration, "-", "_")
		if !isIdentifier(name) || isTaken(name) {
			name = "mcp_" + name
		}
		modules[integration] = name
		uses[name]++
	}
	for integration, name := range modules {
		if uses[name] > 1 && name != integration {
			sum := sha256.Sum256([]byte(integration))
			modules[integration] = fmt.Sprintf("%s__%x", name, sum[:2]) // no integration has __ in its name
		}
	}
	return modules
}

var notInName = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`[^A-Za-z0-9_]`) })

// attributes returns the name of each tool's function, or "" if only call_tool reaches the tool.
// A name that had to change has a _ in it, and is used only if no other tool comes to that name.
func attributes(tools []host.Tool) []string {
	names, uses := make([]string, len(tools)), map[string]int{}
	for i, tool := range tools {
		names[i] = notInName().ReplaceAllString(tool.OwnName, "_")
		if wordlist.Has(keywords, names[i]) || wordlist.Has(ownAttributes, names[i]) {
			names[i] += "_"
		}
		uses[names[i]]++
	}
	for i, name := range names {
		if !isPlainName(name) || uses[name] > 1 && name != tools[i].OwnName {
			names[i] = ""
		}
	}
	return names
}

// quote returns a string literal in ASCII. A byte that is not UTF-8 is spelled as Python spells it in a path.
func quote(text string) string {
	var literal strings.Builder
	for text != "" {
		r, size := utf8.DecodeRuneInString(text)
		if r == utf8.RuneError && size == 1 {
			fmt.Fprintf(&literal, `\udc%02x`, text[0])
		} else {
			quoted := strconv.QuoteToASCII(text[:size])
			literal.WriteString(quoted[1 : len(quoted)-1])
		}
		text = text[size:]
	}
	return `"` + literal.String() + `"`
}
