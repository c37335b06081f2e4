package main

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/mcprt/mcprt/auth"
	"github.com/mcprt/mcprt/internal/config"
	"github.com/mcprt/mcprt/internal/daemon"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/guests/skills"
	"github.com/mcprt/mcprt/internal/manage/doctor"
	"github.com/mcprt/mcprt/internal/script/engine"
)

func (e *examination) checkConfig(context.Context) []doctor.Finding {
	subject := doctor.Subject{Check: "config"}
	var findings []doctor.Finding
	var paths []string
	check := func(path string, folders []config.Folder, extra string) {
		if _, err := config.Load(nil, folders, extra); err != nil {
			findings = append(findings, subject.Fail(err, "make "+path+" readable, as text of at most 4MiB"))
		}
	}
	for _, folder := range e.folders {
		if e.configErr != nil { // which is only the first
			check("the config in "+folder.Dir, []config.Folder{folder}, "")
		}
		for _, path := range config.Files(folder.Dir) {
			if _, err := os.Stat(path); err == nil {
				paths = append(paths, path)
			}
		}
	}
	if e.extra != "" {
		check(e.extra, nil, e.extra)
		paths = append(paths, e.extra)
	}
	for _, warning := range e.config.Warnings {
		findings = append(findings, subject.Warn(warning.Message, warning.Hint()))
	}
	switch {
	case findings != nil:
		return findings
	case e.configErr != nil:
		return []doctor.Finding{subject.Fail(e.configErr, "correct the config")}
	case paths == nil:
		return []doctor.Finding{subject.Passed("there is none yet; mcprt import or mcprt add starts one")}
	}
	return []doctor.Finding{subject.Passed("read %s", strings.Join(paths, ", "))}
}

func (e *examination) checkProject(context.Context) []doctor.Finding {
	subject := doctor.Subject{Check: "project"}
	switch {
	case e.places.Project == "":
		return nil
	case errors.Is(e.trustErr, fault.Denied): // to leave it so may be just what the user wants
		why := fault.From(e.trustErr, fault.Denied)
		return []doctor.Finding{subject.Warn(why.Message, why.Hint())}
	case e.trustErr != nil:
		return []doctor.Finding{subject.Fail(e.trustErr, "make "+e.places.Project+" readable")}
	}
	return []doctor.Finding{subject.Passed("%s is trusted", e.places.Project)}
}

func (e *examination) checkFiles(context.Context) []doctor.Finding {
	gateway := filepath.Join(e.places.Home, "gateway")
	if settings, err := config.LoadGateway(e.places.Home, e.extra); err == nil { // a mistake there has its own finding
		gateway = settings.Directory
	}
	return doctor.Files(e.places.Home, gateway, e.config)
}

func (e *examination) checkAudit(context.Context) []doctor.Finding {
	return []doctor.Finding{doctor.AuditLog(e.config.Audit(e.places.Home).Path)}
}

// checkLogins finds a damaged store, which a server that needs no login would not.
func (e *examination) checkLogins(ctx context.Context) []doctor.Finding {
	if _, err := auth.NewFileStore(e.places.Home).Load(ctx, "any"); err != nil {
		return []doctor.Finding{doctor.Subject{Check: "credentials"}.Fail(err, "repair auth.json, or move it away and log in again")}
	}
	return nil
}

// checkSkillFolders finds what was meant for a skill, and is not taken for one.
func (e *examination) checkSkillFolders(context.Context) []doctor.Finding {
	var findings []doctor.Finding
	for _, folder := range e.folders {
		dir := filepath.Join(folder.Dir, skills.Dir)
		names, err := skills.Names(dir)
		if err != nil {
			findings = append(findings, doctor.Subject{Check: "skill"}.Fail(err, "make "+dir+" a folder that you can read"))
		}
		for _, name := range names {
			subject, path := doctor.Subject{Check: "skill", Name: name}, filepath.Join(dir, name)
			switch info, err := os.Stat(path); {
			case err != nil || skills.Find(dir, name) != nil:
			case info.IsDir():
				findings = append(findings, subject.Warn(path+" is ignored, because it holds no .wasm file", "put its module there, or remove the folder"))
			case strings.EqualFold(filepath.Ext(name), ".wasm"):
				findings = append(findings, subject.Warn(path+" is ignored, because its ending is not in lower case", "rename it to "+strings.ToLower(name)))
			}
		}
	}
	return findings
}

func (e *examination) checkEngine(context.Context) []doctor.Finding {
	subject, path := doctor.Subject{Check: "engine"}, engine.Path(e.places.Home)
	if _, err := os.Lstat(path); err != nil {
		return []doctor.Finding{subject.Skipped("not installed; for scripts, run: mcprt engine install", "")}
	}
	if _, err := engine.Load(e.places.Home); err != nil {
		return []doctor.Finding{subject.Fail(err, "")}
	}
	return []doctor.Finding{subject.Passed("%s is installed", engine.Package)}
}

func (e *examination) checkDaemon(ctx context.Context) []doctor.Finding {
	subject := doctor.Subject{Check: "daemon"}
	conn, err := daemon.In(e.places.Home).Dial(ctx)
	if err == nil {
		defer conn.Close()
		err = conn.Usable()
	}
	switch {
	case errors.Is(err, daemon.ErrAbsent):
		return nil
	case err != nil:
		problem := fault.From(err, fault.Config)
		return []doctor.Finding{subject.Warn("calls do not use it: "+problem.Message, problem.Hint())}
	}
	return []doctor.Finding{subject.Passed("process %d serves the calls", conn.PID)}
}
