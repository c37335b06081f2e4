//go:build install && linux

// Package install gets mcprt in the ways that the README gives, and runs it away from
// the checkout. "make check-install" runs it.
package install

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/mcprt/mcprt/tests/internal/harness"
)

const root = "../.."

func run(t *testing.T, dir string, env []string, args ...string) string {
	t.Helper()
	var stderr strings.Builder
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Dir, cmd.Env, cmd.Stderr = dir, env, &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", args, err, out, &stderr)
	}
	return strings.TrimSpace(string(out))
}

// followREADME runs the commands of a folder's README in an empty home, with only mcprt's folder on the PATH.
func followREADME(t *testing.T, folder, bin string) {
	t.Helper()
	page, err := os.ReadFile(filepath.Join(folder, "README.md"))
	if err != nil {
		t.Fatal(err)
	}
	home := t.TempDir()
	harness.Follow(t, string(page), home, []string{"HOME=" + home, "PATH=" + bin})
}

// works runs the main job in an empty home, with nothing on the PATH.
func works(t *testing.T, version string, mcprt ...string) {
	t.Helper()
	home := t.TempDir()
	env := []string{"HOME=" + home}
	if len(mcprt) > 1 { // the system cannot start a binary for another processor by itself
		run(t, home, env, append(append(append(mcprt, "add", "demo", "--"), mcprt...), "demo-server")...)
	}
	if got := run(t, home, env, append(mcprt, "version")...); got != "mcprt "+version {
		t.Errorf("the version is %q, want %s", got, version)
	}
	if got := run(t, home, env, append(mcprt, "call", "demo", "search", "query=launch")...); !strings.Contains(got, `"id":"m7"`) {
		t.Errorf("the demo answered %s", got)
	}
}

// hasEngine runs a script in an empty home, with no npm, and finds the engine's licence.
func hasEngine(t *testing.T, folder string, mcprt ...string) {
	t.Helper()
	home := t.TempDir()
	env := []string{"HOME=" + home}
	if got := run(t, home, env, append(mcprt, "run", "-e", "return 6 * 7")...); got != "42" {
		t.Errorf("the script returned %s", got)
	}
	if _, err := os.Stat(filepath.Join(home, ".mcprt", "engine")); err == nil {
		t.Error("the script needed a copy of the engine in the home")
	}
	licence := run(t, home, env, append(mcprt, "engine", "licence")...)
	notices, err := os.ReadFile(filepath.Join(folder, "THIRD-PARTY.txt"))
	if err != nil || !strings.Contains(licence, "Permission is hereby granted") || !strings.Contains(string(notices), licence) {
		t.Errorf("the archive lacks the licence that the binary prints (%v):\n%s", err, licence)
	}
	if got := run(t, home, env, append(mcprt, "engine", "install")...); !strings.HasPrefix(got, "Installed") {
		t.Errorf("for a program that shares the home, engine install printed %s", got)
	}
}

func TestTheLinuxArchives(t *testing.T) {
	const version = "v9.8.7-test"
	out := t.TempDir()
	run(t, root, nil, "go", "run", "./internal/release/dist", "-version", version, "-out", out, "linux/amd64", "linux/arm64")
	if checked := run(t, out, nil, "sha256sum", "--check", "--strict", "SHA256SUMS"); strings.Count(checked, ".tar.gz: ") != 2 {
		t.Errorf("the checksums cover %s", checked)
	}
	for arch, emulator := range map[string]string{"amd64": "qemu-x86_64", "arm64": "qemu-aarch64"} {
		t.Run(arch, func(t *testing.T) {
			folder := filepath.Join(out, "mcprt_"+version+"_linux_"+arch)
			run(t, out, nil, "tar", "xzf", folder+".tar.gz")
			run(t, folder, nil, "grep", "-q", "tetratelabs/wazero", "THIRD-PARTY.txt")
			run(t, folder, nil, "test", "-s", "docs/guides/shell.md")
			mcprt := []string{filepath.Join(folder, "mcprt")}
			if arch == runtime.GOARCH {
				followREADME(t, folder, folder)
			} else {
				path, err := exec.LookPath(emulator)
				if err != nil {
					t.Fatalf("%v: install qemu-user", err)
				}
				mcprt = []string{path, mcprt[0]}
			}
			works(t, version, mcprt...)
			hasEngine(t, folder, mcprt...)
		})
	}
}

func TestGoInstallFromAGitURL(t *testing.T) {
	const version = "v0.9.8"
	repository, away := t.TempDir(), t.TempDir()
	source, err := filepath.Abs(root)
	if err != nil {
		t.Fatal(err)
	}
	git := []string{"git", "-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgSign=false", "-c", "tag.gpgSign=false"}
	for _, args := range [][]string{{"init", "-q"}, {"--work-tree", source, "add", "-A"}, {"commit", "-qm", "The checkout"}, {"tag", version}} {
		run(t, repository, nil, append(git, args...)...)
	}

	// The dependencies come from this machine's module cache, and git may open only files.
	run(t, root, nil, "go", "mod", "download")
	cached := filepath.Join(run(t, root, nil, "go", "env", "GOMODCACHE"), "cache", "download")
	run(t, away, append(os.Environ(),
		"GOPROXY=file://"+cached, "GONOPROXY=", "GOSUMDB=off", "GOMODCACHE="+filepath.Join(away, "modules"),
		"GOFLAGS=-modcacherw -trimpath", "CGO_ENABLED=0", "GOBIN="+away, "GIT_ALLOW_PROTOCOL=file",
		"GOPRIVATE=github.com/mcprt", "GIT_CONFIG_COUNT=1",
		"GIT_CONFIG_KEY_0=url.file://"+repository+".insteadOf", "GIT_CONFIG_VALUE_0=https://github.com/mcprt/mcprt",
	), "go", "install", "github.com/mcprt/mcprt/cmd/mcprt@latest")
	works(t, version, filepath.Join(away, "mcprt"))
	followREADME(t, root, away)
}
