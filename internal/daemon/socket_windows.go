package daemon

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"net"
	"os"
	"runtime"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/windows"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/files"
	"github.com/mcprt/mcprt/internal/text/bytesize"
)

// On Windows the daemon listens on a named pipe. Unlike a Unix socket there, a pipe tells who is
// at its other end, and does not limit the length of the home's path. All users share the names
// of pipes, so the name is random, and a file in the private folder holds it.
const (
	socketName = "pipe"
	pipePrefix = `\\.\pipe\mcprt-1-` // the number is the version of that file
	pipeBuffer = 64 << 10
)

type listener struct {
	name    string
	closing windows.Handle // an event

	mu      sync.Mutex     // held while accept waits
	waiting windows.Handle // the instance that the next client gets, or 0 after close
}

// listen makes the pipe. The caller must close a listener that comes with an error too.
func (f Folder) listen() (_ *listener, err error) {
	l := &listener{name: pipePrefix + rand.Text()}
	l.waiting, err = l.newInstance(windows.FILE_FLAG_FIRST_PIPE_INSTANCE)
	if err != nil {
		return nil, err
	}
	l.closing, err = windows.CreateEvent(nil, 1, 0, nil)
	if err != nil {
		return l, err
	}
	return l, files.Replace(f.socket(), []byte(l.name))
}

func (l *listener) newInstance(flags uint32) (windows.Handle, error) {
	attributes, err := files.OnlyMine()
	if err != nil {
		return 0, err
	}
	return windows.CreateNamedPipe(windows.StringToUTF16Ptr(l.name), flags|windows.PIPE_ACCESS_DUPLEX|windows.FILE_FLAG_OVERLAPPED,
		windows.PIPE_TYPE_BYTE|windows.PIPE_REJECT_REMOTE_CLIENTS, windows.PIPE_UNLIMITED_INSTANCES, pipeBuffer, pipeBuffer, 0, attributes)
}

func (l *listener) accept() (socket, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.waiting == 0 {
		return nil, net.ErrClosed
	}
	if err := l.awaitClient(); err != nil {
		return nil, err
	}
	// The next instance comes first, since the name is free whenever it has no instance.
	next, err := l.newInstance(0)
	if err != nil {
		return nil, err
	}
	conn := os.NewFile(uintptr(l.waiting), l.name)
	l.waiting = next
	return conn, nil
}

func (l *listener) awaitClient() error {
	connected, err := windows.CreateEvent(nil, 1, 0, nil)
	if err != nil {
		return err
	}
	defer func() { _ = windows.CloseHandle(connected) }()
	operation := &windows.Overlapped{HEvent: connected}
	var pinner runtime.Pinner // the system writes to operation after the call has returned
	pinner.Pin(operation)
	defer pinner.Unpin()

	err = windows.ConnectNamedPipe(l.waiting, operation)
	if errors.Is(err, windows.ERROR_IO_PENDING) {
		_, _ = windows.WaitForMultipleObjects([]windows.Handle{connected, l.closing}, false, windows.INFINITE)
		_ = windows.CancelIoEx(l.waiting, operation) // which does nothing if a client has come
		err = windows.GetOverlappedResult(l.waiting, operation, new(uint32), true)
	}
	switch {
	case errors.Is(err, windows.ERROR_OPERATION_ABORTED):
		return net.ErrClosed
	case errors.Is(err, windows.ERROR_PIPE_CONNECTED), errors.Is(err, windows.ERROR_NO_DATA): // the client was first, and may have left
		return nil
	}
	return err
}

// close must be called once.
func (l *listener) close() {
	_ = windows.SetEvent(l.closing)
	l.mu.Lock()
	defer l.mu.Unlock()
	_, _ = windows.CloseHandle(l.waiting), windows.CloseHandle(l.closing)
	l.waiting = 0
}

