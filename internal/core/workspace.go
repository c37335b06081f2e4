package core

import (
	"cmp"
	"crypto/rand"
	"log/slog"
	"maps"
	"path/filepath"
	goruntime "runtime"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/mcprt/mcprt/auth"
	"github.com/mcprt/mcprt/internal/config"
	"github.com/mcprt/mcprt/internal/config/project"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/files"
)

// A workspace is where a session's config is read from.
type workspace struct {
	places     project.Places // its Home is "" if there is none
	configFile string
	env        config.Environment

	watch  *files.Watch // nil if the config is never read again
	latest atomic.Pointer[snapshot]
}

// isForOneRequest reports whether the workspace came from [Session.At].
func (w *workspace) isForOneRequest() bool { return w.watch == nil }

// placesNow returns the places, with the project that there is now.
func (w *workspace) placesNow() project.Places {
	if w.places.Home == "" {
		return w.places
	}
	return w.places.Now()
}

// configFiles returns every file that now decides what the config is.
func (w *workspace) configFiles() (paths []string) {
	if w.places.Home != "" {
		paths = w.places.Now().ConfigFiles()
	}
	if w.configFile != "" {
		paths = append(paths, w.configFile)
	}
	return paths
}

// An Origin is the directory and the shell that a request comes from. runtime.Workspace
// documents the fields. A zero field means what the session has.
type Origin struct {
	WorkDir, ConfigFile string
	Environ             []string
	LookupEnv           func(name string) (string, bool)
	Logger              *slog.Logger
	// Ask puts a question to the user of that shell.
	Ask Ask
}

// At returns a session for one request from another origin. It reads its config once. The
// caller must call leave, which ends the connections that the session did not share.
func (s *Session) At(from Origin) (_ *Session, leave func(), _ error) {
	home := s.workspace
	if home.places.Home == "" {
		return nil, nil, fault.New(fault.Usage, "a runtime without a home has no workspaces").WithProgramHint("set Options.Home or Options.UseHome")
	}
	places, err := project.Locate(home.places.Home, cmp.Or(from.WorkDir, home.env.WorkDir))
	if err != nil {
		return nil, nil, err
	}
	if from.ConfigFile != "" && !filepath.IsAbs(from.ConfigFile) {
		from.ConfigFile = filepath.Join(places.WorkDir, from.ConfigFile)
	}
	w := &workspace{places: places, configFile: cmp.Or(from.ConfigFile, home.configFile), env: home.env}
	w.env.WorkDir, w.env.ConfigFile = places.WorkDir, w.configFile
	env := parseEnviron(from.Environ)
	if env != nil {
		w.env.Names = slices.AppendSeq([]string{}, maps.Keys(env))
	}
	if from.LookupEnv != nil {
		w.env.LookupEnv = from.LookupEnv
	} else if env != nil {
		w.env.LookupEnv = env.lookup
	}
	at := s.derive(func(t *terms) {
		t.workspace, t.log, t.outages = w, cmp.Or(from.Logger, t.log), newOutages()
		if from.Ask != nil {
			t.ask = from.Ask
		}
	})

	first, warnings, err := at.readConfig(nil)
	at.warn(warnings...)
	if err != nil {
		return nil, nil, at.adapt(err)
	}
	first.AddGiven(home.latest.Load().Config)
	at.adopt(first)
	private := at.newCall().isolateTokenCommands(env)
	return at, func() {
		for _, e := range private {
			s.core.retire(e)
		}
	}, nil
}

// isolateTokenCommands gives each server with a token_command an endpoint that no other
// workspace shares, since the command may print another user's token each time. The command
// runs in env, unless that is nil.
func (c *Call) isolateTokenCommands(env environ) (private []*endpoint) {
	for _, entry := range c.config.Servers {
		if len(entry.TokenCommand) == 0 {
			continue
		}
		// An entry that fails here fails again, and is reported, if it is used.
		if e, err := c.endpoint(entry); err == nil && e.command != nil {
			e.command.Env, e.command.OnlyEnv = env, env != nil
			e.Digest, e.private = e.Digest+rand.Text(), true
			private = append(private, e)
		}
	}
	return private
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
