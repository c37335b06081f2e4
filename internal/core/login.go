package core

import (
	"context"
	"errors"
	"maps"
	"net/url"
	"slices"

	"github.com/mcprt/mcprt/auth"
	"github.com/mcprt/mcprt/internal/config"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/rules"
)

// Login takes the user through a server's OAuth consent, and stores the token for the
// session's account. options may be nil. A call never starts a login.
func (s *Session) Login(ctx context.Context, server string, options *auth.LoginOptions) (auth.Status, error) {
	ctx, c, end, err := s.begin(ctx)
	if err != nil {
		return auth.Status{}, err
	}
	defer end()
	resolved, err := c.loginServer(server)
	if err != nil {
		return auth.Status{}, err
	}
	status, err := s.core.oauth.Login(ctx, resolved, s.account, options)
	if err != nil {
		return status, s.adapt(err)
	}
	s.announce(AllChanged)
	return status, nil
}

// BeginLogin returns the address at which the session's user can consent. The issuer then sends
// the user to redirectURL. The server must be within the session's reach.
func (s *Session) BeginLogin(ctx context.Context, server, redirectURL string) (address string, err error) {
	ctx, c, end, err := s.begin(ctx)
	if err != nil {
		return "", err
	}
	defer end()
	resolved, err := c.reachedLoginServer(server)
	if err != nil {
		return "", err
	}
	address, err = s.core.oauth.BeginLogin(ctx, resolved, s.account, redirectURL)
	if err != nil {
		return "", s.failedLogin(err)
	}
	return address, nil
}

// FinishLogin takes the query of a redirect, and stores the token if the session's account began
// that login. [auth.OAuth.FinishLogin] describes the errors.
func (s *Session) FinishLogin(ctx context.Context, query url.Values) (server string, status auth.Status, err error) {
	ctx, c, end, err := s.begin(ctx)
	if err != nil {
		return "", auth.Status{}, err
	}
	defer end()
	server, status, err = s.core.oauth.FinishLogin(ctx, c.reachedLoginServer, s.account, query)
	if err != nil {
		return server, status, s.failedLogin(err)
	}
	s.announce(AllChanged)
	return server, status, nil
}

// LoginStatus describes the account's login, and contacts no server. If there is no login,
// the error's kind is NotEnabled.
func (s *Session) LoginStatus(ctx context.Context, server string) (auth.Status, error) {
	ctx, c, end, err := s.begin(ctx)
	if err != nil {
		return auth.Status{}, err
	}
	defer end()
	resolved, err := c.reachedLoginServer(server)
	if err != nil {
		return auth.Status{}, err
	}
	status, err := s.core.oauth.Status(ctx, resolved, s.account)
	if err != nil {
		return status, s.adapt(err)
	}
	return status, nil
}

// A Connectable is a server that a person can log in to.
type Connectable struct {
	Name, Description string
	// Required is false if the server's entry does not say that it needs a login.
	Required bool
	// Connected is true if the account has a login, which Status then describes.
	Connected bool
	Status    auth.Status
	// Problem says why the login could not be read, or is nil. Connected then means nothing.
	Problem *fault.Error
}

// Connectable lists, by name, the servers within the session's reach that a person can log in to.
// It contacts no server.
func (s *Session) Connectable(ctx context.Context) (list []Connectable) {
	if s.misuse != nil {
		return nil
	}
	c := s.newCall()
	for _, name := range c.reachedServers() {
		entry := c.config.Servers[name]
		e, err := c.endpoint(entry)
		if err != nil || !e.MayLogIn || e.Server.ClientCredentials || e.Server.Assertion != nil {
			continue
		}
		status, err := s.core.oauth.Status(ctx, e.Server, s.account)
		item := Connectable{Name: name, Description: entry.Description, Required: e.NeedsLogin, Connected: err == nil, Status: status}
		if err != nil && !errors.Is(err, fault.NotEnabled) {
			item.Problem = s.adapt(err)
		}
		list = append(list, item)
	}
	return list
}

// reachedServers returns, in order, the servers that the session may use, by itself or through a guest's grant.
func (c *Call) reachedServers() []string {
	reached := map[string]bool{}
	for _, name := range c.memberNames() {
		in := c.find(name)
		if in == nil || !c.session.restrictions.Reach(name) {
			continue
		}
		reached[name] = true
		for _, permission := range rules.Permissions(in.entry.Grant.Access) {
			reached[permission.Server] = true
		}
	}
	return slices.DeleteFunc(slices.Sorted(maps.Keys(reached)), func(name string) bool { return c.config.Servers[name] == nil })
}

// reachedLoginServer is loginServer for a server within the session's reach. A narrowed session learns nothing of other servers.
func (c *Call) reachedLoginServer(name string) (auth.Server, error) {
	if s := c.session; (s.only != nil || len(s.restrictions) > 0) && !slices.Contains(c.reachedServers(), name) {
		return auth.Server{}, fault.New(fault.NotFound, "there is no server named %q that you may use", fault.Excerpt(name, 100)).
			WithHint("check the name, or ask for access to that server")
	}
	return c.loginServer(name)
}

// loginServer returns what a login to the named server needs.
func (c *Call) loginServer(name string) (auth.Server, error) {
	s, entry := c.session, c.config.Servers[name]
	if entry == nil && c.find(name) != nil {
		return auth.Server{}, s.adapt(fault.New(fault.NotFound, "%s has no server to log in to", name).
			WithFix(fault.Fix{Command: fault.Command{Lead: "to add it, ", Verb: "add", Name: name, Rest: " URL"}}))
	} else if entry == nil {
		return auth.Server{}, c.unknown(name)
	}
	resolved, err := entry.ResolveLogin(s.workspace.env)
	if err != nil {
		return auth.Server{}, s.adapt(err)
	}
	return resolved, nil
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
