//go:build !windows

package files

import "os"

// OpenMovable opens or makes a private file that others may rename or remove while it is open.
// flag is [os.O_RDWR], or [os.O_WRONLY] with [os.O_APPEND].
func OpenMovable(path string, flag int) (*os.File, error) {
	return os.OpenFile(path, flag|os.O_CREATE, 0o600)
}

func mayBeInUse(error) bool { return false }
