package runtime

import (
	"cmp"
	"errors"
	"maps"
	"sync"
	"sync/atomic"

	"github.com/mcprt/mcprt/integrations"
	"github.com/mcprt/mcprt/internal/audit"
	"github.com/mcprt/mcprt/internal/config"
	"github.com/mcprt/mcprt/internal/config/project"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/files"
)

// A setup is the config and the folders as they were at one time. A call keeps the
// one that it began with.
type setup struct {
	config  *config.Config
	folders []config.Folder // weakest first, and none without a home
	audit   audit.Sink
	warned  sync.Map // the messages that warnOnce has logged
	broken  sync.Map // what was last logged of each skill that has a stand-in, by name

	resolving sync.Mutex
	resolved  map[string]*resolution // by name
}

// A source is where setups are read from. A workspace's has only its places and its
// file, since that never reloads.
type source struct {
	places     project.Places // its Home is "" if there is none
	configFile string

	watch  *files.Watch
	latest atomic.Pointer[setup]
}

// placesNow returns the places with the project that there is now.
func (s *source) placesNow() project.Places {
	if s.places.Home == "" {
		return s.places
	}
	return s.places.Now()
}

// configFiles returns every file that now decides what the config is.
func (s *source) configFiles() (paths []string) {
	if s.places.Home != "" {
		paths = s.places.Now().ConfigFiles()
	}
	if s.configFile != "" {
		paths = append(paths, s.configFile)
	}
	return paths
}

// now returns r with a setup: its own if it has one, or else that of the files as they are.
func (r *Runtime) now() *Runtime {
	if r.setup == nil {
		r.source.watch.Refresh(r.reload)
	}
	return r.asLastSeen()
}

// asLastSeen is now without a look at the files.
func (r *Runtime) asLastSeen() *Runtime {
	if r.setup != nil {
		return r
	}
	pinned := *r
	pinned.setup = r.source.latest.Load()
	return &pinned
}

// reload reads the config again, and returns what puts it in the place of the latest.
func (r *Runtime) reload() (apply func()) {
	last := r.source.latest.Load()
	next, warnings, err := r.read(r.source.placesNow(), last)
	if err != nil {
		return func() { r.warn(fault.Wrap(err, fault.Config, "keeping the config as it was")) }
	}
	return func() {
		next.config.AddGiven(last.config)
		r.adopt(next)
		r.auditing.close() // a log that is still in use opens its file again
		r.log.Debug("reloaded the config")
		r.warn(warnings...)
		r.source.latest.Store(next)
	}
}

// read reads the config files. earlier, unless nil, is the setup that is in use.
func (r *Runtime) read(places project.Places, earlier *setup) (_ *setup, warnings []error, err error) {
	s := &setup{resolved: map[string]*resolution{}}
	if places.Home != "" {
		s.folders = []config.Folder{places.HomeFolder()}
	}
	if places.Project != "" {
		switch trusted, err := project.Trusted(places.Home, places.Project); {
		case err == nil:
			s.folders = append(s.folders, trusted.Lasting())
		case errors.Is(err, project.ErrChanged) && earlier != nil && earlier.folders[len(earlier.folders)-1].Dir == places.Project:
			s.folders = earlier.folders
			warnings = append(warnings, fault.New(fault.Denied, "keeping the project in %s as it was, since it %w", places.Project, project.ErrChanged).
				WithHint("%s", fault.From(err, fault.Denied).Hint))
		default:
			warnings = append(warnings, err)
		}
	}
	if s.config, err = config.Load(config.Builtins(integrations.Services(), r.demoCommand), s.folders, r.source.configFile); err != nil {
		return nil, warnings, err
	}
	for _, warning := range s.config.Warnings {
		warnings = append(warnings, warning)
	}
	return s, warnings, nil
}

// adopt finishes a setup, and ends the connections that it has no entry for any more.
func (r *Runtime) adopt(s *setup) {
	if len(s.folders) == 0 { // a program has only the services that it names
		maps.DeleteFunc(s.config.Servers, func(name string, s *config.Server) bool { return s.Scope == config.Builtin && name != config.Demo })
	}
	s.audit = r.auditing.sink(s.config, r.source.places.Home)
	r.pool.Retire(s.config.Outdates)
	for name, server := range s.config.Servers {
		if server.Scope != config.Builtin && !server.Disabled {
			r.pool.Expect(name)
		}
	}
	if !r.isWorkspace || r.source.configFile == "" { // one caller's own file has no say over what all share
		r.guests.Quota.SetMemory(cmp.Or(r.maxMemory, s.config.MaxMemory))
	}
}

// warnOnce is warn for what every call would run into.
func (r *Runtime) warnOnce(err error) {
	if _, warned := r.warned.LoadOrStore(err.Error(), true); !warned {
		r.warn(err)
	}
}
