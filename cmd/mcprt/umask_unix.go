//go:build unix

package main

import "syscall"

// A umask such as 277 removes the user's own permissions, and so would leave folders that
// mcprt cannot write in. Libraries make some of those folders, so the umask itself is corrected.
// Its bits for the group and for others stay, since servers inherit them.
func init() { syscall.Umask(syscall.Umask(0o077) &^ 0o700) }
