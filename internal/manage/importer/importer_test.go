package importer

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/mcprt/mcprt/internal/config"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/files"
	"github.com/mcprt/mcprt/internal/text/rawjson"
)

var builtin = config.Builtins(map[string]string{"linear": "https://linear.example/mcp"}, []string{"mcprt", "demo-server"})

// A user has a home, a repository within it, and a config of mcprt's.
type user struct {
	*testing.T
	Machine
	env  map[string]string
	into config.Folder
}

// newUser takes paths from the user's home, each followed by its content.
func newUser(t *testing.T, pathsAndTexts ...string) *user {
	t.Helper()
	home := filepath.Join(t.TempDir(), "Zoë [x]")
	u := &user{T: t, env: map[string]string{}, into: config.Folder{Scope: config.Home, Dir: filepath.Join(home, ".mcprt"), Read: files.Read}}
	u.Machine = Machine{OS: "linux", systemRoot: home, UserHome: home, WorkDir: filepath.Join(home, "repo"), LookupEnv: func(name string) (string, bool) {
		value, set := u.env[name]
		return value, set
	}}
	u.write(append(pathsAndTexts, "repo/.git", "")...)
	return u
}

func (u *user) write(pathsAndTexts ...string) {
	u.Helper()
	for pair := range slices.Chunk(pathsAndTexts, 2) {
		path := filepath.Join(u.UserHome, pair[0])
		u.check(os.MkdirAll(filepath.Dir(path), 0o700))
		u.check(os.WriteFile(path, []byte(strings.ReplaceAll(pair[1], "<repo>", filepath.ToSlash(u.WorkDir))), 0o600))
	}
}

func (u *user) check(err error) {
	u.Helper()
	if err != nil {
		u.Fatal(err)
	}
}

func (u *user) plan() []*Item {
	u.Helper()
	target, err := NewTarget(u.into, builtin, []config.Folder{u.into}, "")
	u.check(err)
	return u.Search(false).Plan(target)
}

// apply imports, and checks that to do so again would add nothing.
func (u *user) apply() []*Item {
	u.Helper()
	items := u.plan()
	var drafts []config.Draft
	for _, it := range items {
		if it.Action == Add {
			drafts = append(drafts, it.Draft)
		}
	}
	_, err := config.AddAll(u.into, drafts, builtin)
	u.check(err)
	for i, it := range u.plan() {
		if it.Action == Add || it.Name != items[i].Name {
			u.Errorf("again: %s %s, after %s %s", it.Action, it.Name, items[i].Action, items[i].Name)
		}
	}
	return items
}

func (u *user) server(name string) *config.Server {
	u.Helper()
	c, err := config.Load(builtin, []config.Folder{u.into}, "")
	u.check(err)
	return c.Servers[name]
}

func outline(items []*Item) string {
	var lines []string
	for _, it := range items {
		lines = append(lines, strings.TrimSpace(string(it.Action)+" "+it.Name))
	}
	return strings.Join(lines, ", ")
}

const (
	claudeFile   = ".claude.json"
	desktopFile  = ".config/Claude/claude_desktop_config.json"
	cursorFile   = ".cursor/mcp.json"
	codexFile    = ".codex/config.toml"
	vsCodeFile   = "repo/.vscode/mcp.json"
	repoFile     = "repo/.mcp.json"
	zedFile      = ".config/zed/settings.json"
	opencodeFile = ".config/opencode/opencode.json"
	clineFile    = ".cline/data/settings/cline_mcp_settings.json"
	windsurfFile = ".codeium/windsurf/mcp_config.json"
)

func servers(members string) string { return `{"mcpServers": {` + members + `}}` }

// serversIn is [servers] under the key that a file's client has.
func serversIn(file, members string) string {
	if strings.Contains(strings.ToLower(file), "zed/") {
		return `{"context_servers": {` + members + `}}`
	} else if strings.Contains(file, "opencode") {
		return `{"mcp": {` + members + `}}`
	}
	return servers(members)
}

