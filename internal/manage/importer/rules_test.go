package importer

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/mcprt/mcprt/internal/rules"
)

const (
	claudeSettings = ".claude/settings.json"
	managed        = "etc/claude-code/managed-settings.json"
	geminiFile     = ".gemini/settings.json"
	vsCodeSettings = ".config/Code/User/settings.json"
)

// planOf imports two servers, db and web, from one file, among other files.
func planOf(t *testing.T, file string, others ...string) (db, web *Item, notes string) {
	t.Helper()
	text := serversIn(file, `"db": {"command": "npx", "args": ["-y", "db"]}, "web": {"url": "https://MCP.a.example:443/v1/mcp"}`)
	if file == codexFile {
		text = "mcp_servers.db = {command = 'npx'}\nmcp_servers.web = {url = 'https://mcp.a.example/v1/mcp'}"
	}
	u := newUser(t, append(others, file, text)...)
	u.env["PACKAGE"] = "db"
	found, err := u.Read(filepath.Join(u.UserHome, file))
	u.check(err)
	target, err := NewTarget(u.into, builtin, nil, "")
	u.check(err)
	items := found.Plan(target)
	return items[0], items[1], strings.Join(found.Sources[0].Notes, "\n")
}

func TestServersThatAClientKeepsOut(t *testing.T) {
	for _, tc := range []struct {
		file   string
		others []string
		off    string
	}{
		{claudeFile, []string{claudeSettings, `{"deniedMcpServers": [{"serverName": "db"}]}`}, "db"},
		{claudeFile, []string{managed, `{"deniedMcpServers": [{"serverCommand": ["npx", "-y", "${PACKAGE}"]}]}`}, "db"},
		{claudeFile, []string{managed, `{"deniedMcpServers": [{"serverCommand": ["npx", "db"]}]}`}, ""},
		{repoFile, []string{"repo/.claude/settings.local.json", `{"deniedMcpServers": [{"serverUrl": "https://*.a.example/*"}]}`}, "web"},
		{claudeFile, []string{"etc/claude-code/managed-settings.d/1.json", `{"deniedMcpServers": [{"serverUrl": "*://mcp.a.example"}]}`}, "web"},
		{claudeFile, []string{managed, `{"deniedMcpServers": [{"serverDigest": "x"}]}`}, "db web"},
		{claudeFile, []string{managed, `{"allowedMcpServers": []}`}, "db web"},
		{claudeFile, []string{managed, `{"allowedMcpServers": [{"serverName": "db"}]}`, claudeSettings, `{"allowedMcpServers": [{"serverName": "web"}]}`}, ""},
		{claudeFile, []string{managed, `{"allowManagedMcpServersOnly": true, "allowedMcpServers": [{"serverName": "db"}]}`, claudeSettings, `{"allowedMcpServers": [{"serverName": "web"}]}`}, "web"},
		{claudeFile, []string{managed, `{"allowedMcpServers": [{"serverName": "db"}, {"serverName": "web"}, {"serverCommand": ["other"]}]}`}, "db"},
		{claudeFile, []string{managed, `{"allowedMcpServers": [{"serverName": "db"}, {"serverUrl": "https://*/mcp"}]}`}, "web"},
		{claudeFile, []string{"etc/claude-code/managed-mcp.json", `{"mcpServers": {}}`}, "db web"},
		{claudeFile, []string{managed, `{"strictPluginOnlyCustomization": ["mcp"]}`}, "db web"},
		{claudeFile, []string{claudeSettings, `{"permissions": {"deny": "mcp__db"}}`}, "db web"},
		{claudeFile, []string{claudeSettings, `{"disabledMcpjsonServers": ["db"]}`, "repo/.claude", "a file"}, ""},
		{repoFile, []string{claudeFile, `{"projects": {"<repo>": {"disabledMcpServers": ["web"]}}}`}, "web"},
		{cursorFile, []string{claudeSettings, `{"deniedMcpServers": [{"serverName": "db"}]}`}, ""},
		{"repo/.gemini/settings.json", []string{geminiFile, `{"mcp": {"excluded": ["DB"]}}`}, "db"},
		{geminiFile, []string{"etc/gemini-cli/settings.json", `{"mcp": {"allowed": ["db"]}}`}, "web"},
		{geminiFile, []string{"repo/.gemini/settings.json", `{"excludeMCPServers": ["web"]}`}, "web"},
		{geminiFile, []string{".gemini/mcp-server-enablement.json", `{"db": {"enabled": false}}`}, "db"},
		{geminiFile, []string{"etc/gemini-cli/settings.json", `{"admin": {"mcp": {"enabled": false}}}`}, "db web"},
		{vsCodeFile, []string{vsCodeSettings, `{"chat.mcp.access": "none"}`}, "db web"},
		{vsCodeFile, []string{vsCodeSettings, `{"chat.mcp.allowedServers": [{"serverName": "db"}, {"serverCommand": ["other"]}]}`}, "web"},
		{opencodeFile, []string{"repo/opencode.json", `{"mcp": {"db": {"enabled": false}}}`}, "db"},
		{"repo/opencode.json", []string{"etc/opencode/opencode.jsonc", `{"tools": {"web*": false}}`}, "web"},
		{"repo/opencode.json", []string{opencodeFile, `{"permission": "deny"}`}, "db web"},
		{"repo/opencode.json", []string{opencodeFile, `{"tools": {"db_*": false}, "agent": {"dba": {"tools": {"db_*": true}}}}`}, "db"},
		{"repo/opencode.json", []string{opencodeFile, `{"tools": {"db_*": false}, "agent": {"build": {"tools": {"db_*": true}}}}`}, ""},
		{"repo/opencode.json", []string{opencodeFile, `{"tools": {"db_*": false}}`, "repo/opencode.jsonc", `{"tools": {"db_*": true}}`}, "db"},
		{"repo/opencode.json", []string{opencodeFile, `{"permission": {"db": "deny", "bash": {"*": "deny"}, "web_*": {"/etc/*": "deny"}}}`}, ""},
		{"repo/.zed/settings.json", []string{zedFile, `{"disable_ai": true}`}, "db web"},
		{"repo/.zed/settings.json", []string{zedFile, `{"agent": {"default_profile": "minimal"}}`}, "db web"},
		{zedFile, []string{"repo/.zed/settings.json", `{"context_servers": {"web": {"enabled": false, "url": "https://a.example"}}}`}, "web"},
		{codexFile, []string{"repo/.codex/config.toml", "mcp_servers.db.enabled = false"}, "db"},
		{codexFile, []string{"etc/codex/requirements.toml", "mcp_servers.db.identity.command = 'npx'"}, "web"},
	} {
		db, web, _ := planOf(t, tc.file, tc.others...)
		var off []string
		for _, it := range []*Item{db, web} {
			if it.Draft.Disabled {
				off = append(off, it.Name)
			}
			if said := strings.Contains(strings.Join(it.Notes, " "), "imported disabled"); it.Draft.Disabled && !said {
				t.Errorf("%v: %s is off with no reason: %v", tc.others, it.Name, it.Notes)
			}
		}
		if got := strings.Join(off, " "); got != tc.off {
			t.Errorf("%s with %v: off are %q, want %q", tc.file, tc.others, got, tc.off)
		}
	}
}