func (f Folder) connect(ctx context.Context) (socket, error) {
	content, _ := files.Read(f.socket(), bytesize.KiB)
	name := string(content)
	wide, err := windows.UTF16PtrFromString(name)
	if err != nil || !strings.HasPrefix(name, pipePrefix) {
		return nil, ErrAbsent // the next daemon replaces the file
	}
	for deadline := time.Now().Add(greetingTimeout); ; time.Sleep(time.Millisecond) {
		// The last two flags keep what listens from acting as this user.
		pipe, err := windows.CreateFile(wide, windows.GENERIC_READ|windows.GENERIC_WRITE, 0, nil, windows.OPEN_EXISTING,
			windows.FILE_FLAG_OVERLAPPED|windows.SECURITY_SQOS_PRESENT|windows.SECURITY_ANONYMOUS, 0)
		switch {
		case err == nil:
			return os.NewFile(uintptr(pipe), name), nil
		case errors.Is(err, fs.ErrPermission):
			return nil, fault.New(fault.Denied, "cannot reach the daemon: %w", err).WithHint("allow this process to connect to %s", name)
		case !errors.Is(err, windows.ERROR_PIPE_BUSY):
			return nil, ErrAbsent // a daemon that was killed has left its file
		case ctx.Err() != nil:
			return nil, fault.Interrupted(ctx)
		case time.Now().After(deadline):
			return nil, f.stuck("has not answered", greetingTimeout)
		}
	}
}

// checkPeer returns an error unless the pipe and the processes at both its ends are this user's.
// Both processes must be elevated or neither, since the daemon starts programs for its clients.
func checkPeer(conn socket) error {
	var peerErr error
	raw, err := conn.SyscallConn()
	if err == nil {
		err = raw.Control(func(pipe uintptr) { peerErr = checkPipe(windows.Handle(pipe)) })
	}
	err = cmp.Or(err, peerErr)
	if _, known := errors.AsType[*fault.Error](err); err != nil && !known {
		return fault.New(fault.Transport, "cannot tell who is at the other end of the daemon's pipe: %w", err)
	}
	return err
}

var errStranger = fault.New(fault.Denied, "another user is at the other end of the daemon's pipe").
	WithHint("give each user an MCPRT_HOME of their own")

func checkPipe(pipe windows.Handle) error {
	// Anyone may take the name of a dead daemon's pipe, but cannot make this user the owner.
	descriptor, err := windows.GetSecurityInfo(pipe, windows.SE_KERNEL_OBJECT, windows.OWNER_SECURITY_INFORMATION)
	if err != nil {
		return err
	}
	if owner, _, err := descriptor.Owner(); err != nil || !isMe(owner) {
		return errStranger
	}
	var server, client uint32
	if err := cmp.Or(windows.GetNamedPipeServerProcessId(pipe, &server), windows.GetNamedPipeClientProcessId(pipe, &client)); err != nil {
		return err
	}
	return cmp.Or(checkProcess(server), checkProcess(client))
}

func checkProcess(id uint32) error {
	process, err := windows.OpenProcess(windows.PROCESS_QUERY_LIMITED_INFORMATION, false, id)
	if errors.Is(err, windows.ERROR_INVALID_PARAMETER) { // it has just ended
		return ErrAbsent
	} else if err != nil {
		return err
	}
	defer func() { _ = windows.CloseHandle(process) }()
	var token windows.Token
	if err := windows.OpenProcessToken(process, windows.TOKEN_QUERY, &token); err != nil {
		return err
	}
	defer token.Close()
	switch user, err := token.GetTokenUser(); {
	case err != nil:
		return err
	case !isMe(user.User.Sid):
		return errStranger
	case token.IsElevated() != windows.GetCurrentProcessToken().IsElevated():
		return fault.New(fault.Denied, "only one of the daemon and this command runs as administrator").
			WithHint("in a terminal of the kind that started the daemon, run: mcprt daemon stop")
	}
	return nil
}
