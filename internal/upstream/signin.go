package upstream

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"time"
	"unicode"

	"github.com/mcprt/mcprt/auth"
	"github.com/mcprt/mcprt/internal/config"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/oauth"
)

// A tokenError says why a request had no usable token. The server has not
// acted on the request, and a new session would not help.
type tokenError struct {
	cause *fault.Error
	// tooNarrow is true if the token lacks a scope, and may still do for other requests.
	tooNarrow bool
}

func (e *tokenError) Error() string { return e.cause.Message }

// withoutToken wraps an error from a provider, which may be an embedder's.
func withoutToken(e config.Endpoint, err error) *tokenError {
	cause := *fault.From(err, fault.Authorization)
	if _, known := errors.AsType[*fault.Error](err); !known {
		cause = *fault.Withhold(fault.Authorization, "the token provider failed", err)
		cause.Fix.ForProgram = e.Redactor.Text(cause.Fix.ForProgram)
	}
	// Package auth starts some messages with the server's name, which report adds to every message.
	cause.Message = e.Redactor.Text(strings.TrimPrefix(cause.Message, e.Name+": "))
	return &tokenError{cause: &cause}
}

// token returns the token to send. It gives the token to the redactor before the server
// can echo it. from may be nil.
func (c *Client) token(ctx context.Context, from *Caller) (token auth.Token, err error) {
	e := c.endpoint
	if from != nil && c.canReuseToken(from) {
		token = from.Token
	} else {
		token, err = e.Tokens.Token(ctx, e.Server, *c.account.Load())
	}
	if err == nil || ctx.Err() == nil {
		c.lateToken.Store(nil)
	} else if errors.Is(err, fault.Timeout) {
		c.lateToken.Store(withoutToken(e, err).cause)
	}
	switch {
	case err != nil:
		return token, withoutToken(e, err)
	case token.Value.IsZero() || strings.ContainsFunc(token.Value.Reveal(), unicode.IsControl):
		return token, withoutToken(e, fault.New(fault.Authorization, "the provider's token is empty, or holds a line break").
			WithProgramHint("make its Token method return the token alone, or an error"))
	case e.Identity != "" && token.Identity != e.Identity: // the session and the catalogue belong to the earlier login
		return token, withoutToken(e, fault.New(fault.Transport, "the login changed during the call").WithHint("try again"))
	}
	for _, secret := range token.Secrets {
		e.Redactor.Add(secret.Reveal())
	}
	e.Redactor.Add(token.Value.Reveal())
	return token, nil
}

// sendWithToken sends a request with the account's headers, and any provider's token. A server that
// answers 401 has not acted, so the request is sent again: with the DPoP nonce that the server
// asks for, or else once with a new token.
func (t roundTripper) sendWithToken(req *http.Request) (*http.Response, error) {
	e, x, ctx := t.endpoint, t.exchange, req.Context()
	if err := t.addAccountHeader(req); err != nil {
		return nil, err
	} else if e.Tokens == nil {
		return t.sendOnce(req)
	}
	for mayRenew, nonces := req.Method != http.MethodDelete || t.isREST(), 0; ; {
		token, err := t.token(ctx, x.from)
		if err != nil {
			return nil, err
		}
		signed := req.Clone(ctx)
		if err := token.Sign(signed); err != nil {
			return nil, withoutToken(e, err)
		}
		resp, err := t.sendOnce(signed)
		if err != nil {
			return nil, err
		}
		lackedNonce := token.TakeNonce(resp)
		forNonce := lackedNonce && nonces < oauth.MaxNonces
		forToken := !lackedNonce && !x.keepsToken && mayRenew && resp.StatusCode == http.StatusUnauthorized
		forbidden := !x.keepsToken && resp.StatusCode == http.StatusForbidden
		if !forNonce && !forToken && !forbidden {
			return resp, nil
		}
		if t.mayAct(req) {
			x.setSent(false)
		}
		if forbidden {
			return t.forbidden(ctx, resp)
		}

		_ = resp.Body.Close()
		if forNonce {
			nonces++
		} else {
			t.log.Debug("the token was rejected; trying once with a new one")
			mayRenew, err = false, e.Tokens.Invalidate(ctx, e.Server, *t.account.Load(), token)
			t.tokenRejected.Store(new(time.Now()))
		}
		if err == nil && req.GetBody != nil {
			req.Body, err = req.GetBody()
		}
		if err != nil {
			return nil, withoutToken(e, err)
		}
	}
}

// forbidden has a login remember the scopes that a 403 asks for, if it asks for any.
func (t roundTripper) forbidden(ctx context.Context, resp *http.Response) (*http.Response, error) {
	if logins, ok := t.endpoint.Tokens.(*auth.OAuth); ok {
		if err := logins.StepUp(ctx, t.endpoint.Server, *t.account.Load(), resp.Header); err != nil {
			_ = resp.Body.Close()
			return nil, &tokenError{withoutToken(t.endpoint, err).cause, true}
		}
	}
	return resp, nil
}

// lacksToken reports whether no request can be sent at all.
func lacksToken(err error) bool {
	token, ok := errors.AsType[*tokenError](err)
	return ok && !token.tooNarrow
}

// unauthorized reports whether err is about the credentials, not the request.
func unauthorized(err error) bool {
	status, ok := errors.AsType[*statusError](err)
	_, noToken := errors.AsType[*tokenError](err)
	return noToken || ok && status.code == http.StatusUnauthorized
}

// rejected explains a 401, and names the remedy that fits the way of signing in.
func rejected(e config.Endpoint, says string, header http.Header) *fault.Error {
	needs := fault.New(fault.NotEnabled, "the server needs credentials (%s)", says)
	failed := fault.New(fault.Authorization, "the server rejected the credentials (%s)", says)
	switch {
	case e.Credentials != "" && !e.NeedsLogin:
		return failed.WithHint("%s", e.RejectionAdvice())
	case e.Server.ClientCredentials:
		return failed.WithHint("check that the issuer lets the client use this server, and with which scopes; %s", oauth.AudienceHint)
	case e.Tokens != nil && e.MayLogIn:
		return failed.WithFix(fault.Fix{Advice: "if the login is new, " + oauth.AudienceHint, Command: fault.Command{Verb: "login", Name: e.Name}})
	case e.Tokens != nil:
		return failed.WithCommand("", "login", e.Name)
	case e.MayLogIn && strings.Contains(header.Get("WWW-Authenticate"), "resource_metadata"):
		return needs.WithCommand("", "login", e.Name)
	case e.MayLogIn:
		return needs.WithFix(orLogin(e))
	}
	return needs.WithFix(e.Remedy)
}

// orLogin returns the endpoint's remedy, with a login as the other way.
func orLogin(e config.Endpoint) fault.Fix {
	fix := e.Remedy
	fix.Command = fault.Command{Lead: "or, if it offers OAuth, ", Verb: "login", Name: e.Name}
	return fix
}
