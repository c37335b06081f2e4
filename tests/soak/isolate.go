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
// network of its own, and clears up. The team's part has no namespaces, since
// PostgreSQL will not run as the root of one.
func isolate(p plan) error {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	dir, err := os.MkdirTemp("", "mcprt-soak-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if err := errors.Join(os.Chmod(dir, 0o711), workshop(dir).build()); err != nil { // PostgreSQL may run as another user
		return err
	}

	limit := p.timeLimit()
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("the run has not ended in %s", limit))
	defer cancel()
	again := func(users int) *exec.Cmd {
		cmd := command(ctx, self(), append(os.Args[1:], fmt.Sprint("-users=", users))...)
		cmd.Env, cmd.Stdout, cmd.Stderr = []string{inside + "=" + dir, "HOME=" + dir}, os.Stdout, os.Stderr
		return cmd
	}
	if p.calls > 0 || p.load > 0 || p.crowds {
		cmd := again(0)
		cmd.SysProcAttr.Cloneflags = syscall.CLONE_NEWNS | syscall.CLONE_NEWNET
		harness.AsRoot(cmd.SysProcAttr)
		if err = cmd.Run(); cmd.ProcessState == nil {
			err = errors.Join(err, errors.New("this system allows no mount and network namespaces, and without them there is no disk that is safe to fill"))
		}
	}
	if p.users > 0 {
		cmd := again(p.users)
		cmd.Env = append(cmd.Env, "TMPDIR="+dir, "PATH="+os.Getenv("PATH"))
		err = errors.Join(err, cmd.Run())
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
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
