package engine

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/upstream/child"
)

const (
	withoutNPM = "get the archive of " + Package + " in another way, and run: mcprt engine install --from FILE"
	checkNPM   = "check npm's registry and proxy settings, or " + withoutNPM
)

// downloadTimeout outlasts npm's own retries.
const downloadTimeout = 3 * time.Minute

// An npmClient is a user's npm client, and so stands for the registry that the user has configured.
type npmClient struct {
	path string
	env  []string
}

// findNPM looks on the PATH of env, which is the whole environment that npm will have.
// The daemon's own environment has no PATH.
func findNPM(env []string) (npmClient, error) {
	for _, pair := range env {
		name, value, _ := strings.Cut(pair, "=")
		if name != "PATH" && (runtime.GOOS != "windows" || !strings.EqualFold(name, "PATH")) {
			continue
		}
		for _, dir := range filepath.SplitList(value) {
			if path, err := exec.LookPath(filepath.Join(dir, "npm")); err == nil && filepath.IsAbs(dir) {
				return npmClient{path, env}, nil
			}
		}
	}
	return npmClient{}, fault.New(fault.Config, "there is no npm on the PATH to download %s with", Package).WithHint("install Node.js, or %s", withoutNPM)
}

// Download returns what [Read] does of the package, which it gets with this process's npm.
func Download(ctx context.Context) (wasm, licence []byte, _ error) {
	npm, err := findNPM(os.Environ())
	if err != nil {
		return nil, nil, err
	}
	return npm.download(ctx)
}

// download runs no script of the package's.
func (n npmClient) download(ctx context.Context) (wasm, licence []byte, _ error) {
	dir, err := os.MkdirTemp("", "mcprt-engine-")
	if err != nil {
		return nil, nil, fault.From(err, fault.Config)
	}
	defer os.RemoveAll(dir)
	// A project of its own keeps npm from using the .npmrc of one in a folder above.
	// --prefix would too, but would also hide the user's global settings.
	if err := os.WriteFile(filepath.Join(dir, "package.json"), []byte("{}"), 0o600); err != nil {
		return nil, nil, fault.From(err, fault.Config)
	}

	limited, cancel := context.WithTimeout(ctx, downloadTimeout)
	defer cancel()
	cmd := exec.CommandContext(limited, n.path, "pack", Package, "--ignore-scripts", "--workspaces=false", "--pack-destination=.", "--dry-run=false", "--loglevel=error")
	cmd.Dir, cmd.Env, cmd.WaitDelay = dir, n.env, time.Second
	if err := child.KeepArguments(cmd); err != nil {
		return nil, nil, fault.From(err, fault.Config)
	}
	said, err := cmd.CombinedOutput()
	archives, _ := fs.Glob(os.DirFS(dir), "*.tgz")
	switch {
	case ctx.Err() != nil:
		return nil, nil, fault.Interrupted(ctx)
	case limited.Err() != nil:
		return nil, nil, fault.New(fault.Timeout, "npm did not download %s within %s", Package, downloadTimeout).WithHint(checkNPM)
	case err != nil && !errors.Is(err, exec.ErrWaitDelay):
		return nil, nil, fault.New(fault.Transport, "npm could not download %s (%w):\n%s", Package, err, fault.Excerpt(strings.TrimSpace(string(said)), 2000)).
			WithHint(checkNPM)
	case len(archives) == 0:
		return nil, nil, fault.New(fault.Transport, "npm wrote no archive of %s", Package).WithHint(withoutNPM)
	}
	wasm, licence, err = Read(filepath.Join(dir, archives[0]))
	if err != nil {
		return nil, nil, fault.Wrap(err, fault.Config, "npm's download is refused").WithHint("check npm's registry, or %s", withoutNPM)
	}
	return wasm, licence, nil
}
