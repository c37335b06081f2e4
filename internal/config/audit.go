package config

import (
	"cmp"
	"os"
	"path/filepath"

	"github.com/mcprt/mcprt/internal/audit"
	"github.com/mcprt/mcprt/internal/text/bytesize"
)

const maxAuditFiles = 1000

// decodeAudit reads [audit] over the weaker files' settings.
func (c *Config) decodeAudit(t *table, scope Scope) {
	s := audit.Settings{Path: t.path("path"), MaxSize: t.size("max_size"), MaxFiles: t.count("max_files")}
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
	return audit.Settings{Path: cmp.Or(s.Path, weaker.Path), MaxSize: cmp.Or(s.MaxSize, weaker.MaxSize), MaxFiles: cmp.Or(s.MaxFiles, weaker.MaxFiles)}
}
