package runtime

import (
	"context"

	"github.com/mcprt/mcprt/auth"
	"github.com/mcprt/mcprt/internal/config"
	"github.com/mcprt/mcprt/internal/fault"
)

// Login takes the user through the named server's OAuth consent, and returns nil
// only once the token is stored, for the account of [Runtime.As] if there is one.
// Every runtime on the same store then uses it, from its next call. options may be
// nil. Nothing else ever starts a login.
func (r *Runtime) Login(ctx context.Context, server string, options *auth.LoginOptions) (_ auth.Status, err error) {
	defer func() { err = r.advise(err) }()
	ctx, leave, err := r.enter(ctx)
	if err != nil {
		return auth.Status{}, err
	}
	defer leave()
	r = r.now()
	entry := r.config.Servers[server]
	if entry == nil && r.find(server) != nil {
		return auth.Status{}, fault.New(fault.NotFound, "%s has no server to log in to", server).WithHint("to add it, run: mcprt add %s URL", server)
	} else if entry == nil {
		return auth.Status{}, r.unknown(server)
	}
	resolved, err := entry.ResolveLogin(r.env)
	if err != nil {
		return auth.Status{}, err
	}
	return r.oauth.Login(ctx, resolved, r.account, options)
}

// Logout removes the tokens and the registration that are stored under a name,
// and revokes the tokens if their issuer can. The server need not be configured
// any more.
func (r *Runtime) Logout(ctx context.Context, server string) (_ auth.LogoutResult, err error) {
	defer func() { err = r.advise(err) }()
	ctx, leave, err := r.enter(ctx)
	if err != nil {
		return auth.LogoutResult{}, err
	}
	defer leave()
	if err := config.CheckName(server); err != nil {
		return auth.LogoutResult{}, fault.From(err, fault.Usage).WithHint("to see the names, run: mcprt list")
	}
	r = r.now()
	known := auth.Server{Name: server}
	if entry := r.config.Servers[server]; entry != nil {
		enabled := *entry
		enabled.Disabled = false
		if resolved, err := enabled.ResolveLogin(r.env); err == nil {
			known = resolved // with any client secret that revoking needs
		}
	}
	result, err := r.oauth.Logout(ctx, known, r.account)
	if err == nil && !result.Removed && r.find(server) == nil {
		return result, r.unknown(server)
	}
	return result, err
}
