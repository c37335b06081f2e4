package browser

import "syscall"

// detached keeps a Ctrl-C at the login from closing the browser.
func detached() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{CreationFlags: syscall.CREATE_NEW_PROCESS_GROUP}
}
