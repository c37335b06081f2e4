package config

import (
	"maps"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/mcprt/mcprt/internal/config/launch"
)

func (r *resolver) stdio(e *Endpoint) {
	s := r.server
	e.Command, e.Dir, e.Env = r.path("command", s.Command), r.env.WorkDir, map[string]string{}
	for _, arg := range s.Args {
		e.Args = append(e.Args, r.expand("args", arg))
	}
	if dir := r.path("cwd", s.Cwd); filepath.IsAbs(dir) {
		e.Dir = dir
	} else if dir != "" {
		e.Dir = filepath.Join(s.baseDir, dir)
	} else if r.env.ServersDir != "" && !r.belongsToWorkDir() {
		e.Dir, e.Neutral = filepath.Join(r.env.ServersDir, s.Name), true
	}
	for _, name := range inherited() {
		if value, ok := r.env.LookupEnv(name); ok {
			e.Env[name] = value
		}
	}
	for _, name := range slices.Sorted(maps.Keys(s.Env)) {
		e.Env[name] = r.expand("env."+name, s.Env[name])
	}
	e.ownPath = r.expand("env.PATH", placeholder.ReplaceAllStringFunc(s.Env["PATH"], func(match string) string {
		if placeholder.FindStringSubmatch(match)[1] == "PATH" {
			return "$PATH"
		}
		return match
	}))
}

// belongsToWorkDir reports whether the user has chosen the working directory for the
// server. That is so for a program's server, and for a server from a --config file in that
// directory. A server with keep_alive must stay the same process after a cd, so it gets the
// directory only if its command line needs it.
func (r *resolver) belongsToWorkDir() bool {
	s := r.server
	if s.Scope != Extra {
		return s.Scope == Program
	}
	within, err := filepath.Rel(r.env.WorkDir, s.File)
	return err == nil && filepath.IsLocal(within) &&
		(!s.KeepAlive || launch.HasRelativePath(s.Command, s.Args) || launch.FindsIn(r.env.WorkDir, s.Command, s.Args))
}

// inherited lists the variables that a stdio server gets without asking.
func inherited() []string {
	if runtime.GOOS == "windows" {
		return strings.Fields("APPDATA HOMEDRIVE HOMEPATH LOCALAPPDATA PATH PATHEXT PROCESSOR_ARCHITECTURE SYSTEMDRIVE SYSTEMROOT TEMP USERNAME USERPROFILE")
	}
	return strings.Fields("HOME LOGNAME PATH SHELL TERM USER")
}

func (r *resolver) path(key, text string) string {
	text = r.expand(key, text)
	if text == "~" || strings.HasPrefix(text, "~/") || strings.HasPrefix(text, `~\`) {
		return filepath.Join(r.env.UserHome, text[1:])
	}
	return text
}
