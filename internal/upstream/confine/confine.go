// Package confine starts a program that sees only some folders, and perhaps no network.
// Namespaces decide what the program sees. Landlock and seccomp close what namespaces leave
// open.
package confine

import (
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/upstream/child"
)

// A Spec says what a program may reach. Its paths are absolute.
type Spec struct {
	Read, Write []string
	Network     bool
	// Needs are files and folders that the program's variables name. The program can read those that exist.
	Needs []string
	// MayOpen, unless nil, says whether a script or one of Needs may bring its folder with it.
	MayOpen func(path string) bool

	// Hidden folders and HiddenFiles cannot be reached, and Fixed folders cannot be changed, whatever else is named.
	Hidden, HiddenFiles, Fixed []string
	// Own is where the program's private folders are kept. If it is "", they last as long as the process.
	Own      string
	UserHome string
}

// The folders in Spec.Own.
const (
	ownHome     = "home"
	ownWork     = "work"
	ownPackages = "packages"
)

// Start is [child.Start] under confinement. If c.Dir is "", the program starts in a folder of its own.
// ctx bounds the start alone. A [fault.Error] says that the confinement is at fault, and not the program.
func Start(ctx context.Context, c child.Command, spec Spec) (*child.Process, error) {
	return withView(ctx, c, spec, start)
}

// Download does ahead of [Start] the one part that may take long: it gets the package that npx or uvx is to run.
// It does nothing if the package is not needed, or could not be kept.
func Download(ctx context.Context, c child.Command, spec Spec) error {
	path, err := c.Find()
	if err != nil || spec.Network || spec.Own == "" || downloadFor(child.Command{Path: path, Args: c.Args, Dir: c.Dir}) == nil {
		return nil // Start reports a program that is missing
	}
	_, err = withView(ctx, c, spec, func(_ context.Context, _ child.Command, _ *view, release func()) (*child.Process, error) {
		release()
		return nil, nil
	})
	return err
}

// withView makes a program's folders and its view. If use succeeds, it must see that release is called.
func withView(ctx context.Context, c child.Command, spec Spec,
	use func(_ context.Context, _ child.Command, _ *view, release func()) (*child.Process, error),
) (_ *child.Process, err error) {
	if err := Available(); err != nil {
		return nil, err
	}
	c.Path, err = c.Find()
	if err != nil {
		return nil, err
	}
	release := func() {}
	if spec.Own == "" || os.MkdirAll(spec.Own, 0o700) != nil { // a home may be read-only
		spec.Own, err = os.MkdirTemp("", "mcprt-confined-")
		if err != nil {
			return nil, cannotPrepare(err)
		}
		release = func() { _ = os.RemoveAll(spec.Own) }
	}
	defer func() {
		if err != nil {
			release()
		}
	}()
	spec.Own, c.Env = trace(spec.Own).real, maps.Clone(c.Env)
	home, work := filepath.Join(spec.Own, ownHome), filepath.Join(spec.Own, ownWork)
	if err := errors.Join(os.MkdirAll(home, 0o700), os.MkdirAll(work, 0o700)); err != nil {
		return nil, cannotPrepare(err)
	}

	v, err := newView(spec, c)
	if err != nil {
		return nil, err
	}
	v.own(home, home)
	v.own(work, work)
	if c.Dir == "" {
		c.Dir = work
	}
	if err := providePackages(ctx, v, c); err != nil {
		return nil, err
	}
	if err := v.prepareHome(home, c.Env); err != nil {
		return nil, cannotPrepare(err)
	}
	return use(ctx, c, v, release)
}

// ProgramPaths returns what a program may read because it needs that to run, besides the system's folders.
func ProgramPaths(c child.Command, spec Spec) (_ []string, err error) {
	c.Path, err = c.Find()
	if err != nil {
		return nil, err
	}
	v, err := newView(spec, c)
	if err != nil {
		return nil, err
	}
	return v.programPaths(), nil
}

func cannotPrepare(err error) error {
	return fault.New(fault.Config, "cannot prepare the confined server's folders: %w", err).WithHint("check that you can write there")
}

func unenforceable(why, fix string) *fault.Error {
	return fault.New(fault.Config, "this system cannot enforce confine, so the server was not started: %s", why).
		WithHint("%s; or remove confine from its entry, to run it with all your rights", fix)
}
