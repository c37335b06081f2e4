package runtime_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/mcprt/mcprt/auth"
	"github.com/mcprt/mcprt/internal/testbed/mcptest"
	"github.com/mcprt/mcprt/internal/testbed/wasmtest"
	"github.com/mcprt/mcprt/policies"
	"github.com/mcprt/mcprt/runtime"
)

// embed returns a runtime without a home.
func embed(t *testing.T, opts *runtime.Options) *runtime.Runtime {
	t.Helper()
	opts.CacheDir = t.TempDir()
	check(t, os.Symlink(compiled, filepath.Join(opts.CacheDir, "guests")))
	rt, err := runtime.Open(opts)
	check(t, err)
	t.Cleanup(func() { check(t, rt.Close()) })
	return rt
}

// serving starts a server with mcptest's options, and returns its journal too.
func serving(t *testing.T, name string, options ...string) (_ runtime.Server, journal string) {
	journal = filepath.Join(t.TempDir(), "journal")
	server := httptest.NewServer(mcptest.Handler(append(options, "journal="+journal)))
	t.Cleanup(server.Close)
	return runtime.Server{Name: name, URL: server.URL, AllowInsecureHTTP: true}, journal
}

func wantError(t *testing.T, err error, kind runtime.Kind, text string) {
	t.Helper()
	if e, ok := errors.AsType[*runtime.Error](err); !ok || !errors.Is(err, kind) || !strings.Contains(e.Message+" / "+e.Hint, text) {
		t.Errorf("got %#v, want %s and %q", err, kind, text)
	}
}

// asking is a guest whose operation "op" makes one
// request of the host and ignores the reply.
func asking(function, request string) []byte {
	const manifest = `{"operations":[{"name":"op"}],"servers":{"acme":["*"]}}`
	i32 := func(n int) string { return wasmtest.I32(int32(n)) }
	return wasmtest.Module{
		Imports: []wasmtest.Import{
			{Module: "mcprt.v1", Name: "output_json", Type: wasmtest.PairToI32},
			{Module: "mcprt.v1", Name: function, Type: wasmtest.PairToI32},
		},
		Funcs: []wasmtest.Func{{Export: "handle", Type: wasmtest.FromI32, Code: i32(len(manifest)) + i32(len(request)) + "\x10\x01\x1A" +
			i32(0) + i32(len(manifest)) + "\x10\x00\x1A"}},
		Pages: 1, Data: manifest + request,
	}.Bytes()
}

func TestARuntimeWithoutAHomeTouchesNoFiles(t *testing.T) {
	home := t.TempDir()
	check(t, os.WriteFile(filepath.Join(home, "config.toml"), []byte("not TOML"), 0o600))
	t.Setenv("MCPRT_HOME", home)
	t.Setenv("HOME", home)
	t.Chdir(home)
	server, _ := serving(t, "acme")
	rt, err := runtime.Open(&runtime.Options{Servers: []runtime.Server{server}, Guests: map[string][]byte{"acme": asking("call_tool", `{"tool":"echo"}`)}})
	check(t, err)
	_, err = rt.Call(t.Context(), runtime.Request{Integration: "acme", Tool: "op"})
	all := rt.Integrations()
	check(t, err, rt.Close())
	bare, err := runtime.Open(nil)
	check(t, err)
	all = append(all, bare.Integrations()...)
	check(t, bare.Close())
	if left, _ := os.ReadDir(home); len(left) != 1 || len(all) != 1 || all[0].Source != "program" || all[0].Status != "ready" {
		t.Errorf("it left %v, and has %+v", left, all)
	}
}

func TestGuestsComeFromBytesOrAFileSystem(t *testing.T) {
	rt := embed(t, &runtime.Options{
		Guests: map[string][]byte{"bytes": answering("bytes"), "large": answering(strings.Repeat("a", 2000))},
		Skills: fstest.MapFS{
			"flat.wasm": {Data: answering("flat")}, "folder/any.wasm": {Data: answering("folder")}, "folder/SKILL.md": {},
			"linear.wasm": {Data: answering("ungranted")}, "notion.wasm": {Data: answering("notion")},
			"broken.wasm": {Data: []byte("text")}, "._flat.wasm": {}, "README.md": {},
		},
		Grants: map[string]policies.Access{"notion": {}},
		Limits: map[string]policies.Limits{"large": {ModuleSize: 1 << 10}},
	})
	call := func(name string) (*runtime.Result, error) {
		return rt.Call(t.Context(), runtime.Request{Integration: name, Tool: "op"})
	}
	for _, name := range []string{"bytes", "flat", "folder", "notion", "flat"} {
		if result, err := call(name); err != nil || result.Text != name {
			t.Errorf("%s: %v, %v", name, result, err)
		}
	}
	for name, want := range map[string]runtime.Kind{"linear": runtime.NotFound, "broken": runtime.GuestFault, "large": runtime.Limit} {
		_, err := call(name)
		wantError(t, err, want, name)
	}
	tools, err := rt.ToolSet().Narrow(policies.Restriction{Deny: []string{"large__*"}}).Tools(t.Context())
	if check(t, err); len(tools) != 4 {
		t.Errorf("beside a broken skill: %v", names(tools))
	}
}

