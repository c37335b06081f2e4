//go:build !linux || !(amd64 || arm64)

package confine

import (
	"context"
	"runtime"

	"github.com/mcprt/mcprt/internal/upstream/child"
)

// Available returns nil if the system has Landlock, and otherwise says what to do.
func Available() error {
	return unenforceable("that needs Linux on amd64 or arm64, and this is "+runtime.GOOS+" on "+runtime.GOARCH, "run the server in a container")
}

func start(context.Context, child.Command, *view, func()) (*child.Process, error) {
	return nil, Available()
}
