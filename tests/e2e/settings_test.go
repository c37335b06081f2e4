//go:build unix

package e2e

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcprt/mcprt/auth"
	"github.com/mcprt/mcprt/internal/testbed/wasmtest"
	"github.com/mcprt/mcprt/policies"
	"github.com/mcprt/mcprt/runtime"
	"github.com/mcprt/mcprt/state"
)

var ledgerModule = sync.OnceValues(func() ([]byte, error) {
	if err := wasmtest.BuildGuest("../guests/ledger", built("ledger.wasm")); err != nil {
		return nil, err
	}
	return os.ReadFile(built("ledger.wasm"))
})

func (u *user) put(path, content string) {
	u.check(errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), 0o600)))
}

// A ledgerUser has the skill ledger, and the servers tracker and other. Each of those has the
// read-only tool look, and the tools echo and drop.
type ledgerUser struct {
	*user
	url string
}

func newLedgerUser(t *testing.T, entry string) ledgerUser {
	server := mcp.NewServer(&mcp.Implementation{Name: "tracker", Version: "1"}, nil)
	for _, name := range []string{"look", "echo", "drop"} {
		mcp.AddTool(server, &mcp.Tool{Name: name, Annotations: &mcp.ToolAnnotations{ReadOnlyHint: name == "look"}},
			func(context.Context, *mcp.CallToolRequest, struct{}) (*mcp.CallToolResult, any, error) {
				return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: name}}}, nil, nil
			})
	}
	listener := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{Stateless: true}))
	t.Cleanup(listener.Close)
	u := ledgerUser{newUser(t), listener.URL}
	module, err := ledgerModule()
	u.check(err)
	u.put(filepath.Join(u.home, "skills", "ledger.wasm"), string(module))
	u.configure(entry)
	return u
}

// configure writes the config anew, with the skill's entry from its second line on.
func (u ledgerUser) configure(entry string) {
	server := "\nallow_insecure_http = true\nurl = \"" + u.url + "\"\n"
	u.put(filepath.Join(u.home, "config.toml"), "[integrations.ledger]\n"+entry+"\n[servers.tracker]"+server+"[servers.other]"+server)
}

const team = `settings = { team = "ENG" }` + "\n"

func TestSettingsAreCheckedAgainstTheManifest(t *testing.T) {
	u := newLedgerUser(t, "")
	u.env = []string{"TEAM=ENG", "DAYS=30", "TEAM_ID=9f1c2b7e-3a4d-4e5f-8a6b-7c8d9e0f1a2b"}
	for entry, want := range map[string]string{
		``:                                      `toml:1: integrations.ledger.settings.team: missing setting \(string\)(?s:.*)write: settings = \{ team = "`,
		`settings = { teem = "a" }`:             `toml:2: integrations.ledger.settings.teem: unknown setting(?s:.*)did you mean "team"`,
		`settings = { team = 7 }`:               `toml:2: integrations.ledger.settings.team: must be string, not 7`,
		`settings = { team = "a", days = "3" }`: `settings.days: must be integer`,
		`settings = { team = "a", days = 0 }`:   `settings.days: 0 is less than 1`,
		`settings = { team = "a", days = nan }`: `settings.days: inf and nan`,
		`settings = { team = "${UNSET}" }`:      `settings.team: the variable UNSET is not set(?s:.*)set UNSET`,
		`settings = "team"`:                     `integrations.ledger.settings: wrong type`,
	} {
		u.configure(entry)
		u.sees(u.fails("call", "ledger", "settings"), "^exit status 2", want)
		u.sees(u.fails("doctor", "ledger"), "^exit status", want)
	}
	u.configure("")
	u.sees(u.run("tools", "ledger"), `count\(`)
	u.configure(`settings = { team = "${TEAM}-$${X}", days = "${DAYS}", labels = ["${TEAM_ID}", "${UNSET:-none}"] }`)
	u.sees(u.run("call", "ledger", "settings"), `^\{"team":"ENG-\$\{X\}","days":30,"labels":\["9f1c2b7e-[^"]*","none"\]\}`)
}

