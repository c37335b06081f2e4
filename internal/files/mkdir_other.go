//go:build !windows

package files

import (
	"io/fs"
	"os"
)

// MkdirAll makes a folder and its missing parents, with the mode [Private] or [Shared].
func MkdirAll(dir string, mode fs.FileMode) error { return os.MkdirAll(dir, mode) }