func TestPatternsForURLs(t *testing.T) {
	for patterns, want := range map[string]struct{ denies, allows bool }{
		"* https://mcp.a.example:443/* https://mcp.a.example:*/* *://*.a.example:443 https://mcp.a.example.:443/v1/*":           {true, true},
		"mcp.a.example mcp.a.example/* *.a.example/* MCP.a.example:443 mcp.a.example:*/v1/mcp/ *a.example* */mcp https://*/mcp": {true, false},
		"a.example mcp.a.example:8443 https://mcp.a.example:80/* http://mcp.a.example mcp.a.example/v2/*":                       {false, false},
	} {
		for pattern := range strings.FieldsSeq(patterns) {
			for _, url := range []string{"https://mcp.a.example/v1/mcp", "https://mcp.a.example:443/v1/mcp"} {
				if server, m := (subject{url: url}), (matcher{ServerURL: pattern}); server.isDeniedBy(m) != want.denies || server.isAllowedBy(m) != want.allows {
					t.Errorf("%s for %s: denies %v, allows %v", pattern, url, server.isDeniedBy(m), server.isAllowedBy(m))
				}
			}
		}
	}
	if server, m := (subject{url: "http://[::1]:8080/mcp?a=b"}), (matcher{ServerURL: "http://[::1]/mcp"}); !server.isDeniedBy(m) || server.isAllowedBy(m) {
		t.Error("a pattern without a port must deny every port, and allow only the default")
	}
	if db, web, _ := planOf(t, claudeFile, managed, `{"deniedMcpServers": [{"serverUrl": "mcp.a.example/*"}]}`); db.Draft.Disabled || !web.Draft.Disabled {
		t.Error(db.Notes, web.Notes)
	}
}

