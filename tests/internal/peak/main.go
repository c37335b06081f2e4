//go:build unix

// Command peak runs a program, and writes to descriptor 3 its peak resident
// bytes and its nanoseconds. A test cannot ask for those itself: Linux counts
// in a child's peak what its parent held when it started.
package main

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"syscall"
	"time"
)

func main() {
	const report = 3
	syscall.CloseOnExec(report)
	cmd := exec.Command(os.Args[1], os.Args[2:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	began := time.Now()
	if err := cmd.Run(); cmd.ProcessState == nil {
		panic(err)
	}
	took, peak := time.Since(began), cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss
	if runtime.GOOS != "darwin" {
		peak *= 1024
	}
	fmt.Fprintln(os.NewFile(report, "report"), peak, took.Nanoseconds())
	os.Exit(cmd.ProcessState.ExitCode())
}
