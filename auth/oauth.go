package auth

import (
	"cmp"
	"context"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/oauth"
	"github.com/mcprt/mcprt/internal/secret"
	"github.com/mcprt/mcprt/internal/secret/credential"
)

// OAuth is the [Provider] for servers that follow the MCP authorization specification. One OAuth
// serves any number of servers and accounts, from any number of goroutines. The zero OAuth is ready
// to use; it must not be changed or copied afterwards. Call [OAuth.Wait] before the process exits.
type OAuth struct {
	// Store keeps the logins. By default they last as long as this value.
	Store Store
	// Transport makes every request. The default is [http.DefaultTransport].
	Transport http.RoundTripper

	memory memoryStore
	states stateTable

	renewals sync.Map // the set of running renewals, each a channel that is closed at its end
}

// Token returns the stored token, after refreshing a token that was invalidated or ends within
// a minute. It never starts a login. If there is no login, the error's kind is not_enabled.
func (o *OAuth) Token(ctx context.Context, server Server, account Account) (Token, error) {
	state := o.state(server, account)
	defer state.release()
	e, err := o.current(ctx, server, account, state)
	if err != nil {
		return Token{}, report(server, err)
	}
	return e.token(server, &state.nonce), nil
}

// Invalidate makes the next call of Token replace token, if nothing else has.
func (o *OAuth) Invalidate(ctx context.Context, server Server, account Account, token Token) error {
	state := o.state(server, account)
	defer state.release()
	e, err := state.load(ctx)
	if e != nil && e.AccessToken.Equal(token.Value) {
		state.mu.Lock()
		state.rejected = token.Value
		state.mu.Unlock()
	}
	return report(server, err)
}

// Status describes the server's credentials, without using the network. An expired
// token that can be refreshed counts. If there are none, the error's kind is
// not_enabled.
func (o *OAuth) Status(ctx context.Context, server Server, account Account) (Status, error) {
	status, _, err := o.Peek(ctx, server, account)
	return status, err
}

// Peek is [OAuth.Status], and from the same read of the Store also returns the token that
// [OAuth.Token] would. The token is zero if Token would first refresh or save it.
func (o *OAuth) Peek(ctx context.Context, server Server, account Account) (Status, Token, error) {
	state := o.state(server, account)
	defer state.release()
	e, err := state.load(ctx)
	if err == nil {
		e, err = state.usable(server, e)
	}
	if err != nil {
		return Status{}, Token{}, report(server, err)
	}
	state.mu.Lock()
	defer state.mu.Unlock()
	now := time.Now()
	if !e.validAt(now) || e.dueAt(now) && e.renewable() || e.AccessToken.Equal(state.rejected) || state.unsaved.entry == e {
		return e.status(), Token{}, nil
	}
	return e.status(), e.token(server, &state.nonce), nil
}

// StepUp takes the header of an HTTP 403 response. If the header asks for more scopes,
// StepUp records them for the next login, and returns the error to report. For any
// other 403 it returns nil.
func (o *OAuth) StepUp(ctx context.Context, server Server, account Account, header http.Header) error {
	challenge := oauth.ParseChallenge(header)
	if challenge.Error != "insufficient_scope" {
		return nil
	}
	var needed []string
	isNew := false
	state := o.state(server, account)
	defer state.release()
	err := state.update(ctx, func(e *entry) bool {
		if e.mismatch(server) != "" {
			return false
		}
		needed = oauth.WithoutSecrets(challenge.Scopes, unwrap(e.secrets(server)))
		isNew = len(oauth.Union(e.RequestedScopes, needed)) > len(e.RequestedScopes)
		known := len(e.StepUpScopes)
		e.StepUpScopes = oauth.Union(e.StepUpScopes, needed)
		return !e.ClientCredentials && len(e.StepUpScopes) > known
	})
	if err != nil {
		return report(server, err)
	}
	failed := fault.New(fault.Authorization, "the token lacks a scope that this needs: %s", fault.Excerpt(strings.Join(needed, " "), 300))
	switch {
	case len(needed) == 0:
		failed = fault.New(fault.Authorization, "the token lacks a scope that this needs, and the server does not say which").
			WithCommand("set scopes in the server's entry, and ", "login", server.Name)
	case server.unattended():
		failed = failed.WithHint("allow it for the client at the issuer, and add it to scopes in the server's entry")
	case isNew:
		failed = failed.WithCommand("to grant it, ", "login", server.Name)
	default:
		failed = failed.WithCommand("the last login asked for it; check that the account may have it, then ", "login", server.Name)
	}
	return report(server, failed)
}

