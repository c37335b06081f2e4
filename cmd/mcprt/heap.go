package main

import (
	"cmp"
	"os"
	"runtime/debug"

	"github.com/mcprt/mcprt/internal/config/project"
	"github.com/mcprt/mcprt/internal/quota"
	"github.com/mcprt/mcprt/internal/text/bytesize"
)

// limitHeap makes a process that serves many calls collect garbage before the garbage outgrows
// max_memory, which counts only memory in use. The heap gets half of max_memory. The other half
// is for guests, whose memory is not on the heap.
func (a *app) limitHeap() {
	const least = 128 * bytesize.MiB // below this, the collector would run all the time
	home, _ := homeDir()
	c, err := project.Target{Places: project.Places{Home: home}, ConfigFile: a.target.ConfigFile}.LoadHome()
	if err == nil && os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(int64(max(cmp.Or(c.MaxMemory, quota.DefaultMemory())/2, least)))
	}
}
