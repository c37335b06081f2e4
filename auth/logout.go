package auth

import (
	"context"
	"errors"

	"github.com/mcprt/mcprt/internal/fault"
)

// A LogoutResult says what [OAuth.Logout] did.
type LogoutResult struct {
	// Removed is false if nothing was stored.
	Removed bool
	// Revoked is true if the issuer has ended the login too.
	Revoked bool
	// RevokeErr says why the revocation failed. It is nil if the issuer offers none.
	RevokeErr error
}

// Logout removes the tokens and the registration that are stored under the server's
// name, and then revokes the tokens if their issuer can. It needs only the name, so
// it works for a server that is no longer configured; but an issuer may refuse to
// revoke without a configured client's secret. The error is the Store's.
func (o *OAuth) Logout(ctx context.Context, server Server, account Account) (LogoutResult, error) {
	var result LogoutResult
	server.Assertion = nil // ClientCredentials alone chooses each of the two keys
	for _, server.ClientCredentials = range []bool{true, false} {
		state := o.state(server, account)
		e, removed, err := state.remove(ctx)
		state.release()
		if err != nil {
			return LogoutResult{}, report(server, err)
		}
		result.Removed = result.Removed || removed
		if e == nil || e.RevocationEndpoint == "" || e.AccessToken.IsZero() && e.RefreshToken.IsZero() {
			continue
		}
		if err := o.revoke(ctx, server, e); err != nil {
			result.RevokeErr = report(server, fault.From(err, fault.Transport).
				WithHint("the login is gone from this machine; to end it everywhere, remove mcprt from the account's connected applications"))
		}
		result.Revoked = result.RevokeErr == nil
	}
	return result, nil
}

// remove returns the entry that it removed, or nil if the entry was damaged.
func (state *loginState) remove(ctx context.Context) (e *entry, removed bool, err error) {
	unlock, err := state.lock(ctx) // or a refresh that is under way would put it back
	if err != nil {
		return nil, false, err
	}
	defer unlock()
	e, err = state.load(ctx)
	if e == nil && !errors.Is(err, errDamagedEntry) {
		return nil, false, err
	}
	return e, true, state.save(ctx, nil)
}

func (o *OAuth) revoke(ctx context.Context, s Server, e *entry) error {
	if s.URL != e.URL {
		s.URL, s.Header = e.URL, nil
	}
	s.Issuer = e.Issuer // the issuer was accepted at the login, perhaps because it was pinned
	agent, err := o.agent(s, e)
	if err != nil {
		return err
	}
	party := e.party(s)
	party.Method = e.RevocationMethod
	if e.RefreshToken.IsZero() {
		return agent.Revoke(ctx, party, e.RevocationEndpoint, "access_token", e.AccessToken.hidden)
	}
	err = agent.Revoke(ctx, party, e.RevocationEndpoint, "refresh_token", e.RefreshToken.hidden)
	if err == nil && !e.AccessToken.IsZero() {
		// Many issuers have ended the access token already, or cannot end it.
		_ = agent.Revoke(ctx, party, e.RevocationEndpoint, "access_token", e.AccessToken.hidden)
	}
	return err
}
