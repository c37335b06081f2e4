package oauth

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/secret"
)

// A Code is an issuer's reason for a refusal. Errors wrap it, for errors.Is.
type Code string

// The codes that change what happens next.
const (
	InvalidClient   Code = "invalid_client"
	InvalidGrant    Code = "invalid_grant"
	InvalidScope    Code = "invalid_scope"
	invalidMetadata Code = "invalid_client_metadata"
	invalidRedirect Code = "invalid_redirect_uri"
)

func (c Code) Error() string { return string(c) }

// A Party is a client at an issuer, asking for tokens for one resource.
type Party struct {
	Client
	Issuer, TokenEndpoint, Resource string
}

// Tokens are a token endpoint's answer.
type Tokens struct {
	Access, Refresh secret.Text
	Lifetime        time.Duration // or 0 if the issuer did not say
	Scopes          []string      // or nil if the issuer granted what was asked for
}

// Refresh redeems a refresh token. Even with an error it may return a new
// refresh token, which has then replaced the old one.
func (a *Agent) Refresh(ctx context.Context, p Party, token secret.Text) (Tokens, error) {
	a.Secrets = append(a.Secrets, token)
	return a.tokens(ctx, p, "to refresh the login", url.Values{"grant_type": {"refresh_token"}, "refresh_token": {token.Reveal()}})
}

// ClientCredentials gets a token for the client itself.
func (a *Agent) ClientCredentials(ctx context.Context, p Party, scopes []string) (Tokens, error) {
	form := url.Values{"grant_type": {"client_credentials"}}
	if len(scopes) > 0 {
		form.Set("scope", strings.Join(scopes, " "))
	}
	return a.tokens(ctx, p, "the client credentials", form)
}

// Forgotten reports whether the issuer no longer knows the client. The
// authorization endpoint would tell only the user, on a page that leads nowhere;
// the token endpoint tells by how it refuses a made-up refresh token. By RFC 6749
// unauthorized_client is for a client that is known, but some issuers use it for both.
func (a *Agent) Forgotten(ctx context.Context, p Party) bool {
	_, err := a.Refresh(ctx, p, secret.New(rand.Text()))
	return errors.Is(err, InvalidClient) || errors.Is(err, Code("unauthorized_client"))
}

// Revoke ends a token (RFC 7009). kind is "access_token" or "refresh_token".
func (a *Agent) Revoke(ctx context.Context, p Party, endpoint, kind string, token secret.Text) error {
	a.Secrets = append(a.Secrets, token)
	resp, err := a.post(ctx, p, endpoint, url.Values{"token": {token.Reveal()}, "token_type_hint": {kind}})
	if err == nil && !resp.ok() {
		return a.refusal("to revoke the login", resp)
	}
	return err
}

// maxLifetime keeps an absurd expires_in from overflowing into the past.
const maxLifetime = 100 * 365 * 24 * time.Hour

func (a *Agent) tokens(ctx context.Context, p Party, what string, form url.Values) (Tokens, error) {
	form.Set("resource", p.Resource)
	resp, err := a.post(ctx, p, p.TokenEndpoint, form)
	if err != nil {
		return Tokens{}, err
	}
	var answer struct {
		Access    string          `json:"access_token"`
		Refresh   string          `json:"refresh_token"`
		Type      string          `json:"token_type"`
		ExpiresIn json.RawMessage `json:"expires_in"`
		Scope     string          `json:"scope"`
		Error     string          `json:"error"` // some issuers send it with status 200
	}
	decode(resp.body, &answer)
	tokens := Tokens{Access: secret.New(answer.Access), Refresh: secret.New(answer.Refresh)}
	a.Secrets = append(a.Secrets, tokens.Access, tokens.Refresh)
	tokens.Scopes = WithoutSecrets(strings.Fields(answer.Scope), a.Secrets)
	switch {
	case !resp.ok() || answer.Error != "" && answer.Access == "":
		return Tokens{}, a.refusal(what, resp)
	case !IsWord(answer.Access):
		return Tokens{Refresh: tokens.Refresh}, fault.New(fault.Protocol, "the answer of %s holds no usable access token", a.show(p.TokenEndpoint)).WithHint(tellOperator)
	case strings.EqualFold(answer.Type, "DPoP"): // others call a bearer token "user" or "bot"
		return Tokens{Refresh: tokens.Refresh}, fault.New(fault.Authorization, "the issuer gave a DPoP token, and mcprt uses only bearer tokens").WithHint(tellOperator)
	}
	if seconds := number(answer.ExpiresIn); seconds > 0 {
		tokens.Lifetime = time.Duration(math.Ceil(min(seconds, maxLifetime.Seconds()))) * time.Second
	}
	return tokens, nil
}