func TestOpencodesRulesInAVariable(t *testing.T) {
	u := newUser(t, opencodeFile, `{"mcp": {"db": {"command": ["x"]}}}`)
	u.env["OPENCODE_PERMISSION"] = `{"*_drop": "deny"}`
	filters := u.plan()[0].Draft.Filters
	for tool, want := range map[string]bool{"drop": false, "table_drop": false, "table.drop": false, "list": true} {
		if allowed := filters.CheckTool(tool, false) == nil; allowed != want {
			t.Errorf("%s is allowed: %t", tool, allowed)
		}
	}
}

func TestRulesOfAnotherFolder(t *testing.T) {
	const deny = `"permissions": {"deny": ["mcp__db__drop", "mcp__own__drop"]}`
	for _, tc := range []struct{ inState, inFolder string }{{deny + ",", ""}, {"", deny}} {
		u := newUser(t, "repo-2/.claude/settings.local.json", "{"+tc.inFolder+"}", claudeFile, `{"mcpServers": {"db": {"command": "a"}, "web": {"command": "b"}},
			"projects": {"<repo>-2": {`+tc.inState+`"mcpServers": {"own": {"command": "c"}}}}}`)
		found, err := u.Read(filepath.Join(u.UserHome, claudeFile))
		u.check(err)
		for _, e := range found.entries {
			noted, refused := strings.Contains(strings.Join(e.cautions, " "), "~/repo-2"), e.draft.Filters.CheckTool("drop", false) != nil
			if noted != (e.name == "db") || refused != (e.name == "own") {
				t.Errorf("%+v: %s has %v and %v", tc, e.name, e.notes, e.draft.Filters)
			}
		}
	}
}

func TestToolsThatAClientRefuses(t *testing.T) {
	const policies = ".gemini/policies/mine.toml"
	for _, tc := range []struct{ file, settings, text, want string }{
		{claudeFile, claudeSettings, `{"permissions": {"deny": ["mcp__*", "Bash(x)"]}}`, "db.drop db.list web.drop web.list"},
		{claudeFile, claudeSettings, `{"permissions": {"deny": ["mcp__*__drop", "mcp__d"]}}`, "db.drop web.drop"},
		{claudeFile, claudeSettings, `{"permissions": {"deny": ["mcp__w*li*"]}}`, "web.list"},
		{claudeFile, managed, `{"permissions": {"deny": ["mcp__db__drop(table:x)", "mcp__web"]}}`, "db.drop web.drop web.list"},
		{cursorFile, ".cursor/cli-config.json", `{"permissions": {"deny": ["Mcp(*:dr*)", "Mcp(db:list)", "Shell(rm)"]}}`, "db.drop db.list web.drop"},
		{geminiFile, "repo/.gemini/settings.json", `{"tools": {"exclude": ["mcp_db_list", "drop"]}}`, "db.drop db.list web.drop"},
		{geminiFile, "repo/.gemini/settings.json", `{"excludeTools": ["web__*"]}`, "web.drop web.list"},
		{geminiFile, policies, "[[rule]]\nmcpName = 'db'\ntoolName = ['drop']\ndecision = 'deny'\n[[rule]]\ntoolName = 'list'\ndecision = 'deny'", "db.drop"},
		{clineFile, ".cline/data/settings/global-settings.json", `{"disabledTools": ["db__drop", "list"]}`, "db.drop"},
		{"repo/opencode.json", opencodeFile, `{"tools": {"db_drop": false, "bash": false}}`, "db.drop"},
		{"repo/opencode.json", opencodeFile, `{"permission": {"*_dr?p": "deny"}}`, "db.drop web.drop"},
		{"repo/opencode.json", opencodeFile, `{"permission": {"*": "deny", "db_list": "allow", "web_*": "ask"}}`, "db.drop"},
		{"repo/opencode.json", opencodeFile, `{"permission": {"db_list": "allow", "db_l*": {"*": "deny"}}}`, "db.list"},
		{"repo/opencode.json", opencodeFile, `{"tools": {"db_drop": false}, "permission": {"db_drop": "allow"}}`, ""},
		{"repo/opencode.json", opencodeFile, `{"default_agent": "a", "agent": {"a": {"permission": {"web_drop": "deny"}}, "b": {"tools": {"*": false}}}}`, "web.drop"},
		{"repo/opencode.json", opencodeFile, `{"permissions": [{"action": "db_drop", "resource": "*", "effect": "deny"}]}`, "db.drop"},
		{"repo/.zed/settings.json", zedFile, `{"agent": {"profiles": {"write": {"context_servers": {"db": {"tools": {"drop": false, "list": true}}}}}}}`, "db.drop"},
		{"repo/.zed/settings.json", zedFile, `{"agent": {"default_profile": "a", "profiles": {"a": {"context_servers": {"db": {"tools": {"list": true}}, "web": {"tools": {"drop": true}}}}}}}`, "db.drop web.list"},
		{"repo/.zed/settings.json", zedFile, `{"agent": {"tool_permissions": {"tools": {"mcp:web:drop": {"default": "deny"}, "terminal": {"default": "deny"}}}}}`, "web.drop"},
		{"repo/.zed/settings.json", zedFile, `{"agent": {"tool_permissions": {"default": "deny", "tools": {"mcp:db:list": {"default": "allow"}, "mcp:web:list": {"default": "confirm"}}}}}`, "db.drop web.drop"},
		{codexFile, "repo/.codex/config.toml", "mcp_servers.web.enabled_tools = ['list']", "web.drop"},
	} {
		db, web, _ := planOf(t, tc.file, tc.settings, tc.text)
		var refused []string
		for _, it := range []*Item{db, web} {
			for _, tool := range []string{"drop", "list"} {
				if it.Draft.Filters.CheckTool(tool, false) != nil {
					refused = append(refused, it.Name+"."+tool)
				}
			}
		}
		if got := strings.Join(refused, " "); got != tc.want {
			t.Errorf("%s: refused %q, want %q", tc.text, got, tc.want)
		}
	}
}

