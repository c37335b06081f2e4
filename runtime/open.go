package runtime

import (
	"cmp"
	"context"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/mcprt/mcprt/auth"
	"github.com/mcprt/mcprt/integrations"
	"github.com/mcprt/mcprt/internal/config"
	"github.com/mcprt/mcprt/internal/config/project"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/files"
	"github.com/mcprt/mcprt/internal/guests"
	"github.com/mcprt/mcprt/internal/guests/skills"
	"github.com/mcprt/mcprt/internal/render"
	"github.com/mcprt/mcprt/internal/text/bytesize"
	"github.com/mcprt/mcprt/internal/upstream"
	"github.com/mcprt/mcprt/policies"
)

// Open checks the options and reads the configuration. It connects to nothing and
// compiles nothing until a call needs it. The caller must call [Runtime.Close].
func Open(opts *Options) (*Runtime, error) {
	opts = cmp.Or(opts, &Options{})
	if err := opts.check(); err != nil {
		return nil, err
	}
	r := &Runtime{log: cmp.Or(opts.Logger, slog.New(slog.DiscardHandler)), shared: &shared{
		demoCommand:     slices.Clone(opts.DemoCommand),
		limits:          maps.Clone(opts.Limits),
		identity:        opts.Identity,
		maxMemory:       opts.MaxMemory,
		auditing:        auditing{given: opts.Audit},
		approve:         opts.Approve,
		resultWriter:    opts.ResultWriter,
		shutdownTimeout: opts.Pool.WithDefaults().ShutdownTimeout,
		closed:          make(chan struct{}),
	}}
	if r.identity == "" {
		r.identity = userName()
	}
	var err error
	if r.scripting, err = newScripting(opts); err != nil {
		return nil, err
	}
	if err := r.locate(opts); err != nil {
		return nil, err
	}
	r.differs = r.differencesOf(opts)
	r.source.watch = files.NewWatch(r.source.configFiles)
	first, warnings, err := r.read(r.source.placesNow(), nil)
	if r.warn(warnings...); err != nil {
		return nil, r.advise(err)
	}
	if err := r.configure(first.config, opts); err != nil {
		return nil, err
	}
	r.start(opts, r.source.places.Home)
	r.adopt(first)
	r.source.latest.Store(first)
	if err := r.now().takeGuests(opts); err != nil {
		_ = r.Close() // nothing has run
		return nil, err
	}
	return r, nil
}

// locate finds the folders and the environment.
func (r *Runtime) locate(opts *Options) (err error) {
	if r.env.LookupEnv = opts.LookupEnv; opts.LookupEnv == nil {
		r.env.LookupEnv = os.LookupEnv
	}
	if r.source = new(source); opts.ConfigFile != "" {
		if r.source.configFile, err = filepath.Abs(opts.ConfigFile); err != nil {
			return fault.From(err, fault.Config)
		}
	}
	if opts.ServersDir != "" {
		if r.env.ServersDir, err = filepath.Abs(opts.ServersDir); err != nil {
			return fault.From(err, fault.Config)
		}
	}
	if !opts.hasHome() {
		r.env.WorkDir = opts.WorkDir
		r.env.UserHome, _ = os.UserHomeDir() // it need have none
		return nil
	}
	r.source.places, err = project.Locate(opts.Home, opts.WorkDir)
	r.env.WorkDir, r.env.UserHome = r.source.places.WorkDir, r.source.places.UserHome
	return err
}

// configure adds what the options say of servers and results.
func (r *Runtime) configure(c *config.Config, opts *Options) error {
	if r.results = opts.resolved(opts.Results); r.results != nil {
		if err := render.Check(*r.results); err != nil {
			return fault.Wrap(err, fault.Config, "Options.Results")
		}
	}
	saves := len(c.ResultDirectories()) > 0 || r.results != nil && r.results.Directory != ""
	for _, server := range opts.Servers {
		server.Results = opts.resolved(server.Results)
		saves = saves || server.Results != nil && server.Results.Directory != ""
		if err := server.addTo(c, r.env); err != nil {
			return err
		}
	}
	if opts.ResultWriter != nil && !saves {
		return fault.New(fault.Config, "Options.ResultWriter would never be used, since no policy has a directory").WithHint("set Options.Results.Directory")
	}
	return nil
}

// A givenGuest is one from the options.
type givenGuest struct {
	skill *skills.Skill
	grant policies.Access
	// byName is true of one in Guests, which is more than a file that was found.
	byName bool
}

func (r *Runtime) takeGuests(opts *Options) (err error) {
	var all []*skills.Skill
	if opts.Skills != nil {
		if all, err = skills.All(opts.Skills); err != nil {
			return fault.Wrap(err, fault.Config, "Options.Skills")
		}
	}
	for name, wasm := range opts.Guests {
		if err := config.CheckName(name); err != nil {
			return fault.Wrap(err, fault.Config, "Options.Guests").WithHint("rename the guest")
		}
		all = append(all, &skills.Skill{Name: name, Path: `Options.Guests["` + name + `"]`, Read: func(bytesize.Size) ([]byte, error) { return wasm, nil }})
	}
	r.given = map[string]givenGuest{}
	for _, skill := range all {
		grant, granted := opts.Grants[skill.Name]
		_, named := opts.Guests[skill.Name]
		if !named && !granted && integrations.Services()[skill.Name] != "" {
			r.warn(fault.New(fault.Denied, "%s is ignored, because replacing a built-in guest needs a grant", skill.Path).
				WithHint("to use it, add Options.Grants[%q]", skill.Name))
			continue
		}
		r.given[skill.Name] = givenGuest{skill, policies.Union(grant), named}
	}
	for name := range opts.Grants {
		if r.given[name].skill == nil {
			return fault.New(fault.Config, "Options.Grants[%q] is for no guest in Guests or Skills", name).WithHint("correct the name, or remove the grant")
		}
	}
	for name := range opts.Limits {
		if r.find(name) == nil {
			return fault.New(fault.Config, "Options.Limits[%q] is for no integration", name).WithHint("correct the name, or remove the limits")
		}
	}
	return nil
}

// start makes all that Close must end.
func (r *Runtime) start(opts *Options, home string) {
	cache, store, transport := opts.CacheDir, opts.Store, opts.Transport
	if home != "" {
		if cache = cmp.Or(cache, filepath.Join(home, "cache")); store == nil {
			store = auth.NewFileStore(home)
		}
	}
	if transport == nil {
		own := upstream.NewTransport()
		transport, r.releases = own, append(r.releases, own.CloseIdleConnections)
	}
	var serverCache, guestCache string
	if cache != "" {
		serverCache, guestCache = filepath.Join(cache, "servers"), filepath.Join(cache, "guests")
	}
	r.pool = upstream.NewPool(upstream.Options{
		Transport: transport, CacheDir: serverCache, Elicit: opts.Elicit, Changed: r.listeners.tell, Keep: opts.Keep, Limits: opts.Pool, Log: r.log,
	})
	r.oauth = &auth.OAuth{Store: store, Transport: transport}
	r.guests = guests.NewLoader(guestCache, r.log)
	r.ctx, r.cancel = context.WithCancel(context.Background())
}
