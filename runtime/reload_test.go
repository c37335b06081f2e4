package runtime_test

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/mcprt/mcprt/auth"
	"github.com/mcprt/mcprt/internal/config/project"
	"github.com/mcprt/mcprt/internal/testbed/mcptest"
	"github.com/mcprt/mcprt/policies"
	"github.com/mcprt/mcprt/runtime"
)

// logging returns a logger, and a function that counts a text in its warnings.
func logging(t *testing.T) (*slog.Logger, func(text string) int) {
	file, err := os.Create(filepath.Join(t.TempDir(), "log"))
	check(t, err)
	t.Cleanup(func() { _ = file.Close() })
	return slog.New(slog.NewTextHandler(file, &slog.HandlerOptions{Level: slog.LevelWarn})), func(text string) int {
		log, _ := os.ReadFile(file.Name())
		return strings.Count(string(log), text)
	}
}

func write(t *testing.T, content string, path ...string) {
	t.Helper()
	file := filepath.Join(path...)
	check(t, os.MkdirAll(filepath.Dir(file), 0o700), os.WriteFile(file, []byte(content), 0o600))
}

// stdio returns the config of a stdio server named acme, and its journal.
func stdio(t *testing.T) (config, journal string) {
	self, err := os.Executable()
	check(t, err)
	journal = filepath.Join(t.TempDir(), "journal")
	return fmt.Sprintf("[servers.acme]\ncommand = %q\nargs = [%q]\nenv = { BE_SERVER = \"${WHO:-1}\" }\n", self, "journal="+journal), journal
}

func answers(t *testing.T, rt *runtime.Runtime, want string) {
	t.Helper()
	if result, err := rt.Call(t.Context(), runtime.Request{Integration: "tiny", Tool: "op"}); err != nil || result.Text != want {
		t.Errorf("got %v, %v; want %q", result, err, want)
	}
}

func TestARunningRuntimeFollowsItsConfig(t *testing.T) {
	config, journal := stdio(t)
	given, _ := serving(t, "given")
	log, logged := logging(t)
	opts := &runtime.Options{Logger: log, Servers: []runtime.Server{given}}
	rt := open(t, "", opts)
	save := func(config string) { write(t, config, opts.Home, "config.toml") }

	wantError(t, echo(t.Context(), rt), runtime.NotFound, "acme")
	save(config)
	check(t, echo(t.Context(), rt))
	save(config + `exclude = ["echo"]`)
	wantError(t, echo(t.Context(), rt), runtime.Denied, "exclude")

	save(config + `exclude = ["ec`)
	for range 2 {
		wantError(t, echo(t.Context(), rt), runtime.Denied, "exclude")
	}
	if n := logged("keeping the config as it was"); n != 1 {
		t.Errorf("a broken config gave %d warnings", n)
	}

	save(config)
	check(t, echo(t.Context(), rt))
	if n := mcptest.Count(journal, "started"); n != 1 {
		t.Errorf("a change of filters started the server %d times", n)
	}
	save("")
	wantError(t, echo(t.Context(), rt), runtime.NotFound, "acme")
	_, err := rt.Call(t.Context(), runtime.Request{Integration: "given", Tool: "echo"})
	check(t, err)
	save(config)
	if check(t, echo(t.Context(), rt)); mcptest.Count(journal, "started") != 2 {
		t.Error("a server outlived its entry")
	}
}

func TestACallInFlightFinishesOnTheOldConfig(t *testing.T) {
	config, _ := stdio(t)
	opts := &runtime.Options{}
	rt := open(t, config, opts)
	running, ended := make(chan struct{}), make(chan error)
	go func() {
		_, err := rt.Call(t.Context(), runtime.Request{
			Integration: "acme", Tool: "slow", Arguments: json.RawMessage(`{"ms":1000}`),
			Progress: func(float64, float64, string) { close(running) },
		})
		ended <- err
	}()
	<-running
	write(t, "", opts.Home, "config.toml")
	wantError(t, echo(t.Context(), rt), runtime.NotFound, "acme")
	check(t, <-ended)
}

func TestACallInFlightFinishesOnTheOldSkill(t *testing.T) {
	config, journal := stdio(t)
	opts := &runtime.Options{}
	rt := open(t, config+"[integrations.tiny]\nservers.acme = [\"*\"]\n", opts)
	write(t, string(asking("call_tool", `{"server":"acme","tool":"slow","arguments":{"ms":1000}}`)), opts.Home, "skills", "tiny.wasm")
	ended := make(chan error)
	go func() {
		_, err := rt.Call(t.Context(), runtime.Request{Integration: "tiny", Tool: "op"})
		ended <- err
	}()
	mcptest.Await(t, journal, "tools/call slow")
	write(t, string(answering("new")), opts.Home, "skills", "tiny.wasm")
	answers(t, rt, "new")
	check(t, <-ended)
}