func TestGuardsThatCannotBeCarriedOverAreNoted(t *testing.T) {
	hook := func(matcher string) string {
		return fmt.Sprintf(`{"hooks": {"PreToolUse": [{"matcher": %q, "hooks": []}]}}`, matcher)
	}
	for _, tc := range []struct{ file, settings, text, want string }{
		{claudeFile, claudeSettings, hook("mcp__db__.*"), "db"},
		{claudeFile, claudeSettings, hook("^(Bash|mcp__web__get)$"), "web"},
		{claudeFile, claudeSettings, hook("mcp__.*__write"), "db web"},
		{claudeFile, claudeSettings, hook("delete.*"), "db web"},
		{claudeFile, managed, hook("*"), "db web"},
		{claudeFile, claudeSettings, hook("__db__"), "db"},
		{claudeFile, claudeSettings, hook("web__get"), "web"},
		{claudeFile, claudeSettings, hook("drop_table"), "db web"},
		{claudeFile, claudeSettings, hook("__drop$"), "db web"},
		{claudeFile, claudeSettings, hook("a|b"), "db web"},
		{claudeFile, claudeSettings, hook("Bash|DropTable"), "db web"},
		{claudeFile, claudeSettings, hook("write_file"), "db web"},
		{claudeFile, claudeSettings, hook("mcp__db__(drop|alter)|Bash"), "db"},
		{claudeFile, claudeSettings, hook("Edit|Notebook.*|mcp__mongodb__.*|mcp__dbx__y|WebFetch"), ""},
		{claudeFile, claudeSettings, `{"hooks": {"Stop": [{"hooks": []}]}}`, ""},
		{claudeFile, claudeSettings, `{"permissions": {"defaultMode": "dontAsk"}}`, "db web"},
		{cursorFile, "repo/.cursor/hooks.json", `{"hooks": {"beforeMCPExecution": [{"command": "x"}]}}`, "db web"},
		{geminiFile, "repo/.gemini/settings.json", `{"hooks": {"BeforeTool": [{"matcher": "write_file|mcp_db_.*"}]}}`, "db"},
		{geminiFile, ".gemini/policies/a.toml", "[[rule]]\nmcpName = 'db'\nargsPattern = 'DROP'\ndecision = 'deny'", "db"},
		{".codeium/windsurf/mcp_config.json", "repo/.windsurf/hooks.json", `{"hooks": {"pre_mcp_tool_use": [{}]}}`, "db web"},
		{clineFile, ".cline/hooks/PreToolUse.ps1", "exit", "db web"},
		{"repo/opencode.json", "repo/.opencode/plugins/guard.ts", "", "db web"},
		{"repo/opencode.json", "repo/.opencode/agents/plan.md", "---\ntools:\n  db_*: false\n---", "db web"},
		{"repo/opencode.json", ".config/opencode/agent/build.md", "---\ntools:\n  db_*: false\n---", "db web"},
		{"repo/opencode.json", opencodeFile, `{"agent": {"plan": {"permission": {"db_drop": "ask"}}}}`, "db"},
		{"repo/opencode.json", opencodeFile, `{"agent": {"review": {"tools": {"web_*": false, "write": false}}}}`, "web"},
		{"repo/opencode.json", opencodeFile, `{"mcp": {"web": {"type": "remote", "url": "https://a.example", "headers": {"A": "a"}}}}`, "web"},
		{"repo/.zed/settings.json", zedFile, `{"agent": {"tool_permissions": {"tools": {"mcp:db:drop": {"always_deny": [{"pattern": "x"}]}}}}}`, "db"},
		{"repo/.zed/settings.json", zedFile, `{"agent": {"profiles": {"a": {"enable_all_context_servers": true, "context_servers": {"db": {"tools": {"drop": false}}}}}}}`, "db"},
		{"cline_mcp_settings.json", "repo/.clinerules/hooks/PreToolUse", "#!/bin/sh", "db web"},
	} {
		db, web, _ := planOf(t, tc.file, tc.settings, tc.text)
		var noted []string
		for _, it := range []*Item{db, web} {
			if slices.ContainsFunc(it.Notes, func(note string) bool { return strings.HasPrefix(note, "not carried over") }) && !it.Draft.Disabled {
				noted = append(noted, it.Name)
			}
		}
		if got := strings.Join(noted, " "); got != tc.want {
			t.Errorf("%s: noted %q, want %q", tc.text, got, tc.want)
		}
	}

	_, _, notes := planOf(t, claudeFile, claudeSettings, `{"blockedMcpHosts": ["a"], "enableAllProjectMcpServers": true, "disableAllHooks": true}`)
	if strings.Count(notes, "not carried over") != 1 || !strings.Contains(notes, `"blockedMcpHosts"`) {
		t.Error(notes)
	}

	u := newUser(t, claudeFile, servers(`"linear": {"url": "https://linear.example/mcp"}`), claudeSettings, hook("mcp__linear__.*"))
	if it := u.apply()[0]; it.Action != Present || !strings.Contains(strings.Join(it.Notes, " "), "a hook") {
		t.Errorf("a built-in server: %s %v", it.Action, it.Notes)
	}
}

