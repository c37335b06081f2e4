package gateway

import (
	"context"
	"maps"
	"slices"

	"github.com/mcprt/mcprt/auth"
	"github.com/mcprt/mcprt/internal/config"
	"github.com/mcprt/mcprt/internal/core"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/gateway/identity"
	"github.com/mcprt/mcprt/internal/text/spell"
)

// This file is what commands and pages use to manage callers.

// Callers returns the directory of people, personal tokens and added clients.
func (g *Gateway) Callers() *identity.Directory { return g.callers }

// Settings returns the last settings that could be read. They must not be changed.
func (g *Gateway) Settings() *config.Gateway { return g.settings.Load() }

// SessionOf returns a session of a caller's account, with the rights that the caller now has.
func (g *Gateway) SessionOf(caller *identity.Caller) *core.Session {
	restriction, _ := caller.Rights(&g.settings.Load().Team)
	return g.core.Session().As(caller.Account()).ForModel().Narrow(g.opts.Restriction).Narrow(restriction)
}

// sessionOf returns an account's session, under the restriction that applies to every client.
func (g *Gateway) sessionOf(account auth.Account) *core.Session {
	session := g.core.Session()
	if account.Key != "" {
		session = session.As(account)
	}
	session = session.ForModel().Narrow(g.opts.Restriction)
	if g.opts.Code {
		return session.CodeMode()
	}
	return session
}

// configureIssuer applies [gateway.oidc], and reports whether that voids the tokens of an earlier issuer.
func (g *Gateway) configureIssuer() (voided bool) {
	oidc, clientID := g.settings.Load().OIDC, ""
	if oidc != nil {
		clientID, _, _ = oidc.Client(g.opts.Core.LookupEnv) // only the pages need the secret
	}
	return g.callers.Configure(oidc, clientID)
}

// AddClient returns the token of a new client, whose name must be valid.
func (g *Gateway) AddClient(ctx context.Context, name string, groups []string) (token string, _ error) {
	settings := g.settings.Load()
	known := slices.Sorted(maps.Keys(settings.Groups))
	if _, exists := settings.Clients[name]; exists {
		return "", fault.New(fault.Usage, "the config has a client named %q already", name).WithHint("choose another name, or remove [gateway.clients.%s]", name)
	} else if len(groups) == 0 && settings.HasGroups() {
		return "", fault.New(fault.Usage, "a client in no group could use nothing on this gateway").WithHint("give --group, with a name under [gateway.groups]; those are %q", known)
	}
	for _, group := range groups {
		if !slices.Contains(known, group) {
			return "", fault.New(fault.NotFound, "the gateway has no group named %q", group).
				WithHint("%s", spell.Hint(group, known, "add it under [gateway.groups] in the home's config, with what it allows"))
		}
	}
	return g.callers.AddClient(ctx, name, groups)
}

// RemoveClient revokes an added client's token, and removes its logins.
func (g *Gateway) RemoveClient(ctx context.Context, name string) error {
	caller, err := g.callers.Client(ctx, name)
	if _, inConfig := g.settings.Load().Clients[name]; err != nil && inConfig {
		return fault.New(fault.Usage, "the client %s is an entry of the config", name).WithHint("remove [gateway.clients.%s] there", name)
	} else if err != nil {
		return err
	}
	if err := g.callers.RemoveClient(ctx, caller); err != nil {
		return err
	}
	home, err := g.target.LoadHome()
	if err != nil {
		g.warn(fault.Wrap(err, fault.Config, "the client's logins were not removed"))
		return nil
	}
	session := g.core.Session().As(caller.Account())
	for server := range home.Servers {
		if result, _ := session.Logout(ctx, server); result.RevokeErr != nil { // no later client can use a login that is left
			g.warn(result.RevokeErr)
		}
	}
	return nil
}

// ClientSession returns a session of a client's account, for its logins. If evenGone is set,
// an unknown name stands for an entry that the config no longer has.
func (g *Gateway) ClientSession(ctx context.Context, name string, evenGone bool) (*core.Session, error) {
	entries, account := g.settings.Load().Clients, config.ClientAccount(name)
	if _, inConfig := entries[name]; !inConfig {
		if caller, err := g.callers.Client(ctx, name, slices.Sorted(maps.Keys(entries))...); err == nil {
			account = caller.Account()
		} else if !evenGone || fault.From(err, fault.Config).Kind != fault.NotFound {
			return nil, err
		}
	}
	return g.core.Session().As(account), nil
}
