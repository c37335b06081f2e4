package daemon

import (
	"errors"
	"io/fs"
	"os/exec"
	"syscall"
	"unsafe"

	"golang.org/x/sys/windows"
)

func mkdirPrivate(dir string) error {
	token, err := windows.GetCurrentProcessToken().GetTokenUser()
	if err != nil {
		return err
	}
	// The user owns it and all in it, and nothing is inherited from above.
	me := token.User.Sid.String()
	descriptor, err := windows.SecurityDescriptorFromString("O:" + me + "D:P(A;OICI;FA;;;" + me + ")")
	if err != nil {
		return err
	}
	path, err := windows.UTF16PtrFromString(dir)
	if err != nil {
		return err
	}
	attributes := windows.SecurityAttributes{SecurityDescriptor: descriptor}
	attributes.Length = uint32(unsafe.Sizeof(attributes))
	return windows.CreateDirectory(path, &attributes)
}

func checkPrivate(dir string, _ fs.FileInfo) error {
	token, err := windows.GetCurrentProcessToken().GetTokenUser()
	if err != nil {
		return err
	}
	descriptor, err := windows.GetNamedSecurityInfo(dir, windows.SE_FILE_OBJECT, windows.OWNER_SECURITY_INFORMATION|windows.DACL_SECURITY_INFORMATION)
	if err != nil {
		return err
	}
	if owner, _, err := descriptor.Owner(); err != nil || owner == nil || !owner.Equals(token.User.Sid) {
		return errors.New("it belongs to another user")
	}
	shared := errors.New("others have access to it")
	list, _, err := descriptor.DACL()
	if err != nil || list == nil {
		return shared
	}
	for i := range uint32(list.AceCount) {
		var entry *windows.ACCESS_ALLOWED_ACE
		if windows.GetAce(list, i, &entry) != nil || !(*windows.SID)(unsafe.Pointer(&entry.SidStart)).Equals(token.User.Sid) {
			return shared
		}
	}
	return nil
}

// detach gives cmd a console of its own that is never shown. Without a console, each
// of its children would open a window.
func detach(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{CreationFlags: windows.CREATE_NO_WINDOW | windows.CREATE_NEW_PROCESS_GROUP}
}
