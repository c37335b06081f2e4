package auth

import (
	"context"
	"errors"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/oauth"
	"github.com/mcprt/mcprt/internal/upstream/network"
)

// An AskAgainError is in the error of [OAuth.FinishLogin] if the issuer refused a part of the request
// that mcprt can do without. A new login without that part has then begun. It happens at most twice in a row.
type AskAgainError struct {
	// Address is where to send the user's browser.
	Address string
}

func (*AskAgainError) Error() string {
	return "the issuer refused a part of the request, so the user must be asked again without it"
}

// BeginLogin returns the address at which the account's user can consent. The issuer then sends the
// browser to redirectURL, whose handler calls [OAuth.FinishLogin] in any process that has the same Store.
// A login waits for 15 minutes, and an account's seventeenth waiting login ends its oldest.
//
// redirectURL is HTTPS, or HTTP on a loopback host. Unless the server names a client, all accounts
// share one registration for that URL. [OAuth.Status] tells whether an account has a login.
func (o *OAuth) BeginLogin(ctx context.Context, server Server, account Account, redirectURL string) (address string, err error) {
	u, ok := oauth.ParseAddress(redirectURL)
	switch {
	case !ok || u.Scheme != "https" && !network.IsLoopback(u.Hostname()) || strings.Contains(redirectURL, "#"):
		err = fault.New(fault.Usage, "the redirect URL is neither HTTPS nor HTTP on this machine, or has a user or a fragment").
			WithHint("write it like https://app.example.com/callback")
	case slices.ContainsFunc([]string{"state", "code", "iss", "error"}, u.Query().Has):
		err = fault.New(fault.Usage, "the redirect URL has a parameter that is the issuer's to set").WithHint("remove state, code, iss and error from its query")
	case server.unattended():
		err = fault.New(fault.Usage, "its tokens need no login").WithHint("call it as it is")
	default:
		l := o.newLogin(server, account)
		defer l.state.release()
		address, err = l.begin(ctx, redirectURL)
	}
	return address, report(server, err)
}

func (l *login) begin(ctx context.Context, redirect string) (address string, err error) {
	if err := l.loadOld(ctx); err != nil {
		return "", err
	}
	if err := l.discover(ctx); err != nil {
		return "", err
	}
	var client oauth.Client
	source := clientRegistered
	if l.registers() {
		client, err = l.sharedClient(ctx, redirect)
	} else {
		client, source, err = l.namedClient()
	}
	if err != nil {
		return "", explainRedirect(err, redirect)
	}
	e, request, err := l.ask(ctx, client, source, redirect)
	if err != nil {
		return "", err
	}
	err = l.provider.pending(l.account).add(ctx, pendingLogin{
		StateDigest: digest(request.State), Server: l.server.Name, Expiry: time.Now().Add(pendingLifetime).UTC(),
		Request: request, Verifier: stored{Secret{request.Verifier}}, Extras: l.extras, Entry: *e,
	})
	if err != nil {
		return "", err
	}
	return request.URL, nil
}

// FinishLogin takes the query of the request to the redirect URL, and returns nil only once the token
// is stored. servers returns a server by its name, as it is configured now. FinishLogin returns that
// name whenever it has found the login, even with an error.
//
// account must be the user who is signed in to the application in that request. Only that account's
// logins are looked at, so a link that one user passes to another connects nobody.
//
// A login is answered once. The error's kind is not_found if the account has no such login waiting,
// timeout if the login has expired, and authorization if the user or the issuer refused. Look for an
// [*AskAgainError] first. As with [OAuth.Login], a code that has gone to the issuer is stored even if ctx ends.
func (o *OAuth) FinishLogin(ctx context.Context, servers func(name string) (Server, error), account Account, query url.Values) (name string, _ Status, _ error) {
	p, err := o.pending(account).find(ctx, query.Get("state"))
	if err != nil {
		return "", Status{}, err
	}
	server, err := servers(p.Server)
	if err != nil {
		return p.Server, Status{}, fault.From(err, fault.Config)
	}
	l := o.newLogin(server, account)
	defer l.state.release()
	e, err := l.resume(ctx, p, query)
	if l.askForLess(err) {
		var address string
		address, err = l.begin(ctx, p.Request.Redirect)
		if err == nil {
			err = fault.New(fault.Authorization, "%w", &AskAgainError{address}).WithProgramHint("send the browser to the Address of the auth.AskAgainError")
		}
	}
	if err != nil {
		return p.Server, Status{}, report(server, explainRedirect(err, p.Request.Redirect))
	}
	return p.Server, e.status(), nil
}

// resume spends the pending login, and stores the tokens that the answer is good for.
func (l *login) resume(ctx context.Context, p pendingLogin, answer url.Values) (_ *entry, err error) {
	e := &p.Entry
	switch {
	case p.expired():
		return nil, fault.New(fault.Timeout, "the login was not finished within %.0f minutes", pendingLifetime.Minutes()).WithHint(beginAgain)
	case e.mismatch(l.server) != "":
		return nil, fault.New(fault.Authorization, "its url, issuer or client has changed since the login began").WithHint(beginAgain)
	case !p.isAnsweredAt(answer):
		return nil, fault.New(fault.Authorization, "the answer came to another redirect URL than the login named").WithHint(beginAgain)
	}
	if err := l.loadOld(ctx); err != nil {
		return nil, err
	}
	if l.old != nil {
		e.unknown = l.old.unknown
	}
	l.agent, err = l.provider.agent(l.server, e)
	if err != nil {
		return nil, err
	}
	if err := l.provider.pending(l.account).spend(ctx, p); err != nil {
		return nil, err
	}
	l.extras, p.Request.Verifier = p.Extras, p.Verifier.hidden
	return l.redeem(ctx, e, p.Request, answer)
}

// explainRedirect replaces the advice to set redirect_url, which only [OAuth.Login] reads.
func explainRedirect(err error, redirect string) error {
	if !errors.Is(err, oauth.InvalidRedirect) {
		return err
	}
	return fault.From(err, fault.Authorization).
		WithHint("register an application with the redirect URL %s at the issuer, and set client_id (and client_secret) in the server's entry", redirect)
}