func TestABrokenSkillLeavesTheWorkingOne(t *testing.T) {
	log, logged := logging(t)
	opts := &runtime.Options{Logger: log}
	rt := open(t, "", opts)
	save := func(wasm []byte) { write(t, string(wasm), opts.Home, "skills", "tiny.wasm") }
	save(answering("first"))
	answers(t, rt, "first")

	next := answering("the second")
	for _, size := range []int{len(next) - 5, 0} {
		save(next[:size])
		answers(t, rt, "first")
		answers(t, rt, "first")
	}
	if n := logged("keeping the version of tiny that worked"); n < 1 || n > 2 {
		t.Errorf("two broken files gave %d warnings", n)
	}
	if all := rt.Integrations(); all[len(all)-1].Status != "ready" || all[len(all)-1].Problem == nil {
		t.Errorf("it is listed as %+v", all[len(all)-1])
	}
	fresh, err := rt.At(runtime.Workspace{})
	check(t, err)
	_, err = fresh.Call(t.Context(), runtime.Request{Integration: "tiny", Tool: "op"})
	wantError(t, err, runtime.GuestFault, "cannot be used")

	save(next)
	answers(t, rt, "the second")
	check(t, os.Remove(filepath.Join(opts.Home, "skills", "tiny.wasm")))
	rt.Integrations()
	save(next[:20])
	_, err = rt.Call(t.Context(), runtime.Request{Integration: "tiny", Tool: "op"})
	wantError(t, err, runtime.GuestFault, "cannot be used")
}

func TestAProjectStaysAsItWasTrusted(t *testing.T) {
	log, logged := logging(t)
	opts := &runtime.Options{Logger: log}
	rt := open(t, "", opts)
	dir, config := filepath.Join(opts.WorkDir, ".mcprt"), acme(t)
	trust := func() {
		snapshot, err := project.Scan(dir)
		check(t, err, project.Trust(opts.Home, snapshot))
	}
	write(t, config, dir, "config.toml")
	write(t, string(answering("first")), dir, "skills", "tiny.wasm")
	wantError(t, echo(t.Context(), rt), runtime.NotFound, "acme")
	trust()
	check(t, echo(t.Context(), rt))
	answers(t, rt, "first")

	write(t, config+`exclude = ["echo"]`, dir, "config.toml")
	write(t, string(answering("the second")), dir, "skills", "tiny.wasm")
	check(t, echo(t.Context(), rt))
	if answers(t, rt, "first"); logged("keeping the project") != 1 {
		t.Error("a changed project gave no warning")
	}
	trust()
	wantError(t, echo(t.Context(), rt), runtime.Denied, "exclude")
	answers(t, rt, "the second")
	check(t, project.Distrust(opts.Home, dir))
	wantError(t, echo(t.Context(), rt), runtime.NotFound, "acme")
}

func TestWorkspacesShareAServerOnlyIfItResolvesTheSame(t *testing.T) {
	config, journal := stdio(t)
	opts := &runtime.Options{}
	rt := open(t, config, opts)
	call := func(who string, started int) {
		t.Helper()
		at, err := rt.At(runtime.Workspace{LookupEnv: func(name string) (string, bool) { return who, name == "WHO" }})
		check(t, err)
		result, err := at.Call(t.Context(), runtime.Request{Integration: "acme", Tool: "whoami"})
		check(t, err, at.Close())
		if n := mcptest.Count(journal, "started"); n != started || !strings.Contains(result.Text, "BE_SERVER="+who) {
			t.Errorf("after %d starts, %s got %s", n, who, result.Text)
		}
	}
	call("ann", 1)
	call("bob", 2)
	call("ann", 2)
	write(t, config+`tool_timeout = "1m"`, opts.Home, "config.toml")
	call("ann", 3)
	write(t, config, opts.Home, "config.toml")
	call("ann", 4) // the first was ended when its entry changed

	write(t, "[servers", opts.Home, "config.toml")
	_, err := rt.At(runtime.Workspace{})
	wantError(t, err, runtime.Config, "config.toml")
}

func TestAWorkspaceOfAWorkspaceKeepsTheProgramsServers(t *testing.T) {
	server, _ := serving(t, "acme")
	at := open(t, "", &runtime.Options{Servers: []runtime.Server{server}})
	for range 2 {
		var err error
		at, err = at.At(runtime.Workspace{WorkDir: t.TempDir()})
		check(t, err)
	}
	check(t, echo(t.Context(), at))
}

