//go:build unix

package daemon

import (
	"context"
	"errors"
	"io/fs"
	"net"
	"os"
	"path/filepath"

	"github.com/mcprt/mcprt/internal/fault"
)

const socketName = "socket"

type listener struct{ unix *net.UnixListener }

// listen makes the socket. The caller must close a listener that comes with an error too.
func (f Folder) listen() (l *listener, _ error) {
	err := f.withAddress(func(address string) error {
		unix, err := net.ListenUnix("unix", &net.UnixAddr{Name: address})
		if err != nil {
			return err
		}
		unix.SetUnlinkOnClose(false) // by then the path may be another daemon's
		l = &listener{unix}
		return os.Chmod(f.socket(), 0o600) // whatever the umask; until now the folder has kept it private
	})
	return l, err
}

func (l *listener) accept() (socket, error) { return l.unix.AcceptUnix() }

func (l *listener) close() { _ = l.unix.Close() }

func (f Folder) connect(context.Context) (conn socket, _ error) {
	err := f.withAddress(func(address string) (err error) {
		conn, err = net.DialUnix("unix", nil, &net.UnixAddr{Name: address})
		if errors.Is(err, fs.ErrPermission) {
			return fault.New(fault.Denied, "cannot reach the daemon: %w", err).WithHint("allow this process to connect to %s", f.socket())
		} else if err != nil {
			return ErrAbsent // a daemon that was killed has left its socket
		}
		return nil
	})
	return conn, err
}

// checkPeer returns an error if the process at the other end is another user's. On a
// system that does not tell, only the folder's permissions keep other users out.
func checkPeer(conn socket) error {
	var uid int
	var uidErr error
	raw, err := conn.SyscallConn()
	if err == nil {
		err = raw.Control(func(fd uintptr) { uid, uidErr = peerUID(int(fd)) })
	}
	switch err = errors.Join(err, uidErr); {
	case errors.Is(err, errors.ErrUnsupported):
		return nil
	case err != nil:
		return fault.New(fault.Transport, "cannot tell who is at the other end of the daemon's socket: %w", err)
	case uid != os.Geteuid():
		return fault.New(fault.Denied, "user %d is at the other end of the daemon's socket", uid).WithHint("give each user an MCPRT_HOME of their own")
	}
	return nil
}

// maxAddress is the longest path that a socket's address holds on every system.
const maxAddress = 103

// withAddress calls use with a name for the socket that fits an address. If the path
// is too long, the name goes through a temporary link to the folder.
func (f Folder) withAddress(use func(address string) error) error {
	if len(f.socket()) <= maxAddress {
		return use(f.socket())
	}
	for _, temp := range []string{os.TempDir(), "/tmp"} {
		short, err := os.MkdirTemp(temp, "mcprt")
		if err != nil {
			continue
		}
		defer os.RemoveAll(short)
		link := filepath.Join(short, "d")
		if address := filepath.Join(link, filepath.Base(f.socket())); len(address) <= maxAddress && os.Symlink(f.dir(), link) == nil {
			return use(address)
		}
	}
	return fault.New(fault.Config, "%s is too long for a socket's address, and no shorter link to it can be made", f.socket()).
		WithHint("set TMPDIR to a folder with a short path that you can write to, or MCPRT_HOME to a shorter one")
}
