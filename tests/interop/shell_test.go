//go:build interop

package interop

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/mcprt/mcprt/internal/script/engine"
)

// TestShellFlags gives --text, --jq, --save and --timeout real servers, a real browser and the script engine.
func TestShellFlags(t *testing.T) {
	wasm, err := engine.Load(engineHome(t))
	if err != nil {
		t.Fatal(err)
	}
	servers, err := filepath.Abs(filepath.Join("node_modules", ".bin"))
	if err != nil {
		t.Fatal(err)
	}
	params, browser := build.Params(), findBrowser(t)
	setUp := params.Setup
	params.Dir, params.Setup = filepath.Join("testdata", "shell"), func(env *testscript.Env) error {
		env.Setenv("HOME", env.WorkDir)
		env.Setenv("CHROMIUM", browser)
		env.Setenv("PATH", servers+string(os.PathListSeparator)+env.Getenv("PATH"))
		return errors.Join(setUp(env), engine.Install(filepath.Join(env.WorkDir, "home"), wasm))
	}
	testscript.Run(t, params)
}
