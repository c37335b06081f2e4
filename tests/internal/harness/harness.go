// Package harness builds mcprt as users get it, and runs test scripts against it.
package harness

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

// A Build is a temporary folder with the binary in it.
type Build struct {
	Dir      string
	launcher func() (string, error)
}

// New builds the binary. The caller must call Remove.
func New() (Build, error) {
	dir, err := os.MkdirTemp("", "mcprt-test-")
	if err != nil {
		return Build{}, err
	}
	b := Build{Dir: dir}
	b.launcher = sync.OnceValues(b.buildLauncher)
	if err := GoBuild("github.com/mcprt/mcprt/cmd/mcprt", b.Binary()); err != nil {
		b.Remove()
		return b, err
	}
	return b, os.Mkdir(filepath.Join(dir, "compiled"), 0o700)
}

// GoBuild compiles the package pkg into the program out, without cgo.
func GoBuild(pkg, out string, flags ...string) error {
	cmd := exec.Command("go", slices.Concat([]string{"build", "-buildvcs=false", "-o", out}, flags, []string{pkg})...)
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("building %s: %w\n%s", pkg, err, output)
	}
	return nil
}

// Remove deletes the folder.
func (b Build) Remove() { _ = os.RemoveAll(b.Dir) }

// Binary returns the path of mcprt.
func (b Build) Binary() string { return filepath.Join(b.Dir, "bin", "mcprt") }

// MakeHome prepares an mcprt home. All homes share their compiled guests, since
// compiling takes far longer than any test.
func (b Build) MakeHome(home string) error {
	return errors.Join(
		os.MkdirAll(filepath.Join(home, "skills"), 0o700),
		os.MkdirAll(filepath.Join(home, "cache"), 0o700),
		os.Symlink(filepath.Join(b.Dir, "compiled"), filepath.Join(home, "cache", "guests")))
}

// Params runs the scripts in testdata with mcprt on the PATH, $WORK/home as its
// home, and this folder as $BUILD. It adds the command
//
//	exits CODE PROGRAM [ARG]...
//
// which is exec for a program that must end with that status. It also adds [publish] and [digest].
func (b Build) Params() testscript.Params {
	return testscript.Params{
		Dir: "testdata",
		Setup: func(env *testscript.Env) error {
			env.Setenv("PATH", filepath.Dir(b.Binary())+string(filepath.ListSeparator)+env.Getenv("PATH"))
			env.Setenv("BUILD", b.Dir)
			env.Setenv("MCPRT_HOME", filepath.Join(env.WorkDir, "home"))
			return b.MakeHome(env.Getenv("MCPRT_HOME"))
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"exits": exits, "publish": publish, "digest": digest},
	}
}

func exits(ts *testscript.TestScript, neg bool, args []string) {
	if neg || len(args) < 2 {
		ts.Fatalf("usage: exits CODE PROGRAM [ARG]...")
	}
	err := ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); !ok || strconv.Itoa(exit.ExitCode()) != args[0] {
		ts.Fatalf("got %v, want exit status %s", err, args[0])
	}
}

// Slow leaves a test to "make test-all", for the given reason.
func Slow(t *testing.T, reason string) {
	t.Helper()
	if testing.Short() {
		t.Skip("slow: " + reason)
	}
}
