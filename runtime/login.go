package runtime

import (
	"context"
	"net/url"

	"github.com/mcprt/mcprt/auth"
)

// Login takes the user through the named server's OAuth consent, and returns nil
// only once the token is stored, for the account of [Runtime.As] if there is one.
// Every runtime on the same store then uses it, from its next call. options may be
// nil. A call never starts a login.
//
// The browser must be on this machine. A web service uses [Runtime.BeginLogin].
func (r *Runtime) Login(ctx context.Context, server string, options *auth.LoginOptions) (auth.Status, error) {
	status, err := r.session.Login(ctx, server, options)
	return status, public(err)
}

// BeginLogin starts a login for the account of [Runtime.As], and returns the address to send
// that user's browser to. The issuer sends the browser back to redirectURL, whose handler calls
// [Runtime.FinishLogin] within 15 minutes, on any runtime that has the same Store.
//
// redirectURL is HTTPS, or HTTP on a loopback host. All accounts share one client registration
// for it. Give each server its own query, such as ?server=NAME: FinishLogin checks that query,
// so one server cannot collect a code that the issuer of another has sent.
func (r *Runtime) BeginLogin(ctx context.Context, server, redirectURL string) (address string, err error) {
	address, err = r.session.BeginLogin(ctx, server, redirectURL)
	return address, public(err)
}

// FinishLogin takes the query of the request to the redirect URL, and returns nil only once
// the token is stored. It returns the server's name whenever it has found the login, even with an error.
//
// Call it for the user who is signed in to your application in that request, and never for an
// account that the query names. The kind is [NotFound] if that account has no such login waiting,
// as after a reload or with another user's link; [Timeout] if the login has expired; and
// [Authorization] if the user or the issuer refused. If the error holds an [*auth.AskAgainError],
// send the browser to its Address.
func (r *Runtime) FinishLogin(ctx context.Context, query url.Values) (server string, status auth.Status, err error) {
	server, status, err = r.session.FinishLogin(ctx, query)
	return server, status, public(err)
}

// LoginStatus describes the account's login, and contacts no server. The error's kind is
// [NotEnabled] if there is no login. A Store that fails gives another kind.
func (r *Runtime) LoginStatus(ctx context.Context, server string) (auth.Status, error) {
	status, err := r.session.LoginStatus(ctx, server)
	return status, public(err)
}

// Logout removes the tokens and the registration that are stored under a name,
// and revokes the tokens if their issuer can. The server need not be configured
// any more. The registration that accounts share for [Runtime.BeginLogin] stays.
func (r *Runtime) Logout(ctx context.Context, server string) (auth.LogoutResult, error) {
	result, err := r.session.Logout(ctx, server)
	return result, public(err)
}
