//go:build interop

package interop

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/mcprt/mcprt/internal/script/engine"
)

func TestClientsOfTheGateway(t *testing.T) {
	here, err := os.Getwd()
	if err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", filepath.Join(here, "node_modules", ".bin")+string(filepath.ListSeparator)+os.Getenv("PATH"))

	params := build.Params()
	params.Dir, params.Deadline = "testdata/gateway", time.Now().Add(5*time.Minute)
	setup, browser := params.Setup, findBrowser(t)
	params.Setup = func(env *testscript.Env) error {
		env.Setenv("HOME", env.WorkDir)
		env.Setenv("CLIENT", filepath.Join(here, "client.mjs"))
		env.Setenv("CODE_CLIENT", filepath.Join(here, "code.mjs"))
		env.Setenv("DIFFERENTIAL", filepath.Join(here, "differential.mjs"))
		env.Setenv("RESOURCE_SERVER", filepath.Join(here, "resource_server.mjs"))
		env.Setenv("CHROMIUM", browser)
		env.Setenv("MCPRT_GATEWAY_TOKEN", "interop-91c4e7b0")
		return setup(env)
	}
	params.Cmds["install-engine"] = func(ts *testscript.TestScript, _ bool, _ []string) {
		home, err := installEngine()
		ts.Check(err)
		wasm, err := engine.Load(home)
		ts.Check(err)
		ts.Check(engine.Install(ts.Getenv("MCPRT_HOME"), wasm))
	}
	// gateway starts mcprt serve over HTTP, with any more flags, at $URL.
	params.Cmds["gateway"] = func(ts *testscript.TestScript, _ bool, flags []string) {
		cmd := exec.Command(build.Binary(), append([]string{"serve", "--http", "0", "--json"}, flags...)...)
		cmd.Dir, cmd.Stderr = ts.MkAbs("."), os.Stderr
		for _, name := range []string{"PATH", "HOME", "MCPRT_HOME", "MCPRT_GATEWAY_TOKEN", "CI_TOKEN"} {
			cmd.Env = append(cmd.Env, name+"="+ts.Getenv(name))
		}
		stdout, err := cmd.StdoutPipe()
		ts.Check(err)
		ts.Check(cmd.Start())
		ts.Defer(func() {
			_ = cmd.Process.Signal(os.Interrupt)
			_ = cmd.Wait()
		})
		var serving struct{ URL string }
		ts.Check(json.NewDecoder(stdout).Decode(&serving))
		ts.Setenv("URL", serving.URL)
	}
	testscript.Run(t, params)
}