func TestInheritedVariables(t *testing.T) {
	u := newUser(t,
		claudeFile, servers(`"aws": {"command": "a"}, "k8s": {"command": "b"}, "github": {"command": "c"}, "gcp": {"command": "d"}`),
		desktopFile, servers(`"same": {"command": "a"}, "aws-desktop": {"command": "e"}`),
		repoFile, servers(`"github-theirs": {"command": "f"}, "azure-theirs": {"command": "g"}`),
		claudeSettings, `{"env": {"GOOGLE_CLOUD_PROJECT": "theirs", "MCP_TIMEOUT": "90000"}}`)
	u.env = map[string]string{"AWS_PROFILE": "dev", "GITHUB_TOKEN": "hunter2", "GOOGLE_CLOUD_PROJECT": "mine"}
	u.Variables = []string{"AWS_PROFILE", "GITHUB_TOKEN", "GOOGLE_CLOUD_PROJECT"}
	items := u.apply()
	for name, want := range map[string]string{"aws": "AWS_*", "k8s": "KUBECONFIG", "github": "GITHUB_TOKEN", "aws-desktop": "", "github-theirs": "", "azure-theirs": ""} {
		if got := strings.Join(u.server(name).InheritEnv, " "); got != want {
			t.Errorf("%s inherits %q, want %q", name, got, want)
		}
	}
	for i, want := range map[int]string{3: "settings gave it GOOGLE_CLOUD_PROJECT", 6: "GITHUB_TOKEN", 7: "AZURE_*"} {
		if notes := strings.Join(items[i].Notes, " "); !strings.Contains(notes, want) || len(items[i].Draft.Env) > 0 {
			t.Errorf("%s: %v, %s", items[i].Name, items[i].Draft.Env, notes)
		}
	}
	if gcp := u.server("gcp").InheritEnv; rules.Match(gcp, "GOOGLE_CLOUD_PROJECT") || !rules.Match(gcp, "CLOUDSDK_CONFIG") {
		t.Error(gcp)
	}
	if aws := u.server("aws"); aws.Env["AWS_PROFILE"] != "${AWS_PROFILE}" || aws.ConnectTimeout.Seconds() != 90 || items[4].Action != Duplicate || len(u.server("aws-desktop").Env) > 0 {
		t.Error(aws.Env, aws.ConnectTimeout, outline(items))
	}
	// Another shell's variables do not make it another server.
	u.env = map[string]string{}
	if it := u.plan()[0]; it.Action != Present || len(it.Notes) > 0 {
		t.Error(it.Action, it.Notes)
	}
}

