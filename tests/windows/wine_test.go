//go:build wine

// Package windows drives the binary for Windows under Wine. The tests themselves run on Linux,
// as do the HTTP servers, the issuer and the gateway's client.
package windows

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// prefix is the folder of a Windows installation that only these tests use.
var prefix string

const (
	programs = `C:\Program Files\mcprt`
	mcprt    = programs + `\mcprt.exe`
	standin  = programs + `\standin.exe`
)

func TestMain(m *testing.M) {
	if err := runInNewPrefix(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func runInNewPrefix(m *testing.M) (err error) {
	for _, program := range []string{"wine", "wineserver", "ld"} {
		if _, err := exec.LookPath(program); err != nil {
			return fmt.Errorf("%w; on Debian, install the packages wine, wine64 and binutils", err)
		}
	}
	prefix, err = os.MkdirTemp("", "mcprt-wine-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(prefix)
	defer func() { // -k ends this prefix's server and programs, and no others
		_, _ = run(inPrefix("wineserver", "-k")), run(inPrefix("wineserver", "-w"))
	}()

	built, installed := filepath.Join(prefix, "built"), make(chan error)
	go func() { installed <- installWindows() }()
	build := exec.Command("go", "build", "-buildvcs=false", "-o", built+"/", "../../cmd/mcprt", "./standin")
	build.Env = append(os.Environ(), "GOOS=windows", "GOARCH=amd64", "CGO_ENABLED=0")
	if err := errors.Join(run(build), <-installed); err != nil {
		return err
	}
	if err := errors.Join(os.Rename(built, onLinux(programs)), os.Mkdir(compiledGuests(), 0o700)); err != nil {
		return err
	}
	m.Run()
	return nil
}

// randomLibrary defines a library that Go needs and Wine 8 lacks. It forwards to an older function.
const randomLibrary = "LIBRARY bcryptprimitives.dll\nEXPORTS\nProcessPrng = advapi32.SystemFunction036\n"

func installWindows() error {
	// The server stays up between commands. It ends by itself if the tests are killed.
	if err := errors.Join(run(inPrefix("wineserver", "-p120")), run(inPrefix("wine", "wineboot", "--init"))); err != nil {
		return err
	}
	definition, library := filepath.Join(prefix, "random.def"), onLinux(`C:\windows\system32\bcryptprimitives.dll`)
	if _, err := os.Stat(library); err == nil {
		return nil
	}
	return errors.Join(os.WriteFile(definition, []byte(randomLibrary), 0o600),
		run(exec.Command("ld", "-m", "i386pep", "--shared", "-e", "0", "-o", library, definition)))
}

func compiledGuests() string { return filepath.Join(prefix, "compiled") }

// prefixEnv is all that Wine gets of an environment. It turns off the offers to download
// Mono and Gecko, and the entries that Wine would add to a desktop's menu.
func prefixEnv() []string {
	return []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + prefix, "LC_ALL=C.UTF-8",
		"WINEPREFIX=" + prefix, "WINEDEBUG=-all", "WINEDLLOVERRIDES=mscoree,mshtml,winemenubuilder.exe=",
	}
}

func inPrefix(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Env = prefixEnv()
	return cmd
}

// run collects the output in a file, since Wine's services would hold a pipe open.
func run(cmd *exec.Cmd) error {
	output, err := os.CreateTemp(prefix, "output")
	if err != nil {
		return err
	}
	defer output.Close()
	cmd.Stdout, cmd.Stderr = output, output
	if err := cmd.Run(); err != nil {
		said, _ := os.ReadFile(output.Name())
		return fmt.Errorf("%s: %w\n%s", cmd, err, said)
	}
	return nil
}

// onLinux returns where a path on the drive C: is.
func onLinux(path string) string {
	return filepath.Join(prefix, "drive_c", strings.ReplaceAll(strings.TrimPrefix(path, `C:`), `\`, "/"))
}
