//go:build unix

package browser

import "syscall"

// detached keeps a Ctrl-C at the login from closing the browser.
func detached() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }
