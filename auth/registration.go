package auth

import (
	"context"
	"slices"
	"time"

	"github.com/mcprt/mcprt/internal/oauth"
)

// A registration is a client that all accounts share. Each login keeps a copy of the client, so a
// new registration breaks no refresh. Only the issuer's own answers to mcprt lead to a new registration.
type registration struct {
	// Entry has the client and its endpoints. Its RequestedScopes are those that the client was registered for.
	Entry entry     `json:"entry"`
	Made  time.Time `json:"made_at"`
	// PageAlwaysRefuses is true if the login page refused mcprt's own request while the client was new.
	PageAlwaysRefuses bool `json:"page_always_refuses,omitzero"`
}

// sharedClient returns the registered client for the server, its issuer and the redirect URL. Each tenant has its own,
// since an entry's headers can decide who owns a new client, and whether the issuer knows an old one.
func (l *login) sharedClient(ctx context.Context, redirect string) (oauth.Client, error) {
	issuer := l.found.Issuer
	key := "registration:" + digest(l.server.Tenant, l.server.Name, l.server.URL, l.server.urlDigest(), issuer.ID, issuer.TokenEndpoint, issuer.RegistrationEndpoint, redirect)
	r, err := l.registrationAt(ctx, slot{l.provider.store(), key}, redirect)
	scopes := slices.Sorted(slices.Values(l.scopes))
	if err == nil && !r.Entry.allows(scopes) && !slices.Equal(slices.Sorted(slices.Values(r.Entry.RequestedScopes)), scopes) {
		// The issuer holds a client to its scopes. One user's step-up must not replace the client of all the others.
		r, err = l.registrationAt(ctx, slot{l.provider.store(), key + ":" + digest(scopes)}, redirect)
	}
	if err != nil {
		return oauth.Client{}, err
	}
	return r.Entry.party(l.server).Client, nil
}

// registrationAt returns the registration in a slot, after making one if none is there that works.
func (l *login) registrationAt(ctx context.Context, at slot, redirect string) (*registration, error) {
	seen, err := loadRecord[*registration](ctx, at)
	if err != nil {
		return nil, err
	}
	pageRefused := false
	if seen != nil && !seen.isAging() && !l.isForgotten(ctx, seen, redirect) {
		pageRefused = l.isInDoubt(ctx, seen) && l.agent.RefusesPage(ctx, &l.found.Issuer, seen.Entry.party(l.server), redirect)
		if !pageRefused {
			return seen, nil
		}
	}

	unlock, err := at.lock(ctx)
	if err != nil {
		return nil, err
	}
	defer unlock()
	r, err := loadRecord[*registration](ctx, at)
	if err != nil || r != nil && (seen == nil || !r.Made.Equal(seen.Made)) { // another login was first
		return r, err
	}
	client, err := l.agent.Register(ctx, &l.found.Issuer, redirect, l.scopes)
	if err != nil {
		return nil, err
	}
	r = &registration{Entry: *newEntry(l.server, l.found, client, clientRegistered, nil), Made: time.Now().UTC()}
	r.Entry.RedirectURI, r.Entry.RequestedScopes, r.Entry.ProofKey = redirect, l.scopes, stored{} // each login has its own key
	r.PageAlwaysRefuses = pageRefused && l.agent.RefusesPage(ctx, &l.found.Issuer, r.Entry.party(l.server), redirect)
	return r, saveRecord(ctx, at, r, r.Entry.secrets(Server{}))
}

// isAging reports whether the client's secret has passed half its life. A login cannot be
// refreshed once that secret has expired, so a new login should not get an old secret.
func (r *registration) isAging() bool {
	life := r.Entry.ClientSecretExpiry.Sub(r.Made)
	return life > 0 && time.Since(r.Made) > life/2
}

func (l *login) isForgotten(ctx context.Context, r *registration, redirect string) bool {
	party := r.Entry.party(l.server)
	return l.agent.Forgotten(ctx, party) && l.agent.RefusesCodes(ctx, party, redirect)
}

// isInDoubt reports whether the account has an unanswered login with the client. Some issuers
// tell only on their login page that they have forgotten a client, and the user then begins again.
func (l *login) isInDoubt(ctx context.Context, r *registration) bool {
	unanswered, _ := l.provider.pending(l.account).load(ctx) // a store that fails is reported when the login is added
	return !r.PageAlwaysRefuses && slices.ContainsFunc(unanswered, func(p pendingLogin) bool { return p.Entry.ClientID == r.Entry.ClientID })
}
