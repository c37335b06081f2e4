package auth

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/oauth"
	"github.com/mcprt/mcprt/internal/oauth/awake"
	"github.com/mcprt/mcprt/internal/oauth/browser"
	"github.com/mcprt/mcprt/internal/upstream/network"
)

// LoginOptions say how a login reaches the user.
type LoginOptions struct {
	// Visit sends the user to the issuer's page. The default is [OpenBrowser]. In a remote
	// shell, give a function that only prints the address. It runs in a goroutine of its own,
	// and may block until ctx ends, which is when Login returns. An error ends the login.
	// Visit is called again if the issuer refuses a part of the request that mcprt can do without.
	Visit func(ctx context.Context, address string) error
	// Paste, if set, is read for a line with the address that the browser was redirected
	// to, in case that browser cannot reach this machine. The login goes on if Paste ends.
	// A read may still be waiting when Login returns.
	Paste io.Reader
	// Port is the loopback port for the redirect. It overrides the port of [Server.RedirectURL].
	Port int
	// Timeout bounds the whole login, less any time for which the process is
	// suspended. The default is 5 minutes.
	Timeout time.Duration
}

// OpenBrowser shows an HTTP address in the program that $BROWSER names, or else in
// the system's browser. It returns when that program or ctx ends.
func OpenBrowser(ctx context.Context, address string) error { return browser.Open(ctx, address) }

// Login asks the user for consent, and returns nil only once the token is stored.
// Until then an earlier login goes on working. With [Server.ClientCredentials] or
// [Server.Assertion] it asks nobody, and only gets a new token. options may be nil.
//
// Once the user's answer has gone to the issuer, the login is stored even if ctx
// ends first. [OAuth.Wait] waits for that.
func (o *OAuth) Login(ctx context.Context, server Server, account Account, options *LoginOptions) (Status, error) {
	l := &loopbackLogin{login: o.newLogin(server, account)}
	defer l.state.release()
	if options != nil {
		l.LoginOptions = *options
	}
	timeout := cmp.Or(l.Timeout, 5*time.Minute)
	ctx, cancel := awake.WithTimeout(ctx, timeout, fault.New(fault.Timeout, "the login was not finished within %s", timeout).
		WithFix(fault.Fix{
			Advice:  "if the issuer's page refused the resource or the redirect, set resource = false or redirect_url in the server's entry",
			Command: fault.Command{Verb: "login", Name: server.Name, Rest: " (with --no-browser if the browser is on another machine)"},
		}))
	defer cancel()
	e, err := l.run(ctx)
	for l.callback != nil && l.askForLess(err) {
		l.callback.Finish(http.StatusOK, "The issuer refused a part of the request, so mcprt is asking again without it. You can close this page.")
		l.callback = nil
		e, err = l.run(ctx)
	}
	if l.callback != nil && err == nil {
		l.callback.Finish(http.StatusOK, "mcprt is logged in to "+server.Name+". You can close this page.")
	} else if l.callback != nil {
		l.callback.Finish(http.StatusBadRequest, "mcprt could not log in to "+server.Name+": "+err.Error())
	}
	if err != nil {
		return Status{}, report(server, err)
	}
	return e.status(), nil
}

// A loopbackLogin is one run of Login. It keeps its request in memory, and its client with the account's tokens.
type loopbackLogin struct {
	*login
	LoginOptions
	callback *browser.Callback
}

func (l *loopbackLogin) run(ctx context.Context) (*entry, error) {
	if err := l.loadOld(ctx); err != nil {
		return nil, err
	}
	if !l.server.unattended() {
		return l.consent(ctx)
	}
	e, err := l.state.usable(l.server, l.old)
	if err != nil {
		return nil, err
	}
	return l.finish(ctx, func(ctx context.Context) (*entry, error) { return l.provider.grant(ctx, l.server, l.account, e, l.old) })
}

func (l *loopbackLogin) consent(ctx context.Context) (*entry, error) {
	redirect, err := l.redirect()
	if err != nil {
		return nil, err
	}
	if err := l.discover(ctx); err != nil {
		return nil, err
	}
	client, source, err := l.client(ctx, redirect)
	if err != nil {
		return nil, err
	}
	e, request, err := l.ask(ctx, client, source, l.callback.URL)
	if err != nil {
		return nil, err
	}
	answer, err := l.await(ctx, request)
	if err != nil {
		return nil, err
	}
	return l.redeem(ctx, e, request, answer)
}

