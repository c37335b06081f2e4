//go:build amd64 || arm64

package inside

import (
	"syscall"
	"unsafe"
)

// Package init runs on the main thread. That matters, since capabilities, Landlock and
// seccomp belong to a thread, and the server inherits them from this one.
func init() {
	if _, asked := syscall.Getenv(Variable); !asked || syscall.Getpid() != 1 {
		return
	}
	var p process
	for p.server == 0 {
		step := Step{receive(), receive(), receive()}
		if err := p.do(step); err != nil {
			number, _ := err.(syscall.Errno) //nolint:errorlint // syscall wraps no error
			_, _ = syscall.Write(Report, append([]byte{byte(number)}, step.Op+" "+step.A...))
			syscall.Exit(1)
		}
	}
	for _, fd := range []int{0, 1, 2, Report} {
		_ = syscall.Close(fd)
	}
	go func() {
		for {
			read(1)
			_ = syscall.Kill(-1, syscall.SIGTERM)
		}
	}()
	p.reap()
}

// read returns the next bytes from Control. It exits if mcprt has gone.
func read(size int) []byte {
	data := make([]byte, size)
	for rest := data; len(rest) > 0; {
		n, err := syscall.Read(Control, rest)
		if n > 0 {
			rest = rest[n:]
		} else if err != syscall.EINTR {
			syscall.Exit(1)
		}
	}
	return data
}

func receive() string {
	size := read(4)
	return string(read(int(size[0]) | int(size[1])<<8 | int(size[2])<<16 | int(size[3])<<24))
}

// A process holds what the steps have built up.
type process struct {
	ruleset   uintptr
	args, env []string
	server    int
}

func (p *process) do(s Step) (err error) {
	switch s.Op {
	case Begin:
		return begin()
	case Folder:
		return syscall.Mkdir(New+s.A, 0o755)
	case File:
		return syscall.Mknod(New+s.A, syscall.S_IFREG, 0)
	case Link:
		return syscall.Symlink(s.B, New+s.A)
	case Memory:
		return syscall.Mount("tmpfs", New+s.A, "tmpfs", syscall.MS_NOSUID|syscall.MS_NODEV, s.B)
	case Processes:
		return syscall.Mount("proc", New+s.A, "proc", syscall.MS_NOSUID|syscall.MS_NODEV|syscall.MS_NOEXEC, s.B)
	case Terminals:
		return syscall.Mount("devpts", New+s.A, "devpts", syscall.MS_NOSUID|syscall.MS_NOEXEC, s.B)
	case Readable:
		return bind(Old+s.B, New+s.A, attrReadOnly|attrNoDevices)
	case Writable:
		return bind(Old+s.B, New+s.A, attrNoDevices)
	case Device:
		return bind(Old+s.B, New+s.A, attrReadOnly)
	case Cover:
		err = bind(Old+"/dev/null", New+s.A, attrReadOnly|attrNoDevices)
		if err == syscall.ENOENT || err == syscall.EACCES { //nolint:errorlint // syscall wraps no error
			return nil
		}
	case Seal:
		return seal(New + s.A)
	case Enter:
		return enter()
	case Loopback:
		return raiseLoopback()
	case Ruleset:
		p.ruleset, err = result(syscall.Syscall(sysLandlockCreate, uintptr(unsafe.Pointer(unsafe.StringData(s.B))), uintptr(len(s.B)), 0))
	case Allow:
		return allow(p.ruleset, s.A, s.B)
	case Restrict:
		return restrict(p.ruleset, s.B)
	case WorkingDir:
		return syscall.Chdir(s.A)
	case Argument:
		p.args = append(p.args, s.B)
	case Setting:
		p.env = append(p.env, s.B)
	case Run:
		// In a session of its own, a signal to the server's group does not reach this process.
		p.server, err = syscall.ForkExec(s.A, p.args, &syscall.ProcAttr{Env: p.env, Files: []uintptr{0, 1, 2}, Sys: &syscall.SysProcAttr{Setsid: true}})
	default:
		return syscall.EINVAL
	}
	return err
}

// reap collects orphans until the server ends. The kernel then kills the rest of the namespace.
func (p *process) reap() {
	for {
		var status syscall.WaitStatus
		if pid, _ := syscall.Wait4(-1, &status, 0, nil); pid != p.server {
			continue
		}
		if status.Signaled() {
			syscall.Exit(128 + int(status.Signal()))
		}
		syscall.Exit(status.ExitStatus())
	}
}
