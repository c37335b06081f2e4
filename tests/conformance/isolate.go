//go:build linux

package main

import (
	"fmt"
	"os"
	"os/exec"
	"syscall"

	"github.com/mcprt/mcprt/tests/internal/harness"
)

const inside = "CONFORMANCE_ISOLATED"

// isolate runs this program again in a network that has only a loopback, because
// the suite's servers listen on every interface. It returns false in that second
// process, and where the system does not allow it.
func isolate() (exitCode int, isolated bool) {
	if os.Getenv(inside) != "" {
		if err := harness.RaiseLoopback(); err != nil {
			fail(err)
		}
		return 0, false
	}
	cmd := exec.Command("/proc/self/exe", os.Args[1:]...)
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), inside+"=1"), os.Stdout, os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET}
	harness.AsRoot(cmd.SysProcAttr)
	if err := cmd.Run(); cmd.ProcessState == nil {
		fmt.Fprintf(os.Stderr, "conformance: no network namespace (%v), so the suite's servers listen on every interface\n", err)
		return 0, false
	}
	return cmd.ProcessState.ExitCode(), true
}
