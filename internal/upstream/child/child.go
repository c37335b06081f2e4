// Package child runs a program with pipes, and sees to it that the program's
// whole process group ends when this process does, however that happens.
package child

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"time"
)

// How long Stop lets a program take over each step.
const (
	exitGrace      = 500 * time.Millisecond
	terminateGrace = time.Second
)

// A Command says what to run.
type Command struct {
	Path string // a file, or a name to look up in Env's PATH
	Args []string
	Dir  string
	Env  map[string]string // the whole environment
	// Supervisor is set if Path is a program that runs another, and ends all of it when this process ends.
	Supervisor *Supervisor
}

// A Supervisor says how to start and end a program that runs another. It takes the place of a process group.
type Supervisor struct {
	Name  string // what a list of processes shows
	Attr  *syscall.SysProcAttr
	Files []*os.File // its descriptors from 3 on
	// Terminate asks all that it runs to end. Kill ends all of that at once.
	Terminate, Kill func()
}

// A Process is a running program. Its owner must call Stop once.
type Process struct {
	Stdin, Stdout, Stderr *os.File
	// Exited is closed when the program itself has ended.
	Exited <-chan struct{}

	cmd             *exec.Cmd
	terminate, kill func()
	input           *os.File // the reading end of Stdin, for InputRead
}

// Start starts the program in a process group of its own.
func Start(c Command) (*Process, error) {
	path, err := c.Find()
	if err != nil {
		return nil, err
	}
	p := &Process{cmd: exec.Command(path, c.Args...)}
	if err := KeepArguments(p.cmd); err != nil {
		return nil, err
	}
	p.cmd.Dir, p.cmd.Env = c.Dir, []string{}
	for name, value := range c.Env {
		p.cmd.Env = append(p.cmd.Env, name+"="+value)
	}

	// If exec made the pipes, Wait would wait for every grandchild.
	var stdin, stdout, stderr *os.File
	var errs [3]error
	stdin, p.Stdin, errs[0] = os.Pipe()
	p.Stdout, stdout, errs[1] = os.Pipe()
	p.Stderr, stderr, errs[2] = os.Pipe()
	defer closeAll(stdout, stderr)
	err = errors.Join(errs[:]...)
	if err == nil {
		p.cmd.Stdin, p.cmd.Stdout, p.cmd.Stderr = stdin, stdout, stderr
		err = p.start(c.Supervisor)
	}
	if err != nil {
		closeAll(stdin, p.Stdin, p.Stdout, p.Stderr)
		return nil, err
	}
	p.input = stdin
	if runtime.GOOS == "windows" { // which cannot look at a pipe while the program waits on it
		p.StopWatching()
	}

	exited := make(chan struct{})
	p.Exited = exited
	go func() {
		_ = p.cmd.Wait() // Status reports how it went
		p.StopWatching()
		close(exited)
	}()
	return p, nil
}

func (p *Process) start(s *Supervisor) error {
	if s != nil {
		p.cmd.Args[0], p.cmd.ExtraFiles, p.cmd.SysProcAttr = s.Name, s.Files, s.Attr
		p.terminate, p.kill = s.Terminate, s.Kill
		return p.cmd.Start()
	}
	group, err := startInGroup(p.cmd)
	p.terminate, p.kill = group.terminate, group.kill
	return err
}

// Find returns the program's file. It searches the PATH that the program will have, not this process's.
func (c Command) Find() (string, error) {
	if info, err := os.Stat(c.Dir); c.Dir != "" && (err != nil || !info.IsDir()) {
		return "", fmt.Errorf("its working directory %s does not exist", c.Dir)
	}
	if filepath.Base(c.Path) != c.Path {
		if filepath.IsAbs(c.Path) {
			return exec.LookPath(c.Path)
		}
		// Left relative, "./name" would be sought on the PATH, and any other path would be joined to Dir twice.
		path, err := filepath.Abs(filepath.Join(c.Dir, c.Path))
		if err != nil {
			return "", err
		}
		return exec.LookPath(path)
	}
	for _, dir := range filepath.SplitList(c.searchPath()) {
		if path, err := exec.LookPath(filepath.Join(dir, c.Path)); err == nil && filepath.IsAbs(dir) {
			return path, nil
		}
	}
	return "", &exec.Error{Name: c.Path, Err: exec.ErrNotFound}
}

func (c Command) searchPath() string {
	for name, value := range c.Env {
		if name == "PATH" || runtime.GOOS == "windows" && strings.EqualFold(name, "PATH") {
			return value
		}
	}
	return ""
}

func closeAll(files ...*os.File) {
	for _, file := range files {
		_ = file.Close()
	}
}

// PID returns the program's process id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Status says how the program ended. Exited must be closed.
func (p *Process) Status() string { return p.cmd.ProcessState.String() }

// Succeeded reports whether the program ended with status 0. Exited must be closed.
func (p *Process) Succeeded() bool { return p.cmd.ProcessState.Success() }

// InputRead reports whether the program has read all that was written to it. That tells
// a program that is slow to start from a program that chose not to answer.
// known is false where the system cannot tell, and after StopWatching.
func (p *Process) InputRead() (read, known bool) { return isDrained(p.input) }

// StopWatching frees what InputRead needs. Until then, a write to a program
// that has closed its input blocks instead of failing.
func (p *Process) StopWatching() { closeAll(p.input) }

// Stop closes the program's input, then asks its whole group to end, then
// kills it. drained is closed once Stdout has ended, which shows that the
// program's own children are gone too.
func (p *Process) Stop(drained <-chan struct{}) {
	gone := func(within time.Duration) bool {
		timeout := time.After(within)
		for _, done := range []<-chan struct{}{p.Exited, drained} {
			select {
			case <-done:
			case <-timeout:
				return false
			}
		}
		return true
	}
	closeAll(p.Stdin)
	if !gone(exitGrace) {
		p.terminate()
		gone(terminateGrace)
	}
	p.kill()
	_ = p.cmd.Process.Kill() // in case it left the group
	gone(terminateGrace)
	closeAll(p.Stdout, p.Stderr)
}
