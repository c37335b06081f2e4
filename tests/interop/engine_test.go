//go:build interop

package interop

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/mcprt/mcprt/internal/files/textfile"
	"github.com/mcprt/mcprt/internal/script/engine"
)

// installEngine installs the engine with npm, once for all tests, and returns its home.
// It does so from within a project whose .npmrc names a registry that has nothing.
var installEngine = sync.OnceValues(func() (string, error) {
	registry := httptest.NewServer(http.NotFoundHandler())
	defer registry.Close()
	home, project := filepath.Join(build.Dir, "engine home"), filepath.Join(build.Dir, "project")
	if err := errors.Join(build.MakeHome(home), os.Mkdir(project, 0o700),
		os.WriteFile(filepath.Join(project, "package.json"), []byte("{}"), 0o600),
		os.WriteFile(filepath.Join(project, ".npmrc"), []byte("registry="+registry.URL), 0o600)); err != nil {
		return "", err
	}
	cmd := exec.Command(build.Binary(), "engine", "install")
	cmd.Dir, cmd.Env = project, append(os.Environ(), "MCPRT_HOME="+home, "TMPDIR="+project)
	if output, err := cmd.CombinedOutput(); err != nil || !strings.HasPrefix(string(output), "Installed") {
		return "", errors.Join(err, fmt.Errorf("mcprt engine install printed: %s", output))
	}
	return home, nil
})

func engineHome(t *testing.T) string {
	t.Helper()
	home, err := installEngine()
	if err != nil {
		t.Fatal(err)
	}
	return home
}

// TestScriptsThroughTheCommand runs testdata/scripts in homes that have the engine,
// which is also at $ENGINE.
func TestScriptsThroughTheCommand(t *testing.T) {
	installed := engine.Path(engineHome(t))
	wasm, err := os.ReadFile(installed)
	if err != nil {
		t.Fatal(err)
	}
	servers, err := filepath.Abs(filepath.Join("node_modules", ".bin"))
	if err != nil {
		t.Fatal(err)
	}
	params := build.Params()
	setUp := params.Setup
	params.Dir, params.Setup = filepath.Join("testdata", "scripts"), func(env *testscript.Env) error {
		env.Setenv("ENGINE", installed)
		env.Setenv("PATH", servers+string(filepath.ListSeparator)+env.Getenv("PATH"))
		return errors.Join(setUp(env), engine.Install(filepath.Join(env.WorkDir, "home"), wasm))
	}
	// resave FILE MARK writes a file again with CRLF, in the encoding of a byte order mark.
	params.Cmds["resave"] = func(ts *testscript.TestScript, _ bool, args []string) {
		mark := map[string]string{"utf-8": "\uFEFF", "utf-16": "\xFF\xFE"}[args[1]]
		text := strings.ReplaceAll(ts.ReadFile(args[0]), "\n", "\r\n")
		ts.Check(os.WriteFile(ts.MkAbs(args[0]), textfile.EncodeLike([]byte(mark), []byte(text)), 0o600))
	}
	testscript.Run(t, params)
}
