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
	// earlyWait is how long a call whose token still works waits for a new token.
	earlyWait = 3 * time.Second
	// retryPause is the time between tries at a renewal or a save that no call needs yet.
	retryPause = 10 * time.Second
)

// current returns an entry whose access token can be sent.
func (o *OAuth) current(ctx context.Context, s Server, account Account, state *loginState) (*entry, error) {
	now := time.Now()
	e, err := state.load(ctx)
	if err == nil {
		e, err = state.usable(s, e)
	}
	if err != nil {
		return nil, err
	}
	state.mu.Lock()
	works := e.validAt(now) && !e.AccessToken.Equal(state.rejected)
	due := e.renewable() && e.dueAt(now)
	// A failed renewal is not tried again for retryPause, and nor is the saving of an unsaved token.
	paused := now.Sub(state.tried) < retryPause && (state.failure != nil || !due)
	saveNow := works && !due && !paused && state.unsaved.entry == e
	if saveNow {
		state.tried = now
	}
	state.mu.Unlock()
	if saveNow {
		o.detach(state, func() { _ = state.flush(context.WithoutCancel(ctx)) }) // OAuth.Wait reports a lasting failure
	}
	switch {
	case !works:
		return o.renew(ctx, s, account, state, e, now)
	case !due || paused:
		return e, nil
	}
	waiting, cancel := context.WithTimeout(ctx, min(earlyWait, e.Expiry.Sub(now)))
	defer cancel()
	renewed, err := o.renew(waiting, s, account, state, e, now)
	switch {
	case err == nil || errors.Is(err, fault.NotEnabled): // it is renewed, or a logout came first
		return renewed, err
	case ctx.Err() != nil:
		return nil, fault.Interrupted(ctx)
	case !e.validAt(time.Now()):
		return o.renew(ctx, s, account, state, e, now)
	case waiting.Err() != nil:
		state.mu.Lock()
		state.failure, state.tried = errSlow, time.Now()
		state.mu.Unlock()
	}
	return e, nil
}

// errSlow pauses early renewals, and is never reported.
var errSlow = errors.New("the renewal is slow")

// renew replaces the token in seen, an entry that the caller read at readAt. It holds
// the store's lock while it reads the entry again, asks the issuer and saves the answer.
func (o *OAuth) renew(ctx context.Context, s Server, account Account, state *loginState, seen *entry, readAt time.Time) (*entry, error) {
	if ctx.Err() != nil {
		return nil, interrupted(ctx, errRefreshing)
	}
	old, unlock, err := state.lockUnmarked(ctx)
	if err != nil {
		return nil, err
	}
	e, err := state.usable(s, old.entry)
	done := false
	if err == nil {
		done, err = state.skipRenewal(s, e, seen, readAt)
	}
	if done || err != nil {
		unlock()
		return e, err
	}

	return o.obtain(ctx, state, unlock, errRefreshing, func(ctx context.Context) (renewed *entry, failure error) {
		renewed, failure = o.replace(ctx, s, account, state, old, e)
		state.mu.Lock()
		defer state.mu.Unlock()
		state.failure, state.tried = failure, time.Now()
		if failure == nil {
			state.rejected = Secret{} // the issuer may have given the same token again
		}
		return renewed, failure
	})
}

// replace gets a new token for e, and saves it. old is what is stored. The key must be locked.
func (o *OAuth) replace(ctx context.Context, s Server, account Account, state *loginState, old storedEntry, e *entry) (renewed *entry, err error) {
	marks := state.mayLoseLocks() && !s.unattended()
	if marks {
		old, err = o.mark(ctx, state, e)
		if err != nil {
			return nil, err
		}
	}
	if s.unattended() {
		renewed, err = o.grant(ctx, s, account, e, old.entry)
	} else {
		renewed, err = o.refresh(ctx, s, state, e.unmarked())
	}
	next := renewed
	if next == nil && marks {
		next = e.unmarked()
	}
	if next != nil && state.save(ctx, next) != nil {
		o.keep(ctx, state, old, next) // it may be the only copy of a rotated token
	}
	return renewed, err
}

