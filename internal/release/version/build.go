package version

import (
	"fmt"
	"os"
	"path/filepath"
	"sync"
)

// Build tells this program from any other, even one with the same [String]: it
// adds the executable's path, size and time, as they were at the first call.
// Hashing the file would take longer than a whole command.
func Build() string { return build() }

var build = sync.OnceValue(func() string {
	path, _ := os.Executable()
	path, _ = filepath.EvalSymlinks(path)
	info, err := os.Stat(path)
	if err != nil {
		return fmt.Sprintf("%s in process %d", String(), os.Getpid()) // nothing shows that another is the same
	}
	return fmt.Sprintf("%s %q %d %d", String(), path, info.Size(), info.ModTime().UnixNano())
})
