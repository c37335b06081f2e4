package identity

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/go-jose/go-jose/v4"
	exactjson "github.com/go-jose/go-jose/v4/json"
	"github.com/go-jose/go-jose/v4/jwt"

	"github.com/mcprt/mcprt/internal/config"
)

// leeway is how far the issuer's clock may be from ours.
const leeway = 30 * time.Second

// algorithms are those with a public key.
var algorithms = []jose.SignatureAlgorithm{
	jose.RS256, jose.RS384, jose.RS512, jose.PS256, jose.PS384, jose.PS512, jose.ES256, jose.ES384, jose.ES512, jose.EdDSA,
}

var errExpired = refuse("the token has expired")

// An issuer checks tokens under one [gateway.oidc] table.
type issuer struct {
	*config.OIDC
	clientID string
	source   *keySource
}

// claims are what a token with a good signature says.
type claims struct {
	jwt.Claims
	all      map[string]any
	isAccess bool // its header says so, as in RFC 9068
}

func (i *issuer) verifyAccess(ctx context.Context, token string) (claims, *keySet, error) {
	said, keys, err := i.verify(ctx, token)
	switch {
	case err != nil:
	case said.isIDToken(i.clientID):
		err = refuse("the token is an ID token; send an access token")
	case !said.Audience.Contains(i.Audience):
		err = refuse("the token is for another audience")
	case said.all["cnf"] != nil:
		err = refuse("the token is bound to a key; send a bearer token")
	}
	return said, keys, err
}

// isIDToken must tell the two kinds apart even where the audience is the client's id. Only an access token has scopes.
func (c claims) isIDToken(clientID string) bool {
	return !c.isAccess && (c.all["at_hash"] != nil || c.all["typ"] == "ID" || c.all["token_use"] == "id" ||
		c.Audience.Contains(clientID) && c.all["scope"] == nil && c.all["scp"] == nil)
}

func (i *issuer) verifyID(ctx context.Context, token, nonce string) (claims, error) {
	said, _, err := i.verify(ctx, token)
	switch party := said.all["azp"]; {
	case err != nil:
	case said.isAccess, i.clientID == "", !said.Audience.Contains(i.clientID), (party != nil || len(said.Audience) > 1) && party != i.clientID:
		err = refuse("the token is not an ID token for this gateway")
	case nonce == "" || said.all["nonce"] != nonce:
		err = refuse("the ID token is from another sign-in")
	}
	return said, err
}

// verify checks all that the two kinds of token have in common.
func (i *issuer) verify(ctx context.Context, token string) (said claims, _ *keySet, _ error) {
	signed, err := jose.ParseSignedCompact(token, algorithms)
	if err != nil {
		return said, nil, refuse("the token is not one that this gateway knows, nor a JWT signed with a public key")
	}
	payload := signed.UnsafePayloadWithoutVerification()
	// encoding/json would take a claim named "Aud" for the field of "aud".
	if json.Unmarshal(payload, &said.all) != nil || exactjson.Unmarshal(payload, &said.Claims) != nil {
		return said, nil, refuse("the token's claims are malformed")
	}
	switch now := time.Now(); { // these come first, since they need nothing of the issuer
	case said.all["iss"] != i.Issuer:
		return said, nil, refuse("the token is from another issuer")
	case said.Subject == "" || said.Expiry == nil:
		return said, nil, refuse("the token has no subject or no expiry")
	case now.After(said.Expiry.Time().Add(leeway)):
		return said, nil, errExpired
	case said.NotBefore != nil && now.Add(leeway).Before(said.NotBefore.Time()):
		return said, nil, refuse("the token is not valid yet")
	}
	header := signed.Signatures[0].Protected
	kind, _ := header.ExtraHeaders[jose.HeaderType].(string)
	said.isAccess = strings.TrimPrefix(strings.ToLower(kind), "application/") == "at+jwt"

	began := time.Now()
	keys, err := i.source.current(ctx)
	if err == nil && !keys.verifies(signed) {
		if keys, err = i.source.since(ctx, began); err == nil && !keys.verifies(signed) {
			err = refuse("the token is not signed by one of the issuer's keys")
		}
	}
	return said, keys, err
}

// issued returns when the issuer made the token, or else the present.
func (c claims) issued() time.Time {
	if c.IssuedAt != nil && c.IssuedAt.Time().Before(time.Now()) {
		return c.IssuedAt.Time().UTC()
	}
	return time.Now().UTC().Truncate(time.Second)
}

func (c claims) name() string {
	for _, claim := range []string{"email", "preferred_username", "upn", "name"} {
		if name, _ := c.all[claim].(string); name != "" {
			return printable(name)
		}
	}
	return ""
}

// groups returns the names in a claim, sorted.
func (c claims) groups(claim string) (names []string) {
	value := lookUp(c.all, claim)
	list, isList := value.([]any)
	if !isList {
		list = []any{value}
	}
	for _, item := range list {
		if name, ok := item.(string); ok {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// lookUp finds a claim whose dots may be a part of its name, as in a URL, or lead into an object.
func lookUp(object map[string]any, path string) any {
	if value, ok := object[path]; ok {
		return value
	}
	for at, char := range path {
		if inner, ok := object[path[:at]].(map[string]any); ok && char == '.' {
			if value := lookUp(inner, path[at+1:]); value != nil {
				return value
			}
		}
	}
	return nil
}
