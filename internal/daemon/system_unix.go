//go:build unix

package daemon

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"strconv"
	"syscall"
)

func checkPrivate(_ string, info fs.FileInfo) error {
	if owner := int(info.Sys().(*syscall.Stat_t).Uid); owner != os.Geteuid() {
		return fmt.Errorf("it belongs to user %d", owner)
	}
	if mode := info.Mode().Perm(); mode&0o077 != 0 {
		return fmt.Errorf("its mode is %o, not 700", mode)
	}
	return nil
}

// startDetached gives a command a session of its own, and none of the descriptors that
// this process inherited. One may be a pipe whose end a shell is waiting for.
func startDetached(command func() *exec.Cmd) (*exec.Cmd, error) {
	cmd := command()
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	highest := 255 // for a system that does not list them all
	open, _ := os.ReadDir("/dev/fd")
	for _, entry := range open {
		fd, _ := strconv.Atoi(entry.Name())
		highest = max(highest, fd)
	}
	for fd := 3; fd <= highest; fd++ {
		syscall.CloseOnExec(fd)
	}
	return cmd, cmd.Start()
}
