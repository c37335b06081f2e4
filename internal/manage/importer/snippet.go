package importer

import (
	"bytes"
	"encoding/json"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/BurntSushi/toml"

	"github.com/mcprt/mcprt/internal/config"
	"github.com/mcprt/mcprt/internal/rules"
	"github.com/mcprt/mcprt/internal/text/rawjson"
	"github.com/mcprt/mcprt/internal/upstream/network"
)

// A Snippet is the text that gives a client the gateway as a server.
type Snippet struct {
	// Client is as in [Source].
	Client string `json:"client"`
	// File is where Text goes, and Format is "json" or "toml".
	File   string `json:"file"`
	Format string `json:"format"`
	Text   string `json:"text"`
	// Notes say what else the user must do.
	Notes []string `json:"notes"`
}

// A Gateway says how a client starts mcprt.
type Gateway struct {
	// Path is the program's absolute path. OnPath is true if the name mcprt finds it too.
	Path   string
	OnPath bool
	// Home is mcprt's home, or "" if that is the default.
	Home string
}

const gatewayName = "mcprt"

// Snippets returns a snippet for each client that has a server in the plan. It names the user's own file
// if that has such a server, and otherwise the folder's. A client that is installed twice gets two snippets.
func (f *Found) Snippets(items []*Item, target *Target, gateway Gateway) []Snippet {
	servers := slices.Collect(maps.Values(target.config.Servers))
	var chosen []*entry
	for _, it := range items { // the user's own files come first
		if it.Action == Add {
			added := it.Draft.Server
			added.HasToolTimeout = added.ToolTimeout > 0
			servers = append(servers, &added)
		}
		e := it.entry
		if it.Action != Skip && it.Action != Unusable && !slices.ContainsFunc(chosen, func(other *entry) bool {
			return other.readAs == e.readAs && (e.source.Foreign || filepath.Dir(other.source.Path) == filepath.Dir(e.source.Path))
		}) {
			chosen = append(chosen, e)
		}
	}
	snippets, needs := []Snippet{}, f.machine.needsOf(servers)
	for _, e := range chosen {
		s := snippetFor(e.readAs, gateway, needs)
		s.File = e.source.Path
		// VS Code has moved its servers out of these files.
		if e.readAs == vsCode && filepath.Base(s.File) == "settings.json" {
			s.File = filepath.Join(filepath.Dir(s.File), "mcp.json")
		} else if e.readAs == vsCode && filepath.Ext(s.File) == ".code-workspace" {
			s.File = filepath.Join(filepath.Dir(s.File), ".vscode", "mcp.json")
		}
		s.Notes = append(s.Notes, e.clientRules.obstacles(subject{name: gatewayName, command: []string{gateway.command(e.readAs), "serve"}})...)
		snippets = append(snippets, s)
	}
	return snippets
}

// needs are what the gateway must get from its client, for the sake of its servers.
type needs struct {
	variables []string
	timeout   time.Duration // the longest tool_timeout
}

// needsOf lists an optional variable only if it is set now, since a client may pass on an unset variable as text.
func (m Machine) needsOf(servers []*config.Server) (n needs) {
	optional := strings.Fields(network.ProxyVariables + " " + strings.ToLower(network.ProxyVariables) + " " + network.AuthorityVariables)
	for _, s := range servers {
		if s.Disabled || s.Err != nil {
			continue
		}
		if s.HasToolTimeout {
			n.timeout = max(n.timeout, s.ToolTimeout)
		}
		optional = append(optional, s.InheritEnv...)
		if s.OAuth {
			optional = append(optional, s.BearerTokenEnv)
		} else {
			n.variables = append(n.variables, s.BearerTokenEnv)
		}
		read := func(own map[string]string, texts ...string) {
			replaceVariables(strings.ReplaceAll(strings.Join(texts, " "), "$${", ""), func(inside string) string {
				name, _, hasDefault := strings.Cut(strings.TrimPrefix(inside, "env:"), ":-")
				if _, isOwn := own[name]; hasDefault {
					optional = append(optional, name)
				} else if !isOwn {
					n.variables = append(n.variables, name)
				}
				return ""
			})
		}
		read(s.Env, append([]string{s.Command, s.Cwd}, s.Args...)...)
		read(nil, s.URL, s.Client.ID, s.Client.Secret.Reveal())
		read(nil, slices.Concat(slices.Collect(maps.Values(s.Env)), slices.Collect(maps.Values(s.Headers)), s.TokenCommand)...)
	}
	for _, name := range m.Variables {
		if rules.Match(optional, name) {
			n.variables = append(n.variables, name)
		}
	}
	slices.Sort(n.variables)
	n.variables = slices.DeleteFunc(slices.Compact(n.variables), func(name string) bool {
		return !config.IsVariableName(name) || name == "workdir" || isAlwaysPassed(name)
	})
	return n
}

