package auth

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/oauth"
	"github.com/mcprt/mcprt/internal/secret"
)

// grantIdentity covers the settings that decide what a token without a login is good for.
func grantIdentity(key string, s Server) string {
	parts := []any{key, s.URL, s.Issuer, s.ClientID, s.Scopes}
	if s.NoResource || len(s.LoginParams) > 0 || s.Assertion != nil {
		parts = append(parts, s.NoResource, s.LoginParams, s.Assertion != nil, s.IdentityProvider.Issuer)
	}
	if !s.KeyedURL.IsZero() {
		parts = append(parts, s.urlDigest())
	}
	return digest(parts...)
}

// grant gets a token with no login, for e. old is what is stored, or nil.
// It always discovers anew, since there is no login at which a stale endpoint would be corrected.
func (o *OAuth) grant(ctx context.Context, s Server, account Account, e, old *entry) (*entry, error) {
	scopes, err := oauth.ParseScopes(s.Scopes)
	if err != nil {
		return nil, err
	}
	agent, err := o.agent(s, old)
	if err != nil {
		return nil, err
	}
	found, err := agent.Discover(ctx)
	if err != nil {
		return nil, err
	}
	if err := old.checkIssuer(s, found); err != nil {
		return nil, err
	}
	client := configuredClient(s, s.ClientID, found)
	if s.Assertion == nil {
		client = client.Proving()
	}
	next := newEntry(s, found, client, clientConfigured, old)
	next.Identity, next.ClientCredentials, next.StepUpScopes = e.Identity, true, nil
	if len(scopes) == 0 {
		scopes = found.Scopes
	}
	next.RequestedScopes, next.Scopes = scopes, scopes
	asked := time.Now()
	var tokens oauth.Tokens
	if s.Assertion == nil {
		tokens, err = agent.ClientCredentials(ctx, next.party(s))
	} else {
		tokens, err = o.redeemAssertion(ctx, s, account, agent, next.party(s))
	}
	if err != nil {
		return nil, err
	}
	next.setTokens(tokens, asked)
	return next, nil
}

// redeemAssertion trades the account's assertion for party's tokens.
func (o *OAuth) redeemAssertion(ctx context.Context, s Server, account Account, agent *oauth.Agent, party oauth.Party) (oauth.Tokens, error) {
	given, err := s.Assertion(ctx, account)
	if _, known := errors.AsType[*fault.Error](err); known {
		return oauth.Tokens{}, err
	} else if err != nil {
		return oauth.Tokens{}, fault.Withhold(fault.Authorization, "the program gave no assertion", err)
	}
	// A file that was named by mistake may hold any other secret.
	assertion := secret.New(strings.TrimSpace(given.Reveal()))
	if text := assertion.Reveal(); !oauth.IsWord(text) || !strings.HasPrefix(text, "ey") || strings.Count(text, ".") < 2 {
		return oauth.Tokens{}, fault.New(fault.Config, "the assertion is not a JWT").WithHint("make assertion_file hold the JWT and nothing else")
	}
	if idp := s.IdentityProvider; idp.Issuer != "" {
		exchanger, err := o.agent(Server{URL: s.URL, Issuer: idp.Issuer, Transport: s.Transport}, nil)
		if err == nil {
			assertion, err = exchanger.Exchange(ctx, oauth.Client{ID: idp.ClientID, Secret: idp.ClientSecret.hidden}, assertion, party)
		}
		if err != nil {
			return oauth.Tokens{}, fault.Wrap(err, fault.Transport, "at the identity provider")
		}
	}
	return agent.RedeemAssertion(ctx, party, assertion)
}
