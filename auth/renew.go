package auth

import (
	"context"
	"errors"
	"time"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/oauth"
	"github.com/mcprt/mcprt/internal/oauth/awake"
)

const (
	renewTimeout = time.Minute
	// earlyPatience is how long a call whose token still works waits for a new one.
	earlyPatience = 3 * time.Second
	// retryPause spaces the tries at a renewal or a save that a call can do without.
	retryPause = 10 * time.Second
)

// current returns an entry whose access token can be sent.
func (o *OAuth) current(ctx context.Context, s Server, sl *slot) (*entry, error) {
	now := time.Now()
	e, err := sl.load(ctx)
	if err == nil {
		e, err = sl.usable(s, e)
	}
	if err != nil {
		return nil, err
	}
	sl.mu.Lock()
	works := e.validAt(now) && !e.AccessToken.Equal(sl.rejected)
	due := e.renewable() && e.dueAt(now)
	paused := now.Sub(sl.tried) < retryPause && (sl.failure != nil || !due)
	saveNow := works && !due && !paused && sl.unsaved.entry == e
	if saveNow {
		sl.tried = now
	}
	sl.mu.Unlock()
	if saveNow {
		o.detach(sl, func() { _ = sl.flush(context.WithoutCancel(ctx)) }) // Wait reports a lasting failure
	}
	switch {
	case !works:
		return o.renew(ctx, s, sl, e, now)
	case !due || paused:
		return e, nil
	}
	patience, cancel := context.WithTimeout(ctx, min(earlyPatience, e.Expiry.Sub(now)))
	defer cancel()
	renewed, err := o.renew(patience, s, sl, e, now)
	switch {
	case err == nil || errors.Is(err, fault.NotEnabled): // a logout came first
		return renewed, err
	case ctx.Err() != nil:
		return nil, fault.Interrupted(ctx)
	case !e.validAt(time.Now()):
		return o.renew(ctx, s, sl, e, now)
	case patience.Err() != nil:
		sl.mu.Lock()
		sl.failure, sl.tried = errSlow, time.Now()
		sl.mu.Unlock()
	}
	return e, nil
}

// errSlow pauses early renewals, and is never reported.
var errSlow = errors.New("the renewal is slow")

// renew replaces the token of seen, which was found wanting at the time since. One
// lock spans the second look, the request and the save.
func (o *OAuth) renew(ctx context.Context, s Server, sl *slot, seen *entry, since time.Time) (*entry, error) {
	if ctx.Err() != nil {
		return nil, interrupted(ctx, errRefreshing)
	}
	unlock, err := sl.lock(ctx)
	if err != nil {
		return nil, err
	}
	old, err := sl.read(ctx)
	var e *entry
	if err == nil {
		e, err = sl.usable(s, old.entry)
	}
	done := false
	if err == nil {
		done, err = sl.settled(s, e, seen, since)
	}
	if done || err != nil {
		unlock()
		return e, err
	}

	var renewed *entry
	var failure error
	finished := o.detach(sl, func() {
		defer unlock()
		ctx, cancel := renewalContext(ctx)
		defer cancel()
		if s.ClientCredentials {
			renewed, failure = o.grant(ctx, s, e, old.entry)
		} else {
			renewed, failure = o.refresh(ctx, s, sl, e)
		}
		if renewed != nil && sl.save(ctx, renewed) != nil {
			sl.remember(version{old.text, renewed}) // the only copy of a rotated token
		}
		sl.mu.Lock()
		defer sl.mu.Unlock()
		if sl.failure, sl.tried = failure, time.Now(); failure == nil {
			sl.rejected = Secret{} // the issuer may have given the same token again
		}
	})
	select {
	case <-finished:
		return renewed, failure
	case <-ctx.Done():
		return nil, interrupted(ctx, errRefreshing)
	}
}

