package auth

import (
	"context"
	"crypto/rand"
	"errors"
	"net/url"
	"slices"
	"time"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/oauth"
)

// A login has the steps that Login, BeginLogin and FinishLogin share: discover, ask and redeem.
type login struct {
	provider *OAuth
	server   Server
	account  Account
	state    *loginState
	extras

	old    *entry // or nil
	agent  *oauth.Agent
	found  *oauth.Discovery
	scopes []string
}

// extras are the parts of a request that mcprt can do without.
type extras struct {
	// ResourceOptional is true if the resource parameter may be left out, and NoResource once the issuer has refused it.
	ResourceOptional bool `json:"resource_optional,omitzero"`
	NoResource       bool `json:"no_resource,omitzero"`
	// AddedOffline is true if only mcprt wants the scope offline_access, and NoOffline once the issuer has refused it.
	AddedOffline bool `json:"added_offline,omitzero"`
	NoOffline    bool `json:"no_offline,omitzero"`
}

// newLogin returns a login whose state the caller must release.
func (o *OAuth) newLogin(server Server, account Account) *login {
	return &login{provider: o, server: server, account: account, state: o.state(server, account)}
}

// askForLess reports whether err may be the refusal of an extra. The next request then leaves that extra out.
func (x *extras) askForLess(err error) bool {
	switch {
	case errors.Is(err, oauth.InvalidTarget) && x.ResourceOptional:
		x.NoResource = true
	case errors.Is(err, oauth.InvalidScope) && x.AddedOffline:
		x.NoOffline = true
	default:
		return false
	}
	return true
}

// loadOld reads the earlier login under its lock. A store that cannot take a login must say so before the user is troubled.
func (l *login) loadOld(ctx context.Context) error {
	return l.state.update(ctx, func(e *entry) bool { l.old = e; return false })
}

// discover finds the issuer, and the scopes to ask for.
func (l *login) discover(ctx context.Context) error {
	l.server.NoResource = l.server.NoResource || l.NoResource
	configured, err := oauth.ParseScopes(l.server.Scopes)
	if err != nil {
		return err
	}
	l.agent, err = l.provider.agent(l.server, l.old)
	if err != nil {
		return err
	}
	l.found, err = l.agent.Discover(ctx)
	if err != nil {
		return err
	}
	l.scopes, l.ResourceOptional = l.chooseScopes(configured), l.found.ResourceOptional
	return l.agent.CheckInteractive(ctx, &l.found.Issuer)
}

func (l *login) chooseScopes(configured []string) []string {
	var stepUp, earlier []string
	if l.old.isAt(l.server, l.found) && len(l.old.StepUpScopes) > 0 {
		stepUp, earlier = l.old.StepUpScopes, l.old.scopesToKeep()
	}
	scopes := oauth.Union(l.found.Scopes, earlier, stepUp)
	if len(configured) > 0 {
		scopes = oauth.Union(configured, stepUp)
	}
	if l.found.Issuer.IsGoogle() {
		return slices.DeleteFunc(scopes, func(scope string) bool { return scope == oauth.OfflineAccess })
	}
	offered := len(configured) == 0 && !l.NoOffline && slices.Contains(l.found.Issuer.Scopes, oauth.OfflineAccess)
	// A refusal after a step-up is more likely for the step-up's scopes, and must not cost the refresh token.
	l.AddedOffline = offered && len(stepUp) == 0 && !slices.Contains(scopes, oauth.OfflineAccess)
	if offered {
		return oauth.Union(scopes, []string{oauth.OfflineAccess})
	}
	return scopes
}

// registers reports whether the server's entry names no client that the issuer takes.
func (l *login) registers() bool {
	return l.server.ClientID == "" && (l.server.ClientMetadataURL == "" || !l.found.Issuer.TakesMetadataURL)
}

// namedClient returns the client that the server's entry names.
func (l *login) namedClient() (client oauth.Client, source string, err error) {
	s := l.server
	if s.ClientID != "" {
		return configuredClient(s, s.ClientID, l.found), clientConfigured, l.old.checkIssuer(s, l.found)
	}
	if !oauth.IsDocumentID(s.ClientMetadataURL) {
		return client, "", fault.New(fault.Config, "client_metadata_url is not a plain HTTPS address with a path").
			WithHint("write it like https://example.com/client.json, with no user, fragment or dot segment")
	}
	s.ClientSecret = Secret{} // every issuer knows this client, and a secret belongs to one issuer
	return configuredClient(s, s.ClientMetadataURL, l.found), clientDocument, checkFirstUse(s, l.found)
}

// ask returns the request for the user's consent, and the entry that lacks only its tokens.
func (l *login) ask(ctx context.Context, client oauth.Client, source, redirect string) (*entry, oauth.Authorization, error) {
	e := newEntry(l.server, l.found, client, source, l.old)
	e.Identity, e.RedirectURI, e.RequestedScopes, e.Scopes = rand.Text(), redirect, l.scopes, l.scopes
	if len(e.StepUpScopes) > 0 {
		// A scope that fails this login would fail every later login too, so forget the
		// step-up's scopes. The next 403 records them again.
		if err := l.state.update(ctx, func(e *entry) bool { e.StepUpScopes = nil; return true }); err != nil {
			return nil, oauth.Authorization{}, err
		}
	}
	return e, oauth.Authorize(&l.found.Issuer, e.party(l.server), redirect), nil
}

// redeem stores e with the tokens that the user's answer is good for.
func (l *login) redeem(ctx context.Context, e *entry, request oauth.Authorization, answer url.Values) (*entry, error) {
	return l.finish(ctx, func(ctx context.Context) (*entry, error) {
		asked := time.Now()
		tokens, err := l.agent.Redeem(ctx, e.party(l.server), request, answer)
		switch {
		case errors.Is(err, oauth.InvalidScope) && len(e.StepUpScopes) > 0:
			return nil, fault.From(err, fault.Authorization).WithCommand("to log in without the scopes that the server added, ", "login", l.server.Name)
		case errors.Is(err, oauth.InvalidClient) && e.ClientSource == clientRegistered:
			return nil, loginAgain(l.server, fault.From(err, fault.Authorization))
		case err != nil:
			return nil, err
		}
		e.setTokens(tokens, asked)
		return e, nil
	})
}

// finish gets the tokens and saves them. A code can be redeemed only once, so the
// lock is taken first, and the rest goes on even if ctx ends.
func (l *login) finish(ctx context.Context, request func(context.Context) (*entry, error)) (*entry, error) {
	unlock, err := l.state.lock(ctx)
	if err != nil {
		return nil, err
	}
	return l.provider.obtain(ctx, l.state, unlock, nil, func(ctx context.Context) (*entry, error) {
		e, err := request(ctx)
		if err != nil {
			return nil, err
		}
		return e, l.state.save(ctx, e)
	})
}
