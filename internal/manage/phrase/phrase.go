// Package phrase words the things that several commands mention: paths, counts and
// permissions. Text that comes from a stranger is made safe for a terminal.
package phrase

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcprt/mcprt/internal/config"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/rules"
	"github.com/mcprt/mcprt/internal/text/terminal"
	"github.com/mcprt/mcprt/policies"
)

// ShortPath writes the user's home directory as ~.
func ShortPath(path string) string {
	home, _ := os.UserHomeDir()
	if rest, ok := strings.CutPrefix(path, cmp.Or(home, "~")+string(filepath.Separator)); ok {
		return filepath.Join("~", rest)
	}
	return path
}

// Path is [ShortPath] on one line, and safe to show.
func Path(path string) string { return terminal.Line(ShortPath(path)) }

// Remark shortens a module's or a server's own words to one line.
func Remark(text string) string { return terminal.Line(fault.Excerpt(text, 200)) }

// Count returns "1 tool" or "2 tools".
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// QuoteAll quotes each word for a shell.
func QuoteAll(words []string) string {
	var quoted []string
	for _, word := range words {
		quoted = append(quoted, terminal.Quote(word))
	}
	return strings.Join(quoted, " ")
}

// Command returns the mcprt command that acts on an integration in the home or in the project.
func Command(verb, name string, scope config.Scope) string {
	if scope == config.Project {
		return "mcprt " + verb + " " + name + " --project"
	}
	return "mcprt " + verb + " " + name
}

// Tools describes the tools of a server that match the patterns.
func Tools(server string, patterns []string) string {
	switch {
	case len(patterns) == 0:
		return "no tools of " + server
	case slices.Contains(patterns, "*"):
		return "all of " + server
	}
	return "the tools " + QuoteAll(patterns) + " of " + server
}

// Confined describes a confinement.
func Confined(c policies.Confinement) string {
	text := "confined, with no network"
	if c.Network {
		text = "confined, with the network"
	}
	if len(c.Read) > 0 {
		text += "; it reads " + QuoteAll(c.Read)
	}
	if len(c.Write) > 0 {
		text += "; it changes " + QuoteAll(c.Write)
	}
	if len(c.Read)+len(c.Write) == 0 {
		text += " and none of your folders"
	}
	return text
}

// Aliases says which of the user's servers each of a guest's names stands for.
func Aliases(aliases map[string]string) (lines []string) {
	for _, name := range slices.Sorted(maps.Keys(aliases)) {
		lines = append(lines, "what it calls "+name+" is your server "+aliases[name])
	}
	return lines
}

// Permission describes one of the permissions in access.
func Permission(access policies.Access, p rules.Permission) string {
	_, listed := access.Resources[p.Server]
	switch {
	case p.Resource:
		return fmt.Sprintf("the resources %s of %s", terminal.Quote(p.Pattern), terminal.Quote(p.Server))
	case p.Pattern == "*" && !listed:
		return "all tools and all resources of " + terminal.Quote(p.Server)
	}
	return fmt.Sprintf("the tools %s of %s", terminal.Quote(p.Pattern), terminal.Quote(p.Server))
}

// Granted is [Permission] for a grant to the named integration. A grant of the integration's
// own server allows more than its pattern shows, and Granted says so.
func Granted(access policies.Access, p rules.Permission, name string) string {
	if p.Server == name && !p.Resource {
		return Permission(access, p) + ", whichever tool its caller names, and even if destructive"
	}
	return Permission(access, p)
}
