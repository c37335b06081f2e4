package runtime_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	goruntime "runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/mcprt/mcprt/internal/testbed/mcptest"
	"github.com/mcprt/mcprt/internal/testbed/wasmtest"
	"github.com/mcprt/mcprt/runtime"
)

// compiled is shared by every test's home, since compiling is slow under -race.
var compiled string

func TestMain(m *testing.M) {
	if os.Getenv("BE_SERVER") != "" {
		mcptest.Main(os.Args[1:])
		return
	}
	var err error
	if compiled, err = os.MkdirTemp("", "mcprt-test-"); err != nil {
		panic(err)
	}
	goleak.VerifyTestMain(m, goleak.Cleanup(func(code int) {
		_ = os.RemoveAll(compiled)
		os.Exit(code)
	}))
}

func check(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

// open returns a runtime on a new home with the given config.
func open(t *testing.T, config string, opts *runtime.Options) *runtime.Runtime {
	t.Helper()
	opts.Home, opts.WorkDir = t.TempDir(), t.TempDir()
	check(t,
		os.WriteFile(filepath.Join(opts.Home, "config.toml"), []byte(config), 0o600),
		os.Mkdir(filepath.Join(opts.Home, "skills"), 0o700),
		os.Mkdir(filepath.Join(opts.Home, "cache"), 0o700),
		os.Symlink(compiled, filepath.Join(opts.Home, "cache", "guests")))
	rt, err := runtime.Open(opts)
	check(t, err)
	t.Cleanup(func() { check(t, rt.Close()) })
	return rt
}

// acme starts a server, and returns the config that names it.
func acme(t *testing.T, options ...string) string {
	t.Helper()
	server := httptest.NewServer(mcptest.Handler(options))
	t.Cleanup(server.Close)
	return fmt.Sprintf("[servers.acme]\nurl = %q\nallow_insecure_http = true\n", server.URL)
}

// inProcess is a transport that opens no socket.
type inProcess func(http.ResponseWriter, *http.Request)

func (serve inProcess) RoundTrip(req *http.Request) (*http.Response, error) {
	response := httptest.NewRecorder()
	serve(response, req)
	return response.Result(), nil
}

func TestABuiltinKeepsItsAddressAndUsesTheInjectedTransport(t *testing.T) {
	linear := mcptest.Handler(mcptest.Options{"linear", "token=secret-token"})
	rt := open(t, `servers.linear.bearer_token_env = "KEY"`, &runtime.Options{
		LookupEnv: func(name string) (string, bool) { return "secret-token", name == "KEY" },
		Transport: inProcess(func(w http.ResponseWriter, req *http.Request) {
			if req.URL.String() != "https://mcp.linear.app/mcp" {
				t.Errorf("a request went to %s", req.URL)
			}
			linear.ServeHTTP(w, req)
		}),
	})
	result, err := rt.Call(t.Context(), runtime.Request{Integration: "linear", Tool: "list_all_issues"})
	check(t, err)
	if got := strings.Count(string(result.JSON), "ENG-"); got != 620 {
		t.Errorf("got %d issues", got)
	}
	_, err = rt.Call(t.Context(), runtime.Request{Integration: "notion", Tool: "notion-search"})
	if e, ok := errors.AsType[*runtime.Error](err); !ok || !errors.Is(err, runtime.NotEnabled) || e.Hint == "" {
		t.Errorf("without credentials: %#v", err)
	}
}

// answering is a native guest with one operation, "op", that answers with text.
// It tells a call from "describe" by the length of the request.
func answering(text string) []byte {
	const manifest = `{"operations":[{"name":"op"}]}`
	i32 := func(n int) string { return wasmtest.I32(int32(n)) }
	return wasmtest.Module{
		Imports: []wasmtest.Import{
			{Module: "mcprt.v1", Name: "output_json", Type: wasmtest.PairToI32},
			{Module: "mcprt.v1", Name: "output_text", Type: wasmtest.PairToI32},
		},
		Funcs: []wasmtest.Func{{Export: "handle", Type: wasmtest.FromI32, Code: "\x20\x00" + i32(50) + "\x49\x04\x7F" +
			i32(0) + i32(len(manifest)) + "\x10\x00\x05" + i32(len(manifest)) + i32(len(text)) + "\x10\x01\x0B\x1A"}},
		Pages: 1, Data: manifest + text,
	}.Bytes()
}

func TestARunningRuntimeSeesSkillsComeAndGo(t *testing.T) {
	opts := &runtime.Options{}
	rt := open(t, "", opts)
	path, req := filepath.Join(opts.Home, "skills", "tiny.wasm"), runtime.Request{Integration: "tiny", Tool: "op"}
	for _, text := range []string{"first", "the second"} {
		check(t, os.WriteFile(path, answering(text), 0o600))
		if result, err := rt.Call(t.Context(), req); err != nil || result.Text != text {
			t.Errorf("got %v, %v; want %q", result, err, text)
		}
	}
	check(t, os.Remove(path))
	if _, err := rt.Call(t.Context(), req); !errors.Is(err, runtime.NotFound) {
		t.Errorf("after removal: %v", err)
	}
}

func TestAReplacedSkillIsFreed(t *testing.T) {
	opts := &runtime.Options{}
	rt := open(t, "", opts)
	before := measure()
	for version := range 20 {
		check(t, os.WriteFile(filepath.Join(opts.Home, "skills", "tiny.wasm"), answering(strings.Repeat("v", version)), 0o600))
		for range 2 { // so that it has a snapshot
			_, err := rt.Call(t.Context(), runtime.Request{Integration: "tiny", Tool: "op"})
			check(t, err)
		}
	}
	if after := measure(); after.descriptors > before.descriptors+4 {
		t.Errorf("before: %+v, after: %+v", before, after)
	}
}

func TestCloseEndsCallsAndRefusesNewOnes(t *testing.T) {
	rt := open(t, acme(t), &runtime.Options{})
	running, ended := make(chan struct{}), make(chan error)
	req := runtime.Request{
		Integration: "acme", Tool: "slow", Arguments: json.RawMessage(`{"ms":600000}`),
		Progress: func(float64, float64, string) { close(running) },
	}
	go func() {
		_, err := rt.Call(t.Context(), req)
		ended <- err
	}()
	<-running
	check(t, rt.Close())
	if e, _ := errors.AsType[*runtime.Error](<-ended); e == nil || e.Kind != runtime.Cancelled || !e.MayHaveRun {
		t.Errorf("the call under way: %#v", e)
	}
	if _, err := rt.Call(t.Context(), req); !errors.Is(err, runtime.Cancelled) {
		t.Errorf("a later call: %v", err)
	}
}

type usage struct{ goroutines, descriptors, heapKiB int }

func measure() usage {
	goruntime.GC()
	var memory goruntime.MemStats
	goruntime.ReadMemStats(&memory)
	descriptors, _ := os.ReadDir("/dev/fd")
	return usage{goruntime.NumGoroutine(), len(descriptors), int(memory.HeapAlloc >> 10)}
}

func TestConcurrentCallsKeepTheirOwnAnswersAndLeakNothing(t *testing.T) {
	const callers, rounds = 4, 50
	rt := open(t, acme(t), &runtime.Options{})
	load := func(rounds int) {
		var calls sync.WaitGroup
		for caller := range callers {
			calls.Go(func() {
				for round := range rounds {
					arguments := fmt.Sprintf(`{"id":%d}`, caller*rounds+round)
					result, err := rt.Call(t.Context(), runtime.Request{Integration: "acme", Tool: "echo", Arguments: json.RawMessage(arguments)})
					if err != nil || string(result.JSON) != arguments {
						t.Errorf("sent %s, got %v, %v", arguments, result, err)
					}
				}
			})
		}
		calls.Wait()
	}
	load(2)
	before := measure()
	load(rounds)

	// The slack is for idle HTTP connections. One goroutine, descriptor or guest
	// memory lost on each of the 200 calls would be far beyond it.
	for deadline := time.Now().Add(10 * time.Second); ; time.Sleep(50 * time.Millisecond) {
		after := measure()
		if after.goroutines <= before.goroutines+50 && after.descriptors <= before.descriptors+40 && after.heapKiB <= before.heapKiB+2048 {
			break
		} else if time.Now().After(deadline) {
			t.Fatalf("before: %+v, after: %+v", before, after)
		}
	}
}

func TestAnEmbeddersSinkSeesEachDecisionAndCanRefuse(t *testing.T) {
	journal, full := filepath.Join(t.TempDir(), "journal"), errors.New("the sink is full")
	var seen []string
	note := func(e runtime.AuditEntry) {
		seen = append(seen, fmt.Sprint(e.Identity, " ", e.Tool, " ", e.Decision, " ", e.Outcome, " ", mcptest.Count(journal, "tools/call")))
	}
	opts := &runtime.Options{Identity: "ada", Audit: func(_ context.Context, e runtime.AuditEntry) (func(runtime.AuditEntry), error) {
		if e.Tool == "whoami" {
			return nil, full
		}
		note(e)
		return note, nil
	}}
	rt := open(t, acme(t, "journal="+journal)+"exclude = ['big']", opts)
	for _, tc := range []struct {
		tool string
		want error
	}{{"whoami", full}, {"echo", nil}, {"big", runtime.Denied}} {
		if _, err := rt.Call(t.Context(), runtime.Request{Integration: "acme", Tool: tc.tool}); !errors.Is(err, tc.want) {
			t.Errorf("%s: %v", tc.tool, err)
		}
	}
	want := []string{"ada echo allowed pending 0", "ada echo allowed ok 1", "ada big denied denied 1", "ada big denied denied 1"}
	if _, err := os.Stat(filepath.Join(opts.Home, "audit.jsonl")); !slices.Equal(seen, want) || err == nil {
		t.Errorf("got %q; the file: %v", seen, err)
	}
}

func TestCallsAreServedWhileGuestsSpin(t *testing.T) {
	opts := &runtime.Options{}
	rt := open(t, acme(t)+"[integrations.busy]\ncompute_timeout = '1h'", opts)
	check(t, os.WriteFile(filepath.Join(opts.Home, "skills", "busy.wasm"), wasmtest.Misdeeds()[0].Guest(false, wasmtest.InCall, 0), 0o600))
	echo := func() {
		_, err := rt.Call(t.Context(), runtime.Request{Integration: "acme", Tool: "echo"})
		check(t, err)
	}
	echo()
	_, err := rt.Tools(t.Context(), "busy")
	check(t, err)

	ctx, stop := context.WithCancel(t.Context())
	var spinning sync.WaitGroup
	for range goruntime.GOMAXPROCS(0) + 1 {
		spinning.Go(func() {
			if _, err := rt.Call(ctx, runtime.Request{Integration: "busy", Tool: "op"}); !errors.Is(err, runtime.Cancelled) {
				t.Errorf("a spinning guest: %v", err)
			}
		})
	}
	for range 3 {
		echo()
		goruntime.GC() // it would wait for ever for a guest that never returns to Go
	}
	stop()
	spinning.Wait()
}

func TestAChangedTokenIsUsedAtOnce(t *testing.T) {
	token := "the-old-token"
	rt := open(t, acme(t, "token=the-new-token")+"bearer_token_env = 'KEY'", &runtime.Options{LookupEnv: func(string) (string, bool) { return token, true }})
	req := runtime.Request{Integration: "acme", Tool: "echo"}
	if _, err := rt.Call(t.Context(), req); !errors.Is(err, runtime.Authorization) {
		t.Errorf("with the old one: %v", err)
	}
	token = "the-new-token"
	_, err := rt.Call(t.Context(), req)
	check(t, err)
}
