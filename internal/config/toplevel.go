package config

import (
	"cmp"
	"os"
	"path/filepath"

	"github.com/mcprt/mcprt/internal/audit"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/quota"
	"github.com/mcprt/mcprt/internal/text/bytesize"
	"github.com/mcprt/mcprt/policies"
)

// decodeSettings reads the tables that hold no entries, over those of the weaker files.
func (c *Config) decodeSettings(root *table, scope Scope) {
	c.decodeAudit(root.table("audit"), scope)
	c.MaxMemory = cmp.Or(decodeLimits(root.table("limits"), scope), c.MaxMemory)
	c.results = append(c.results, decodeResults(root))
	c.decodeScripts(root)
	c.checkGateway(root, scope)
	c.HasDatabase = c.HasDatabase || scope != Project && namesDatabase(root)
	root.rejectUnknownKeys()
}

const maxAuditFiles = 1000

// decodeAudit reads [audit] over the weaker files' settings.
func (c *Config) decodeAudit(t *table, scope Scope) {
	s := audit.Settings{Path: t.path("path"), MaxSize: t.size("max_size"), MaxFiles: t.count("max_files")}
	s.Arguments = t.bool("arguments", c.audit.Arguments)
	t.rejectUnknownKeys()
	if s.MaxFiles == 1 || s.MaxFiles > maxAuditFiles {
		t.fail("max_files", "out of range", "write a number from 2 to 1000")
		s.MaxFiles = 0
	}
	if scope == Project && len(t.values) > 0 {
		t.fail("", "a project cannot change the audit log", "move the table to the home's config")
		return
	}
	c.audit = overlay(c.audit, s)
}

// Audit returns the settings of the audit log, with the defaults for a home.
func (c *Config) Audit(home string) audit.Settings {
	s := overlay(audit.Settings{Path: filepath.Join(home, audit.File), MaxSize: 16 * bytesize.MiB, MaxFiles: 5}, c.audit)
	// Follow a link, or rotation would replace the link itself. EvalSymlinks will not do,
	// since the link's target is missing for a moment after each rotation.
	if target, err := os.Readlink(s.Path); err == nil && filepath.IsAbs(target) {
		s.Path = target
	} else if err == nil {
		s.Path = filepath.Join(filepath.Dir(s.Path), target)
	}
	return s
}

func overlay(weaker, s audit.Settings) audit.Settings {
	s.Path, s.MaxSize, s.MaxFiles = cmp.Or(s.Path, weaker.Path), cmp.Or(s.MaxSize, weaker.MaxSize), cmp.Or(s.MaxFiles, weaker.MaxFiles)
	return s
}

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
