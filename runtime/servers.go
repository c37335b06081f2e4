package runtime

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"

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
	// client is for the login that has this identity, or for none.
	client   *upstream.Client
	identity string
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

// server returns the connection for a server's entry and credentials as they now are.
func (r *Runtime) server(name string) (hostfuncs.Server, error) {
	entry, ok := r.config.Servers[name]
	if !ok {
		return hostfuncs.Server{}, fault.New(fault.NotFound, "no server named %q is configured", name).
			WithHint("to add it, run: mcprt add NAME URL")
	}
	r.mu.Lock()
	last := r.resolved[name]
	r.mu.Unlock()
	now, err := r.refreshed(entry, last)
	if now != last {
		r.mu.Lock()
		r.resolved[name] = now
		r.mu.Unlock()
		if last != nil && last.client != nil && (now == nil || now.client != last.client) {
			last.client.Disconnect()
		}
	}
	if err != nil {
		return hostfuncs.Server{}, err
	}
	return hostfuncs.Server{Client: now.client, Filters: entry.Filters}, nil
}

// refreshed returns last if it still holds. last may be nil.
func (r *Runtime) refreshed(entry *config.Server, last *resolution) (*resolution, error) {
	if last == nil || slices.ContainsFunc(last.variables, r.changed) {
		var err error
		if last, err = r.resolve(entry); err != nil {
			return nil, err
		}
	}
	e := last.endpoint
	if e.MayLogIn {
		status, err := r.oauth.Status(r.ctx, e.Server, auth.Account{})
		switch {
		case err == nil:
			e.Tokens, e.Identity = r.oauth, status.Identity
		case e.NeedsLogin:
			return nil, err
		case errors.Is(err, fault.NotEnabled):
		case last.identity != "": // a store that fails is no logout
			return last, err
		case last.client == nil: // the server may well need no login
			r.log.Warn("going on without a login", "reason", err)
		}
	}
	if last.client != nil && last.identity == e.Identity {
		return last, nil
	}
	return &resolution{last.endpoint, last.variables, r.client(e), e.Identity}, nil
}

func (r *Runtime) resolve(entry *config.Server) (*resolution, error) {
	now, env := &resolution{}, r.env
	env.LookupEnv = func(name string) (string, bool) {
		value, set := r.env.LookupEnv(name)
		now.variables = append(now.variables, variable{name, auth.NewSecret(value), set})
		return value, set
	}
	var err error
	now.endpoint, err = entry.Resolve(env)
	return now, err
}

// client returns the one client for an address and its credentials.
func (r *Runtime) client(e config.Endpoint) *upstream.Client {
	if len(e.TokenCommand) > 0 {
		command := &auth.Command{Args: e.TokenCommand, Dir: e.Dir}
		status, _ := command.Status(r.ctx, e.Server, auth.Account{}) // it never fails
		e.Tokens, e.Identity = command, status.Identity
	}
	// The catalogue outlives a rotated client secret, but the client holds the old one.
	key := fmt.Sprintf("%s %x", e.Key(), sha256.Sum256([]byte(e.Server.ClientSecret.Reveal()+"\n"+e.Server.PrivateKey.Reveal())))
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.clients[key] == nil {
		r.clients[key] = upstream.New(e, r.upstream)
	}
	return r.clients[key]
}