func (l *loopbackLogin) redirect() (*url.URL, error) {
	u, err := url.Parse(cmp.Or(l.server.RedirectURL, "http://127.0.0.1/callback"))
	if err != nil || u.Scheme != "http" || !network.IsLoopback(u.Hostname()) || u.User != nil || u.Fragment != "" {
		return nil, fault.New(fault.Config, "redirect_url is not a plain HTTP address on this machine").
			WithHint("write it like http://127.0.0.1:8976/callback")
	}
	if l.Port < 0 || l.Port > 65535 {
		return nil, fault.New(fault.Usage, "%d is not a port", l.Port).WithHint("give one from 1 to 65535")
	}
	if l.Port != 0 {
		u.Host = net.JoinHostPort(u.Hostname(), strconv.Itoa(l.Port))
	}
	return u, nil
}

// client starts the callback, and finds a client that may redirect to it.
func (l *loopbackLogin) client(ctx context.Context, redirect *url.URL) (client oauth.Client, source string, err error) {
	s := l.server
	if l.registers() && l.reusable() {
		l.listenAsBefore(*redirect)
	}
	reuse := l.callback != nil
	if !reuse {
		l.callback, err = browser.Listen(redirect)
		if err != nil {
			return client, "", err
		}
	}
	switch {
	case !l.registers():
		return l.namedClient()
	case reuse && !l.agent.Forgotten(ctx, l.old.party(s)):
		// Some issuers tell only the user that they have forgotten a client. The user may then
		// kill this process, so the client is marked as doubtful first.
		return l.old.party(s).Client, clientRegistered, l.state.update(ctx, func(e *entry) bool {
			e.ClientInDoubt = true
			return e.ClientID == l.old.ClientID
		})
	}
	client, err = l.agent.Register(ctx, &l.found.Issuer, l.callback.URL, l.scopes)
	if errors.Is(err, oauth.InvalidRedirect) && s.RedirectURL == "" { // some issuers know loopback only by its name
		l.callback.URL = strings.Replace(l.callback.URL, "127.0.0.1", "localhost", 1)
		client, err = l.agent.Register(ctx, &l.found.Issuer, l.callback.URL, l.scopes)
	}
	return client, clientRegistered, err
}

// reusable reports whether the stored registration should serve again.
func (l *loopbackLogin) reusable() bool {
	e := l.old
	return e.isAt(l.server, l.found) && e.TokenEndpoint == l.found.Issuer.TokenEndpoint &&
		e.ClientSource == clientRegistered && !e.ClientInDoubt &&
		(e.ClientSecretExpiry.IsZero() || time.Until(e.ClientSecretExpiry) > 24*time.Hour) &&
		e.allows(l.scopes)
}

// listenAsBefore starts the callback at the registered address, if the address is free
// and agrees with wanted. Not every issuer lets a loopback port vary.
func (l *loopbackLogin) listenAsBefore(wanted url.URL) {
	before, err := url.Parse(l.old.RedirectURI)
	if err != nil {
		return
	}
	host := wanted.Hostname()
	if l.server.RedirectURL == "" && before.Hostname() == "localhost" {
		host = "localhost"
	}
	wanted.Host = net.JoinHostPort(host, cmp.Or(wanted.Port(), before.Port()))
	if wanted.String() == l.old.RedirectURI {
		l.callback, _ = browser.Listen(&wanted)
	}
}

// await shows the issuer's page, and returns the query of the redirect that follows.
func (l *loopbackLogin) await(ctx context.Context, request oauth.Authorization) (url.Values, error) {
	l.callback.Expect(request.State)
	visit := l.Visit
	if visit == nil {
		visit = OpenBrowser
	}
	failed := make(chan error, 2)
	go func() {
		if err := visit(ctx, request.URL); err != nil {
			if _, known := errors.AsType[*fault.Error](err); !known {
				err = fault.New(fault.Authorization, "the login's page could not be shown: %w", err).WithHint("log in again")
			}
			failed <- err
		}
	}()
	if l.Paste != nil {
		go func() {
			for lines := bufio.NewScanner(l.Paste); lines.Scan(); {
				if strings.TrimSpace(lines.Text()) == "" {
					continue
				}
				if err := l.callback.Paste(lines.Text()); err != nil {
					failed <- err
				}
				return
			}
		}()
	}
	select {
	case answer := <-l.callback.Answers:
		return answer, nil
	case err := <-failed:
		if ctx.Err() == nil {
			return nil, err
		}
	case <-ctx.Done():
	}
	return nil, fault.Interrupted(ctx)
}