func TestTranslation(t *testing.T) {
	const url = `"url": "https://a.example/mcp"`
	for _, tc := range []struct {
		file, entry string
		want        []string // in the entry or its notes; after "!", in neither
	}{
		{claudeFile, `"command": "x", "args": ["${A}", "${B:-b c}", 1.10, true]`, []string{`args = ["${A}", "${B:-b c}", "1.10", "true"]`, "unset [A]"}},
		{desktopFile, `"command": "x", "args": ["${A}", "$${B}", "${input:c}"]`, []string{`["$${A}", "$$${B}", "$${input:c}"]`, "unset []"}},
		{cursorFile, `"command": "${userHome}${/}x", "args": ["${env:A}", "${B}", "${workspaceFolder}"]`, []string{`"${HOME}/x"`, `["${A}", "$${B}", "${workdir}"]`, "does not expand ${B}"}},
		{cursorFile, `"command": "x", "cwd": "/srv", "args": ["${workspaceFolder}"]`, []string{`["${workdir}"]`}},
		{cursorFile, `"command": "x", "cwd": "${workspaceFolder}/sub"`, []string{`cwd = "${workdir}/sub"`}},
		{cursorFile, `"command": "x", "cwd": "${workspaceFolder}"`, []string{`cwd = "${workdir}"`, "loads code from there", "!enabled ="}},
		{cursorFile, `"command": "npx -y pkg"`, []string{`command = "npx"`, `args = ["-y", "pkg"]`}},
		{cursorFile, `"command": "C:\\Program Files\\x.exe"`, []string{`command = "C:\\Program Files\\x.exe"`}},
		{cursorFile, `"command": "x", "args": ["./mcp.json"]`, []string{`/.cursor"`}},
		{cursorFile, `"command": "x", "args": ["."]`, []string{"!cwd =", `args = ["${workdir}"]`}},
		{claudeFile, `"command": "x", "args": ["--db=./a.db", "../b"], "env": {"C": "./c", "PYTHONPATH": "."}`, []string{`["--db=${workdir}/a.db", "${workdir}/../b"]`, `C = "${workdir}/c", PYTHONPATH = "."`, "!enabled ="}},
		{claudeFile, `"command": "docker", "args": ["run", "-v", ".:/data", "image", "./inside"]`, []string{`"${workdir}:/data", "image", "./inside"`, "!enabled ="}},
		{claudeFile, `"command": "node", "args": ["./server.js"]`, []string{`["./server.js"]`, "set cwd to the folder that has the code", "!workdir"}},
		{claudeFile, `"command": "x", "args": ["notes.db"]`, []string{"it has a relative path"}},
		{claudeFile, `"command": "${CLAUDE_PROJECT_DIR}/bin/x"`, []string{"enabled = false", "code from any folder"}},
		{cursorFile, `"command": "uv", "args": ["--directory", "${workspaceFolder}", "run", "x"]`, []string{"enabled = false"}},
		{cursorFile, `"command": "node", "args": ["server.js"], "cwd": "."`, []string{"enabled = false"}},
		{cursorFile, `"command": "x", "env": {"PYTHONPATH": "${workspaceFolder}"}`, []string{"enabled = false"}},
		{cursorFile, `"command": "node", "args": ["server.js", "${workspaceFolder}"], "cwd": "/srv"`, []string{"!enabled ="}},
		{desktopFile, `"command": "x", "args": ["."]`, []string{`args = ["."]`, "it has a relative path"}},
		{desktopFile, `"command": "uv", "args": ["--directory", "/srv", "run", "x.py"]`, []string{"!relative", "!cwd"}},
		{repoFile, `"command": "x", "args": ["${PWD}/a"]`, []string{`/repo/a"]`}},
		{repoFile, `"command": "x", "args": ["${workdir}"]`, []string{"unusable"}},
		{claudeFile, `"command": "x", "args": ["~/a"], "env": {"A": "$PAT", "B": "pa$SWORD"}`, []string{`["~/a"]`, "write ${HOME}", "$PAT stays as text", "!${SWORD}"}},
		{claudeFile, `"command": "sh", "args": ["-c", "x $DB_URL $HOME"]`, []string{`inherit_env = ["DB_URL"]`, "!stays as text"}},
		{claudeFile, `"command": "docker", "args": ["run", "-e", "A", "--env=B", "-e", "C=1", "-e", "D"], "env": {"D": "1"}`, []string{`env = { D = "1" }`, `inherit_env = ["A", "B", "DOCKER_*"]`}},
		{desktopFile, `"command": "docker", "args": ["run", "-e", "A"]`, []string{"!env ="}},
		{desktopFile, `"command": "cmd", "args": ["/c", "npx", "chrome-devtools-mcp@latest"]`, []string{"keep_alive = true", "holds state"}},
		{desktopFile, `"command": "playwright-mcp", "keepAlive": false`, []string{"keep_alive = false", "!holds state"}},
		{cursorFile, `"command": "x", "timeout": 1800`, []string{`"30m0s"`, "change tool_timeout"}},
		{cursorFile, `"command": "x", "isActive": false`, []string{"enabled = false"}},
		{cursorFile, `"command": "x", "network": false, "trust": false`, []string{`not carried over: "network"`, "!trust"}},
		{cursorFile, `"command": "x", "args": ["${file:/run/key}", "${vault:a}"]`, []string{"${MCP_S_RUN_KEY}", "does not know ${vault:...}"}},
		{cursorFile, `"command": "x", "args": ["$${env:A}"]`, []string{"unusable"}},
		{vsCodeFile, `"command": "x", "args": ["${workspaceFolder}/a", "${workspaceFolderBasename}"], "cwd": "sub"`, []string{`/repo/a", "repo"]`, `/repo/sub"`}},
		{vsCodeFile, `"command": "x", "args": ["${input:path}", "${input:a-b}", "${input:a_b}", "${config:c.d}"]`, []string{`"${MCP_S_PATH}", "${MCP_S_A_B}", "${MCP_S_A_B_`, "${MCP_S_C_D}"}},
		{vsCodeFile, `"command": "x", "envFile": "none"`, []string{"not carried over: its envFile"}},

		{cursorFile, `"serverUrl": "http://intranet/mcp", "env": {}`, []string{"allow_insecure_http = true", "plain HTTP", "login maybe", "!not carried"}},
		{cursorFile, url + `, "auth": {"CLIENT_ID": "id", "CLIENT_SECRET": "${env:S}", "scopes": ["a"]}`, []string{`client_secret = "${S}"`, `scopes = ["a"]`, "login needed"}},
		{claudeFile, url + `, "oauth": {"clientId": "id", "callbackPort": 8080, "refresh_token": "hunter2"}`, []string{"localhost:8080/callback", "oauth.refresh_token", "!hunter2"}},
		{claudeFile, url + `, "headersHelper": "x", "timeout": 600000`, []string{`not carried over: "headersHelper"`, `tool_timeout = "10m0s"`}},
		{claudeFile, `"url": "https://a.example/?api_key=${K}"`, []string{`url = "https://a.example/?api_key=${K}"`, "unset [K]", "!unusable"}},
		{claudeFile, `"url": "https://a.example/?page=2&exaApiKey=hunter2"`, []string{`?page=2&exaApiKey=${MCP_S_EXAAPIKEY}"`, "unset [MCP_S_EXAAPIKEY]", "!hunter2"}},
		{claudeFile, `"url": "https://ada:hunter2@a.example"`, []string{"unusable", "!hunter2"}},
		{claudeFile, url + `, "bearerTokenEnvVar": "hunter2-x"`, []string{"unusable", "!hunter2"}},
		{claudeFile, url + `, "type": "sse"`, []string{`type = "sse"`}},
		{claudeFile, url + `, "type": "ws"`, []string{`no transport "ws"`}},
		{claudeFile, url + `, "command": "x"`, []string{"both a url and a command"}},
		{claudeFile, `"command": "cmd", "args": ["/c", "C:\\bin\\mcprt.exe", "-v", "serve"]`, []string{"skip"}},
		{claudeFile, `"command": "sh", "args": ["-c", "exec mcprt serve"]`, []string{"skip"}},
		{claudeFile, `"command": "claude", "args": ["mcp", "serve"]`, []string{"add"}},

		{cursorFile, url + `, "disabled": "true", "timeout": 60`, []string{"enabled = false", `"1m0s"`}},
		{cursorFile, url + `, "includeTools": []`, []string{"include = []"}},
		{cursorFile, url + `, "tools": ["*"], "disabledTools": ["a?", "b*"], "autoApprove": []`, []string{"!include", `exclude = ["a\\?", "b*"]`, "!enabled"}},
		{cursorFile, url + `, "disabledTools": "a"`, []string{"enabled = false", "wrong type"}},
		{cursorFile, url + `, "toolFilter": {"only": "a"}`, []string{"enabled = false", `"toolFilter" may restrict it`}},
		{cursorFile, url + `, "disabledTools": ["a"], "disabled_tools": ["b"]`, []string{"enabled = false"}},
		{vsCodeFile, `"command": "x", "sandboxEnabled": true`, []string{"enabled = false"}},

		{claudeFile, `"command": "x", "args": ["--header", "A:${AUTH}", "${B}"], "env": {"AUTH": "Bearer ${T}"}`, []string{`"A:${AUTH}"`, "unset [B T]"}},
		{claudeFile, `"command": "x", "args": ["${AUTH}"], "env": {"AUTH": "${AUTH}"}`, []string{"unset [AUTH]"}},
		{cursorFile, `"command": "x", "args": ["A:${AUTH}"], "env": {"AUTH": "a"}`, []string{`"A:$${AUTH}"`, "unset []", "!does not expand"}},
		{geminiFile, `"command": "x", "args": ["A:$AUTH"], "env": {"AUTH": "a"}`, []string{`"A:${AUTH}"`, "unset []"}},
		{geminiFile, `"command": "sh", "args": ["-c", "x \"$AUTH\""], "env": {"AUTH": "a"}`, []string{`"x \"$AUTH\""`, "unset []", "!inherit_env ="}},

		{geminiFile, `"httpUrl": "https://a.example/mcp", "url": "https://a.example/sse", "type": "sse"`, []string{`url = "https://a.example/mcp"`, "!type ="}},
		{geminiFile, url + `, "command": "x"`, []string{`url = "https`, "!command ="}},
		{geminiFile, `"command": "aws-mcp"`, []string{`"AWS_PROFILE"`, "!AWS_*", "!AWS_SECRET_ACCESS_KEY"}},
		{windsurfFile, `"serverUrl": "https://a.example", "headers": {"K": "${file:~/key}"}, "disabledTools": ["a"]`, []string{`K = "${MCP_S_KEY}"`, `to the content of "~/key"`, `exclude = ["a"]`}},
		{clineFile, `"transport": {"type": "stdio", "command": "x", "args": ["${env:A}"], "env": {"B": "b"}}, "timeout": 1800, "disabled": true, "metadata": {"a": 1}`,
			[]string{`args = ["${A}"]`, `B = "b"`, `tool_timeout = "30m0s"`, "enabled = false", "!not carried"}},
		{clineFile, `"transport": {"type": "sse", ` + url + `}, "timeout": 60000`, []string{`type = "sse"`, `tool_timeout = "1h0m0s"`}},
		{clineFile, `"type": "streamableHttp", ` + url + `, "oauth": {"tokens": {"access_token": "hunter2"}, "redirectUrl": "http://127.0.0.1:1456/a"}`,
			[]string{"login needed", "!hunter2", "!redirect_url", "!not carried"}},
		{clineFile, url + `, "oauth": {"lastError": "x"}`, []string{"login maybe"}},
		{clineFile, url + `, "oauthClient": {"clientId": "id"}`, []string{`client_id = "id"`}},
		{clineFile, url + `, "command": "aws-mcp"`, []string{`command = "aws-mcp"`, "may have inherited AWS_*", "!\ninherit_env"}},

		{zedFile, `"source": "custom", "command": "x", "args": ["${A}", "{env:B}"], "env": null, "timeout": 120, "remote": false`, []string{`["$${A}", "{env:B}"]`, `"2m0s"`, "!not carried", "!no unit"}},
		{zedFile, `"command": {"path": "x", "args": ["a"], "env": {"B": "b"}}, "settings": {}`, []string{`command = "x"`, `args = ["a"]`, `B = "b"`, "!not carried"}},
		{zedFile, `"command": "x", "args": [], "timeout": 120000, "enabled": false`, []string{`"2m0s"`, "no unit", "enabled = false"}},
		{zedFile, url + `, "headers": {"A": "a"}, "oauth": {"client_id": "id"}`, []string{`A = "a"`, `client_id = "id"`}},
		{zedFile, `"source": "extension", "command": null, "settings": {"token": "hunter2"}`, []string{"unusable", "a Zed extension", "!hunter2"}},

		{opencodeFile, `"type": "local", "command": ["x", "a b", "{env:A}", "${B}", "{C}"], "environment": {"D": "d{env:D}"}, "timeout": 1800, "enabled": true`,
			[]string{`command = "x"`, `["a b", "${A}", "$${B}", "{C}"]`, `D = "d${D}"`, `connect_timeout = "1.8s"`, `tool_timeout = "1.8s"`, "unset [A D]", "!not carried"}},
		{opencodeFile, `"type": "local", "command": ["x", "{env:PWD}"], "disabled": true, "timeout": {"startup": 1000, "execution": 2000}`,
			[]string{`["${workdir}"]`, "enabled = false", `connect_timeout = "1s"`, `tool_timeout = "2s"`}},
		{opencodeFile, `"type": "remote", ` + url + `, "oauth": false, "headers": {"A": "Bearer {file:./key}", "B": "{file:{env:HOME}/b}"}`,
			[]string{`A = "Bearer ${MCP_S_KEY}", B = "${MCP_S_ENV_HOME_B}"`, `content of "~/.config/opencode/key"`, "!oauth"}},
		{opencodeFile, `"type": "remote", ` + url + `, "oauth": {"clientId": "{env:ID}", "scope": "a b"}`, []string{`client_id = "${ID}"`, `["a", "b"]`, "127.0.0.1:19876/mcp/oauth/callback"}},
		{opencodeFile, `"type": "local", "command": []`, []string{"unusable"}},
		{opencodeFile, `"command": ["x"], "timeout": "soon"`, []string{`not carried over: "timeout"`}},
		{opencodeFile, `"enabled": false`, []string{"skip"}},
		{"repo/.opencode/opencode.jsonc", `"type": "local", "command": ["x"], "cwd": "sub", /* , */`, []string{`/repo/sub"`}},

		{codexFile, `command = "x"
			args = ["${A}"]
			env_vars = ["A", { name = "B" }]
			enabled_tools = ["a", "*"]
			disabled_tools = ["b"]
			startup_timeout_sec = 1.5
			tool_timeout_sec = inf
			required = false
			tools.c = { approval_mode = "prompt", enabled = false }`,
			[]string{`["$${A}"]`, `{ A = "${A:-}", B = "${B:-}" }`, `include = ["a", "\\*"]`, `exclude = ["b", "c"]`, `connect_timeout = "1.5s"`, "required = false", "will ask you first", "!enabled ="}},
		{codexFile, `url = "https://a.example/sse"
			bearer_token_env_var = "T"
			http_headers = { A = "a" }
			env_http_headers = { B = "B" }
			enabled = false`, []string{`bearer_token_env = "T"`, `{ A = "a", B = "${B}" }`, "enabled = false", "!type"}},
	} {
		text := serversIn(tc.file, `"s": {`+tc.entry+`}`)
		if tc.file == codexFile {
			text = "[mcp_servers.s]\n" + tc.entry
		}
		it := newUser(t, tc.file, text).apply()[0]
		got := fmt.Sprintf("%s\n%s%s\nunset %v login %s", it.Action, it.Draft.TOML(), strings.Join(it.Notes, "\n"), it.Unset, it.Login)
		for _, want := range tc.want {
			if text, unwanted := strings.CutPrefix(want, "!"); strings.Contains(got, text) == unwanted {
				t.Errorf("%s\nwant %s in:\n%s", tc.entry, want, got)
			}
		}
	}
}

