package policies

import (
	"maps"
	"slices"
	"strings"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/rawjson"
)

// Access lists tools and resources as patterns, by server name. It is what a
// manifest asks for, and what a user grants.
type Access struct {
	Servers   map[string][]string `json:"servers,omitempty"`
	Resources map[string][]string `json:"resources,omitempty"`
}

// Rights is what one guest may reach.
//
// Its own server, the one named like the integration, is open to it unless the
// grant names that server and so narrows it. Anything else must be both asked
// for and granted.
type Rights struct {
	Integration string
	// Asked comes from the manifest. It is nil for a module without one, whose
	// rights are the grant alone.
	Asked   *Access
	Granted Access
	// GrantFile is where a grant for this guest is written, for messages.
	GrantFile string
}

// CheckServer returns nil if the guest may use any of the server's tools.
func (r Rights) CheckServer(server string) error {
	return r.check(server, "servers", "*", "list the tools of", func(a Access) bool {
		return len(a.Servers[server]) > 0
	})
}

// CheckTool returns nil if the guest may call the tool.
func (r Rights) CheckTool(server, tool string) error {
	return r.check(server, "servers", literal.Replace(tool), "call "+tool+" on", func(a Access) bool {
		return Match(a.Servers[server], tool)
	})
}

// CheckResource returns nil if the guest may read the resource. Access to all
// of a server's tools includes its resources, unless these are listed.
func (r Rights) CheckResource(server, uri string) error {
	return r.check(server, "resources", literal.Replace(uri), "read "+uri+" from", func(a Access) bool {
		if patterns, listed := a.Resources[server]; listed {
			return matchURI(patterns, uri)
		}
		return slices.Contains(a.Servers[server], "*")
	})
}

// check decides one request. key and pattern spell the grant that would allow it.
func (r Rights) check(server, key, pattern, action string, allows func(Access) bool) error {
	asked, granted := r.Asked == nil || allows(*r.Asked), r.Granted
	if server == r.Integration {
		asked = true
		if _, narrowed := granted.Servers[server]; !narrowed {
			granted.Servers = map[string][]string{server: {"*"}}
		}
	}
	if asked && allows(granted) {
		return nil
	}
	denial := fault.New(fault.Denied, "%s may not %s server %q", r.Integration, action, server)
	if !asked {
		return denial.WithHint("its manifest does not ask for that, so no grant can allow it")
	}
	current := r.Granted.Servers
	if key == "resources" {
		current = r.Granted.Resources
	}
	return denial.WithHint("to allow it, set %s = %s under [integrations.%s] in %s", key, widened(current, server, pattern), r.Integration, r.GrantFile)
}

// widened spells a grant with one more pattern, to be pasted over the present one.
func widened(grant map[string][]string, server, pattern string) string {
	grant = maps.Collect(maps.All(grant))
	grant[server] = append(slices.Clip(grant[server]), pattern)
	var entries []string
	for _, name := range slices.Sorted(maps.Keys(grant)) {
		var quoted []string
		for _, pattern := range grant[name] {
			quoted = append(quoted, string(rawjson.String(pattern)))
		}
		entries = append(entries, name+" = ["+strings.Join(quoted, ", ")+"]")
	}
	return "{ " + strings.Join(entries, ", ") + " }"
}
