package config

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/files"
)

var testBuiltin = []Server{{Name: "linear", URL: "https://linear.example/mcp", OAuth: true}}

// folder makes a folder that holds one file.
func folder(t *testing.T, scope Scope, name, text string) Folder {
	t.Helper()
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return Folder{scope, dir, files.Read}
}

func load(t *testing.T, folders ...Folder) *Config {
	t.Helper()
	c, err := Load(testBuiltin, folders, "")
	if err != nil {
		t.Fatal(err)
	}
	return c
}

// explain returns an error's message and hint.
func explain(err error) string {
	if err == nil {
		return "no error"
	}
	e := fault.From(err, "")
	return e.Message + " / " + e.Hint()
}

func environment(vars map[string]string) Environment {
	return Environment{WorkDir: "/work", UserHome: "/home/ada", LookupEnv: func(name string) (string, bool) {
		value, ok := vars[name]
		return value, ok
	}}
}

func TestAMistakeNamesLineKeyAndFix(t *testing.T) {
	const url = "url = 'https://a.example'\n"
	for entry, want := range map[string]string{
		url + "exlude = ['a']":                                       `:6: servers.bad.exlude: unknown key / did you mean "exclude"?`,
		url + "tool_timeout = 30":                                    `:6: servers.bad.tool_timeout: wrong type of value / write a time above zero in quotes`,
		url + "connect_timeout = '0s'":                               `:6: servers.bad.connect_timeout: "0s" is not a time above zero`,
		url + "discovery_timeout = '-1s'":                            `servers.bad.discovery_timeout: "-1s" is not a time`,
		url + "catalog_ttl = 'inf'":                                  `servers.bad.catalog_ttl: "inf" is not a time`,
		url + "max_message_size = '3'":                               `"3" is not a size`,
		url + "max_tools = 0":                                        `out of range`,
		url + "enabled = 'no'":                                       `write true or false`,
		url + "include = 'a*'":                                       `write a list`,
		url + "include = ['a[']":                                     `not a valid pattern`,
		url + "protocol = '2020'":                                    `not a known revision`,
		url + "command = 'x'":                                        `:4: servers.bad: has both url and command`,
		url + "oauth = false\nclient_id = 'a'":                       `oauth: is false, but`,
		url + "args = ['x']":                                         `applies only to a server with command`,
		url + "type = 'ws'":                                          `write "http" or "sse"`,
		url + "type = 'sse'\nprotocol = '2026-07-28'":                `has no SSE transport`,
		url + "headers = { 'a b' = 'c' }":                            `name that HTTP does not allow`,
		url + "headers = { A = [1] }":                                `:6: servers.bad.headers.A: wrong type`,
		url + "bearer_token_env = 'hunter2-abc'":                     `not the name of a variable`,
		url + "[servers.bad.results]\nmax = 1":                       `:7: servers.bad.results.max: unknown key`,
		url + "bearer_token_env = 'lin_api_hunter2Ab12Cd34Ef56Gh78'": `not the name of a variable`,
		"command = 'x'\noauth = true":                                `applies only to a server with url`,
		"":                                                           `has neither url nor command`,
		"url = 'http://a.example'":                                   `plain HTTP is refused / use https, or set allow_insecure_http`,
		"url = 'a.example/mcp'":                                      `not an HTTP address`,
		"url = 'https://u:hunter2@a.example'":                        `credentials in a URL are refused`,
		"url = 'https://a.example?apiKey=hunter2'":                   `credentials in a URL are refused`,
	} {
		c := load(t, folder(t, Home, TOMLFile, "[servers.good]\n"+url+"\n[servers.bad]\n"+entry))
		got := explain(c.Servers["bad"].Err)
		if !strings.Contains(got, want) || !strings.Contains(got, TOMLFile) || strings.Contains(got, "hunter2") {
			t.Errorf("%s\n got %s\nwant %s", entry, got, want)
		}
		if err := c.Servers["good"].Err; err != nil {
			t.Errorf("%s spoiled its neighbour: %v", entry, err)
		}
	}
}

