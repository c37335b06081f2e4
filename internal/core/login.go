package core

import (
	"context"

	"github.com/mcprt/mcprt/auth"
	"github.com/mcprt/mcprt/internal/config"
	"github.com/mcprt/mcprt/internal/fault"
)

// Login takes the user through a server's OAuth consent, and stores the token for the
// session's account. options may be nil. Nothing else ever starts a login.
func (s *Session) Login(ctx context.Context, server string, options *auth.LoginOptions) (auth.Status, error) {
	ctx, c, end, err := s.begin(ctx)
	if err != nil {
		return auth.Status{}, err
	}
	defer end()
	entry := c.config.Servers[server]
	if entry == nil && c.find(server) != nil {
		return auth.Status{}, s.adapt(fault.New(fault.NotFound, "%s has no server to log in to", server).
			WithFix(fault.Fix{Command: fault.Command{Lead: "to add it, ", Verb: "add", Name: server, Rest: " URL"}}))
	} else if entry == nil {
		return auth.Status{}, c.unknown(server)
	}
	resolved, err := entry.ResolveLogin(s.workspace.env)
	if err != nil {
		return auth.Status{}, s.adapt(err)
	}
	status, err := s.core.oauth.Login(ctx, resolved, s.account, options)
	if err != nil {
		return status, s.adapt(err)
	}
	s.announce(AllChanged)
	return status, nil
}

// Logout removes the tokens and the registration that are stored under a name, and revokes
// the tokens if their issuer can. The server need not be configured any more.
func (s *Session) Logout(ctx context.Context, server string) (auth.LogoutResult, error) {
	ctx, c, end, err := s.begin(ctx)
	if err != nil {
		return auth.LogoutResult{}, err
	}
	defer end()
	if err := config.CheckName(server); err != nil {
		return auth.LogoutResult{}, s.adapt(fault.From(err, fault.Usage).WithCommand("to see the names, ", "list", ""))
	}
	known := auth.Server{Name: server, Transport: s.transportOf(server)}
	if entry := c.config.Servers[server]; entry != nil {
		enabled := *entry
		enabled.Disabled = false
		if resolved, err := enabled.ResolveLogin(s.workspace.env); err == nil {
			known = resolved // with any client secret that revoking needs
		}
	}
	result, err := s.core.oauth.Logout(ctx, known, s.account)
	switch {
	case err != nil:
		return result, s.adapt(err)
	case result.Removed:
		s.announce(AllChanged)
	case c.find(server) == nil:
		return result, c.unknown(server)
	}
	return result, nil
}
