package gateway

import (
	"crypto/sha256"
	"crypto/subtle"
	"maps"
	"slices"
	"strings"

	"github.com/mcprt/mcprt/internal/fault"
)

// TokenVariable holds the default token, if that is not to be generated.
const TokenVariable = "MCPRT_GATEWAY_TOKEN"

// A tokenDigest stands for a token, so that a comparison gives away not even its length.
type tokenDigest [sha256.Size]byte

func digestOf(token string) tokenDigest { return sha256.Sum256([]byte(token)) }

// A roster is who may connect over HTTP. It does not change.
type roster struct {
	user    tokenDigest
	members []member
}

type member struct {
	token  tokenDigest
	client *client
}

// find returns the client whose token it is, or nil, in a time that does not tell which.
func (r *roster) find(token string) (found *client) {
	digest := digestOf(token)
	for _, m := range r.members {
		if subtle.ConstantTimeCompare(digest[:], m.token[:]) == 1 {
			found = m.client
		}
	}
	return found
}

// Token returns the default token, and the file that keeps it or "" if it is in
// [TokenVariable]. It makes the file if there is none.
func (g *Gateway) Token() (token, file string, err error) {
	if token = g.variable(TokenVariable); token != "" {
		return token, "", nil
	}
	return g.folder.secret("token")
}

func (g *Gateway) variable(name string) string {
	value, _ := g.opts.Core.LookupEnv(name)
	return strings.TrimSpace(value)
}

// enrol makes the named clients and the roster follow the settings. g.mu is held.
func (g *Gateway) enrol(user tokenDigest) {
	entries, tokens := g.settings.Load().Clients, g.clientTokens()
	for name, c := range g.named {
		if token, stays := tokens[name]; !stays || token != c.token {
			delete(g.named, name)
			c.dismiss(errRemoved)
		}
	}
	r := &roster{user: user, members: []member{{user, g.user}}}
	for name, entry := range entries {
		if digestOf(g.variable(entry.TokenEnv)) == user { // or the client would have the user's rights
			r.members = nil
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
		r.members = append(r.members, member{token, c})
	}
	g.roster.Store(r)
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