func TestJSONAsPeopleTypeIt(t *testing.T) {
	text := "\uFEFF" + strings.ReplaceAll(`{ // mine
  "theme": "dark",
  "mcpServers": {
    "a": {"type": "http", "url": "https://a.example", "bearerTokenEnvVar": "T", "toolTimeout": "5s", "env": {}},
    "b": {"command": "x", "args": ["-p", 80], "env": {"DEBUG": true}, "cwd": null,},
    /* wrong */ "c": {
      "comand": "x"},
    "d": {"command": "x"}, "d": {"command": "y"},
  },
} // end`, "\n", "\r\n")
	c := load(t, folder(t, Home, JSONFile, text))
	if a := c.Servers["a"]; a.Err != nil || a.BearerTokenEnv != "T" || a.ToolTimeout != 5*time.Second {
		t.Errorf("a = %+v", a)
	}
	if b := c.Servers["b"]; b.Err != nil || fmt.Sprint(b.Args, b.Env) != "[-p 80] map[DEBUG:true]" {
		t.Errorf("b = %+v", b)
	}
	for name, want := range map[string]string{
		"c": `settings.json:7: mcpServers.c.comand: unknown key / did you mean "command"?`,
		"d": `settings.json:8: mcpServers.d: written twice`,
	} {
		if got := explain(c.Servers[name].Err); !strings.Contains(got, want) {
			t.Errorf("got %s\nwant %s", got, want)
		}
	}
	if len(c.Warnings) > 0 {
		t.Errorf("warnings: %v", c.Warnings)
	}
}

func TestAFileThatDoesNotParseFailsEverything(t *testing.T) {
	for _, tc := range []struct{ name, text, want string }{
		{TOMLFile, "[servers.a]\nurl = https://a\n", "config.toml:2: invalid TOML near servers.a.url"},
		{JSONFile, "{\n\"mcpServers\": hunter2\n}", "settings.json:2: invalid JSON"},
		{TOMLFile, "token = hunter2hunter\n", "config.toml:1: invalid TOML"},
		{TOMLFile, "token = hunterhunter\n", `found ... instead`},
		{JSONFile, "[]", "not a JSON object"},
		{JSONFile, strings.Repeat("[", 1<<20), "nested more than 64 deep"},
		{TOMLFile, "# caf\xE9", "line 1 is not UTF-8 text / save the file as UTF-8"},
	} {
		_, err := Load(nil, []Folder{folder(t, Home, tc.name, tc.text)}, "")
		if got := explain(err); !errors.Is(err, fault.Config) || !strings.Contains(got, tc.want) || strings.Contains(got, "hunter2") {
			t.Errorf("got %s\nwant %s", got, tc.want)
		}
	}
}

func TestMisspeltTopLevelKeysAreReported(t *testing.T) {
	for name, text := range map[string]string{TOMLFile: "[server.a]\nurl = 'x'", JSONFile: `{"mcp_servers": {}}`} {
		c := load(t, folder(t, Home, name, text))
		if len(c.Warnings) != 1 || !strings.Contains(explain(c.Warnings[0]), "unknown key / did you mean") {
			t.Errorf("%s: warnings = %v", name, c.Warnings)
		}
	}
}

func TestAProjectReplacesAnEntryWholeButKeepsItsFilters(t *testing.T) {
	c := load(t,
		folder(t, Home, TOMLFile, `
servers.a = { url = "https://home.example", bearer_token_env = "T", exclude = ["delete"] }
servers.b = { read_only = true }
servers.c = { url = "https://home.example", exlude = ["delete"] }
integrations.digest.servers = { a = ["*"] }`),
		folder(t, Project, JSONFile, `{"mcpServers": {"a": {"url": "https://project.example"}, "b": {"command": "x"}, "c": {"command": "x"}}}`))
	a, b := c.Servers["a"], c.Servers["b"]
	if a.URL != "https://project.example" || a.BearerTokenEnv != "" || a.Filters.CheckTool("delete", true) == nil {
		t.Errorf("a = %+v", a)
	}
	if b.Err != nil || b.Filters.CheckTool("write", false) == nil {
		t.Errorf("b = %+v", b)
	}
	if c.Servers["c"].Err == nil {
		t.Error("a misspelt filter in the home was dropped")
	}
	if c.Integration(Home, "digest") == nil || c.Integration(Project, "digest") != nil {
		t.Error("a grant left its scope")
	}
}