func TestAProgramsGuestNeedsAGrantForOtherServers(t *testing.T) {
	server, journal := serving(t, "acme")
	guest := asking("call_tool", `{"server":"acme","tool":"echo"}`)
	rt := embed(t, &runtime.Options{
		Servers: []runtime.Server{server}, Guests: map[string][]byte{"stranger": guest, "friend": guest},
		Grants: map[string]policies.Access{"friend": {Servers: map[string][]string{"acme": {"echo"}}}},
	})
	for calls, name := range []string{"stranger", "friend"} {
		_, err := rt.Call(t.Context(), runtime.Request{Integration: name, Tool: "op"})
		if check(t, err); mcptest.Count(journal, "tools/call") != calls {
			t.Errorf("after %s, the server has had %d calls", name, mcptest.Count(journal, "tools/call"))
		}
	}
}

func TestOpenRefusesBadOptions(t *testing.T) {
	const url = "https://mcp.acme.example"
	one := func(s runtime.Server) runtime.Options { return runtime.Options{Servers: []runtime.Server{s}} }
	long := &policies.Results{MaxTextChars: 200, Directory: "/" + strings.Repeat("d", 100)}
	for want, opts := range map[string]runtime.Options{
		"not a valid name":                 one(runtime.Server{Name: "Acme", URL: url}),
		"neither url nor command":          one(runtime.Server{Name: "acme"}),
		"both url and command":             one(runtime.Server{Name: "acme", URL: url, Command: "x"}),
		"plain HTTP is refused":            one(runtime.Server{Name: "acme", URL: "http://mcp.acme.example"}),
		"credentials in a URL":             one(runtime.Server{Name: "acme", URL: "https://ada:hunter2@mcp.acme.example"}),
		"tool_timeout":                     one(runtime.Server{Name: "acme", URL: url, ToolTimeout: -time.Second}),
		"catalog_ttl":                      one(runtime.Server{Name: "acme", URL: url, CatalogTTL: -time.Second}),
		"max_message_size":                 one(runtime.Server{Name: "acme", URL: url, MaxMessageSize: -1}),
		"not a valid pattern":              one(runtime.Server{Name: "acme", URL: url, Filter: policies.Filter{Exclude: []string{"["}}}),
		"line break":                       one(runtime.Server{Name: "acme", URL: url, Header: map[string]string{"A": "b\nc"}}),
		"list names":                       one(runtime.Server{Name: "acme", URL: url, Secrets: []string{"X-Misspelt"}}),
		"needs ClientSecret":               one(runtime.Server{Name: "acme", URL: url, OAuth: &auth.Server{ClientID: "a", ClientCredentials: true}}),
		"cannot use OAuth":                 one(runtime.Server{Name: "linear", URL: url, OAuth: &auth.Server{}}),
		"URL are refused":                  one(runtime.Server{Name: "acme", URL: "https://ada:hunter2@mcp.acme.example/${X}"}),
		"Tokens clashes":                   one(runtime.Server{Name: "acme", Command: "x", Tokens: &auth.OAuth{}}),
		"both Tokens and OAuth":            one(runtime.Server{Name: "acme", URL: url, Tokens: &auth.OAuth{}, OAuth: &auth.Server{}}),
		"acme.results: a reference to":     one(runtime.Server{Name: "acme", URL: url, Results: long}),
		"Options.Results: max_text_chars":  {Results: &policies.Results{MaxTextChars: 127}},
		"two servers have this name":       {Servers: []runtime.Server{{Name: "acme", URL: url}, {Name: "acme", URL: url}}},
		"would never be used":              {ResultWriter: savingTo(nil)},
		"Options.Pool":                     {Pool: policies.Pool{MaxConnections: -1}},
		"Options.Guests":                   {Guests: map[string][]byte{"generic": nil}},
		`Grants["acme"] is for no guest`:   {Grants: map[string]policies.Access{"acme": {}}},
		`Limits["acme"] is for no integra`: {Limits: map[string]policies.Limits{"acme": {}}},
	} {
		_, err := runtime.Open(&opts)
		wantError(t, err, runtime.Config, want)
	}
}