func TestAnArgumentThatNowReadsTheEntrysOwnVariableIsNoted(t *testing.T) {
	u := newUser(t, cursorFile, servers(`"a": {"command": "x", "args": ["${env:A}", "${env:B}"], "env": {"A": "its own", "B": "${env:B}"}}`))
	u.env = map[string]string{"A": "the user's", "B": "the user's"}
	if notes := u.plan()[0].Notes; len(notes) != 1 || !strings.HasPrefix(notes[0], "A in its command line is now the value in its env") {
		t.Error(notes)
	}
}

func TestWindowsSpellings(t *testing.T) {
	u := newUser(t, geminiFile, servers(`"a": {"command": "x", "env": {"A": "%API_KEY%", "B": "a%20b%C3%A9"}}`),
		vsCodeFile, `{"servers": {"b": {"command": "y", "args": ["~\\a"], "env": {"Path": "C:\\bin"}}}}`)
	u.OS = "windows"
	for file, want := range map[string]string{geminiFile: `A = "${API_KEY}", B = "a%20b%C3%A9"`, vsCodeFile: `["${USERPROFILE}\\a"]`} {
		found, err := u.Read(filepath.Join(u.UserHome, file))
		if u.check(err); !strings.Contains(found.entries[0].draft.TOML(), want) || file == vsCodeFile && found.entries[0].draft.Env["Path"] != `${PATH};C:\bin` {
			t.Error(found.entries[0].draft.TOML())
		}
	}
}

func TestAWordByChanceGetsNoCredential(t *testing.T) {
	for _, tc := range []struct {
		file, command, args string
		gets                bool
	}{
		{repoFile, "node", `"s.js", "--aws"`, false},
		{claudeFile, "npx", `"files", "/home/me/aws/notes"`, false},
		{claudeFile, "npx", `"files", "--dir=notes/aws", "C:\\my aws notes"`, false},
		{claudeFile, "/home/aws/bin/node", `"s.js"`, false},
		{claudeFile, "docker", `"run", "-v", "data/aws:/data", "mcp/files"`, false},
		{claudeFile, "sh", `"-c", "files ~/aws"`, false},
		{claudeFile, "sh", `"-c", "cd /srv && aws-mcp"`, true},
		{claudeFile, "npx", `"@aws/server"`, true},
		{claudeFile, "/usr/bin/docker", `"run", "mcp/aws"`, true},
	} {
		u := newUser(t, tc.file, servers(`"notes": {"command": "`+tc.command+`", "args": [`+tc.args+`]}`))
		u.env, u.Variables = map[string]string{"AWS_SECRET_ACCESS_KEY": "hunter2"}, []string{"AWS_SECRET_ACCESS_KEY"}
		d := u.plan()[0].Draft
		if gets := d.Env["AWS_SECRET_ACCESS_KEY"] != "" || rules.Match(d.InheritEnv, "AWS_SECRET_ACCESS_KEY"); gets != tc.gets {
			t.Errorf("%s %s: got %v and %v", tc.command, tc.args, d.Env, d.InheritEnv)
		}
	}
}
