package engine

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/mcprt/mcprt/internal/fault"
)

const withoutNPM = "get the archive of " + Package + " in another way, and run: mcprt engine install --from FILE"

// Download gets the engine with the user's npm client, and so from the registry that
// the user has configured. It runs no script of the package's.
func Download(ctx context.Context) ([]byte, error) {
	npm, err := exec.LookPath("npm")
	if err != nil {
		return nil, fault.New(fault.Config, "there is no npm on the PATH to download the engine with").WithHint("install Node.js, or %s", withoutNPM)
	}
	dir, err := os.MkdirTemp("", "mcprt-engine-")
	if err != nil {
		return nil, fault.From(err, fault.Config)
	}
	defer os.RemoveAll(dir)
	// A project of its own keeps npm from using the .npmrc of one in a folder above.
	// --prefix would too, but would also hide the user's global settings.
	if err := os.WriteFile(filepath.Join(dir, "package.json"), []byte("{}"), 0o600); err != nil {
		return nil, fault.From(err, fault.Config)
	}

	cmd := exec.CommandContext(ctx, npm, "pack", Package, "--ignore-scripts", "--workspaces=false", "--pack-destination=.", "--dry-run=false", "--loglevel=error")
	cmd.Dir, cmd.WaitDelay = dir, time.Second
	said, err := cmd.CombinedOutput()
	archives, _ := fs.Glob(os.DirFS(dir), "*.tgz")
	switch {
	case ctx.Err() != nil:
		return nil, fault.Interrupted(ctx)
	case err != nil && !errors.Is(err, exec.ErrWaitDelay):
		return nil, fault.New(fault.Transport, "npm could not download %s (%w):\n%s", Package, err, fault.Excerpt(strings.TrimSpace(string(said)), 2000)).
			WithHint("check npm's registry and proxy settings, or %s", withoutNPM)
	case len(archives) == 0:
		return nil, fault.New(fault.Transport, "npm wrote no archive of %s", Package).WithHint(withoutNPM)
	}
	wasm, err := Read(filepath.Join(dir, archives[0]))
	if err != nil {
		return nil, fault.Wrap(err, fault.Config, "npm's download is refused").WithHint("check npm's registry, or %s", withoutNPM)
	}
	return wasm, nil
}