func TestClosingAnAccountLeavesItsWorkspaceOpen(t *testing.T) {
	journal := filepath.Join(t.TempDir(), "journal")
	at, err := open(t, acme(t, "journal="+journal)+"token_command = ['echo', 'a-long-token']", &runtime.Options{}).At(runtime.Workspace{})
	check(t, err)
	check(t, echo(t.Context(), at), at.As(auth.Account{Key: "ada"}).Close(), echo(t.Context(), at), at.Close())
	if n := mcptest.Count(journal, "server/discover"); n != 1 {
		t.Errorf("the workspace connected %d times", n)
	}
}

// becomes waits for changes until a set offers what is wanted.
func becomes(t *testing.T, changes <-chan struct{}, set *runtime.ToolSet, want string) {
	t.Helper()
	for got := "no change"; got != want; {
		select {
		case <-changes:
		case <-time.After(30 * time.Second):
			t.Fatalf("got %q, want %q", got, want)
		}
		tools, err := set.Tools(t.Context())
		check(t, err)
		got = names(tools)
	}
}

func TestChangesAreAnnounced(t *testing.T) {
	_, config := protected(t, "growing")
	opts := &runtime.Options{}
	rt := open(t, "", opts)
	set := rt.ToolSet().Lenient(time.Minute).Narrow(policies.Restriction{Allow: []string{"*__op", "*__grow", "*__new"}})
	changes := rt.Changes(t.Context())

	write(t, string(answering("")), opts.Home, "skills", "tiny.wasm")
	becomes(t, changes, set, "tiny__op")
	write(t, config, opts.Home, "config.toml")
	check(t, os.Remove(filepath.Join(opts.Home, "skills", "tiny.wasm")))
	becomes(t, changes, set, "")
	_, err := rt.Login(t.Context(), "acme", approve)
	check(t, err)
	becomes(t, changes, set, "acme__grow")

	check(t, rt.Close())
	for range changes { // it must end
	}
}

func TestAServersNoticeIsAnnounced(t *testing.T) {
	config, _ := stdio(t)
	rt := open(t, strings.Replace(config, "args = [", `args = ["growing", `, 1)+`include = ["grow", "new"]`, &runtime.Options{})
	set, changes := rt.ToolSet(), rt.Changes(t.Context())
	offers(t, set, "acme__grow")
	reads(t, set, "acme__grow", `{"name":"new"}`, "grown")
	becomes(t, changes, set, "acme__grow acme__new")
}

func TestALenientSetGoesOnWithoutALateServer(t *testing.T) {
	config, _ := stdio(t)
	stuck, _ := serving(t, "stuck", "slow-list")
	rt := open(t, strings.Replace(config, "args = [", `args = ["start=1s", `, 1)+`include = ["echo"]`, &runtime.Options{
		Servers: []runtime.Server{stuck, {Name: "dead", Command: "no-such-program"}},
	})
	set, changes := rt.ToolSet().Lenient(10*time.Millisecond), rt.Changes(t.Context())
	if offers(t, set, ""); len(set.Problems()) != 3 {
		t.Errorf("the problems are %v", set.Problems())
	}
	becomes(t, changes, set, "acme__echo")
}

func TestAnOutageIsLoggedOnceForAllUsers(t *testing.T) {
	log, logged := logging(t)
	var requests atomic.Int64
	rt := embed(t, &runtime.Options{
		Logger:  log,
		Servers: []runtime.Server{{Name: "down", URL: "https://down.example/mcp", Optional: true}},
		Transport: inProcess(func(w http.ResponseWriter, _ *http.Request) {
			http.Error(w, fmt.Sprint("request ", requests.Add(1)), http.StatusServiceUnavailable)
		}),
	})
	for _, key := range []string{"ann", "bob", "ann"} {
		set := rt.As(auth.Account{Key: key}).ToolSet()
		if offers(t, set, ""); len(set.Problems()) != 1 {
			t.Errorf("%s has the problems %v", key, set.Problems())
		}
	}
	if count := logged("leaving out an integration"); count != 1 {
		t.Errorf("got %d warnings", count)
	}
}

func TestAPolicyThatBreaksBetweenTurnsRunsNoTool(t *testing.T) {
	journal, opts := filepath.Join(t.TempDir(), "journal"), &runtime.Options{}
	config := acme(t, "journal="+journal) + "include = ['echo']\n"
	set := open(t, config, opts).ToolSet()
	offers(t, set, "acme__echo")
	write(t, config+"[results]\nmax_text_chars = 1", opts.Home, "config.toml")
	_, err := set.Call(t.Context(), "acme__echo", nil)
	if wantError(t, err, runtime.Config, "max_text_chars"); mcptest.Count(journal, "tools/call") != 0 {
		t.Error("the tool ran, and its result was lost")
	}
}
