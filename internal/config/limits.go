package config

import (
	"github.com/mcprt/mcprt/internal/quota"
	"github.com/mcprt/mcprt/internal/text/bytesize"
)

// decodeLimits returns the max_memory of a [limits] table, or 0.
func decodeLimits(t *table, scope Scope) bytesize.Size {
	budget := t.size("max_memory")
	t.rejectUnknownKeys()
	switch {
	case budget == 0:
	case scope == Project:
		t.fail("max_memory", "a project cannot set it, since all projects share the daemon", "move it to the home's config")
	case budget < quota.MinMemory:
		t.fail("max_memory", "too small for one call", "write at least "+quota.MinMemory.String())
	default:
		return budget
	}
	return 0
}