// Wait returns when the refreshes and logins under way have been saved, or ctx ends.
// A refresh goes on after its caller has given up, because the issuer may already
// have spent the old refresh token: to exit before it is saved loses the login.
// If an application's Store refuses such a token, it is saved again for up to 5 minutes,
// and Wait waits for that. Wait then tries once more, and reports if it cannot save.
// It may be called at any time, and more than once.
func (o *OAuth) Wait(ctx context.Context) error {
	for done := range o.renewals.Range {
		select {
		case <-done.(chan struct{}):
		case <-ctx.Done():
			return fault.In(fault.Interrupted(ctx), "a refresh has not been saved yet").WithHint("if the server then rejects the login, log in again")
		}
	}
	var failed error
	for _, state := range o.states.all() {
		if err := state.flush(ctx); err != nil {
			failed = fault.Wrap(err, fault.Transport, "a refreshed login could not be saved")
		}
	}
	return failed
}

// detach runs work in a goroutine that Wait waits for. The caller must hold state.
func (o *OAuth) detach(state *loginState, work func()) <-chan struct{} {
	state.users.Add(1)
	done := make(chan struct{})
	o.renewals.Store(done, true)
	go func() {
		work()
		state.release()
		o.renewals.Delete(done)
		close(done)
	}()
	return done
}

// state returns the state of the account's login, which the caller must release.
func (o *OAuth) state(s Server, account Account) *loginState {
	return o.states.hold(o.store(), storeKey(s, account), s.Name)
}

func (o *OAuth) store() Store { return cmp.Or[Store](o.Store, &o.memory) }

// agent returns an agent for s that knows the secrets of e, which may be nil.
func (o *OAuth) agent(s Server, e *entry) (*oauth.Agent, error) {
	address, ok := oauth.ParseAddress(s.URL)
	if !ok {
		return nil, fault.New(fault.Config, "OAuth needs the server's HTTP address").WithHint("set its url, such as https://mcp.example.com/mcp")
	}
	if err := oauth.CheckParams(s.LoginParams); err != nil {
		return nil, fault.Wrap(err, fault.Config, "login_params")
	}
	transport := cmp.Or(s.Transport, o.Transport, http.DefaultTransport)
	agent := &oauth.Agent{
		Transport: transport, Server: address, Header: map[string]secret.Text{}, Pin: s.Issuer, NoResource: s.NoResource, Secrets: unwrap(e.secrets(s)),
		AuthorizationURL: s.AuthorizationURL, TokenURL: s.TokenURL, REST: s.REST,
	}
	if keyed, ok := oauth.ParseAddress(s.KeyedURL.Reveal()); ok && oauth.SameOrigin(keyed, address) {
		agent.Keyed = s.KeyedURL.hidden
		agent.Secrets = append(agent.Secrets, agent.KeyPart())
	}
	for name, value := range s.Header {
		agent.Header[name] = value.hidden
		for _, match := range (credential.Finder{}).Value(name, value.Reveal()) {
			agent.Secrets = append(agent.Secrets, secret.New(match.Secret))
		}
	}
	return agent, nil
}

// usable returns e if it gives s a token, now or after a renewal. If s needs no
// login and has no token yet, it returns an entry that stands for its credentials.
func (state *loginState) usable(s Server, e *entry) (*entry, error) {
	problem := e.mismatch(s)
	if s.unattended() {
		if s.Assertion == nil && (s.ClientID == "" || s.ClientSecret.IsZero() && s.PrivateKey.IsZero()) {
			return nil, fault.New(fault.NotEnabled, "no client credentials").
				WithHint("set client_id in the server's entry, and client_secret or private_key_file")
		}
		if identity := grantIdentity(state.key, s); problem != "" || e.Identity != identity {
			return &entry{Identity: identity, ClientCredentials: true}, nil
		}
		return e, nil
	}
	if problem == "" && !e.renewable() && !e.validAt(time.Now()) {
		problem = "the login has expired"
	}
	if problem != "" {
		return nil, loginAgain(s, fault.New(fault.NotEnabled, "%s", problem))
	}
	return e, nil
}

func loginAgain(s Server, err *fault.Error) error {
	return err.WithCommand("", "login", s.Name)
}
