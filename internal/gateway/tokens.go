package gateway

import (
	"context"
	"crypto/sha256"
	"maps"
	"slices"
	"strings"

	"github.com/mcprt/mcprt/auth"
	"github.com/mcprt/mcprt/internal/config"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/stores/database"
	shared "github.com/mcprt/mcprt/internal/stores/folder"
	"github.com/mcprt/mcprt/policies"
)

// A tokenDigest stands for a token, so that a comparison gives away not even its length.
type tokenDigest [sha256.Size]byte

func digestOf(token string) tokenDigest { return sha256.Sum256([]byte(token)) }

// defaultToken returns the default token, and the file that keeps it or "" if it is in
// [config.TokenVariable]. It makes the file if there is none. With an issuer, there is no default token but the variable's.
func (g *Gateway) defaultToken() (token, file string, err error) {
	if token := g.variable(config.TokenVariable); token != "" || g.settings.Load().OIDC != nil {
		return token, "", nil
	}
	return g.folder.Secret(g.ctx, shared.Token)
}

// TokenPlace says where the default token is, and makes it if it can. file is "" unless a file or the database keeps it.
func (g *Gateway) TokenPlace() (file string, inVariable bool, _ error) {
	token, file, err := g.defaultToken()
	if g.stores.DB != nil && fault.IsRetryable(err) {
		return database.Place, false, nil
	}
	return file, file == "" && token != "", err
}

// adoptToken lets the default token in, unless that has been done. It can fail only until the storage has once answered.
func (g *Gateway) adoptToken() error {
	if g.hasToken.Load() {
		return nil
	}
	return g.readToken()
}

// readToken lets in the default token as it is now. If the token has been replaced, that ends
// the calls, sessions and streams of whoever held the old token.
func (g *Gateway) readToken() error {
	token, _, err := g.defaultToken()
	if err != nil {
		return err
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if old := g.user; old.token != digestOf(token) {
		g.user = g.newUser()
		g.user.token = digestOf(token)
		g.updateClients()
		old.disconnect(errRemoved)
	}
	g.hasToken.Store(true)
	return nil
}

func (g *Gateway) newUser() *client {
	c := g.newClient("", auth.Account{})
	c.restrict(policies.Restriction{})
	return c
}

// ReplaceToken makes a new default token. Running gateways change to it within a second or two.
func (g *Gateway) ReplaceToken(ctx context.Context) error {
	if g.variable(config.TokenVariable) != "" {
		return fault.New(fault.Usage, "the default token is the one in $%s", config.TokenVariable).
			WithHint("give that variable a new value, and restart the gateway; or, if the gateway does not have the variable, unset it and try again")
	} else if g.settings.Load().OIDC != nil {
		return errNoDefaultToken
	}
	return g.folder.ReplaceToken(ctx)
}

var errNoDefaultToken = fault.New(fault.Config, "a gateway with [gateway.oidc] makes no default token, which would act as you with every right").
	WithHint("run: mcprt client add NAME --group GROUP; or, to have one all the same, set %s", config.TokenVariable)

// TokenToPrint returns the default token, or an error if there is none.
func (g *Gateway) TokenToPrint() (string, error) {
	token, _, err := g.defaultToken()
	if token == "" && err == nil {
		err = errNoDefaultToken
	}
	return token, err
}

func (g *Gateway) variable(name string) string {
	value, _ := g.opts.Core.LookupEnv(name)
	return strings.TrimSpace(value)
}

// updateClients makes g.named and g.allowed match the settings. g.mu is held.
func (g *Gateway) updateClients() {
	entries, tokens := g.settings.Load().Clients, g.clientTokens()
	for name, c := range g.named {
		if token, stays := tokens[name]; !stays || token != c.token {
			delete(g.named, name)
			c.disconnect(errRemoved)
		}
	}
	allowed := map[tokenDigest]*client{}
	if g.settings.Load().OIDC == nil || g.variable(config.TokenVariable) != "" {
		allowed[g.user.token] = g.user
	}
	for name, entry := range entries {
		if token := g.variable(entry.TokenEnv); token != "" && digestOf(token) == g.user.token { // or the client would have the user's rights
			clear(allowed)
			g.warn(fault.New(fault.Config, "the default token does not act as the user, because the client %s has it too", name).
				WithHint("give that client a token of its own"))
		}
	}
	for name, token := range tokens {
		c := g.named[name]
		if c == nil {
			c = g.newClient(name, config.ClientAccount(name))
			c.restrict(entries[name].Restriction)
			c.token, g.named[name] = token, c
		} else {
			c.restrict(entries[name].Restriction)
			c.recheck()
		}
		allowed[token] = c
	}
	g.allowed.Store(&allowed)
}

// clientTokens returns the token of each client that can be served, and warns of the rest.
func (g *Gateway) clientTokens() map[string]tokenDigest {
	entries := g.settings.Load().Clients
	holders := map[tokenDigest]int{}
	for _, entry := range entries {
		holders[digestOf(g.variable(entry.TokenEnv))]++
	}
	tokens := map[string]tokenDigest{}
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		entry := entries[name]
		token, err := g.variable(entry.TokenEnv), entry.Err
		switch digest := digestOf(token); {
		case err != nil:
		case token == "":
			err = fault.New(fault.Config, "the variable %s is not set", entry.TokenEnv).WithHint("set it to the client's token, and start the gateway again")
		case holders[digest] > 1:
			err = fault.New(fault.Config, "another client has the token in %s", entry.TokenEnv).WithHint("give each client a token of its own")
		default:
			tokens[name] = digest
		}
		if err != nil {
			g.warn(fault.Wrap(err, fault.Config, "the client "+name+" is refused"))
		}
	}
	return tokens
}
