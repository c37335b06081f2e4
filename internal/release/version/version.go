// Package version says which version of mcprt this program holds.
package version

import (
	"cmp"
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