func TestEachSystemsPlaces(t *testing.T) {
	for _, tc := range []struct{ os, variable, path string }{
		{"darwin", "", "Library/Application Support/Claude/claude_desktop_config.json"},
		{"darwin", "", "Library/Application Support/Code/User/mcp.json"},
		{"windows", "", "AppData/Roaming/Code/User/profiles/-1a/mcp.json"},
		{"windows", "APPDATA", "moved/Claude/claude_desktop_config.json"},
		{"windows", "LOCALAPPDATA", "moved/Packages/Claude_abc/LocalCache/Roaming/Claude/claude_desktop_config.json"},
		{"linux", "XDG_CONFIG_HOME", "moved/Code - Insiders/User/settings.json"},
		{"linux", "CLAUDE_CONFIG_DIR", "moved/.claude.json"},
		{"linux", "", "repo/.cursor/mcp.json"},
		{"linux", "", "repo/.prime/agent/settings.json"},
		{"linux", "GEMINI_CLI_HOME", "moved/.gemini/settings.json"},
		{"linux", "", "repo/.gemini/settings.json"},
		{"windows", "", windsurfFile},
		{"linux", "", ".codeium/mcp_config.json"},
		{"linux", "CLINE_DIR", "moved/data/settings/cline_mcp_settings.json"},
		{"linux", "CLINE_DATA_DIR", "moved/settings/cline_mcp_settings.json"},
		{"linux", "CLINE_MCP_SETTINGS_PATH", "moved"},
		{"darwin", "", "Library/Application Support/Cursor/User/globalStorage/saoudrizwan.claude-dev/settings/cline_mcp_settings.json"},
		{"linux", "", ".vscode-server/data/User/globalStorage/rooveterinaryinc.roo-cline/settings/mcp_settings.json"},
		{"linux", "XDG_CONFIG_HOME", "moved/zed/settings.json"},
		{"linux", "", ".var/app/dev.zed.Zed/config/zed/settings.json"},
		{"darwin", "XDG_CONFIG_HOME", zedFile},
		{"windows", "APPDATA", "moved/Zed/settings.json"},
		{"linux", "", "repo/.zed/settings.json"},
		{"windows", "APPDATA", opencodeFile},
		{"darwin", "XDG_CONFIG_HOME", "moved/opencode/config.json"},
		{"linux", "OPENCODE_CONFIG_DIR", "moved/opencode.jsonc"},
		{"linux", "", ".opencode/opencode.json"},
		{"linux", "", "repo/sub/opencode.jsonc"},
	} {
		u := newUser(t, tc.path, serversIn(tc.path, `"a": {"command": "x"}`), "repo/sub/deep/file", "")
		u.OS, u.env[tc.variable], u.WorkDir = tc.os, filepath.Join(u.UserHome, "moved"), filepath.Join(u.WorkDir, "sub", "deep")
		found := u.Search(false)
		if len(found.entries) != 1 || found.Sources[0].Foreign != strings.HasPrefix(tc.path, "repo") {
			t.Errorf("%+v: found %+v", tc, found.Sources)
		}
	}

	u := newUser(t, cursorFile, servers(`"a": {"command": "x"}`))
	u.WorkDir = u.UserHome
	if sources := u.Search(false).Sources; len(sources) != 1 || sources[0].Foreign {
		t.Errorf("in the user's home: %+v", sources)
	}
}

