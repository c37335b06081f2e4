package auth

import (
	"context"
	"net/url"
	"slices"
	"time"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/oauth"
)

const (
	pendingLifetime = 15 * time.Minute
	maxPending      = 16
	beginAgain      = "begin the login again"
)

// errNotPending is the same for every cause, so that it tells nothing of another account's logins.
var errNotPending = fault.New(fault.NotFound, "no login of yours is waiting for this answer: it was answered already, has expired, or was begun by another user").
	WithHint("if you are not logged in yet, " + beginAgain)

// A pendingLogin has begun, and waits for the user's answer.
type pendingLogin struct {
	StateDigest string              `json:"state_digest"`
	Server      string              `json:"server"`
	Expiry      time.Time           `json:"expires_at"`
	Request     oauth.Authorization `json:"request"`
	Verifier    stored              `json:"code_verifier"`
	Extras      extras              `json:"extras,omitzero"`
	// Entry is the login without its tokens. It holds the client, so a new registration does not affect it.
	Entry entry `json:"entry"`
}

func (p pendingLogin) expired() bool { return !time.Now().Before(p.Expiry) }

// isAnsweredAt reports whether answer has the redirect URL's own parameters. Those tell apart
// issuers that do not name themselves (RFC 9700, section 4.4.2.2).
func (p pendingLogin) isAnsweredAt(answer url.Values) bool {
	redirect, err := url.Parse(p.Request.Redirect)
	if err != nil {
		return false
	}
	for name, values := range redirect.Query() {
		if !slices.Equal(answer[name], values) {
			return false
		}
	}
	return true
}

// pendingLogins are all the pending logins of one account, oldest first. They share a key because
// a Store cannot list: under a key of its own, an abandoned login would never be found and removed.
type pendingLogins struct{ slot }

func (o *OAuth) pending(account Account) pendingLogins {
	return pendingLogins{slot{o.store(), "pending:" + url.QueryEscape(account.Key)}}
}

func (p pendingLogins) load(ctx context.Context) ([]pendingLogin, error) {
	return loadRecord[[]pendingLogin](ctx, p.slot)
}

// find returns the login whose request had the state.
func (p pendingLogins) find(ctx context.Context, state string) (pendingLogin, error) {
	all, err := p.load(ctx)
	if err != nil {
		return pendingLogin{}, err
	}
	for _, login := range all {
		if login.StateDigest == digest(state) {
			return login, nil
		}
	}
	return pendingLogin{}, errNotPending
}

func (p pendingLogins) add(ctx context.Context, login pendingLogin) error {
	return p.change(ctx, func(all []pendingLogin) ([]pendingLogin, error) {
		return append(all[max(0, len(all)+1-maxPending):], login), nil
	})
}

// spend removes a login. Of all the processes that try, only one succeeds.
func (p pendingLogins) spend(ctx context.Context, login pendingLogin) error {
	return p.change(ctx, func(all []pendingLogin) ([]pendingLogin, error) {
		i := slices.IndexFunc(all, func(other pendingLogin) bool { return other.StateDigest == login.StateDigest })
		if i < 0 {
			return nil, errNotPending
		}
		return slices.Delete(all, i, i+1), nil
	})
}

// change stores what edit makes of the logins that have not expired.
func (p pendingLogins) change(ctx context.Context, edit func([]pendingLogin) ([]pendingLogin, error)) error {
	unlock, err := p.lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	all, err := p.load(ctx)
	if err == nil {
		all, err = edit(slices.DeleteFunc(all, pendingLogin.expired))
	}
	if err != nil {
		return err
	}
	if len(all) == 0 {
		return p.write(ctx, nil, nil)
	}
	var secrets []Secret
	for _, login := range all {
		secrets = append(append(secrets, login.Verifier.Secret), login.Entry.secrets(Server{})...)
	}
	return saveRecord(ctx, p.slot, all, secrets)
}
