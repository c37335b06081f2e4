package runtime

import (
	"cmp"
	"log/slog"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/project"
)

// A Workspace is where a request comes from, for a process that serves several
// directories or shells. A zero field means the runtime's own [Options].
type Workspace struct {
	WorkDir    string
	ConfigFile string
	LookupEnv  func(name string) (string, bool)
	Logger     *slog.Logger
}

// At returns the runtime as [Open] would make it now in another workspace, but with
// the compiled guests of r. Workspaces share a connection, and so a stdio server's
// state, if its entry comes to the same address, directory and variables in both.
//
// What it returns is for one request: it never reloads its config, and keeps no
// earlier version of a broken skill. It ends with r, and its Close does nothing.
// It needs a runtime that has a home.
func (r *Runtime) At(w Workspace) (*Runtime, error) {
	if r.source.places.Home == "" {
		return nil, fault.New(fault.Usage, "a runtime without a home has no workspaces").WithHint("set Options.Home or Options.UseHome")
	}
	places, err := project.Locate(r.source.places.Home, cmp.Or(w.WorkDir, r.env.WorkDir))
	if err != nil {
		return nil, err
	}
	at := *r
	at.isView, at.isWorkspace = true, true
	at.source = &source{places: places, configFile: cmp.Or(w.ConfigFile, r.source.configFile)}
	at.log, at.env.WorkDir = cmp.Or(w.Logger, r.log), places.WorkDir
	if w.LookupEnv != nil {
		at.env.LookupEnv = w.LookupEnv
	}
	s, warnings, err := at.read(places, nil)
	if at.warn(warnings...); err != nil {
		return nil, err
	}
	s.config.AddGiven(r.source.latest.Load().setup.config)
	at.adopt(s)
	at.setup = s
	at.source.latest.Store(&reading{setup: s})
	return &at, nil
}
