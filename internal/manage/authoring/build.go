package authoring

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"go/version"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/mcprt/mcprt/internal/fault"
)

// minGo is the oldest Go that compiles the SDK.
const minGo = "1.26.0"

const installGo = "install Go " + minGo + " or newer, from https://go.dev/dl/"

// BuildOptions says how to treat an integration's copy of the SDK.
type BuildOptions struct {
	// UpdateSDK replaces a copy from another version of mcprt.
	UpdateSDK bool
	// Note is told of each change that Build made. Warn is told of each change that the user should make.
	Note func(string)
	Warn func(error)
}

// Build compiles the Go package in dir. It does not write the module: the result's Path is
// where [Module.Save] would put it.
func Build(ctx context.Context, dir string, opts BuildOptions) (*Module, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, fault.From(err, fault.Usage)
	}
	if _, err := os.ReadDir(dir); err != nil {
		return nil, fault.From(err, fault.NotFound).WithHint("give the folder of an integration; mcprt new NAME makes one")
	}
	if len(filesIn(dir, ".go")) == 0 {
		return nil, fault.New(fault.Usage, "%s has no Go files", dir).
			WithHint("give the folder of an integration in Go; mcprt new NAME makes one, and mcprt install takes a module in any language")
	}
	env, root, err := findGo(ctx, dir)
	if err != nil {
		return nil, err
	}
	if err := syncSDK(root, opts); err != nil {
		return nil, err
	}

	temp, err := os.MkdirTemp("", "mcprt-build-")
	if err != nil {
		return nil, fault.From(err, fault.Config)
	}
	defer os.RemoveAll(temp)
	out := filepath.Join(temp, "guest.wasm")
	if _, err := runGo(ctx, dir, env, "build", "-buildmode=c-shared", "-trimpath", "-ldflags=-s -w -buildid=", "-o", out, "."); err != nil {
		return nil, goFailure(ctx, fault.GuestFault, dir+" does not compile", err)
	}
	skill, _ := readSkill(dir) // an unreadable SKILL.md gives no name, and install reports it
	m := &Module{Name: folderName(dir, skill)}
	m.Path = filepath.Join(dir, m.Name+".wasm")
	m.Wasm, err = os.ReadFile(out)
	if err != nil {
		return nil, fault.From(err, fault.Config)
	}
	return m, nil
}

// guestEnv overrides the user's environment. No value is empty, since the go command would
// then take the value from "go env -w".
var guestEnv = []string{"GOOS=wasip1", "GOARCH=wasm", "CGO_ENABLED=0", "GOFLAGS=-buildvcs=false", "GO111MODULE=on"}

// findGo checks the go command, and returns the environment to build in and the root of dir's module.
func findGo(ctx context.Context, dir string) (_ []string, root string, _ error) {
	if _, err := exec.LookPath("go"); err != nil {
		return nil, "", fault.New(fault.Config, "building needs the go command, which is not on the PATH").WithHint(installGo)
	}
	var env struct{ GOVERSION, GOMOD, GOWORK string }
	out, err := runGo(ctx, dir, guestEnv, "env", "-json", "GOVERSION", "GOMOD", "GOWORK")
	if err == nil {
		err = json.Unmarshal(out, &env)
	}
	if err != nil { // as when an old Go does not know wasip1, or cannot fetch a newer one
		out, _ := runGo(ctx, dir, []string{"GOTOOLCHAIN=local"}, "version")
		env.GOVERSION = strings.TrimPrefix(string(out), "go version ")
	}
	have, _, _ := strings.Cut(env.GOVERSION, " ")
	switch {
	case version.IsValid(have) && version.Compare(have, "go"+minGo) < 0:
		return nil, "", fault.New(fault.Config, "the go command is %s, which is too old", have).WithHint(installGo)
	case err != nil:
		return nil, "", goFailure(ctx, fault.Config, "the go command does not work", err)
	case env.GOMOD == "" || env.GOMOD == os.DevNull:
		return nil, "", fault.New(fault.Usage, "%s is not in a Go module", dir).WithHint("start with mcprt new NAME, and move your code there")
	}
	root = filepath.Dir(env.GOMOD)
	if env.GOWORK != "" && env.GOWORK != "off" {
		modules, _ := runGo(ctx, dir, guestEnv, "list", "-m", "-f", "{{.Dir}}") // a broken workspace lists no module
		if !isOneOf(root, strings.Split(string(modules), "\n")...) {
			return append(slices.Clip(guestEnv), "GOWORK=off"), root, nil
		}
	}
	return guestEnv, root, nil
}

// runGo returns the go command's output. Its error holds what the command complained of.
func runGo(ctx context.Context, dir string, env []string, args ...string) ([]byte, error) {
	var complaint bytes.Buffer
	cmd := exec.CommandContext(ctx, "go", args...)
	cmd.Dir, cmd.Stderr, cmd.WaitDelay = dir, &complaint, time.Second
	cmd.Env = append(cmd.Environ(), env...)
	out, err := cmd.Output()
	if err != nil {
		return nil, errors.New(cmp.Or(strings.TrimSpace(complaint.String()), err.Error()))
	}
	return out, nil
}

func goFailure(ctx context.Context, kind fault.Kind, problem string, complaint error) error {
	if ctx.Err() != nil {
		return fault.Interrupted(ctx)
	}
	return fault.New(kind, "%s:\n%w", problem, complaint)
}