func TestAServersValuesAreUsedAsTheyAreAndNeverPrinted(t *testing.T) {
	server, _ := serving(t, "acme")
	server.Header = map[string]string{"X-Team": "${TEAM}", "X-Api-Key": "a-secret-key"}
	result, err := embed(t, &runtime.Options{Servers: []runtime.Server{server}}).Call(t.Context(), runtime.Request{Integration: "acme", Tool: "whoami"})
	if check(t, err); !strings.Contains(result.Text, "X-Team=${TEAM}") || !strings.Contains(result.Text, "X-Api-Key=[REDACTED]") {
		t.Errorf("got %s", result.Text)
	}
	var log bytes.Buffer
	server.Env = map[string]string{"TOKEN": "a-secret-key"}
	slog.New(slog.NewJSONHandler(&log, nil)).Info(fmt.Sprintf("%#v %+v", server, runtime.Options{Servers: []runtime.Server{server}}), "server", server, "all", []runtime.Server{server})
	if strings.Contains(log.String(), "a-secret-key") {
		t.Errorf("logged %s", &log)
	}
}

func TestAStdioServerGetsOnlyWhatItIsGiven(t *testing.T) {
	self, err := os.Executable()
	check(t, err)
	dir, err := filepath.EvalSymlinks(t.TempDir())
	check(t, err)
	t.Setenv("UNRELATED", "1")
	rt := embed(t, &runtime.Options{Servers: []runtime.Server{{Name: "acme", Command: self, Args: []string{"legacy"}, Dir: dir, Env: map[string]string{"BE_SERVER": "1"}}}})
	result, err := rt.Call(t.Context(), runtime.Request{Integration: "acme", Tool: "whoami"})
	check(t, err)
	if lines := strings.Split(result.Text, "\n"); !slices.Contains(lines, "cwd="+dir) || !slices.Contains(lines, "PATH="+os.Getenv("PATH")) || slices.Contains(lines, "UNRELATED=1") {
		t.Errorf("got %s", result.Text)
	}
}

func TestAServerOverAHomesEntryKeepsItsFilters(t *testing.T) {
	server, _ := serving(t, "acme")
	rt := open(t, "[servers.acme]\ncommand = 'x'\nexclude = ['delete_*']", &runtime.Options{Servers: []runtime.Server{server}})
	_, err := rt.Tool(t.Context(), "acme", "delete_issue")
	wantError(t, err, runtime.Denied, "config.toml")
	check(t, echo(t.Context(), rt))
}

func TestEachTimeoutBoundsItsOwnStep(t *testing.T) {
	const brief = 100 * time.Millisecond
	connecting, _ := serving(t, "connecting", "discover=silent")
	listing, _ := serving(t, "listing", "slow-list")
	calling, journal := serving(t, "calling")
	connecting.Protocol, connecting.ConnectTimeout, listing.DiscoveryTimeout, calling.ToolTimeout = "2026-07-28", brief, brief, time.Second
	rt := embed(t, &runtime.Options{Servers: []runtime.Server{connecting, listing, calling}})
	_, err := rt.ToolSetOf("connecting").Tools(t.Context())
	wantError(t, err, runtime.Timeout, "connect_timeout")
	_, err = rt.ToolSetOf("listing").Tools(t.Context())
	wantError(t, err, runtime.Timeout, "discovery_timeout")
	reads(t, rt.ToolSetOf("calling"), "calling__slow", `{"ms":600000}`, `outcome_unknown: .*tool_timeout.*may have run.*"isError":true`)
	if calls := mcptest.Count(journal, "tools/call"); calls != 1 {
		t.Errorf("it was sent %d times", calls)
	}
}

func TestARelativeResultsDirectoryStartsAtWorkDir(t *testing.T) {
	dir := t.TempDir()
	policy, err := embed(t, &runtime.Options{WorkDir: dir, Results: &policies.Results{Directory: "saved"}}).ResultPolicy("acme")
	if check(t, err); policy.Directory != filepath.Join(dir, "saved") {
		t.Errorf("got %s", policy.Directory)
	}
}

func TestDecode(t *testing.T) {
	var issue struct{ ID int64 }
	var value, words any
	var text string
	var n int
	exact := &runtime.Result{JSON: json.RawMessage(`{"id":9007199254740993}`)}
	prose := &runtime.Result{Text: "3 apples"}
	check(t, exact.Decode(&issue), exact.Decode(&value), prose.Decode(&text), prose.Decode(&words), (&runtime.Result{Text: "42"}).Decode(&n))
	if got := fmt.Sprintln(issue, value, text, words, n); got != "{9007199254740993} map[id:9007199254740993] 3 apples 3 apples 42\n" {
		t.Errorf("got %s", got)
	}
	wantError(t, prose.Decode(&n), runtime.Usage, "text, not JSON")
	wantError(t, exact.Decode(&n), runtime.Usage, "*int")
}
