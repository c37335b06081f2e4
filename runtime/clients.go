package runtime

import (
	"errors"
	"slices"
	"sync"

	"github.com/mcprt/mcprt/auth"
	"github.com/mcprt/mcprt/hostfuncs"
	"github.com/mcprt/mcprt/internal/config"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/upstream"
)

// A resolution is what a server's entry came to, and the variables that it read.
// Resolving is far slower than seeing that those are unchanged.
type resolution struct {
	endpoint  config.Endpoint
	variables []variable
	command   *auth.Command // or nil
	private   bool          // its connection is one workspace's alone
	announced sync.Once
}

type variable struct {
	name  string
	value auth.Secret
	set   bool
}

func (r *Runtime) changed(v variable) bool {
	value, set := r.env.LookupEnv(v.name)
	return set != v.set || value != v.value.Reveal()
}

// server returns the account's client for a server's entry and credentials as they
// now are.
func (r *Runtime) server(name string) (hostfuncs.Server, error) {
	if err := r.checkAccount(); err != nil {
		return hostfuncs.Server{}, err
	}
	entry, ok := r.config.Servers[name]
	if !ok {
		return hostfuncs.Server{}, fault.New(fault.NotFound, "no server named %q is configured", name).
			WithHint("%s", r.hint("to add it, run: mcprt add NAME URL", "add it to Options.Servers"))
	}
	endpoint, user, err := r.reach(entry)
	if err != nil {
		return hostfuncs.Server{}, err
	}
	return hostfuncs.Server{Client: r.pool.Client(endpoint, user), Filters: entry.Filters}, nil
}

// reach finds where a server is, and the account's credentials for it.
func (r *Runtime) reach(entry *config.Server) (*config.Endpoint, upstream.User, error) {
	now, err := r.resolve(entry)
	if err != nil {
		return nil, upstream.User{}, err
	}
	if r.isWorkspace {
		now.announced.Do(func() { r.log.Debug("using", "server", entry.Name) })
	}
	user, err := r.user(now)
	if errors.Is(err, fault.NotEnabled) {
		r.pool.Drop(&now.endpoint, r.account.Key)
	}
	return &now.endpoint, user, err
}

// resolve returns the same resolution for as long as that holds.
func (r *Runtime) resolve(entry *config.Server) (*resolution, error) {
	r.resolving.Lock()
	last := r.resolved[entry.Name]
	r.resolving.Unlock()
	if last != nil && (last.private || !slices.ContainsFunc(last.variables, r.changed)) {
		return last, nil
	}

	now, env := &resolution{}, r.env
	env.LookupEnv = func(name string) (string, bool) {
		value, set := r.env.LookupEnv(name)
		now.variables = append(now.variables, variable{name, auth.NewSecret(value), set})
		return value, set
	}
	var err error
	now.endpoint, err = entry.Resolve(env)
	if last != nil && last.endpoint.Digest != now.endpoint.Digest {
		r.pool.Retire(func(e *config.Endpoint) bool { return e.Digest == last.endpoint.Digest })
	}
	if e := now.endpoint; len(e.TokenCommand) > 0 {
		now.command = &auth.Command{Args: e.TokenCommand, Dir: e.Dir}
	}
	r.resolving.Lock()
	defer r.resolving.Unlock()
	if err != nil {
		delete(r.resolved, entry.Name)
		return nil, err
	}
	r.resolved[entry.Name] = now
	return now, nil
}

// user finds where the account's tokens for a server come from.
func (r *Runtime) user(of *resolution) (upstream.User, error) {
	e := &of.endpoint
	user := upstream.User{Account: r.account, Tokens: e.Tokens}
	if of.command != nil {
		status, _ := of.command.Status(r.ctx, e.Server, r.account) // it never fails
		user.Tokens, user.Identity = of.command, status.Identity
	}
	if !e.MayLogIn {
		return user, nil
	}
	status, err := r.oauth.Status(r.ctx, e.Server, r.account)
	switch {
	case err == nil:
		user.Tokens, user.Identity = r.oauth, status.Identity
	case e.NeedsLogin:
		return user, err
	case !errors.Is(err, fault.NotEnabled):
		if identity, known := r.pool.Identity(e, r.account.Key); identity != "" {
			return user, err // a store that fails is no logout
		} else if !known { // the server may well need no login
			r.warnOnce(fault.Wrap(err, fault.Config, "going on without a login"))
		}
	}
	return user, nil
}
