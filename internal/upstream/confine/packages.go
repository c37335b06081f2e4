package confine

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/text/wordlist"
	"github.com/mcprt/mcprt/internal/upstream/child"
)

// A download is how to get the package that npx or uvx is asked to run, without running any of it.
type download struct {
	path string
	args []string
	// folders maps each variable to the folder of the download that it names.
	folders map[string]string
	// offline is the variable that keeps the launcher from looking for the network.
	offline string
	// settings is the user's file that may hold a registry's credentials.
	settings string
}

// providePackages lets npx and uvx work without a network. The first start downloads their package in another
// confined process, which has the network and none of the server's folders. It works in a new folder, so
// nothing that the server has written can reach the network through it.
func providePackages(ctx context.Context, v *view, c child.Command) error {
	d := downloadFor(c)
	if d == nil {
		return nil
	}
	settings, needs := filepath.Join("/", v.userHome, d.settings), slices.Clone(v.spec.Needs)
	text := textOf(settings)
	if _, rest, found := strings.Cut("\n"+publicNpmSettings(text), "\ncafile="); found {
		authorities, _, _ := strings.Cut(rest, "\n")
		needs = append(needs, authorities)
		v.show(trace(authorities), fromProgram)
	}
	if d.settings != npmrc && text != "" && !strings.Contains(text, "@") {
		v.show(trace(settings), fromProgram)
	}
	if v.spec.Network {
		return nil
	}

	digest := sha256.Sum256(fmt.Appendf(nil, "%q %q", d.args, publicNpmSettings(text)))
	dir := filepath.Join(v.spec.Own, ownPackages, fmt.Sprintf("%x", digest[:8]))
	for name, folder := range d.folders {
		maps.DeleteFunc(c.Env, func(other, _ string) bool { return strings.EqualFold(name, other) })
		c.Env[name] = filepath.Join(dir, folder)
	}
	if !isDir(dir) {
		spec := v.spec
		spec.Read, spec.Write, spec.Network, spec.Needs = nil, nil, true, needs
		if isFile(settings) {
			spec.Read = []string{settings}
		}
		if err := d.run(ctx, child.Command{Path: d.path, Args: d.args, Env: maps.Clone(c.Env)}, spec, dir); err != nil {
			return err
		}
	}
	v.own(dir, dir)
	c.Env[d.offline] = "true"
	return nil
}

// run fills dir, which appears only if the download succeeds.
func (d *download) run(ctx context.Context, c child.Command, spec Spec, dir string) error {
	_ = os.MkdirAll(filepath.Dir(dir), 0o700) // a failure shows below
	draft, err := os.MkdirTemp(filepath.Dir(dir), "draft-")
	if err != nil {
		return cannotPrepare(err)
	}
	defer os.RemoveAll(draft)
	v, err := newView(spec, c)
	if err != nil {
		return err
	}
	// The home may get the registry's credentials, so it is not kept.
	home, packages := filepath.Join(draft, ownHome), filepath.Join(draft, ownPackages)
	for _, folder := range []string{home, packages} {
		if err := os.Mkdir(folder, 0o700); err != nil {
			return cannotPrepare(err)
		}
	}
	v.own(home, home)
	v.own(dir, packages)
	c.Dir = home
	if err := v.prepareHome(home, c.Env); err != nil {
		return cannotPrepare(err)
	}
	process, err := start(ctx, c, v, func() {})
	if err != nil {
		return err
	}
	defer process.Stop(process.Exited)
	go func() { _, _ = io.Copy(io.Discard, process.Stdout) }()
	complaint := make(chan []byte, 1)
	go func() {
		text, _ := io.ReadAll(io.LimitReader(process.Stderr, 64<<10))
		_, _ = io.Copy(io.Discard, process.Stderr)
		complaint <- text
	}()
	select {
	case <-ctx.Done():
		return fault.New(fault.Timeout, "the server's package was still being downloaded: %w", context.Cause(ctx)).WithHint("check your registry, or install the package yourself")
	case <-process.Exited:
	}
	if !process.Succeeded() {
		return fault.New(fault.Transport, "cannot download the server's package: %s", <-complaint).
			WithHint("check the package's name and your registry; if it must be built, install it yourself, or set confine.network = true")
	}
	if err := os.Rename(packages, dir); err != nil && !isDir(dir) { // another process may have been quicker
		return cannotPrepare(err)
	}
	return nil
}

// downloadFor returns nil unless the command runs a registry's package that is not installed.
func downloadFor(c child.Command) *download {
	// A path or a repository is not matched, since getting it would run its code.
	fromRegistry := regexp.MustCompile(`^(@[\w.-]+/)?\w[\w.,\[\]-]*([@=<>~][\w.,^~<>=*+-]+)?$`).MatchString
	switch filepath.Base(c.Path) {
	case "npx":
		flags, packages := splitLauncher(c.Args, "-p --package", "--registry")
		if len(packages) == 0 || slices.ContainsFunc(packages, func(name string) bool { return !fromRegistry(name) }) || isInstalled(c, packages[0]) {
			return nil
		}
		for _, name := range packages {
			flags = append(flags, "--package="+name)
		}
		// The shell has its whole path, since a package may have a program called sh.
		return &download{
			path: c.Path, args: append(flags, "--yes", "--ignore-scripts", "--allow-git=none", "--loglevel=error", "--script-shell=/bin/sh", "--call=exit 0"),
			folders: map[string]string{"npm_config_cache": "npm"}, offline: "npm_config_offline", settings: npmrc,
		}
	case "uvx":
		flags, packages := splitLauncher(c.Args, "--from", "--with -w --python -p --index --default-index --index-url -i --extra-index-url --prerelease --exclude-newer")
		if len(packages) != 1 || !fromRegistry(packages[0]) {
			return nil
		}
		return &download{
			path: filepath.Join(filepath.Dir(trace(c.Path).real), "uv"), args: slices.Concat([]string{"tool", "install", "--no-build"}, flags, packages),
			folders: map[string]string{"UV_CACHE_DIR": "cache", "UV_TOOL_DIR": "tools", "UV_PYTHON_INSTALL_DIR": "python"},
			offline: "UV_OFFLINE", settings: ".config/uv/uv.toml",
		}
	}
	return nil
}

// splitLauncher returns a launcher's flags that take a value, and the packages that it is to run. The
// packages are the values of the flags in naming, or else the first word that is no flag.
func splitLauncher(args []string, naming, withValue string) (flags, packages []string) {
	for i := 0; i < len(args); i++ {
		flag, value, joined := strings.Cut(args[i], "=")
		if !strings.HasPrefix(flag, "-") {
			if packages == nil {
				packages = []string{args[i]}
			}
			break
		}
		if wordlist.Has(naming+" "+withValue, flag) && !joined && i+1 < len(args) {
			i++
			value = args[i]
		}
		if wordlist.Has(naming, flag) {
			packages = append(packages, value)
		} else if wordlist.Has(withValue, flag) {
			flags = append(flags, flag, value)
		}
	}
	return flags, packages
}

// isInstalled reports whether npx finds a package in its working folder, or above it.
func isInstalled(c child.Command, name string) bool {
	return slices.ContainsFunc(upwards(c.Dir), func(dir string) bool {
		return isDir(filepath.Join(dir, "node_modules", name)) || isFile(filepath.Join(dir, "node_modules/.bin", name))
	})
}