func TestASettingTakesNoSecretFromAVariable(t *testing.T) {
	u := newLedgerUser(t, "")
	u.env = []string{"API_TOKEN=hush-one", "BILLING=hush-two-2", "COPY=is hush-two-2", "HEADER=hush-three-3", "CI=hush-four", "DB=postgres://a:hush5five@db/x"}
	const others = `
[servers.billing]
url = "https://billing.example"
bearer_token_env = "BILLING"
headers = { X-Api-Key = "${HEADER}" }
[gateway.clients.ci]
token_env = "CI"`
	for _, variable := range u.env {
		name, _, _ := strings.Cut(variable, "=")
		u.configure(`settings = { team = "a", labels = ["x ${` + name + `}"] }` + others)
		u.sees(u.fails("call", "ledger", "settings"), "^exit status 2", "settings.labels: the variable "+name+" holds a secret", "!hush")
	}
}

func TestTrustShowsSettingsAndAProjectHasItsOwnState(t *testing.T) {
	u := newLedgerUser(t, team)
	u.sees(u.run("call", "ledger", "count", "times=5"), "^5\n")
	module, _ := ledgerModule()
	u.put(filepath.Join(u.dir, ".mcprt", "skills", "ledger.wasm"), string(module))
	u.put(filepath.Join(u.dir, ".mcprt", "config.toml"), `[integrations.ledger]
settings = { team = "${USER:-web}" }
aliases = { linear = "other" }
[integrations.plugin.settings]
api_key = "hush-1234-5678"`)
	u.sees(u.run("trust", "--yes"), `settings.team = "\$\{USER:-web\}"`, `aliases.linear = "other"`, `api_key = "\*\*\*"`, "!hush")
	recorded, err := os.ReadFile(filepath.Join(u.home, "trust.json"))
	u.check(err)
	u.sees(string(recorded), "!hush")
	u.sees(u.run("call", "ledger", "settings"), `"team":"web"`)
	u.sees(u.run("call", "ledger", "count"), "^1\n")
	u.check(os.RemoveAll(filepath.Join(u.dir, ".mcprt")))
	u.sees(u.run("call", "ledger", "count"), "^6\n")
}

func TestStateIsAtomicAcrossProcesses(t *testing.T) {
	u := newLedgerUser(t, team)
	u.sees(u.run("call", "ledger", "init"), "^true")
	u.together(slices.Repeat([][]string{{"call", "ledger", "count", "times=10"}}, 6)...)
	u.sees(u.run("call", "ledger", "count"), "^61\n")
	u.sees(u.run("call", "ledger", "keys", "key="), `^\["runs"\]`)
	u.checkModes(filepath.Join(u.home, "state"), 0o077)
}

func TestStateIsBoundedAndNeverWrittenOverIfUnreadable(t *testing.T) {
	u := newLedgerUser(t, team)
	u.sees(u.fails("call", "ledger", "set", "key=a", "size=2000000"), `max_state_size of 1MiB(?s:.*)\[integrations.ledger\]`)
	u.configure(team + `max_state_size = "2MiB"`)
	u.run("call", "ledger", "set", "key=a", "size=2000000")
	u.configure(team + "max_calls = 1")
	u.run("call", "ledger", "set", "key=a", "size=1500000") // over the limit, but smaller
	u.run("call", "ledger", "set", "key=a", "size=1")
	u.sees(u.fails("call", "ledger", "count", "times=11"), "used its state 20 times")
	u.sees(u.fails("call", "ledger", "set", "key=a", "--no-validate", "value:="+strings.Repeat("[", 1001)+strings.Repeat("]", 1001)), "^exit status 2", "deep")

	records, _ := filepath.Glob(filepath.Join(u.home, "state", "ledger-*", "*.json"))
	for record, want := range map[string]string{`{"version":2}`: "format version 2(?s:.*)upgrade mcprt", `{"version":1,"values":{"a"`: "is damaged"} {
		u.put(records[0], record)
		u.sees(u.fails("call", "ledger", "set", "key=a", "value:=1"), want)
		if kept, _ := os.ReadFile(records[0]); string(kept) != record {
			t.Errorf("%s became %s", record, kept)
		}
	}
}

