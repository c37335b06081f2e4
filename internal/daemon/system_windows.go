package daemon

import (
	"errors"
	"io/fs"
	"os/exec"
	"syscall"
	"unsafe"

	"golang.org/x/sys/windows"
)

func isMe(account *windows.SID) bool {
	token, err := windows.GetCurrentProcessToken().GetTokenUser()
	return err == nil && account != nil && account.Equals(token.User.Sid)
}

func checkPrivate(dir string, _ fs.FileInfo) error {
	descriptor, err := windows.GetNamedSecurityInfo(dir, windows.SE_FILE_OBJECT, windows.OWNER_SECURITY_INFORMATION|windows.DACL_SECURITY_INFORMATION)
	if err != nil {
		return err
	}
	if owner, _, err := descriptor.Owner(); err != nil || !isMe(owner) {
		return errors.New("it belongs to another user")
	}
	shared := errors.New("others have access to it")
	list, _, err := descriptor.DACL()
	if err != nil || list == nil {
		return shared
	}
	for i := range uint32(list.AceCount) {
		var entry *windows.ACCESS_ALLOWED_ACE
		if windows.GetAce(list, i, &entry) != nil {
			return shared
		}
		// The system's account, like root, can open any folder whatever the list says.
		if account := (*windows.SID)(unsafe.Pointer(&entry.SidStart)); !isMe(account) && !account.IsWellKnown(windows.WinLocalSystemSid) {
			return shared
		}
	}
	return nil
}

// startDetached gives a command a console of its own that is never shown. Without a console,
// each of its children would open a window.
func startDetached(command func() *exec.Cmd) (*exec.Cmd, error) {
	start := func(flags uint32) (*exec.Cmd, error) {
		cmd := command()
		cmd.SysProcAttr = &syscall.SysProcAttr{CreationFlags: flags | windows.CREATE_NO_WINDOW | windows.CREATE_NEW_PROCESS_GROUP}
		return cmd, cmd.Start()
	}
	// A caller such as sshd ends its job with all that is in it. Not every job may be left.
	cmd, err := start(windows.CREATE_BREAKAWAY_FROM_JOB)
	if errors.Is(err, windows.ERROR_ACCESS_DENIED) {
		return start(0)
	}
	return cmd, err
}
