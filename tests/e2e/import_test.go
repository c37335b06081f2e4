//go:build unix

package e2e

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

// withoutEtc returns a program that is mcprt, except that its import finds /etc empty. Clients keep an administrator's
// settings there, which change what is imported. Where the system has no user namespaces, the program is mcprt itself.
var withoutEtc = sync.OnceValue(func() string {
	unshare, _ := exec.LookPath("unshare") // without these, the trial below fails
	mount, _ := exec.LookPath("mount")
	program := built("no-etc/mcprt")
	script := fmt.Sprintf(`#!/bin/sh
PATH=${PATH#'%s':}
[ "$1" = import ] || exec '%s' "$@"
exec '%s' --map-root-user --mount /bin/sh -c '"$0" -t tmpfs none /etc && exec "$@"' '%s' '%[3]s' --map-user=%[5]d --map-group=%d '%[2]s' "$@"
`, filepath.Dir(program), build.Binary(), unshare, mount, os.Getuid(), os.Getgid())
	if errors.Join(os.Mkdir(filepath.Dir(program), 0o700), os.WriteFile(program, []byte(script), 0o700), exec.Command(program, "import", "--help").Run()) != nil {
		return build.Binary()
	}
	return program
})

// importingWithoutEtc gives the program of [withoutEtc] to the scripts that import.
func importingWithoutEtc(params testscript.Params) testscript.Params {
	setup := params.Setup
	params.Setup = func(env *testscript.Env) error {
		err := setup(env)
		script, _ := os.ReadFile(filepath.Join(params.Dir, strings.TrimPrefix(filepath.Base(env.WorkDir), "script-")+".txtar"))
		if bytes.Contains(script, []byte("mcprt import")) {
			env.Setenv("PATH", filepath.Dir(withoutEtc())+":"+env.Getenv("PATH"))
		}
		return err
	}
	return params
}

func TestImportWritesOnlyWhatWasAgreedTo(t *testing.T) {
	u := newUser(t)
	u.check(os.WriteFile(filepath.Join(u.dir, ".mcp.json"), []byte(`{"mcpServers": {"acme": {"command": "mcptest", "args": ["\u001b[2J"]}}}`), 0o600))

	// While the question is open, the name that it showed goes to another server.
	s := u.onTerminal("import")
	s.await("the question", func() bool { return strings.Contains(s.text(), "[y/N]") })
	u.run("add", "acme", "--", "other")
	_, err := s.keys.WriteString("y\n")
	u.check(err)
	if <-s.ended; s.cmd.Wait() == nil || !strings.Contains(s.text(), "changed in the meantime") || strings.Contains(s.text(), "\x1b[2J") {
		t.Errorf("got %q", s.text())
	}

	if shown := u.onTerminal("import").converse("Add 1 server to", "y\n"); !strings.Contains(shown, "addasacme-claude-code") || !strings.Contains(shown, "Added1server") {
		t.Errorf("got %q", shown)
	}
}