// obtain runs request, which gets tokens and saves them, and then calls unlock. The request
// goes on if ctx ends first. The error is then interrupted(ctx, onTimeout).
func (o *OAuth) obtain(ctx context.Context, state *loginState, unlock func(), onTimeout error, request func(context.Context) (*entry, error)) (*entry, error) {
	var e *entry
	var err error
	finished := o.detach(state, func() {
		defer unlock()
		ctx, cancel := awake.WithTimeout(context.WithoutCancel(ctx), renewTimeout,
			fault.New(fault.Timeout, "no new token within %s", renewTimeout).WithHint("check the network, and try again"))
		defer cancel()
		e, err = request(ctx)
	})
	select {
	case <-finished:
		return e, err
	case <-ctx.Done():
		return nil, interrupted(ctx, onTimeout)
	}
}

// interrupted returns why ctx has ended. For a timeout it returns onTimeout, unless that
// is nil, since the timeout's own message blames the server.
func interrupted(ctx context.Context, onTimeout error) error {
	if cause := fault.Interrupted(ctx); cause.Kind != fault.Timeout || onTimeout == nil {
		return cause
	}
	return onTimeout
}

// skipRenewal reports whether the issuer need not be asked. e was read under the lock.
func (state *loginState) skipRenewal(s Server, e, seen *entry, readAt time.Time) (bool, error) {
	state.mu.Lock()
	defer state.mu.Unlock()
	works := e.validAt(time.Now()) && !e.AccessToken.Equal(state.rejected)
	replaced := !e.AccessToken.Equal(seen.AccessToken.Secret) || !e.Expiry.Equal(seen.Expiry)
	switch {
	case works && (replaced || !e.renewable() || !e.dueAt(time.Now())):
		return true, nil
	case state.failure != nil && !errors.Is(state.failure, errSlow) && state.tried.After(readAt):
		return true, state.failure // calls that waited for a failed renewal share its error
	case !e.renewable():
		state.rejected = Secret{} // so the next call tries it again: there is no other token
		return true, loginAgain(s, fault.New(fault.Authorization, "the server rejected the token, and there is no refresh token"))
	}
	return false, nil
}

// refresh returns the entry to save, or nil. An error may come with an entry.
func (o *OAuth) refresh(ctx context.Context, s Server, state *loginState, e *entry) (*entry, error) {
	agent, err := o.agent(s, e)
	if err != nil {
		return nil, err
	}
	next, asked := *e, time.Now()
	tokens, err := agent.Refresh(ctx, e.party(s), e.RefreshToken.hidden)
	switch {
	case err == nil:
		next.setTokens(tokens, asked)
		return &next, nil
	case !tokens.Refresh.IsZero(): // the answer was unusable, but it has replaced the refresh token
		next.setRenewal(tokens)
		return &next, refreshFailed(s, e, err)
	case errors.Is(err, oauth.InvalidGrant): // only this answer proves that the refresh token is dead
		next.RefreshToken = stored{}
		state.mu.Lock()
		if !e.validAt(asked) || e.AccessToken.Equal(state.rejected) {
			next.AccessToken = stored{}
		}
		state.mu.Unlock()
		return &next, loginAgain(s, fault.From(err, fault.Authorization))
	}
	return nil, refreshFailed(s, e, err)
}

// refreshFailed makes the fix of err end in a new login. Some issuers report a dead refresh token
// exactly as they report an outage, so even an outage's fix does.
func refreshFailed(s Server, e *entry, err error) error {
	failed := fault.From(err, fault.Transport)
	_, refused := errors.AsType[oauth.Code](err)
	lead := "if that does not help, "
	switch {
	case failed.Kind == fault.Config:
		return err
	case errors.Is(err, oauth.InvalidClient) && e.ClientSource == clientConfigured: // a new login would use the same client
		lead = "if those are right, "
	case refused && failed.Kind == fault.Authorization:
		return loginAgain(s, failed)
	}
	return failed.WithFix(fault.Fix{Advice: failed.Fix.Advice, Command: fault.Command{Lead: lead, Verb: "login", Name: s.Name}})
}

func configuredClient(s Server, id string, found *oauth.Discovery) oauth.Client {
	client := oauth.Client{ID: id, Secret: s.ClientSecret.hidden, Key: s.PrivateKey.hidden, KeyID: s.KeyID}
	client.Method = client.MethodAmong(found.Issuer.AuthMethods)
	return client
}