// command is a path for Claude Desktop, which does not have the shell's PATH.
func (g Gateway) command(c *client) string {
	if g.OnPath && c != claudeDesktop {
		return gatewayName
	}
	return g.Path
}

// snippetFor returns a snippet without its file.
func snippetFor(c *client, gateway Gateway, n needs) Snippet {
	s := Snippet{Client: c.name, Format: "json", Notes: []string{}}
	var server rawjson.Object
	add := func(key string, value any) {
		data, _ := rawjson.Marshal(value) // these values always encode
		server = append(server, rawjson.Member{Name: key, Value: data})
	}
	list, envKey := "mcpServers", "env"
	switch c {
	case codex:
		s.Format, s.Text = "toml", codexSnippet(gateway, n)
		return s
	case primeAgent: // it starts no programs
		add("type", "http")
		add("url", "http://127.0.0.1:8931/mcp")
		add("bearerTokenEnvVar", config.TokenVariable)
		s.Text, s.Notes = layOut(list, server), []string{
			"it needs a gateway that is running: mcprt serve --http 8931",
			"it needs the gateway's token: export MCPRT_GATEWAY_TOKEN=$(mcprt serve --print-token)",
		}
		return s
	case opencode:
		list, envKey = "mcp", "environment"
		add("type", "local")
		add("command", []string{gateway.command(c), "serve"})
	case vsCode:
		list = "servers"
		add("type", "stdio")
	case zed:
		list = "context_servers"
	}
	if c != opencode {
		add("command", gateway.command(c))
		add("args", []string{"serve"})
	}

	env := map[string]string{}
	for _, name := range n.variables {
		if c == gemini { // it withholds secrets
			env[name] = "${" + name + "}"
		} else if c.editorStyle && !c.inherits {
			env[name] = "${env:" + name + "}"
		}
	}
	if c == claudeDesktop && len(n.variables) > 0 {
		s.Notes = append(s.Notes, "Claude Desktop passes on none of your variables, so add these to env, with their values: "+strings.Join(n.variables, ", "))
	}
	if gateway.Home != "" {
		env["MCPRT_HOME"] = gateway.Home
	}
	if len(env) > 0 {
		add(envKey, env)
	}
	if n.outlasts(c) {
		add("timeout", n.timeout/c.timeoutUnit)
	}
	s.Text = layOut(list, server)
	return s
}

// outlasts reports whether a client would by default end a call that a server's tool_timeout allows.
func (n needs) outlasts(c *client) bool { return c.defaultTimeout > 0 && n.timeout > c.defaultTimeout }

// layOut writes a JSON file with the gateway as the only server of its list, and a line for each of the gateway's keys.
func layOut(list string, server rawjson.Object) string {
	var lines []string
	for _, member := range server {
		var value bytes.Buffer
		_ = json.Indent(&value, member.Value, "      ", "  ") // it is valid
		text := value.String()
		if member.Value[0] == '[' {
			text = strings.ReplaceAll(string(member.Value), `","`, `", "`)
		}
		lines = append(lines, `      "`+member.Name+`": `+text)
	}
	return "{\n  \"" + list + "\": {\n    \"" + gatewayName + "\": {\n" + strings.Join(lines, ",\n") + "\n    }\n  }\n}\n"
}

func codexSnippet(gateway Gateway, n needs) string {
	var server struct {
		Command string   `toml:"command"`
		Args    []string `toml:"args"`
		EnvVars []string `toml:"env_vars,omitempty"`
		Timeout int      `toml:"tool_timeout_sec,omitzero"`
	}
	server.Command, server.Args, server.EnvVars = gateway.command(codex), []string{"serve"}, n.variables
	if n.outlasts(codex) {
		server.Timeout = int(n.timeout.Seconds())
	}
	table, _ := toml.Marshal(server) // these values always encode
	text := "[mcp_servers." + gatewayName + "]\n" + string(table)
	if gateway.Home != "" {
		pair, _ := toml.Marshal(map[string]string{"MCPRT_HOME": gateway.Home})
		text += "env = { " + strings.TrimSpace(string(pair)) + " }\n"
	}
	return text
}

// obstacles says why a client's settings would keep a server out.
func (r *toolRules) obstacles(server subject) (notes []string) {
	for _, ban := range r.bans {
		if ban.matches(server) {
			notes = append(notes, "the client will keep mcprt out, because "+ban.reason)
		}
	}
	for _, p := range r.profiles {
		if p.inUse && allowsNone(p.filter(server.name)) {
			notes = append(notes, "none of mcprt's tools is on for "+p.name+", until you turn them on")
		}
	}
	return notes
}
