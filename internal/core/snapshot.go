package core

import (
	"cmp"
	"errors"
	"maps"
	"sync"

	"github.com/mcprt/mcprt/integrations"
	"github.com/mcprt/mcprt/internal/audit"
	"github.com/mcprt/mcprt/internal/config"
	"github.com/mcprt/mcprt/internal/config/project"
	"github.com/mcprt/mcprt/internal/fault"
)

// A snapshot is the config and the folders as they were at one time. A call keeps the
// snapshot that it began with.
type snapshot struct {
	*config.Config
	base    *snapshot       // the snapshot that this is a tenant's view of, or nil
	folders []config.Folder // the home, and then any project; none without a home
	lapse   project.Lapse
	audit   audit.Sink
	// auditsArguments is true if arguments are recorded, and checksFlow if any server has a private label.
	auditsArguments, checksFlow bool

	endpoints sync.Map // *endpoint, by the server's name
	pins      sync.Map // *pins.Server, by the server's name
	settings  sync.Map // fittedSettings, by the integration's name
	warned    sync.Map // the messages that warnOnce has logged
	broken    sync.Map // by name, the last problem that was logged for a broken skill
}

// currentConfig returns the snapshot of the files as they now are.
func (s *Session) currentConfig() *snapshot {
	if s.tenant != nil {
		return s.tenant.view(s.core.session.currentConfig(), s.core.opts.Tenants.Shared)
	} else if !s.workspace.isForOneRequest() {
		s.workspace.watch.Refresh(s.reload)
	}
	return s.workspace.latest.Load()
}

// reload reads the config again. It returns a function that puts the new snapshot to use.
func (s *Session) reload() (apply func()) {
	last := s.workspace.latest.Load()
	next, warnings, err := s.readConfig(last)
	if err != nil {
		return func() { s.warn(fault.Wrap(err, fault.Config, "keeping the config as it was")) }
	}
	return func() {
		next.AddGiven(last.Config)
		s.log.Debug("reloaded the config")
		s.warn(warnings...)
		s.adopt(next)
		s.core.auditLogs.close() // a log that is still in use opens its file again
	}
}

// readConfig reads the workspace's files. last is the snapshot in use, or nil.
func (s *Session) readConfig(last *snapshot) (_ *snapshot, warnings []error, err error) {
	next, places := &snapshot{}, s.workspace.placesNow()
	if places.Home != "" {
		next.folders = []config.Folder{places.HomeFolder()}
	}
	if places.Home != "" && places.Project == "" {
		next.lapse = places.Lapse(nil)
	}
	if places.Project != "" {
		switch trusted, err := project.Trusted(places.Home, places.Project); {
		case err == nil:
			next.folders, next.lapse = append(next.folders, trusted.Lasting()), places.Lapse(trusted)
		case errors.Is(err, project.ErrChanged) && last != nil && last.folders[len(last.folders)-1].Dir == places.Project:
			next.folders, next.lapse = last.folders, last.lapse
			warnings = append(warnings, fault.New(fault.Denied, "keeping the project in %s as it was, since it %w", places.Project, project.ErrChanged).
				WithFix(fault.From(err, fault.Denied).Fix))
		default:
			next.lapse, warnings = places.Lapse(nil), append(warnings, err)
		}
	}
	next.Config, err = config.Load(config.Builtins(integrations.Services(), s.core.opts.DemoCommand), next.folders, s.workspace.configFile)
	if err != nil {
		return nil, warnings, err
	}
	for _, warning := range next.Warnings {
		warnings = append(warnings, warning)
	}
	return next, warnings, nil
}

// adopt makes a snapshot the workspace's latest, and ends the connections that it has no entry for.
func (s *Session) adopt(next *snapshot) {
	c, w := s.core, s.workspace
	if len(next.folders) == 0 { // a program without a home has only the services that it names
		maps.DeleteFunc(next.Servers, func(name string, entry *config.Server) bool {
			return entry.Scope == config.Builtin && name != config.Demo
		})
	}
	next.audit = c.auditSink(next.Config, w.places.Home)
	next.auditsArguments = c.opts.AuditArguments || next.Audit(w.places.Home).Arguments
	c.pool.Retire(next.Outdates)
	for name, entry := range next.Servers {
		next.checksFlow = next.checksFlow || entry.Filters.HasPrivate()
		if entry.Scope != config.Builtin && !entry.Disabled {
			c.pool.Expect(name)
		}
	}
	if !w.isForOneRequest() || w.configFile == "" { // one caller's own file has no say over what all callers share
		c.guests.Quota.SetMemory(cmp.Or(c.opts.MaxMemory, next.MaxMemory))
	}
	w.latest.Store(next)
}

// warnOnce logs a problem that every call would run into, once for each snapshot.
func (c *Call) warnOnce(err error) {
	if _, warned := c.config.warned.LoadOrStore(err.Error(), true); !warned {
		c.session.warn(err)
	}
}
