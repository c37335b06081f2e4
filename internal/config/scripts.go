package config

import (
	"cmp"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/policies"
)

// decodeRunLimits reads the limits that a script and an integration both have.
// A key that is absent keeps its value from weaker.
func decodeRunLimits(t *table, weaker policies.Limits) policies.Limits {
	return policies.Limits{
		ComputeTimeout:  cmp.Or(t.duration("compute_timeout"), weaker.ComputeTimeout),
		RunTimeout:      cmp.Or(t.duration("run_timeout"), weaker.RunTimeout),
		Memory:          cmp.Or(t.size("memory"), weaker.Memory),
		OutputSize:      cmp.Or(t.size("max_output_size"), weaker.OutputSize),
		Calls:           cmp.Or(t.count("max_calls"), weaker.Calls),
		ConcurrentCalls: cmp.Or(t.count("max_concurrent_calls"), weaker.ConcurrentCalls),
	}
}

func (c *Config) decodeScripts(root *table) {
	t := root.inner("scripts", new([]*fault.Error))
	c.scripts = decodeRunLimits(t, c.scripts)
	t.rejectUnknownKeys()
	c.scriptsErr = cmp.Or(t.err(), c.scriptsErr)
}

// ScriptLimits returns the limits of scripts, each from the strongest file that sets
// it. A mistake in any [scripts] table is an error, since it may be a limit that the
// user relies on.
func (c *Config) ScriptLimits() (policies.Limits, error) { return c.scripts, c.scriptsErr }
