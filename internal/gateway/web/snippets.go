package web

import (
	"fmt"
	"strings"

	"github.com/mcprt/mcprt/internal/text/rawjson"
)

// A snippet is what a client's file needs. It names a variable and never holds a token, since such files get committed.
type snippet struct {
	Client, File string
	// SigningIn is "" for a client that takes only a token.
	SigningIn, WithToken string
}

func snippets(address string) []snippet {
	const isHTTP, variable = `"type": "http"`, "MCPRT_GATEWAY_TOKEN"
	quoted := string(rawjson.String(address))
	url := `"url": ` + quoted
	file := func(list string, members ...string) string {
		return fmt.Sprintf("{\n  %q: {\n    \"mcprt\": {\n      %s\n    }\n  }\n}", list, strings.Join(members, ",\n      "))
	}
	forms := func(client, path, list, prefix string, members ...string) snippet {
		header := `"headers": { "Authorization": "Bearer ${` + prefix + variable + `}" }`
		return snippet{client, path, file(list, members...), file(list, append(members, header)...)}
	}
	codex := "[mcp_servers.mcprt]\nurl = " + quoted
	return []snippet{
		forms("Claude Code", ".mcp.json", "mcpServers", "", isHTTP, url),
		{"Codex", "~/.codex/config.toml", codex, codex + "\nbearer_token_env_var = \"" + variable + `"`},
		forms("Cursor", "~/.cursor/mcp.json", "mcpServers", "env:", url),
		forms("Gemini CLI", "~/.gemini/settings.json", "mcpServers", "", isHTTP, url),
		{"Prime Agent", "~/.prime/agent/settings.json", "", file("mcpServers", isHTTP, url, `"bearerTokenEnvVar": "`+variable+`"`)},
		forms("VS Code", ".vscode/mcp.json", "servers", "env:", isHTTP, url),
		forms("Windsurf", "~/.codeium/windsurf/mcp_config.json", "mcpServers", "env:", url),
	}
}