func TestAnAliasCarriesNoGrantAlong(t *testing.T) {
	const alias = team + `aliases = { linear = "tracker" }` + "\n"
	u := newLedgerUser(t, alias+`servers = { linear = ["*"] }`)
	u.sees(u.fails("call", "ledger", "poke", "tool=echo"), `may not call echo on server "tracker"`, `--allow tracker\.echo`)
	u.configure(alias + `servers = { tracker = ["*"], other = ["*"], linear = ["*"] }`)
	u.sees(u.run("call", "ledger", "poke", "tool=echo"), "^called")
	u.sees(u.run("audit", "--json"), `"server":"tracker"`, `!"server":"linear"`)
	u.sees(u.fails("call", "ledger", "poke", "tool=echo", "fail=true"), `tracker\.echo`, "!linear")
	u.sees(u.fails("call", "ledger", "poke", "tool=drop"), "manifest does not ask")
	u.sees(u.fails("call", "ledger", "poke", "server=other", "tool=echo"), "manifest does not ask")
	u.sees(u.serveHTTP("--deny", "tracker.echo").call("ledger__poke", `{"tool":"echo"}`), "tracker__echo is on the caller's deny list")
	u.reconfigure("[servers.tracker]", "[servers.tracker]\nexclude = [\"echo\"]")
	u.sees(u.fails("call", "ledger", "poke", "tool=echo"), "exclude setting")

	u.configure(team + `aliases = { linear = "other" }` + "\n" + `servers = { tracker = ["*"] }`)
	u.sees(u.fails("call", "ledger", "poke", "tool=echo"), `may not call echo on server "other"`)
	u.configure(team + `aliases = { ledger = "other" }`)
	u.sees(u.fails("call", "ledger", "poke", "server=", "tool=look"), `may not call look on server "other"`, `--allow other\.look`)
	u.configure(`aliases = { linear = "No Name" }`)
	u.sees(u.fails("call", "ledger", "count"), `toml:2: integrations.ledger.aliases.linear: .*not a valid name`)
}

func TestAGrantIsReviewedAndWrittenInTheUsersNames(t *testing.T) {
	u := newLedgerUser(t, team+`aliases = { linear = "tracker", lineer = "other" }`)
	u.sees(u.run("grant", "ledger", "--yes"), "use the tools echo of tracker", "what it calls linear is your server tracker", "!of linear", "!of other")
	u.sees(u.run("call", "ledger", "poke", "tool=echo"), "^called")
	u.sees(u.run("inspect", "ledger"), "echo of tracker: asked for, and granted", `version +1\.2\.0`, `team \(required\): \{"type":"string"`, `peek \(read-only\)`, `poke \(destructive\)`)
	u.sees(u.run("tools", "ledger", "count"), "It is read-only", `Output schema:\s+\{\s+"type": "integer"`)
	u.sees(u.run("doctor", "ledger"), "aliases for servers that it does not ask for: lineer", "!not granted")
	u.run("revoke", "ledger")
	u.sees(u.fails("call", "ledger", "poke", "tool=echo"), `may not call echo on server "tracker"`)
}

func TestAReadOnlyOperationIsHeldToIt(t *testing.T) {
	u := newLedgerUser(t, team+`aliases = { linear = "tracker" }`+"\n"+`servers = { tracker = ["*"] }`)
	u.sees(u.run("call", "ledger", "peek", "tool=look"), "^called")
	u.sees(u.fails("call", "ledger", "peek", "tool=echo"), "the operation peek is read-only")
	u.sees(u.run("audit", "--json"), `"tool":"echo"[^}]*"decision":"denied"`)
	u.sees(u.run("tools", "ledger", "count", "--json"), `"outputSchema":\{"type":"integer"\},"annotations":\{"readOnlyHint":true\}`)
	u.sees(u.run("inspect", "ledger", "--json"), `"destructiveHint":true`)

	g := u.serveHTTP("--read-only")
	u.sees(g.list(), `ledger__count`, `"readOnlyHint":true`, "!ledger__poke", `!ledger__set"`)
	u.sees(g.call("ledger__count", "{}"), `"text":"1"`)
	u.sees(g.call("ledger__set", `{"key":"runs"}`), "no tool named")
}

