//go:build unix

package e2e

import (
	"bytes"
	"errors"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/mcprt/mcprt/integrations"
	"github.com/mcprt/mcprt/internal/testbed/mcptest"
	"github.com/mcprt/mcprt/internal/testbed/wasmtest"
	"github.com/mcprt/mcprt/tests/internal/harness"
)

// offlineGo returns variables under which the go command keeps its caches and fetches nothing.
func offlineGo(t *testing.T) []string {
	out, err := exec.Command("go", "env", "GOCACHE", "GOMODCACHE", "GOROOT").Output()
	if err != nil {
		t.Fatal(err)
	}
	values := strings.Split(string(out), "\n")
	path := strings.Join([]string{filepath.Dir(build.Binary()), filepath.Join(values[2], "bin"), os.Getenv("PATH")}, ":")
	return []string{"GOCACHE=" + values[0], "GOMODCACHE=" + values[1], "PATH=" + path, "GOPROXY=off", "GOTOOLCHAIN=local"}
}

func TestAuthoringScripts(t *testing.T) {
	t.Parallel()
	checkout, err := filepath.Abs("../..")
	if err != nil {
		t.Fatal(err)
	}
	if err := wasmtest.BuildGuest("../guests/impostor", built("impostor.wasm")); err != nil {
		t.Fatal(err)
	}
	params, goEnv := build.Params(), offlineGo(t)
	setup := params.Setup
	params.Dir, params.Setup = "testdata/authoring", func(env *testscript.Env) error {
		err := setup(env)
		env.Vars = append(append(env.Vars, goEnv...), "CHECKOUT="+checkout, "HOME="+filepath.Join(env.WorkDir, "user"))
		return err
	}
	// standin NAME starts a stand-in for that service, at $NAME.
	params.Cmds["standin"] = func(ts *testscript.TestScript, _ bool, args []string) {
		server := httptest.NewServer(mcptest.Handler(args))
		ts.Defer(server.Close)
		ts.Setenv(args[0], server.URL)
	}
	params.Cmds["pack"] = pack
	// paste runs the command in the last hint through a shell, with --yes.
	params.Cmds["paste"] = func(ts *testscript.TestScript, _ bool, _ []string) {
		hint := regexp.MustCompile(`(?m)^mcprt: hint: .*: (mcprt grant .*)$`).FindStringSubmatch(ts.ReadFile("stderr"))
		if hint == nil {
			ts.Fatalf("no hint names a grant")
		}
		ts.Check(ts.Exec("sh", "-c", hint[1]+" --yes"))
	}
	// module FILE JSON writes a guest whose manifest, and answer to every call, is JSON.
	params.Cmds["module"] = func(ts *testscript.TestScript, _ bool, args []string) {
		ts.Check(os.WriteFile(ts.MkAbs(args[0]), wasmtest.Module{
			Imports: []wasmtest.Import{{Module: "mcprt.v1", Name: "output_json", Type: wasmtest.PairToI32}},
			Funcs:   []wasmtest.Func{{Export: "handle", Type: wasmtest.FromI32, Code: wasmtest.I32(0) + wasmtest.I32(int32(len(args[1]))) + "\x10\x00\x1A"}},
			Pages:   1, Data: args[1],
		}.Bytes(), 0o600))
	}
	testscript.Run(t, params)
}

// TestTheWalkThrough follows the commands of docs/authoring.md, which write an integration in Go.
func TestTheWalkThrough(t *testing.T) {
	harness.Slow(t, "it builds two guests")
	t.Parallel()
	page, err := os.ReadFile("../../docs/authoring.md")
	if err != nil {
		t.Fatal(err)
	}
	root := t.TempDir()
	work, home := filepath.Join(root, "my café"), filepath.Join(root, "mcprt home")
	if err := errors.Join(os.Mkdir(work, 0o700), build.MakeHome(home)); err != nil {
		t.Fatal(err)
	}
	env := append(offlineGo(t), "HOME="+filepath.Join(root, "user"), "MCPRT_HOME="+home, "TMPDIR="+t.TempDir())

	harness.Follow(t, string(page), work, env)

	// A module names its functions, and so its packages, even when it is stripped.
	acme, acmeErr := os.ReadFile(filepath.Join(work, "acme/acme.wasm"))
	wiki, wikiErr := os.ReadFile(filepath.Join(work, "wiki/wiki.wasm"))
	if err := errors.Join(acmeErr, wikiErr); err != nil {
		t.Fatal(err)
	}
	for name, module := range map[string][]byte{"typed": acme, "smallest": wiki, "built-in": integrations.Operations()} {
		for _, pkg := range []string{"encoding/json.", "fmt.("} {
			if links := bytes.Contains(module, []byte(pkg)); links != (name == "typed") {
				t.Errorf("the %s guest links %s: %t", name, pkg, links)
			}
		}
	}
}
