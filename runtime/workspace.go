package runtime

import (
	"cmp"
	"crypto/rand"
	"log/slog"
	"maps"
	"path/filepath"
	goruntime "runtime"
	"slices"
	"strings"

	"github.com/mcprt/mcprt/auth"
	"github.com/mcprt/mcprt/internal/config"
	"github.com/mcprt/mcprt/internal/config/project"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/policies"
)

// A Workspace is where a request comes from, for a process that serves several
// directories or shells. A zero field means the runtime's own [Options].
type Workspace struct {
	WorkDir string
	// ConfigFile starts at WorkDir if it is relative.
	ConfigFile string
	// Environ is the whole environment, as os.Environ gives it. A token_command runs
	// in it, and it is the default for LookupEnv.
	Environ   []string
	LookupEnv func(name string) (string, bool)
	// Logger gets what concerns this workspace alone, which includes a debug record
	// with the attribute "server" before the first use of each. Connections are
	// shared, so they log to Options.Logger, with that same attribute.
	Logger *slog.Logger
}

// At returns the runtime as [Open] would make it now in another workspace, but with
// the compiled guests of r. Workspaces share a connection, and so a stdio server's
// state, if its entry comes to the same address, directory and variables in both,
// whatever their PATH.
// They share none to a server with a token_command, which may print another user's
// token each time.
//
// What it returns is for one request: it never reloads its config, and keeps no
// earlier version of a broken skill. It ends with r, and its Close only lets go of
// the connections that it did not share. It needs a runtime that has a home.
func (r *Runtime) At(w Workspace) (*Runtime, error) {
	if r.source.places.Home == "" {
		return nil, fault.New(fault.Usage, "a runtime without a home has no workspaces").WithHint("set Options.Home or Options.UseHome")
	}
	places, err := project.Locate(r.source.places.Home, cmp.Or(w.WorkDir, r.env.WorkDir))
	if err != nil {
		return nil, err
	}
	if w.ConfigFile != "" && !filepath.IsAbs(w.ConfigFile) {
		w.ConfigFile = filepath.Join(places.WorkDir, w.ConfigFile)
	}
	at := *r
	at.isWorkspace, at.closeView = true, at.leaveWorkspace
	at.source = &source{places: places, configFile: cmp.Or(w.ConfigFile, r.source.configFile)}
	at.log, at.env.WorkDir = cmp.Or(w.Logger, r.log), places.WorkDir
	env := parseEnviron(w.Environ)
	if w.LookupEnv != nil {
		at.env.LookupEnv = w.LookupEnv
	} else if env != nil {
		at.env.LookupEnv = env.lookup
	}
	s, warnings, err := at.read(places, nil)
	if at.warn(warnings...); err != nil {
		return nil, at.advise(err)
	}
	s.config.AddGiven(r.asLastSeen().config)
	at.adopt(s)
	at.setup = s
	at.isolateCommands(env)
	return &at, nil
}

// isolateCommands has each token_command run in env, unless that is nil, and for a
// connection that no other workspace can be given.
func (r *Runtime) isolateCommands(env environ) {
	for _, entry := range r.config.Servers {
		if len(entry.TokenCommand) == 0 {
			continue
		}
		// An entry that fails here does so again, and is reported, if it is used.
		if now, err := r.resolve(entry); err == nil && now.command != nil {
			now.command.Env, now.command.OnlyEnv = env, env != nil
			now.endpoint.Digest += rand.Text()
			now.private = true
		}
	}
}

// leaveWorkspace ends a workspace's own connections, once their calls have.
func (r *Runtime) leaveWorkspace() {
	r.resolving.Lock()
	used := slices.Collect(maps.Values(r.resolved))
	r.resolving.Unlock()
	for _, now := range used {
		if now.private {
			r.pool.Retire(func(e *config.Endpoint) bool { return e.Digest == now.endpoint.Digest })
		}
	}
}

// KeepsAlive reports whether the config has keep_alive for an integration's own
// server, or for one that it was granted. With "" it does so for any server. Unlike
// [Runtime.Integrations], it looks at no other skill and no credentials.
func (r *Runtime) KeepsAlive(integration string) bool {
	r = r.now()
	for name, server := range r.config.Servers {
		if !server.KeepAlive || server.Disabled {
			continue
		}
		if integration == "" || integration == name {
			return true
		}
		in := r.find(integration)
		if in != nil && slices.ContainsFunc(policies.Permissions(in.entry.Grant.Access), func(p policies.Permission) bool { return p.Server == name }) {
			return true
		}
	}
	return false
}

// An environ holds variables by their canonical names.
type environ map[string]auth.Secret

// parseEnviron returns nil for nil.
func parseEnviron(pairs []string) environ {
	if pairs == nil {
		return nil
	}
	env := make(environ, len(pairs))
	for _, pair := range pairs {
		if name, value, ok := strings.Cut(pair, "="); ok && name != "" {
			env[canonical(name)] = auth.NewSecret(value)
		}
	}
	return env
}

func (e environ) lookup(name string) (string, bool) {
	value, set := e[canonical(name)]
	return value.Reveal(), set
}

func canonical(name string) string {
	if goruntime.GOOS == "windows" {
		return strings.ToUpper(name) // Path is PATH
	}
	return name
}
