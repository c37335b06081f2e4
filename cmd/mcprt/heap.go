package main

import (
	"cmp"
	"os"
	"runtime/debug"

	"github.com/mcprt/mcprt/internal/config"
	"github.com/mcprt/mcprt/internal/config/project"
	"github.com/mcprt/mcprt/internal/quota"
	"github.com/mcprt/mcprt/internal/text/bytesize"
)

// limitHeap has a process that serves many calls collect its garbage before that outgrows
// max_memory, which counts only what is in use. Half is left for guests, whose memory is not on the heap.
func (a *app) limitHeap() {
	const least = 128 * bytesize.MiB // below this, the collector would run all the time
	home, _ := homeDir()
	c, err := config.Load(nil, []config.Folder{project.Places{Home: home}.HomeFolder()}, a.configFile)
	if err == nil && os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(int64(max(cmp.Or(c.MaxMemory, quota.DefaultMemory())/2, least)))
	}
}
