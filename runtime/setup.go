package runtime

import (
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mcprt/mcprt/integrations"
	"github.com/mcprt/mcprt/internal/audit"
	"github.com/mcprt/mcprt/internal/config"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/files"
	"github.com/mcprt/mcprt/internal/project"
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

// A source is where setups are read from.
type source struct {
	places     project.Places // its Home is "" if there is none
	configFile string

	reading sync.Mutex
	latest  atomic.Pointer[reading]
}

// A reading is the setup that applies while the files have these stamps.
type reading struct {
	stamps []files.Stamp
	setup  *setup
}

// look returns the places as they now are, and the stamps of their config.
func (s *source) look() (project.Places, []files.Stamp) {
	places, stamps := s.places, []files.Stamp(nil)
	if places.Home != "" {
		places = places.Now()
		for _, path := range places.ConfigFiles() {
			stamps = append(stamps, files.StampOf(path))
		}
	}
	if s.configFile != "" {
		stamps = append(stamps, files.StampOf(s.configFile))
	}
	return places, stamps
}

func sameStamps(a, b []files.Stamp) bool { return slices.EqualFunc(a, b, files.Stamp.Equal) }

// now returns r with a setup: its own if it has one, or else the current one.
func (r *Runtime) now() *Runtime {
	if r.setup != nil {
		return r
	}
	latest := r.source.latest.Load()
	if _, stamps := r.source.look(); !sameStamps(stamps, latest.stamps) {
		latest = r.reload()
	}
	pinned := *r
	pinned.setup = latest.setup
	return &pinned
}

// reload reads the config once it has stopped changing. A program that saves a file in
// place empties it first, and an empty config has no filters.
func (r *Runtime) reload() *reading {
	const pause, tries = 40 * time.Millisecond, 10
	s := r.source
	s.reading.Lock()
	defer s.reading.Unlock()
	last := s.latest.Load()
	for range tries {
		places, stamps := s.look()
		if sameStamps(stamps, last.stamps) {
			break
		}
		time.Sleep(pause)
		next, warnings, err := r.read(places, last.setup)
		if _, after := s.look(); !sameStamps(after, stamps) {
			continue
		}
		if err != nil {
			next, warnings = last.setup, []error{fault.Wrap(err, fault.Config, "keeping the config as it was")}
		} else {
			next.config.AddGiven(last.setup.config)
			r.adopt(next)
			r.auditing.close() // a log that is still in use opens its file again
			r.log.Debug("reloaded the config")
		}
		r.warn(warnings...)
		s.latest.Store(&reading{stamps, next})
		break
	}
	return s.latest.Load()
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
}

// warnOnce is warn for what every call would run into.
func (r *Runtime) warnOnce(err error) {
	if _, warned := r.warned.LoadOrStore(err.Error(), true); !warned {
		r.warn(err)
	}
}
