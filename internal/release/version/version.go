// Package version says which version of mcprt this program holds.
package version

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"
	"sync"
)

const module = "github.com/mcprt/mcprt"

// stamped is set by the linker, in a release archive.
var stamped string

// String returns the module's version, or "devel" if the build recorded none.
func String() string { return cmp.Or(stamped, read()) }

var read = sync.OnceValue(func() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, m := range append(info.Deps, &info.Main) {
			if m.Path == module && m.Version != "" && m.Version != "(devel)" {
				return m.Version
			}
		}
	}
	return "devel"
})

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
