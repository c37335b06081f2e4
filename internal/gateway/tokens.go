package gateway

import (
	"crypto/sha256"
	"crypto/subtle"
	"maps"
	"slices"
	"strings"

	"github.com/mcprt/mcprt/internal/fault"
)

// TokenVariable holds the default token, for a user who does not want a generated token.
const TokenVariable = "MCPRT_GATEWAY_TOKEN"

// A tokenDigest stands for a token, so that a comparison gives away not even its length.
type tokenDigest [sha256.Size]byte

func digestOf(token string) tokenDigest { return sha256.Sum256([]byte(token)) }

// findClient returns the client that has the token, or nil. Its timing does not reveal which.
func (g *Gateway) findClient(token string) (found *client) {
	digest := digestOf(token)
	for _, c := range *g.allowed.Load() {
		if subtle.ConstantTimeCompare(digest[:], c.token[:]) == 1 {
			found = c
		}
	}
	return found
}

// Token returns the default token, and the file that keeps it or "" if it is in
// [TokenVariable]. It makes the file if there is none.
func (g *Gateway) Token() (token, file string, err error) {
	if token := g.variable(TokenVariable); token != "" {
		return token, "", nil
	}
	return g.folder.secret("token")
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
	allowed := []*client{g.user}
	for name, entry := range entries {
		if digestOf(g.variable(entry.TokenEnv)) == g.user.token { // or the client would have the user's rights
			allowed = nil
			g.warn(fault.New(fault.Config, "the default token does not act as the user, because the client %s has it too", name).
				WithHint("give that client a token of its own"))
		}
	}
	for name, token := range tokens {
		c := g.named[name]
		if c == nil {
			c = g.newClient(name, entries[name].Restriction)
			c.token, g.named[name] = token, c
		} else {
			c.restrict(entries[name].Restriction)
			c.recheck()
		}
		allowed = append(allowed, c)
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