// renewalContext is for a request for tokens, which outlasts its caller.
func renewalContext(caller context.Context) (context.Context, context.CancelFunc) {
	return awake.WithTimeout(context.WithoutCancel(caller), renewTimeout,
		fault.New(fault.Timeout, "no new token within %s", renewTimeout).WithHint("check the network, and try again"))
}

// interrupted returns why ctx has ended. If that is a timeout it returns late
// instead, since the timeout's own message blames the server.
func interrupted(ctx context.Context, late error) error {
	if cause := fault.Interrupted(ctx); cause.Kind != fault.Timeout {
		return cause
	}
	return late
}

// settled reports whether the issuer need not be asked, given e as it is now that
// the lock is held.
func (sl *slot) settled(s Server, e, seen *entry, since time.Time) (bool, error) {
	sl.mu.Lock()
	defer sl.mu.Unlock()
	works := e.validAt(time.Now()) && !e.AccessToken.Equal(sl.rejected)
	replaced := !e.AccessToken.Equal(seen.AccessToken.Secret) || !e.Expiry.Equal(seen.Expiry)
	switch {
	case works && (replaced || !e.renewable() || !e.dueAt(time.Now())):
		return true, nil
	case sl.failure != nil && !errors.Is(sl.failure, errSlow) && sl.tried.After(since):
		return true, sl.failure // those who queued behind a failure do not repeat it one by one
	case !e.renewable():
		sl.rejected = Secret{} // it is all there is, and the server may have erred
		return true, loginAgain(s, fault.New(fault.Authorization, "the server rejected the token, and there is no refresh token"))
	}
	return false, nil
}

// refresh returns the entry to save, or nil to leave it. It may also return an error.
func (o *OAuth) refresh(ctx context.Context, s Server, sl *slot, e *entry) (*entry, error) {
	agent, err := o.agent(s, e)
	if err != nil {
		return nil, err
	}
	next, asked := *e, time.Now()
	tokens, err := agent.Refresh(ctx, e.party(s), e.RefreshToken.hidden)
	switch {
	case err == nil:
		next.take(tokens, asked)
		return &next, nil
	case !tokens.Refresh.IsZero():
		next.RefreshToken = stored{Secret{tokens.Refresh}}
		return &next, err
	case errors.Is(err, oauth.InvalidGrant): // the one answer that says that the login is over
		next.RefreshToken = stored{}
		sl.mu.Lock()
		if !e.validAt(asked) || e.AccessToken.Equal(sl.rejected) {
			next.AccessToken = stored{}
		}
		sl.mu.Unlock()
		return &next, loginAgain(s, fault.From(err, fault.Authorization))
	case errors.Is(err, oauth.InvalidClient) && e.ClientSource == clientConfigured:
		return nil, err
	}
	if _, refused := errors.AsType[oauth.Code](err); refused && errors.Is(err, fault.Authorization) {
		return nil, loginAgain(s, fault.From(err, fault.Authorization))
	}
	return nil, err
}

// grant gets a token by client credentials, for e. old is what is stored, or nil.
// It always discovers anew, since no login would ever correct a stale endpoint.
func (o *OAuth) grant(ctx context.Context, s Server, e, old *entry) (*entry, error) {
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
	next := newEntry(s, found, configuredClient(s, s.ClientID, found).Proving(), clientConfigured, old)
	next.Identity, next.ClientCredentials, next.StepUpScopes = e.Identity, true, nil
	if next.RequestedScopes = scopes; len(scopes) == 0 {
		next.RequestedScopes = found.Scopes
	}
	next.Scopes = next.RequestedScopes
	asked := time.Now()
	tokens, err := agent.ClientCredentials(ctx, next.party(s), next.RequestedScopes)
	if err != nil {
		return nil, err
	}
	next.take(tokens, asked)
	return next, nil
}

func configuredClient(s Server, id string, found *oauth.Discovery) oauth.Client {
	client := oauth.Client{ID: id, Secret: s.ClientSecret.hidden, Key: s.PrivateKey.hidden, KeyID: s.KeyID}
	client.Method = client.MethodAmong(found.Issuer.AuthMethods)
	return client
}
