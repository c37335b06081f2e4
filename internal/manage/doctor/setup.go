package doctor

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/mcprt/mcprt/auth"
	"github.com/mcprt/mcprt/internal/config"
	"github.com/mcprt/mcprt/internal/daemon"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/guests/skills"
	"github.com/mcprt/mcprt/internal/script/engine"
)

// checkConfig is the first check, so the report holds only its findings.
func (s *setup) checkConfig() {
	var paths []string
	load := func(what string, folders []config.Folder, extra string) {
		if _, err := config.Load(nil, folders, extra); err != nil {
			s.fail("config", err, "make "+what+" readable, as text of at most 4MiB")
		}
	}
	for _, folder := range s.folders {
		if s.configErr != nil { // that error names only the first broken file
			load("the config in "+folder.Dir, []config.Folder{folder}, "")
		}
		for _, path := range config.Files(folder.Dir) {
			if _, err := os.Stat(path); err == nil {
				paths = append(paths, path)
			}
		}
	}
	if extra := s.opts.ConfigFile; extra != "" {
		load(extra, nil, extra)
		paths = append(paths, extra)
	}
	for _, warning := range s.config.Warnings {
		s.warn("config", warning.Message, warning.Hint())
	}
	switch {
	case s.findings != nil:
	case s.configErr != nil:
		s.fail("config", s.configErr, "correct the config")
	case paths == nil:
		s.pass("config", "there is none yet; mcprt import or mcprt add starts one")
	default:
		s.pass("config", "read "+strings.Join(paths, ", "))
	}
}

func (s *setup) checkProject() {
	switch {
	case s.places.Project == "":
	case errors.Is(s.trustErr, fault.Denied): // only a warning, since the user may mean to leave it untrusted
		why := fault.From(s.trustErr, fault.Denied)
		s.warn("project", why.Message, why.Hint())
	case s.trustErr != nil:
		s.fail("project", s.trustErr, "make "+s.places.Project+" readable")
	default:
		s.pass("project", s.places.Project+" is trusted")
	}
}

// checkAudit checks that the audit log can be written, and adds nothing to it.
func (s *setup) checkAudit() {
	path := s.config.Audit(s.places.Home).Path
	s.auditErr = fileWritable(path)
	if s.auditErr != nil {
		s.fail("audit", fault.New(fault.Denied, "%s cannot be written, so every call is refused: %w", path, s.auditErr),
			"make it a file that you can write, or set path under [audit] in the home's config")
		return
	}
	s.pass("audit", path+" can be written")
}

// checkLogins finds a damaged file of logins, which would go unnoticed if no server needs a login.
func (s *setup) checkLogins(ctx context.Context) {
	_, s.loginsErr = auth.NewFileStore(s.places.Home).Load(ctx, "any")
	if s.loginsErr != nil {
		s.fail("credentials", s.loginsErr, "repair auth.json, or move it away and log in again")
	}
}

// checkSkillFolders finds the files and folders that look like skills, and are ignored.
func (s *setup) checkSkillFolders() {
	for _, folder := range s.folders {
		dir := filepath.Join(folder.Dir, skills.Dir)
		names, err := skills.Names(dir)
		if err != nil {
			s.fail("skill", err, "make "+dir+" a folder that you can read")
		}
		for _, name := range names {
			r, path := report{name: name}, filepath.Join(dir, name)
			switch info, err := os.Stat(path); {
			case err != nil || skills.Find(dir, name) != nil:
			case info.IsDir():
				r.warn("skill", path+" is ignored, because it holds no .wasm file", "put its module there, or remove the folder")
			case strings.EqualFold(filepath.Ext(name), ".wasm"):
				r.warn("skill", path+" is ignored, because its ending is not in lower case", "rename it to "+strings.ToLower(name))
			}
			s.findings = append(s.findings, r.findings...)
		}
	}
}

func (s *setup) checkEngine() {
	if _, err := os.Lstat(engine.Path(s.places.Home)); err != nil {
		s.skip("engine", "not installed; for scripts, run: mcprt engine install")
	} else if _, err := engine.Load(s.places.Home); err != nil {
		s.fail("engine", err, "")
	} else {
		s.pass("engine", engine.Package+" is installed")
	}
}

func (s *setup) checkDaemon(ctx context.Context) {
	conn, err := daemon.In(s.places.Home).Dial(ctx)
	if err == nil {
		defer conn.Close()
		err = conn.Usable()
	}
	if err == nil {
		s.pass("daemon", fmt.Sprintf("process %d serves the calls", conn.PID))
	} else if !errors.Is(err, daemon.ErrAbsent) {
		problem := fault.From(err, fault.Config)
		s.warn("daemon", "calls do not use it: "+problem.Message, problem.Hint())
	}
}