// number reads a JSON number, which some issuers put in a string. Anything else is 0.
func number(value json.RawMessage) float64 {
	n, _ := strconv.ParseFloat(strings.Trim(string(value), `"`), 64)
	return n
}

// post sends a form with the client's authentication. It tries one method only, since
// a second try would spend a single-use code or refresh token twice.
func (a *Agent) post(ctx context.Context, p Party, endpoint string, form url.Values) (*response, error) {
	header := http.Header{"Content-Type": {"application/x-www-form-urlencoded"}}
	a.Secrets = append(a.Secrets, p.Secret)
	form.Set("client_id", p.ID)
	switch p.Method {
	case methodBasic:
		pair := base64.StdEncoding.EncodeToString([]byte(url.QueryEscape(p.ID) + ":" + url.QueryEscape(p.Secret.Reveal())))
		a.Secrets = append(a.Secrets, secret.New(pair))
		header.Set("Authorization", "Basic "+pair)
		form.Del("client_id")
	case methodPost:
		form.Set("client_secret", p.Secret.Reveal())
	case methodJWT:
		assertion, err := p.assertion()
		if err != nil {
			return nil, err
		}
		a.Secrets = append(a.Secrets, secret.New(assertion))
		form.Set("client_assertion_type", "urn:ietf:params:oauth:client-assertion-type:jwt-bearer")
		form.Set("client_assertion", assertion)
	}
	resp, err := a.send(ctx, request{method: http.MethodPost, url: endpoint, header: header, body: form.Encode()})
	if err == nil && resp.temporary() {
		return nil, a.unavailable(endpoint, resp)
	}
	return resp, err
}

// refusal explains a response that is no success. It quotes two fields at most.
func (a *Agent) refusal(what string, resp *response) *fault.Error {
	var answer struct {
		Code        string `json:"error"`
		Description string `json:"error_description"`
	}
	decode(resp.body, &answer)
	switch {
	case answer.Code != "":
		return a.refused(what, answer.Code, answer.Description)
	case resp.status == http.StatusUnauthorized:
		return a.refused(what, string(InvalidClient), "HTTP 401")
	case resp.status/100 == 3:
		return fault.New(fault.Protocol, "the issuer redirects to %s, where mcprt sends no credentials", a.show(resp.header.Get("Location"))).WithHint(tellOperator)
	}
	return fault.New(fault.Protocol, "the issuer refused %s, with HTTP %d and no OAuth error", what, resp.status).
		WithHint("try again later; if it lasts, tell the server's operator")
}

func (a *Agent) refused(what, code, description string) *fault.Error {
	if description != "" {
		description = fmt.Sprintf(" (%s)", a.quote(description))
	}
	kind, hint := fault.Authorization, "check the account's access at the issuer, and log in again"
	switch Code(code) {
	case InvalidClient:
		hint = "check client_id and its secret or key in the server's entry"
	case InvalidScope:
		hint = "set scopes in the server's entry to those that the issuer knows"
	case "invalid_target":
		hint = "the issuer does not know this server, or not with these scopes: check url and scopes in the server's entry"
	case "unauthorized_client", "unsupported_grant_type":
		hint = "allow the client this kind of grant at the issuer, or check client_id and client_credentials in the server's entry"
	case InvalidGrant, invalidMetadata, invalidRedirect:
	case "server_error", "temporarily_unavailable":
		kind, hint = fault.Transport, "try again later"
	default:
		code = a.quote(code) // not the codes above, which scrubbing a similar secret would spoil
	}
	return fault.New(kind, "the issuer refused %s: %w%s", what, Code(code), description).WithHint("%s", hint)
}

// IsWord reports whether text is one run of visible ASCII, as a bearer token must be.
func IsWord(text string) bool {
	return text != "" && !strings.ContainsFunc(text, func(r rune) bool { return r <= ' ' || r > '~' })
}
