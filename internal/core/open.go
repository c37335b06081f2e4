package core

import (
	"cmp"
	"context"
	"os"
	"path/filepath"

	"github.com/mcprt/mcprt/auth"
	"github.com/mcprt/mcprt/integrations"
	"github.com/mcprt/mcprt/internal/config"
	"github.com/mcprt/mcprt/internal/config/project"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/files"
	"github.com/mcprt/mcprt/internal/guard/approvals"
	"github.com/mcprt/mcprt/internal/guard/flow"
	"github.com/mcprt/mcprt/internal/guests"
	"github.com/mcprt/mcprt/internal/guests/skills"
	"github.com/mcprt/mcprt/internal/render"
	"github.com/mcprt/mcprt/internal/rules"
	"github.com/mcprt/mcprt/internal/text/bytesize"
	"github.com/mcprt/mcprt/internal/upstream"
	"github.com/mcprt/mcprt/internal/upstream/network"
	"github.com/mcprt/mcprt/policies"
	"github.com/mcprt/mcprt/state"
)

// Open checks the options and reads the config. It connects to nothing and compiles
// nothing until a call needs it. The caller must call [Core.Close].
func Open(opts Options) (*Core, error) {
	opts, err := opts.settled()
	if err != nil {
		return nil, err
	}
	w, err := locate(opts)
	if err != nil {
		return nil, err
	}
	c := &Core{opts: opts, homeIsCommands: isCommandsHome(opts, w.places.Home), id: newID(), closed: make(chan struct{})}
	s := &Session{offers: &offers{}, terms: terms{core: c, workspace: w, ask: opts.Elicit, log: opts.Logger, outages: newOutages()}}
	c.session = s

	w.watch = files.NewWatch(w.configFiles)
	first, warnings, err := s.readConfig(nil)
	s.warn(warnings...)
	if err != nil {
		return nil, s.adapt(err)
	}
	if first.HasDatabase && w.places.Home != "" && (opts.Store == nil || opts.State == nil || opts.Audit == nil) {
		// The files would be a second copy of each login, and a refresh of one copy can end the other.
		return nil, fault.New(fault.Config, "the home keeps its data in a database, and this runtime was not given it").
			WithProgramHint("set Options.Store, State and Audit, as postgres.DB.Configure does")
	}
	if err := c.addServers(first.Config, w.env); err != nil {
		return nil, err
	}
	c.start(w.places.Home)
	s.adopt(first)
	if err := cmp.Or(c.addGuests(), c.allowTenants()); err != nil {
		_ = c.Close() // nothing has run
		return nil, err
	}
	return c, nil
}

// locate finds the folders and the environment that the options name.
func locate(opts Options) (_ *workspace, err error) {
	w := &workspace{configFile: opts.ConfigFile, env: config.Environment{LookupEnv: opts.LookupEnv, ServersDir: opts.ServersDir, WorkDir: opts.WorkDir, ConfigFile: opts.ConfigFile}}
	if opts.Home == "" && !opts.UseHome {
		w.env.UserHome, _ = os.UserHomeDir() // a user need not have one
		return w, nil
	}
	w.places, err = project.Locate(opts.Home, opts.WorkDir)
	w.env.WorkDir, w.env.UserHome, w.env.Home = w.places.WorkDir, w.places.UserHome, w.places.Home
	return w, err
}

// addServers puts the program's servers over those of the config, and checks the result policies.
func (c *Core) addServers(to *config.Config, env config.Environment) error {
	results := c.opts.Results
	if results != nil {
		if err := render.Check(*results); err != nil {
			return fault.Wrap(err, fault.Config, "Options.Results")
		}
	}
	saves := len(to.ResultDirectories()) > 0 || results != nil && results.Directory != ""
	for i, server := range c.opts.Servers {
		c.opts.Servers[i] = config.Given{Name: server.Name} // the rest may hold secrets, and is needed no more
		server.Results = c.opts.absolute(server.Results)
		saves = saves || server.Results != nil && server.Results.Directory != ""
		if err := to.Add(server, env); err != nil {
			return err
		}
	}
	if c.opts.ResultWriter != nil && !saves {
		return fault.New(fault.Config, "Options.ResultWriter would never be used, since no policy has a directory").WithHint("set Options.Results.Directory")
	}
	return nil
}

// A givenGuest is a guest from the options.
type givenGuest struct {
	skill *skills.Skill
	grant policies.Access
	// named is true of a guest in Options.Guests. A guest in Options.Skills is only a file that was found.
	named bool
	loan  *guests.Loan // nil unless the guest is a tenant's
}

