package auth_test

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/mcprt/mcprt/auth"
)

// The test runs again in namespaces of its own, where it has a small tmpfs to fill.
func TestALoginIsSavedOnAFullDisk(t *testing.T) {
	const variable, size = "FULL_DISK_TEST_DIR", 1 << 20
	dir := os.Getenv(variable)
	if dir == "" {
		cmd := exec.CommandContext(t.Context(), "/proc/self/exe", "-test.v", "-test.run=^"+t.Name()+"$")
		cmd.Env = append(os.Environ(), variable+"="+t.TempDir())
		cmd.SysProcAttr = &syscall.SysProcAttr{
			Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNS,
			UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
			GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
		}
		if output, err := cmd.CombinedOutput(); cmd.ProcessState == nil || cmd.ProcessState.ExitCode() == noTmpfs {
			t.Skipf("this system allows no disk that is safe to fill: %v", err)
		} else if err != nil {
			t.Errorf("%s", output)
		}
		return
	}
	if syscall.Mount("test", dir, "tmpfs", 0, fmt.Sprint("size=", size)) != nil {
		os.Exit(noTmpfs)
	}

	check(t, auth.NewFileStore(dir).Save(t.Context(), "mcp:a", []byte("0")))
	for i := 1; i <= 3; i++ {
		if err := os.WriteFile(filepath.Join(dir, fmt.Sprint("filler", i)), make([]byte, size), 0o600); !errors.Is(err, syscall.ENOSPC) {
			t.Fatalf("the disk is not full: %v", err)
		}
		check(t, auth.NewFileStore(dir).Save(t.Context(), "mcp:a", fmt.Append(nil, i)))
		if got, err := auth.NewFileStore(dir).Load(t.Context(), "mcp:a"); err != nil || string(got) != fmt.Sprint(i) {
			t.Fatalf("save %d left %q, %v", i, got, err)
		}
	}
}

const noTmpfs = 77