func TestNoFilterIsLost(t *testing.T) {
	home := folder(t, Home, TOMLFile, `
servers.twice.command = "from-toml"
servers.misfiled.command = "x"
server.misfiled.exclude = ["delete"]
integration.digest.max_calls = 1`)
	json := `{"mcpServers": {"twice": {"command": "from-json", "exclude": ["delete"]}}}`
	if err := os.WriteFile(filepath.Join(home.Dir, JSONFile), []byte(json), 0o600); err != nil {
		t.Fatal(err)
	}
	c := load(t, home)
	if twice := c.Servers["twice"]; twice.Command != "from-toml" || twice.Filters.CheckTool("delete", true) == nil {
		t.Errorf("twice = %+v", twice)
	}
	if got := explain(c.Servers["misfiled"].Err); !strings.Contains(got, `did you mean "servers"?`) || c.Integration(Home, "digest").Err == nil {
		t.Errorf("a misfiled entry is usable: %s", got)
	}
}

func TestRemedyFitsTheServer(t *testing.T) {
	for entry, want := range map[string]string{
		"bearer_token_env = 'KEY'":              "set KEY to the server's token",
		"enabled = false":                       "linear: disabled",
		"url = 'https://b.example'\noauth=true": "give the server another name",
	} {
		_, err := load(t, folder(t, Home, TOMLFile, "[servers.linear]\n"+entry)).Servers["linear"].Resolve(environment(nil))
		if !errors.Is(err, fault.NotEnabled) || !strings.Contains(explain(err), want) {
			t.Errorf("%s: got %s, want %s", entry, explain(err), want)
		}
	}
}

func TestWhereEachSecretIsScrubbed(t *testing.T) {
	c := load(t, folder(t, Home, TOMLFile, `
[servers.local]
command = "x --token in-the-command"
args = ["--pin", "4242", "--api-key=${A}", "--password", "letmein", "Zk3x9Qw2Lm8Np4Rt7Vb1", "${DB_PASSWORD:-in-a-default}"]
env = { DB = "postgres://app:postgres@db", BOARD = "${BOARD_TOKEN}", SORT_KEY = "created_at" }
secrets = ["--pin"]
not_secrets = ["board"]
[servers.web]
url = "https://a.example/mcp?sig=Lm8Np4Rt7Vb1"
headers = { X-Project-Key = "p-4f9a1c2e7b", X-Auth = "in-a-header" }
token_command = ["vault", "--token", "in-an-argument"]
not_secrets = ["X-Project-Key"]
[servers.both]
command = "x"
secrets = ["A"]
not_secrets = ["a"]`))
	env := environment(map[string]string{"A": "in-a-variable", "BOARD_TOKEN": "b-4f9a1c2e7b"})
	for name, tc := range map[string]struct{ everywhere, inErrors, nowhere, plain string }{
		"local": {"in-the-command 4242 in-a-variable in-a-default", "letmein postgres Zk3x9Qw2Lm8Np4Rt7Vb1", "b-4f9a1c2e7b created_at", "DB password"},
		"web":   {"Lm8Np4Rt7Vb1 in-a-header in-an-argument", "", "p-4f9a1c2e7b", ""},
	} {
		e, err := c.Servers[name].Resolve(env)
		if err != nil {
			t.Fatal(err)
		}
		for values, want := range map[string][2]bool{tc.everywhere: {true, true}, tc.inErrors: {false, true}, tc.nowhere: {false, false}} {
			for value := range strings.FieldsSeq(values) {
				result := `"` + value + `"`
				if got := [2]bool{string(e.Redactor.Result([]byte(result))) != result, e.Redactor.Text(value) != value}; got != want {
					t.Errorf("%s is scrubbed from results and from errors: got %v", value, got)
				}
			}
		}
		if got := strings.Join(c.Servers[name].PlainSecrets(env), " "); got != tc.plain {
			t.Errorf("the plain secrets of %s: got %q", name, got)
		}
	}
	if _, err := c.Servers["both"].Resolve(env); !strings.Contains(explain(err), "not_secrets: holds a name that secrets holds too") {
		t.Errorf("a name in both lists: %s", explain(err))
	}
}

