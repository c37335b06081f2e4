//go:build unix

package child

import (
	"os"
	"os/exec"
	"syscall"

	"golang.org/x/sys/unix"
)

// A group is a process group led by a guard: a shell that waits for the end of
// a pipe from this process, and then kills the group. The kernel closes the
// pipe even if this process is killed outright, when no cleanup code can run.
type group struct {
	id       int
	guard    *exec.Cmd // nil on a system without a shell
	lifeline *os.File
}

const guardScript = `trap '' HUP INT TERM; read _; kill -s KILL 0`

func startInGroup(cmd *exec.Cmd) (*group, error) {
	watched, lifeline, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer watched.Close()
	g := &group{lifeline: lifeline}
	guard := exec.Command("/bin/sh", "-c", guardScript)
	guard.Stdin, guard.Env, guard.SysProcAttr = watched, []string{}, &syscall.SysProcAttr{Setpgid: true}
	if guard.Start() == nil {
		g.guard, g.id = guard, guard.Process.Pid
	}

	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: g.id}
	if err := cmd.Start(); err != nil {
		g.release()
		return nil, err
	}
	if g.guard == nil {
		g.id = cmd.Process.Pid
	}
	return g, nil
}

func (g *group) terminate() { _ = syscall.Kill(-g.id, syscall.SIGTERM) }

func (g *group) kill() {
	// The guard is reaped only afterwards, so the id cannot have been reused.
	_ = syscall.Kill(-g.id, syscall.SIGKILL)
	g.release()
}

func (g *group) release() {
	closeAll(g.lifeline)
	if g.guard != nil {
		_ = g.guard.Wait()
	}
}

// KeepArguments does nothing here. On Windows it keeps a batch file's arguments from being read as commands.
func KeepArguments(*exec.Cmd) error { return nil }

func isDrained(pipe *os.File) (drained, known bool) {
	conn, err := pipe.SyscallConn()
	if err != nil {
		return false, false
	}
	err = conn.Control(func(fd uintptr) {
		ready, err := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0)
		drained = err == nil && ready == 0
	})
	return drained, err == nil
}
