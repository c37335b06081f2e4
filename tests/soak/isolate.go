//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"time"

	"github.com/mcprt/mcprt/tests/internal/harness"
)

// inside is the variable that names the workshop to the isolated process.
const inside = "SOAK_WORKSHOP"

// isolate builds what a run needs, runs this program again with mounts and a
// network of its own, and clears up.
func isolate(limit time.Duration) error {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	dir, err := os.MkdirTemp("", "mcprt-soak-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if err := workshop(dir).build(); err != nil {
		return err
	}

	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("the run has not ended in %s", limit))
	defer cancel()
	cmd := command(ctx, self(), os.Args[1:]...)
	cmd.Env, cmd.Stdout, cmd.Stderr = []string{inside + "=" + dir, "HOME=" + dir}, os.Stdout, os.Stderr
	cmd.SysProcAttr.Cloneflags = syscall.CLONE_NEWNS | syscall.CLONE_NEWNET
	harness.AsRoot(cmd.SysProcAttr)
	if err = cmd.Run(); ctx.Err() != nil {
		return context.Cause(ctx)
	} else if cmd.ProcessState == nil {
		return errors.Join(err, errors.New("this system allows no mount and network namespaces, and without them there is no disk that is safe to fill"))
	}
	return err
}

// command returns a process that does not outlive this one.
func command(ctx context.Context, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.SysProcAttr, cmd.WaitDelay = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}, time.Second
	return cmd
}

func self() string { return must(os.Executable()) }