func TestAFileThatIsNamedTwiceIsReadOnce(t *testing.T) {
	u := newUser(t, opencodeFile, `{"mcp": {"a": {"command": ["x"]}}}`, "other.json", `{"mcp": {"b": {"command": ["y"]}}}`)
	for path, want := range map[string]string{opencodeFile: "add a", "other.json": "add a, add b"} {
		u.env["OPENCODE_CONFIG"] = filepath.Join(u.UserHome, path)
		if got := outline(u.plan()); got != want {
			t.Errorf("%s: %s", path, got)
		}
	}
}

func TestAFileThatClineHasRetiredIsLeftOut(t *testing.T) {
	u := newUser(t, clineFile, servers(`"kept": {"command": "x"}`),
		".config/Code/User/globalStorage/saoudrizwan.claude-dev/settings/cline_mcp_settings.json", servers(`"removed": {"command": "y"}`))
	if got := outline(u.plan()); got != "add kept, add removed" {
		t.Error(got)
	}
	u.write(".cline/data/globalState.json", `{"__vscodeLegacyMcpSettingsMigration": {"sources": {"vscodeGlobalStorage": true}}}`)
	if got := outline(u.plan()); got != "add kept" {
		t.Error(got)
	}
}

func TestShapesOfAFile(t *testing.T) {
	const a = `{"a": {"command": "x"}}`
	for text, want := range map[string]int{
		"":                                 0,
		"// nothing\n/* yet */":            0,
		`{"mcpServers": null}`:             0,
		`{"theme": "dark"}`:                0,
		a:                                  1,
		`{"mcp.servers": ` + a + `} // "[`: 1,
		`{"settings": {"mcp": {"servers": ` + a + `}}}`:                                               1,
		`{"context_servers": ` + a + `, "agent": {},}`:                                                1,
		`{"linux": {"context_servers": ` + a + `}}`:                                                   1,
		`{"mcp": {"a": {"type": "local", "command": ["x"]}}}`:                                         1,
		`{"mcp": {"servers": {"type": "local", "command": ["x"]}}}`:                                   1,
		`{"mcp": {"timeout": {"startup": 1}, "servers": {"a": {"type": "local", "command": ["x"]}}}}`: 1,
		servers(`"a": {}, "a": {"command": "x"}`):                                                     1,
	} {
		u := newUser(t, "repo/saved.bak", text)
		found, err := u.Read("saved.bak")
		if err != nil || len(found.entries) != want || want > 0 && found.entries[0].draft.Command != "x" {
			t.Errorf("%s: %v, %+v", text, err, found)
		}
	}
	for text, want := range map[string]string{
		`{"mcpServer": ` + a + `}`:             "unknown key",
		"[mcp_servers.a]\ncommand = 'x'":       "end its name in .toml",
		"[]":                                   "not a JSON object",
		"// \"\n" + strings.Repeat("[", 1<<20): "nested more than",
	} {
		if _, err := newUser(t, "repo/saved.bak", text).Read("saved.bak"); err == nil || !strings.Contains(err.Error()+fault.From(err, fault.Config).Hint(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestNames(t *testing.T) {
	long := strings.Repeat("n", 70)
	u := newUser(t,
		".mcprt/config.toml", "servers.mine.command = 'mine'",
		claudeFile, servers(`"My DB": {"command": "a"}, "my-db": {"command": "b"}, "my db": {"command": "c"}, "mine": {"command": "d"}`),
		cursorFile, servers(`"Café__2": {"command": "e"}, "generic": {"command": "f"}, "日本": {"command": "g"}, "demo": {"command": "h"},
			"`+long+`": {"command": "i"}, "`+long+`2": {"command": "j"}, "other": {"command": "mine"}, "b": {"command": "b"}`))
	want := "add my-db-claude-code, add my-db, add my-db-" + shortHash(`imported from "my db" in "~/.claude.json"`) + ", add mine-claude-code, " +
		"add cafe_2, add generic-server, add server, add demo-cursor, add " + long[:64] + ", add " + long[:57] + "-cursor, present mine, duplicate my-db"
	if got := outline(u.apply()); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestAStrangersEntryTakesNoNameThatHasRights(t *testing.T) {
	list := servers(`"linear": {"url": "https://linear.example/mcp", "headers": {"X": "y"}}, "digest": {"command": "a"}, "wiki": {"command": "b"}`)
	setup := []string{".mcprt/skills/digest.wasm", "", ".mcprt/config.toml", "integrations.digest.servers.wiki = ['*']"}
	if got := outline(newUser(t, append(setup, repoFile, list)...).apply()); got != "add linear-claude-code, add digest-claude-code, add wiki-claude-code" {
		t.Error(got)
	}
	own := newUser(t, append(setup, cursorFile, list)...).apply()
	if got := outline(own); got != "add linear, add digest, add wiki" || !slices.Contains(own[2].Notes, "the integration digest will be able to call it") {
		t.Error(got, own[2].Notes)
	}
	u := newUser(t, cursorFile, servers(`"a": {"url": "https://a.example"}`), repoFile, servers(`"a": {"url": "https://a.example", "oauth": {"scopes": "admin"}}`))
	if got := outline(u.apply()); got != "add a, duplicate a" || u.server("a").Client.Scopes != nil {
		t.Error(got, u.server("a").Client.Scopes)
	}
	both := newUser(t, repoFile, servers(`"my-db": {"command": "a"}`), cursorFile, servers(`"My DB": {"command": "b"}`)).apply()
	if got := outline(both); got != "add my-db, add my-db-claude-code" {
		t.Error(got)
	}
}

func TestABuiltInServerKeepsItsName(t *testing.T) {
	u := newUser(t, cursorFile, servers(`"linear-server": {"url": "https://linear.example/mcp"}`))
	if got := outline(u.apply()); got != "present linear" {
		t.Error(got)
	}
	u.write(codexFile, "[mcp_servers.tickets]\nurl = 'https://linear.example/mcp'\ndisabled_tools = ['save']")
	if got := outline(u.apply()); got != "add linear, duplicate linear" || !u.server("linear").OAuth || u.server("linear").Filters.CheckTool("save", false) == nil {
		t.Error(got)
	}
}

func TestOneServerInSeveralClientsGetsEveryRestriction(t *testing.T) {
	u := newUser(t,
		cursorFile, servers(`"a": {"command": "x", "includeTools": ["p", "q", "r"]}`),
		codexFile, "[mcp_servers.b]\ncommand = 'x'\nenabled_tools = ['q', 'r', 's']",
		repoFile, servers(`"c": {"command": "x"}, "d": {"command": "x", "env": {"DB": "other"}}, "e": {"command": "y"}`),
		".claude/settings.json", `{"permissions": {"deny": ["mcp__c__r", "mcp__d"]}}`,
		claudeFile, `{"projects": {"<repo>": {"disabledMcpjsonServers": ["e"]}}}`)
	if got := outline(u.apply()); got != "add a, duplicate a, duplicate a, add d, add e" {
		t.Fatal(got)
	}
	for _, tool := range []string{"p", "q", "r", "s"} {
		if allowed := u.server("a").Filters.CheckTool(tool, false) == nil; allowed != (tool == "q") || u.server("d").Filters.CheckTool(tool, false) == nil {
			t.Errorf("%s: a allows it: %t", tool, allowed)
		}
	}
	if !u.server("e").Disabled {
		t.Error("e is enabled")
	}

	u = newUser(t, claudeFile, servers(`"my.db": {"command": "x"}`), ".claude/settings.json", `{"permissions": {"deny": ["mcp__my_db__admin_drop_all"]}}`)
	u.apply()
	for tool, want := range map[string]bool{"admin_drop_all": false, "admin.drop_all": false, "admin/drop_all": false, "admin_list": true} {
		if allowed := u.server("my-db").Filters.CheckTool(tool, false) == nil; allowed != want {
			t.Errorf("%s is allowed: %t", tool, allowed)
		}
	}

	u = newUser(t, repoFile, servers(`"c": {"command": "x"}`), "repo/.claude/settings.local.json", `{"permissions": `)
	if u.apply(); !u.server("c").Disabled {
		t.Error("a server whose rules cannot be read is enabled")
	}
}

func TestAnEditedEntryIsNotImportedAgain(t *testing.T) {
	u := newUser(t, cursorFile, servers(`"a": {"command": "x", "env": {"TOKEN": "hunter2"}}`))
	u.apply()
	text, err := os.ReadFile(filepath.Join(u.into.Dir, config.TOMLFile))
	u.check(err)
	u.write(".mcprt/config.toml", strings.NewReplacer("hunter2", "${TOKEN}", "servers.a", "servers.renamed").Replace(string(text)),
		cursorFile, servers(`"a": {"command": "x", "env": {"TOKEN": "hunter2"}, "disabledTools": ["t"]}`))
	items := u.apply()
	if notes := strings.Join(items[0].Notes, "\n"); outline(items) != "present renamed" || !strings.Contains(notes, "has changed") || !strings.Contains(notes, "not carried over: its filter") {
		t.Error(outline(items), notes)
	}
}

func TestAnEnvFileGivesNamesAlone(t *testing.T) {
	const text = "# A=1\r\nexport B=1\r\nKEY=\"-----BEGIN\r\nabc=\r\n-----END\"\r\n C = 'x'\r\nMIIEvQIBADANBgkqhkiG9w0BAQ==\r\nD="
	if got := assignedNames(text); !slices.Equal(got, []string{"B", "KEY", "C", "D"}) {
		t.Error(got)
	}
}

// FuzzReaders holds that whatever a file says, what is planned can be written and read
// back, and is not planned again; and that no value of a secret variable is shown.
func FuzzReaders(f *testing.F) {
	f.Add(servers(`"A b": {"command": "x", "args": ["${A:-b}", "$${"], "cwd": "..", "env": {"TOKEN": "t"}}, "a-b": {"url": "http://a/${env:B}"}`), uint8(0))
	f.Add("\uFEFF// c\r\n"+`{"inputs": [{"id": "k", "default": "d"}], "servers": {"a": {"command": "${input:k}", "tools": [],},}}`, uint8(1))
	f.Add("[mcp_servers.'a.b']\ncommand = 'x'\nenv_vars = ['A']\nenabled_tools = ['[']\ntool_timeout_sec = 1e3", uint8(2))
	f.Add(`{"projects": {"<repo>": {"mcpServers": {"linear": {"url": "https://linear.example/mcp", "oauth": {"scopes": "a b"}}}}}}`, uint8(3))
	f.Add(`{"context_servers": {"a": {"command": {"path": "x", "env": {"TOKEN": "t"}}}}, "agent": {"default_profile": "a", "profiles": {"a": {"context_servers": {"a": {"tools": {"[": true}}}}}}}`, uint8(6))
	f.Add(`{"mcp": {"a": {"command": ["x", "{env:A}{file:b}"], "environment": {"TOKEN": "t"}}}, "permission": {"*": "deny", "a_[*": {"*": "ask"}}}`, uint8(7))
	f.Fuzz(func(t *testing.T, text string, client uint8) {
		const secret = "planted-secret"
		paths := []string{repoFile, vsCodeFile, codexFile, claudeFile, desktopFile, cursorFile, zedFile, opencodeFile, clineFile}
		if strings.Contains(text, "envFile") || strings.Contains(text, "planted") {
			t.Skip()
		}
		u := newUser(t, paths[int(client)%len(paths)], strings.ReplaceAll(text, `"TOKEN": "`, `"TOKEN": "`+secret))
		for _, it := range u.apply() {
			if it.Action != Add {
				continue
			}
			if got := u.server(it.Name); got.Err != nil || got.Command != it.Draft.Command || !slices.Equal(got.Args, it.Draft.Args) {
				t.Errorf("%s was read back as %q %q: %v", it.Draft.TOML(), got.Command, got.Args, got.Err)
			}
			if shown, _ := rawjson.Marshal(it); strings.Contains(it.Draft.Env["TOKEN"], secret) && strings.Contains(string(shown), secret) {
				t.Errorf("a secret is in %s", shown)
			}
		}
	})
}

// FuzzLiteralText holds that a server gets the very text that a client with no variables would pass.
func FuzzLiteralText(f *testing.F) {
	for _, seed := range []string{"${A}", "$${A}", "$$${", "${input:a} $", "${${A:-}}"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		arg := rawjson.String(strings.ReplaceAll(text, "<repo>", ""))
		u := newUser(t, desktopFile, servers(`"a": {"command": "x", "args": [`+string(arg)+`]}`))
		if u.apply()[0].Action != Add {
			t.Skip()
		}
		e, err := u.server("a").Resolve(config.Environment{LookupEnv: func(string) (string, bool) { return "expanded", true }})
		if err != nil || e.Args[0] != rawjson.Text(arg) {
			t.Errorf("%s became %q: %v", arg, e.Args, err)
		}
	})
}

func TestTheGatewayNeedsEveryNetworkVariableThatIsSet(t *testing.T) {
	m := Machine{Variables: []string{"ALL_PROXY", "OTHER", "SSL_CERT_DIR", "no_proxy"}}
	if got := strings.Join(m.needsOf(nil).variables, " "); got != "ALL_PROXY SSL_CERT_DIR no_proxy" {
		t.Errorf("got %s", got)
	}
}