func TestExtismsConfigComesFromSettings(t *testing.T) {
	u := newUser(t)
	module, err := os.ReadFile(built("extism.wasm"))
	u.check(err)
	u.put(filepath.Join(u.home, "skills", "plugin.wasm"), string(module))
	u.put(filepath.Join(u.home, "config.toml"), "[integrations.plugin.settings]\nvowels = \"aeiouy\"\nmost = 3\n")
	u.sees(u.run("call", "plugin", "setting", "raw_input=vowels"), "^aeiouy\n")
	u.sees(u.run("call", "plugin", "setting", "raw_input=most"), "^3\n")
	u.sees(u.fails("call", "plugin", "setting", "raw_input=least"), `asked for "least" in Extism's config`)
	u.sees(u.run("call", "plugin", "swap", "key=a", "value:=1"), `^\{"result":true\}`)
	u.sees(u.run("call", "plugin", "swap", "key=a", "value:=1"), `^\{"result":false\}`)

	// A plugin that annotates nothing is offered to a read-only caller, but cannot change its state.
	u.sees(u.serveHTTP("--read-only").call("plugin__swap", `{"key":"b","value":1}`), "may not change its state")

	// A grant is written and taken back beside a table of settings.
	u.run("grant", "plugin", "--allow", "demo.list", "--yes")
	u.sees(u.run("call", "plugin", "relay", "server=demo", "tool=list"), "Launch review")
	u.run("revoke", "plugin")
	u.sees(u.run("call", "plugin", "setting", "raw_input=most"), "^3\n")
}

// A brokenStore fails with a text that no guest or model may see.
type brokenStore struct{ state.Store }

func (brokenStore) Load(context.Context, state.Owner, string) ([]byte, error) {
	return nil, errors.New("postgres://hush")
}

func TestAProgramGivesSettingsAliasesAndAStore(t *testing.T) {
	u := newLedgerUser(t, "")
	module, _ := ledgerModule()
	open := func(store state.Store) *runtime.Runtime {
		rt, err := runtime.Open(&runtime.Options{
			CacheDir: filepath.Join(u.home, "cache"), State: store,
			Servers:  []runtime.Server{{Name: "tracker", URL: u.url, AllowInsecureHTTP: true}},
			Guests:   map[string][]byte{"ledger": module},
			Settings: map[string]map[string]any{"ledger": {"team": "${HOME}", "days": 3}},
			Aliases:  map[string]map[string]string{"ledger": {"linear": "tracker"}},
			Grants:   map[string]policies.Access{"ledger": {Servers: map[string][]string{"tracker": {"*"}}}},
		})
		u.check(err)
		t.Cleanup(func() { u.check(rt.Close()) })
		return rt
	}
	call := func(rt *runtime.Runtime, tool, arguments string) string {
		result, err := rt.Call(t.Context(), runtime.Request{Integration: "ledger", Tool: tool, Arguments: json.RawMessage(arguments)})
		if err != nil {
			return err.Error()
		}
		return result.Text + string(result.JSON)
	}
	rt := open(nil)
	u.sees(call(rt, "settings", "{}"), `^\{"team":"\$\{HOME\}","days":3\}$`)
	u.sees(call(rt, "peek", `{"tool":"look"}`), "^called$")
	u.sees(call(rt, "count", `{"times":4}`), "^4$")
	u.sees(call(rt.As(auth.Account{Key: "ada"}), "count", "{}"), "^1$")
	u.sees(call(rt, "count", "{}"), "^5$")
	u.sees(call(open(nil), "count", "{}"), "^1$")
	u.sees(call(open(brokenStore{}), "count", "{}"), "the store of state has failed", "!hush")

	_, err := runtime.Open(&runtime.Options{Settings: map[string]map[string]any{"absent": {}}})
	u.sees(shown(0, err), `Options.Settings\["absent"\] is for no guest`)
}
