package config

import (
	"cmp"
	"os"
	"path/filepath"

	"github.com/mcprt/mcprt/internal/audit"
	"github.com/mcprt/mcprt/internal/text/bytesize"
)

const maxAuditFiles = 1000

// decodeAudit reads [audit], whose relative path starts at the file's folder.
func decodeAudit(t *table, folder Folder) audit.Settings {
	s := audit.Settings{Path: t.path("path", folder), MaxSize: t.size("max_size"), MaxFiles: t.count("max_files")}
	t.rejectUnknownKeys()
	if s.MaxFiles == 1 || s.MaxFiles > maxAuditFiles {
		t.fail("max_files", "out of range", "write a number from 2 to 1000")
		s.MaxFiles = 0
	}
	if folder.Scope == Project && len(t.values) > 0 {
		t.fail("", "a project cannot change the audit log", "move the table to the home's config")
		return audit.Settings{}
	}
	return s
}

// Audit returns the settings of the audit log, with the defaults for a home.
func (c *Config) Audit(home string) audit.Settings {
	s := overlay(audit.Settings{Path: filepath.Join(home, audit.File), MaxSize: 16 * bytesize.MiB, MaxFiles: 5}, c.audit)
	// Rotation would replace a link, and what it points to is gone for a moment after one.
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
