// Command dist builds the release archives and their checksums. The same source,
// version and Go give the same bytes. Run it from the root of a checkout:
//
//	go run ./internal/release/dist [-version V] [-engine FILE] [-out DIR] [OS/ARCH]...
package main

import (
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/mcprt/mcprt/internal/script/engine"
)

const program = "./cmd/mcprt"

var platforms = strings.Fields("linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64 windows/arm64")

func main() {
	version, out := flag.String("version", "", "the version to stamp; by default, what git describe says"), flag.String("out", "dist", "the folder to write to")
	from := flag.String("engine", "", "the archive of "+engine.Package+"; by default, npm downloads it")
	if flag.Parse(); flag.NArg() > 0 {
		platforms = flag.Args()
	}
	if err := release(*version, *from, *out); err != nil {
		fmt.Fprintln(os.Stderr, "dist:", err)
		os.Exit(1)
	}
}

func release(version, engineArchive, out string) (err error) {
	if version == "" {
		if version, err = output(nil, "git", "describe", "--tags", "--always", "--dirty"); err != nil {
			return fmt.Errorf("%w\nname the version instead: make dist VERSION=v1.2.3", err)
		}
	}
	if !regexp.MustCompile(`^[\w.+-]+$`).MatchString(version) {
		return fmt.Errorf("%q cannot be a version: write one such as v1.2.3", version)
	}
	if err := os.MkdirAll(out, 0o755); err != nil {
		return err
	}
	temp, err := os.MkdirTemp("", "mcprt-dist-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(temp)
	bundled, err := bundleEngine(engineArchive, temp)
	if err != nil {
		return err
	}
	var sums []byte
	for _, platform := range platforms {
		name, archive, err := build(platform, version, temp, bundled)
		if err == nil {
			err = os.WriteFile(filepath.Join(out, name), archive, 0o644)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", platform, err)
		}
		sums = fmt.Appendf(sums, "%x  %s\n", sha256.Sum256(archive), name)
		fmt.Println(filepath.Join(out, name))
	}
	return os.WriteFile(filepath.Join(out, "SHA256SUMS"), sums, 0o644)
}

// build returns the archive for one platform, and its file's name. It writes the binary in temp.
func build(platform, version, temp string, bundled bundle) (name string, archive []byte, err error) {
	system, arch, _ := strings.Cut(platform, "/")
	env := []string{"GOOS=" + system, "GOARCH=" + arch, "CGO_ENABLED=0", "GOFLAGS="}
	binary, suffix, pack := "mcprt", ".tar.gz", packTar
	if system == "windows" {
		binary, suffix, pack = "mcprt.exe", ".zip", packZip
	}
	if _, err := output(env, "go", "build", "-trimpath", "-buildvcs=false", "-overlay", bundled.overlay, "-o", filepath.Join(temp, binary),
		"-ldflags=-s -w -X github.com/mcprt/mcprt/internal/release/version.stamped="+version, program); err != nil {
		return "", nil, err
	}
	licences, err := notices(env)
	if err != nil {
		return "", nil, err
	}
	executable, err := os.ReadFile(filepath.Join(temp, binary))
	entries := []entry{{binary, 0o755, executable}, {"THIRD-PARTY.txt", 0o644, append(licences, bundled.licence...)}}
	pages, _ := filepath.Glob("docs/*.md") // both patterns are valid
	guides, _ := filepath.Glob("docs/guides/*.md")
	for _, path := range slices.Concat([]string{"CHANGELOG.md", "LICENSE", "README.md"}, pages, guides) {
		data, unread := os.ReadFile(path)
		entries, err = append(entries, entry{filepath.ToSlash(path), 0o644, data}), errors.Join(err, unread)
	}
	if err != nil {
		return "", nil, err
	}
	folder := fmt.Sprintf("mcprt_%s_%s_%s", version, system, arch)
	archive, err = pack(folder, entries)
	return folder + suffix, archive, err
}

func output(env []string, args ...string) (string, error) {
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Env, cmd.Stderr = append(os.Environ(), env...), os.Stderr
	text, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s %s: %w", args[0], args[1], err)
	}
	return strings.TrimSpace(string(text)), nil
}
