//go:build unix

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// embedder uses the three public packages, from a module that may import no other.
const embedder = `package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/mcprt/mcprt/auth"
	"github.com/mcprt/mcprt/policies"
	"github.com/mcprt/mcprt/runtime"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func main() {
	ctx := context.Background()
	rt, err := runtime.Open(&runtime.Options{
		Servers: []runtime.Server{{Name: "notes", Command: os.Args[1], Args: []string{"demo-server"}}},
		Limits:  map[string]policies.Limits{"notes": {Memory: 128 << 20, OutputSize: 1 << 20, Calls: 4, RunTimeout: time.Minute}},
		Pool:    policies.Pool{MaxConnections: 2, IdleTimeout: time.Minute},
		Approve: func(_ context.Context, call policies.Call) error {
			fmt.Println("approve", call.Account, call.Server, call.Tool)
			return nil
		},
	})
	check(err)
	set := rt.As(auth.Account{Key: "alice"}).ToolSet().Narrow(policies.Restriction{Deny: []string{"notes__list"}})
	tools, err := set.Tools(ctx)
	check(err)
	for _, tool := range tools {
		fmt.Println("tool", tool.Name)
	}
	result, err := set.Call(ctx, "notes__get", []byte("{\"id\":\"m7\"}"))
	check(err)
	fmt.Println(string(result))
	check(rt.Close())
}
`

func TestEmbedInAnotherModule(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	checkout, err := filepath.Abs("../..")
	must(err)
	sums, err := os.ReadFile(filepath.Join(checkout, "go.sum"))
	must(err)
	ours, err := os.ReadFile(filepath.Join(checkout, "go.mod"))
	must(err)

	// The module starts with our requirements, so that the go command has nothing to
	// resolve, and needs no more of the module cache than building mcprt did.
	module := t.TempDir()
	must(os.WriteFile(filepath.Join(module, "go.mod"), ours, 0o600))
	must(os.WriteFile(filepath.Join(module, "go.sum"), sums, 0o600))
	must(os.WriteFile(filepath.Join(module, "main.go"), []byte(embedder), 0o600))
	for _, args := range [][]string{
		{"mod", "edit", "-module=example.com/embedder", "-require=github.com/mcprt/mcprt@v0.0.0", "-replace=github.com/mcprt/mcprt=" + checkout},
		{"build", "-buildvcs=false", "-o", "embedder", "."},
	} {
		cmd := exec.CommandContext(t.Context(), "go", args...)
		cmd.Dir = module
		cmd.Env = append(cmd.Environ(), "GOFLAGS=-mod=mod", "GOPROXY=off", "GOWORK=off")
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%v: %v\n%s", cmd, err, out)
		}
	}

	home, work, temp := t.TempDir(), t.TempDir(), t.TempDir()
	cmd := exec.CommandContext(t.Context(), filepath.Join(module, "embedder"), build.Binary())
	cmd.Dir = work
	cmd.Env = []string{"HOME=" + home, "TMPDIR=" + temp}
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	result, ok := strings.CutPrefix(string(out), "tool notes__get\ntool notes__search\napprove alice notes get\n")
	if !ok || !strings.Contains(result, "the launch moves to 24 March") {
		t.Errorf("the program printed:\n%s", out)
	}
	for name, dir := range map[string]string{"HOME": home, "TMPDIR": temp, "the working directory": work} {
		if left, err := os.ReadDir(dir); err != nil || len(left) > 0 {
			t.Errorf("%s holds %v (%v), want nothing", name, left, err)
		}
	}
}
