//go:build amd64 || arm64

package confine

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime/debug"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/upstream/child"
	"github.com/mcprt/mcprt/internal/upstream/confine/inside"
)

const namespacesFix = "allow user namespaces: user.max_user_namespaces must be above 0, Ubuntu needs an AppArmor profile " +
	"with userns for this program, and a container must allow them and leave /proc unmasked"

// Available returns nil if the system has Landlock, and otherwise says what to do.
// Whether it allows namespaces shows only when a program is started.
func Available() error {
	if landlockVersion() < landlockRenames {
		return unenforceable("the kernel has no Landlock, or only its first version", "use Linux 5.19 or newer, with landlock among its security modules")
	}
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, setting := range info.Settings {
			if setting.Key == "-buildmode" && setting.Value != "exe" && setting.Value != "pie" {
				return unenforceable("mcprt is built as a library, with -buildmode="+setting.Value, "embed it in a Go executable")
			}
		}
	}
	return nil
}

// start runs this program again in new namespaces, where package inside takes over. It returns once
// the server itself has started. release is called when the process is stopped.
func start(ctx context.Context, c child.Command, v *view, release func()) (*child.Process, error) {
	steps, err := v.mountSteps(c.Dir)
	if err != nil {
		return nil, err
	}
	steps = append(steps, restrictionSteps(v, landlockVersion())...)
	steps = append(steps, inside.Step{Op: inside.WorkingDir, A: trace(c.Dir).real}, inside.Step{Op: inside.Argument, B: c.Path})
	for _, arg := range c.Args {
		steps = append(steps, inside.Step{Op: inside.Argument, B: arg})
	}
	for name, value := range c.Env {
		steps = append(steps, inside.Step{Op: inside.Setting, B: name + "=" + value})
	}
	steps = append(steps, inside.Step{Op: inside.Run, A: c.Path})

	report, theirReport, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer report.Close()
	var process *child.Process
	theirControl, control, err := os.Pipe()
	if err == nil {
		// The server's variables go with the steps, since one such as LD_PRELOAD would act before the confinement.
		process, err = child.Start(child.Command{Path: "/proc/self/exe", Env: map[string]string{inside.Variable: "1"}, Supervisor: &child.Supervisor{
			Name: "mcprt-confine", Attr: namespaces(v.spec.Network), Files: []*os.File{theirControl, theirReport},
			Terminate: func() { _, _ = control.Write([]byte{0}) },
			Kill:      func() { _ = control.Close(); release() },
		}})
	}
	_, _ = theirControl.Close(), theirReport.Close()
	if err != nil {
		_ = control.Close()
		if errors.Is(err, unix.EPERM) || errors.Is(err, unix.EACCES) || errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EINVAL) {
			return nil, unenforceable(fmt.Sprintf("it refused to make namespaces (%v)", errors.Unwrap(err)), namespacesFix)
		}
		return nil, err
	}

	defer context.AfterFunc(ctx, func() { _ = report.Close() })()
	go func() { _, _ = control.Write(encode(steps)) }() // a write fails only if the process has ended
	failed, err := io.ReadAll(report)
	if err == nil && len(failed) == 0 {
		return process, nil
	}
	process.Stop(process.Exited)
	if err != nil {
		return nil, context.Cause(ctx)
	}
	return nil, stepFailure(strings.TrimSpace(string(failed[1:])), syscall.Errno(failed[0]))
}

func namespaces(network bool) *syscall.SysProcAttr {
	attr := &syscall.SysProcAttr{
		Setsid:      true, // so that Ctrl-C goes to mcprt alone
		Cloneflags:  unix.CLONE_NEWUSER | unix.CLONE_NEWNS | unix.CLONE_NEWPID | unix.CLONE_NEWIPC | unix.CLONE_NEWUTS,
		UidMappings: []syscall.SysProcIDMap{{ContainerID: os.Geteuid(), HostID: os.Geteuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{ContainerID: os.Getegid(), HostID: os.Getegid(), Size: 1}},
		AmbientCaps: []uintptr{unix.CAP_SYS_ADMIN, unix.CAP_NET_ADMIN, unix.CAP_SETPCAP, unix.CAP_DAC_OVERRIDE},
	}
	if !network {
		attr.Cloneflags |= unix.CLONE_NEWNET
	}
	return attr
}

func encode(steps []inside.Step) (data []byte) {
	for _, step := range steps {
		for _, text := range []string{step.Op, step.A, step.B} {
			data = append(binary.LittleEndian.AppendUint32(data, uint32(len(text))), text...)
		}
	}
	return data
}

func stepFailure(step string, errno syscall.Errno) error {
	problem := fmt.Sprintf("cannot %s: %v", step, errno)
	switch {
	case strings.HasPrefix(step, inside.Run+" "):
		return fault.New(fault.Transport, "the confined server %s", problem).WithHint("if it needs an interpreter or a loader, add that program's folder to confine.read")
	case step == inside.Begin, strings.HasPrefix(step, inside.Processes), !strings.Contains(step, "/"):
		return unenforceable(problem, namespacesFix)
	}
	return fault.New(fault.Config, "cannot confine the server: %s", problem).WithHint("check that you can open that path, and try again")
}
