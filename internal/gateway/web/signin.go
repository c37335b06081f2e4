package web

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"golang.org/x/oauth2"

	"github.com/mcprt/mcprt/internal/fault"
)

// This file signs a person in at the company's issuer. The state, the nonce and the PKCE verifier
// all come from one secret in a cookie, so they are bound to the browser, and nothing is stored.

const (
	attemptCookie   = "mcprt-signin"
	attemptLifetime = 15 * time.Minute
	issuerTimeout   = 30 * time.Second
	maxReturnSize   = 600 // bytes, which fit in a cookie even if each is escaped
)

func (v *visit) askToSignIn() error {
	if v.r.Method == http.MethodPost {
		return v.show(http.StatusForbidden, "signin", "Your sign-in has ended", "/")
	}
	back := *v.r.URL
	if back.Query().Has("done") {
		back.RawQuery = ""
	}
	return v.show(http.StatusOK, "signin", "Sign in", back.RequestURI())
}

// localPath returns text if it is a path on this gateway, and otherwise the home page.
func localPath(text string) string {
	if _, err := url.ParseRequestURI(text); err != nil || len(text) > maxReturnSize || !strings.HasPrefix(text, "/") || strings.HasPrefix(text, "//") || strings.Contains(text, `\`) {
		return "/"
	}
	return text
}

func (v *visit) issuerClient() (*oauth2.Config, error) {
	id, secret, err := v.settings.OIDC.Client(v.LookupEnv)
	if err != nil {
		return nil, err
	} else if id == "" {
		return nil, fault.New(fault.Usage, "no one can sign in until the gateway's operator sets client_id under [gateway.oidc]")
	}
	endpoints, err := v.Callers.Endpoints(v.r.Context())
	if err != nil {
		return nil, err
	} else if endpoints.Authorization == "" || endpoints.Token == "" {
		return nil, fault.New(fault.Config, "the issuer's metadata has no authorization_endpoint or no token_endpoint")
	}
	scopes := append([]string{"openid"}, v.settings.OIDC.Scopes...)
	for _, scope := range []string{"email", "profile", "groups"} {
		if slices.Contains(endpoints.Scopes, scope) {
			scopes = append(scopes, scope)
		}
	}
	style := oauth2.AuthStyleInHeader
	if methods := endpoints.AuthMethods; secret.Reveal() == "" || slices.Contains(methods, "client_secret_post") && !slices.Contains(methods, "client_secret_basic") {
		style = oauth2.AuthStyleInParams
	}
	return &oauth2.Config{
		ClientID: id, ClientSecret: secret.Reveal(), RedirectURL: v.settings.PublicURL + "/signin/callback", Scopes: slices.Compact(slices.Sorted(slices.Values(scopes))),
		Endpoint: oauth2.Endpoint{AuthURL: endpoints.Authorization, TokenURL: endpoints.Token, AuthStyle: style},
	}, nil
}

func (v *visit) beginSignIn() error {
	client, err := v.issuerClient()
	if err != nil {
		return err
	}
	secret := rand.Text()
	v.setCookie(attemptCookie, secret+"."+url.QueryEscape(localPath(v.r.PostFormValue("next"))), attemptLifetime)
	return v.leave(client.AuthCodeURL(derive("state", secret),
		oauth2.S256ChallengeOption(derive("verifier", secret)), oauth2.SetAuthURLParam("nonce", derive("nonce", secret))))
}

func (v *visit) finishSignIn() error {
	const title = "You were not signed in"
	secret, escaped, _ := strings.Cut(v.cookie(attemptCookie), ".")
	answer := v.r.URL.Query()
	if secret == "" || !equal(answer.Get("state"), derive("state", secret)) {
		return v.problem(http.StatusBadRequest, title, "This sign-in has expired, or began in another browser or tab. Start again.")
	}
	v.removeCookie(attemptCookie)
	switch {
	case answer.Has("iss") && answer.Get("iss") != v.settings.OIDC.Issuer:
		return v.problem(http.StatusBadRequest, title, "The answer came from another issuer.")
	case answer.Has("error"):
		return v.problem(http.StatusForbidden, title, "The issuer said: "+fault.Excerpt(cmp.Or(answer.Get("error_description"), answer.Get("error")), 300))
	}
	idToken, err := v.redeem(answer.Get("code"), derive("verifier", secret))
	if err != nil {
		return err
	}
	caller, err := v.Callers.SignIn(v.r.Context(), idToken, derive("nonce", secret))
	if err == nil {
		err = v.remember(caller.ID)
	}
	if err != nil {
		return err
	}
	next, _ := url.QueryUnescape(escaped) // a damaged path leads home
	return v.redirect(localPath(next))
}

// redeem returns the ID token for a code. The issuer's other tokens are dropped.
func (v *visit) redeem(code, verifier string) (string, error) {
	client, err := v.issuerClient()
	if err != nil {
		return "", err
	}
	ctx := context.WithValue(v.r.Context(), oauth2.HTTPClient, &http.Client{
		Transport: v.Transport, Timeout: issuerTimeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }, // the request has the client's secret
	})
	token, err := client.Exchange(ctx, code, oauth2.VerifierOption(verifier))
	switch refusal, refused := errors.AsType[*oauth2.RetrieveError](err); {
	case refused && refusal.ErrorCode == "invalid_grant":
		return "", fault.New(fault.Authorization, "the issuer did not accept this sign-in, which may have expired; start again")
	case refused: // its body may repeat the request
		return "", fault.New(fault.Config, "the issuer answered a sign-in with status %d and the error %q", refusal.Response.StatusCode, fault.Excerpt(refusal.ErrorCode, 40)).
			WithHint("check client_id and client_secret under [gateway.oidc]")
	case err != nil:
		return "", fault.Wrap(err, fault.Transport, "cannot reach the issuer")
	}
	idToken, _ := token.Extra("id_token").(string)
	if idToken == "" {
		return "", fault.New(fault.Config, "the issuer gave no ID token").WithHint("let the gateway's client have the scope openid")
	}
	return idToken, nil
}
