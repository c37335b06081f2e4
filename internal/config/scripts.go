package config

import (
	"cmp"
	"slices"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/policies"
)

// A scriptsTable is one [scripts] table.
type scriptsTable struct {
	limits policies.Limits
	err    error // its first mistake
}

// decodeRunLimits reads the limits that a script and an integration both have.
func decodeRunLimits(t *table) policies.Limits {
	return policies.Limits{
		ComputeTimeout:  t.duration("compute_timeout"),
		RunTimeout:      t.duration("run_timeout"),
		Memory:          t.size("memory"),
		OutputSize:      t.size("max_output_size"),
		Calls:           t.count("max_calls"),
		ConcurrentCalls: t.count("max_concurrent_calls"),
	}
}

func decodeScripts(root *table) scriptsTable {
	t := root.inner("scripts", new([]*fault.Error))
	limits := decodeRunLimits(t)
	t.rejectUnknownKeys()
	return scriptsTable{limits, t.err()}
}

// ScriptLimits returns the limits of scripts, each from the strongest file that sets
// it. A mistake in any [scripts] table is an error, since it may be a limit that the
// user relies on.
func (c *Config) ScriptLimits() (l policies.Limits, _ error) {
	for _, t := range slices.Backward(c.scripts) {
		if t.err != nil {
			return policies.Limits{}, t.err
		}
		l = policies.Limits{
			ComputeTimeout:  cmp.Or(l.ComputeTimeout, t.limits.ComputeTimeout),
			RunTimeout:      cmp.Or(l.RunTimeout, t.limits.RunTimeout),
			Memory:          cmp.Or(l.Memory, t.limits.Memory),
			OutputSize:      cmp.Or(l.OutputSize, t.limits.OutputSize),
			Calls:           cmp.Or(l.Calls, t.limits.Calls),
			ConcurrentCalls: cmp.Or(l.ConcurrentCalls, t.limits.ConcurrentCalls),
		}
	}
	return l, nil
}
