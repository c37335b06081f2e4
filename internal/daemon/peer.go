package daemon

import (
	"errors"
	"net"
	"os"

	"github.com/mcprt/mcprt/internal/fault"
)

// checkPeer returns an error if the process at the other end is another user's. On a
// system that does not tell, the folder is the only guard.
func checkPeer(conn *net.UnixConn) error {
	var uid int
	var asking error
	raw, err := conn.SyscallConn()
	if err == nil {
		err = raw.Control(func(fd uintptr) { uid, asking = peerUID(int(fd)) })
	}
	switch err = errors.Join(err, asking); {
	case errors.Is(err, errors.ErrUnsupported):
		return nil
	case err != nil:
		return fault.New(fault.Transport, "cannot tell who is at the other end of the daemon's socket: %w", err)
	case uid != os.Geteuid():
		return fault.New(fault.Denied, "user %d is at the other end of the daemon's socket", uid).WithHint("give each user an MCPRT_HOME of their own")
	}
	return nil
}