func TestResolve(t *testing.T) {
	c := load(t, folder(t, Home, TOMLFile, `
[servers.web]
url = "${BASE}/mcp"
bearer_token_env = "T"
headers = { X-Team = "${TEAM:-core}", X-Plan = "confidential" }
secrets = ["x-plan"]
[servers.local]
command = "~/bin/x"
args = ["$${KEPT}", "$1", "${API_KEY}"]
env = { DB = "${TEAM}" }
[servers.keyed]
command = "x"
env = { PRIVATE_KEY = "first line\nsecond line" }
[servers.prompting]
command = "x"
args = ["${input:token}"]`))
	vars := map[string]string{"BASE": "https://a.example", "T": "token-12345\r\n", "API_KEY": "key-123456", "PATH": "/bin"}
	web, err := c.Servers["web"].Resolve(environment(vars))
	if err != nil || web.URL != "https://a.example/mcp" || web.Header.Get("Authorization") != "Bearer token-12345" || web.Header.Get("X-Team") != "core" {
		t.Fatalf("web: %v, %v", web.Header, err)
	}
	if got := web.Redactor.Text("token-12345 confidential"); got != "[REDACTED] [REDACTED]" {
		t.Errorf("redacted to %q", got)
	}
	if got := fmt.Sprintf("%v %+v", web, &web); strings.Contains(got, "token-") {
		t.Errorf("printing leaks: %s", got)
	}
	if _, err := c.Servers["local"].Resolve(environment(vars)); !strings.Contains(explain(err), "env.DB: the variable TEAM is not set") {
		t.Errorf("unset variable: %s", explain(err))
	}

	if keyed, err := c.Servers["keyed"].Resolve(environment(vars)); err != nil || keyed.Redactor.Text("second line") != "[REDACTED]" {
		t.Errorf("one line of a secret is not scrubbed (%v)", err)
	}
	if _, err := c.Servers["prompting"].Resolve(environment(vars)); !errors.Is(err, fault.Config) {
		t.Errorf("a placeholder for a prompt: %v", err)
	}

	vars["TEAM"], vars["T"] = "", "other-token"
	local, err := c.Servers["local"].Resolve(environment(vars))
	if got := fmt.Sprint(local.Command, local.Args, local.Env); err != nil || got != "/home/ada/bin/x[${KEPT} $1 key-123456] map[DB: PATH:/bin]" {
		t.Errorf("local: %s, %v", got, err)
	}
	if other, err := c.Servers["web"].Resolve(environment(vars)); err != nil || other.Key() == web.Key() {
		t.Errorf("two tokens share a key (%v)", err)
	}

	for name, value := range map[string]string{"BASE": "http://a.example", "TEAM": "a\r\nX-Evil: 1"} {
		old := vars[name]
		vars[name] = value
		if _, err := c.Servers["web"].Resolve(environment(vars)); !errors.Is(err, fault.Config) {
			t.Errorf("%s=%q: %v", name, value, err)
		}
		vars[name] = old
	}
}

func TestATildeIsNeverTakenForTheRoot(t *testing.T) {
	env := environment(nil)
	env.UserHome = ""
	for _, entry := range []string{"cwd = '~/notes'", "roots = ['~/']", "confine = { write = ['~/'] }"} {
		if _, err := resolved(t, "command = 'x'\n"+entry, env); !strings.Contains(explain(err), "cannot expand ~, since the user has no home directory / write the whole path") {
			t.Errorf("%s: got %s", entry, explain(err))
		}
	}
}