// readGuests returns the guests in opts, and checks that each grant is for one of them. Errors call opts by the given name.
func (s *Session) readGuests(from string, opts Options) (given map[string]givenGuest, err error) {
	var all []*skills.Skill
	if opts.Skills != nil {
		all, err = skills.All(opts.Skills)
		if err != nil {
			return nil, fault.Wrap(err, fault.Config, from+".Skills")
		}
	}
	for name, wasm := range opts.Guests {
		if err := config.CheckName(name); err != nil {
			return nil, fault.Wrap(err, fault.Config, from+".Guests").WithHint("rename the guest")
		}
		all = append(all, &skills.Skill{Name: name, Path: from + `.Guests["` + name + `"]`, Read: func(bytesize.Size) ([]byte, error) { return wasm, nil }})
	}
	given = map[string]givenGuest{}
	for _, skill := range all {
		grant, granted := opts.Grants[skill.Name]
		_, named := opts.Guests[skill.Name]
		if !named && !granted && integrations.Services()[skill.Name] != "" {
			s.warn(ignoredSkill(skill).WithProgramHint("to use it, add %s.Grants[%q]", from, skill.Name))
			continue
		}
		given[skill.Name] = givenGuest{skill: skill, grant: rules.Union(grant), named: named}
	}
	for name := range opts.Grants {
		if given[name].skill == nil {
			return nil, fault.New(fault.Config, "%s.Grants[%q] is for no guest in Guests or Skills", from, name).WithHint("correct the name, or remove the grant")
		}
	}
	return given, nil
}

// addGuests takes the program's guests, and checks that each limit is for something.
func (c *Core) addGuests() (err error) {
	if c.given, err = c.session.readGuests("Options", c.opts); err != nil {
		return err
	}
	for name := range c.opts.Limits {
		if c.session.newCall().find(name) == nil {
			return fault.New(fault.Config, "Options.Limits[%q] is for no integration", name).WithHint("correct the name, or remove the limits")
		}
	}
	return c.addSettings()
}

// addSettings takes the program's settings, and checks that those and its aliases are for skills.
func (c *Core) addSettings() (err error) {
	checkSkill := func(field, name string) error {
		if in := c.session.newCall().findAsIfGranted(name, true); in == nil || in.skill == nil {
			return fault.New(fault.Config, "Options.%s[%q] is for no guest or skill", field, name).WithHint("correct the name, or remove the entry")
		}
		return nil
	}
	for name := range c.opts.Aliases {
		if err := checkSkill("Aliases", name); err != nil {
			return err
		}
	}
	c.settings = map[string]config.GuestSettings{}
	for name, values := range c.opts.Settings {
		c.settings[name], err = config.GivenSettings(name, values)
		if err := cmp.Or(err, checkSkill("Settings", name)); err != nil {
			return err
		}
	}
	return nil
}

// start makes everything that Close must end. home may be "".
func (c *Core) start(home string) {
	opts := c.opts
	if home != "" {
		opts.CacheDir = cmp.Or(opts.CacheDir, filepath.Join(home, "cache"))
		if opts.Store == nil {
			opts.Store = auth.NewFileStore(home)
		}
	}
	switch {
	case opts.State != nil:
		c.state = opts.State
	case home != "":
		c.state = state.NewFileStore(home)
	default:
		c.state = state.NewMemoryStore()
	}
	c.approvals, c.labels = approvals.NewBook(c.state), flow.NewStore(c.state)
	c.closeTransport = func() {}
	if opts.Transport == nil {
		own := network.NewTransport()
		own.MaxIdleConnsPerHost = cmp.Or(opts.IdleConnections, own.MaxIdleConnsPerHost)
		opts.Transport, c.closeTransport = own, own.CloseIdleConnections
	}
	var serverCache, guestCache string
	if opts.CacheDir != "" {
		serverCache, guestCache = filepath.Join(opts.CacheDir, "servers"), filepath.Join(opts.CacheDir, "guests")
	}
	c.pool = upstream.NewPool(upstream.Options{
		Transport: opts.Transport, CacheDir: serverCache, Changed: c.listeners.tell, Keep: opts.Keep, Yields: opts.Yields, Limits: opts.Pool, Log: opts.Logger,
		Observer: opts.Observer,
	})
	c.oauth = &auth.OAuth{Store: opts.Store, Transport: opts.Transport}
	c.guests = guests.NewLoader(guestCache, opts.Logger)
	c.ctx, c.cancel = context.WithCancel(context.Background())
}
