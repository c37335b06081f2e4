package oauth

import (
	"context"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/oauth2"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/secret"
)

// OfflineAccess is the scope that asks for a refresh token.
const OfflineAccess = "offline_access"

// An Authorization is one request for the user's consent.
type Authorization struct {
	// URL is where the user must go.
	URL string
	// State comes back in the redirect that answers this request.
	State string

	party    Party
	redirect string
	verifier secret.Text
	sendsIss bool
}

// CheckInteractive returns an error unless a user can safely log in at issuer.
func (a *Agent) CheckInteractive(ctx context.Context, issuer *Issuer) error {
	if issuer.AuthorizationEndpoint == "" {
		return fault.New(fault.Config, "the issuer %s has no page for users to log in on", a.show(issuer.ID)).
			WithHint("set client_credentials = true, client_id and client_secret in the server's entry")
	}
	if !slices.Contains(issuer.ChallengeMethods, "S256") {
		return fault.New(fault.Authorization, "the issuer %s does not list S256 in code_challenge_methods_supported, and a login without PKCE could be stolen", a.show(issuer.ID)).
			WithHint(tellOperator)
	}
	for _, endpoint := range []string{issuer.AuthorizationEndpoint, issuer.TokenEndpoint} {
		u, err := a.parse(endpoint)
		if err != nil {
			return err
		}
		if err := a.guard(ctx, u); err != nil {
			return err
		}
	}
	return nil
}

// Authorize prepares a request to an issuer that has passed CheckInteractive.
func Authorize(issuer *Issuer, p Party, redirect string, scopes []string) *Authorization {
	state, verifier := oauth2.GenerateVerifier(), oauth2.GenerateVerifier() // 256 random bits each
	u, _ := url.Parse(issuer.AuthorizationEndpoint)
	query := url.Values{
		"response_type": {"code"}, "client_id": {p.ID}, "redirect_uri": {redirect}, "state": {state}, "resource": {p.Resource},
		"code_challenge": {oauth2.S256ChallengeFromVerifier(verifier)}, "code_challenge_method": {"S256"},
	}
	if len(scopes) > 0 {
		query.Set("scope", strings.Join(scopes, " "))
	}
	if slices.Contains(scopes, OfflineAccess) && !u.Query().Has("prompt") {
		query.Set("prompt", "consent") // OpenID Connect ignores the scope without it
	}
	u.RawQuery, u.Fragment = addQuery(u.RawQuery, query), ""
	return &Authorization{u.String(), state, p, redirect, secret.New(verifier), issuer.SendsIss}
}

// addQuery keeps an endpoint's own parameters as they are spelled, unless added
// replaces them. url.ParseQuery would drop a parameter that holds a semicolon.
func addQuery(own string, added url.Values) string {
	kept := slices.DeleteFunc(strings.Split(own, "&"), func(pair string) bool {
		name, _, _ := strings.Cut(pair, "=")
		name, _ = url.QueryUnescape(name)
		return pair == "" || added.Has(name)
	})
	return strings.Join(append(kept, added.Encode()), "&")
}

// Redeem turns the query of a redirect that has the right state into tokens.
func (a *Agent) Redeem(ctx context.Context, z *Authorization, query url.Values) (Tokens, error) {
	code := query.Get("code")
	a.Secrets = append(a.Secrets, secret.New(code), z.verifier)
	// Nothing else in an answer counts, not even an error, until it is known to be
	// from this issuer. RFC 9207 allows no normalizing.
	switch iss := query["iss"]; {
	case iss == nil && z.sendsIss:
		return Tokens{}, fault.New(fault.Authorization, "the answer to the login does not name its issuer, though %s says that its answers do", a.show(z.party.Issuer)).
			WithHint("log in again; if you paste the address, paste all of it")
	case iss != nil && !slices.Equal(iss, []string{z.party.Issuer}):
		return Tokens{}, fault.New(fault.Authorization, "the login went to the issuer %s, but the answer is from %s", a.show(z.party.Issuer), a.show(iss[len(iss)-1])).
			WithHint(tellOperator)
	case query.Get("error") != "":
		return Tokens{}, a.refused("the login", query.Get("error"), query.Get("error_description"))
	case code == "":
		return Tokens{}, fault.New(fault.Authorization, "the answer to the login holds no code").
			WithHint("log in again; if you paste the address, paste all of it")
	}
	return a.tokens(ctx, z.party, "the login's code", url.Values{
		"grant_type": {"authorization_code"}, "code": {code}, "redirect_uri": {z.redirect}, "code_verifier": {z.verifier.Reveal()},
	})
}
