package oauth

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"maps"
	"math"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/secret"
	"github.com/mcprt/mcprt/internal/text/rawjson"
)

// A Party is a client at an issuer, asking for tokens for one resource.
type Party struct {
	Client
	// Issuer and Alias are those of [Issuer].
	Issuer, Alias, TokenEndpoint string
	// Resource is "" if no resource parameter is sent.
	Resource string
	// Asked are the scopes to ask for.
	Asked []string
	// Params have passed [CheckParams]. They go in the request that starts a grant.
	Params map[string]string
	// ProofKey is the private key for DPoP in PEM, or zero.
	ProofKey secret.Text
}

// ownName returns what the issuer calls itself.
func (p Party) ownName() string { return cmp.Or(p.Alias, p.Issuer) }

// form returns what the first request of every grant holds.
func (p Party) form() url.Values {
	form := url.Values{}
	for name, value := range p.Params {
		if value != "" {
			form.Set(name, value)
		}
	}
	if len(p.Asked) > 0 {
		form.Set("scope", strings.Join(p.Asked, " "))
	}
	return form
}

// Tokens are a token endpoint's answer.
type Tokens struct {
	Access, Refresh secret.Text
	Lifetime        time.Duration // or 0 if the issuer did not say
	Scopes          []string      // or nil if the issuer granted what was asked for
	// Method and ProofKey are those with which the issuer took the request. Later requests need them.
	Method   string
	ProofKey secret.Text
	// Bound is true if the access token is good only with a DPoP proof.
	Bound bool
}

// Refresh redeems a refresh token. Even with an error it may return a new
// refresh token, which has then replaced the old one.
//
// The login has settled the scopes and the resource. Some issuers want to hear the scopes again, and
// some take no resource parameter here. A refusal of the resource itself stands, since a request
// without it could get a token for the issuer's default audience.
func (a *Agent) Refresh(ctx context.Context, p Party, token secret.Text) (Tokens, error) {
	a.Secrets = append(a.Secrets, token)
	form := url.Values{"grant_type": {"refresh_token"}, "refresh_token": {token.Reveal()}}
	for {
		tokens, err := a.tokens(ctx, p, "to refresh the login", form)
		switch {
		case errors.Is(err, InvalidScope) && len(p.Asked) > 0 && !form.Has("scope"):
			form.Set("scope", strings.Join(p.Asked, " "))
		case rejectsResourceParameter(err) && p.Resource != "":
			p.Resource = ""
		default:
			return tokens, err
		}
	}
}

// ClientCredentials gets a token for the client itself.
func (a *Agent) ClientCredentials(ctx context.Context, p Party) (Tokens, error) {
	form := p.form()
	form.Set("grant_type", "client_credentials")
	return a.tokens(ctx, p, "the client credentials", form)
}

// RedeemAssertion gets a token for the subject of a JWT that the issuer trusts (RFC 7523).
func (a *Agent) RedeemAssertion(ctx context.Context, p Party, assertion secret.Text) (Tokens, error) {
	a.Secrets = append(a.Secrets, assertion)
	form := p.form()
	form.Set("grant_type", "urn:ietf:params:oauth:grant-type:jwt-bearer")
	form.Set("assertion", assertion.Reveal())
	tokens, err := a.tokens(ctx, p, "the assertion", form)
	return tokens, explainAssertion(err)
}

// Exchange trades a user's ID token for an assertion that p can redeem, as enterprise-managed
// authorization does. The identity provider is a.Pin, which knows mcprt as client.
func (a *Agent) Exchange(ctx context.Context, client Client, idToken secret.Text, p Party) (secret.Text, error) {
	a.Secrets = append(a.Secrets, idToken)
	provider, err := a.chooseIssuer(ctx, nil)
	if provider == nil {
		return secret.Text{}, cmp.Or[error](err, fault.New(fault.Config, "%s publishes no OAuth metadata", a.show(a.Pin)).
			WithHint("check idp_issuer in the server's entry"))
	}
	client.Method = client.MethodAmong(provider.AuthMethods)
	asking := Party{Client: client, TokenEndpoint: provider.TokenEndpoint, Resource: p.Resource, Asked: p.Asked}
	form := asking.form()
	maps.Copy(form, url.Values{
		"grant_type": {"urn:ietf:params:oauth:grant-type:token-exchange"}, "requested_token_type": {"urn:ietf:params:oauth:token-type:id-jag"},
		"subject_token": {idToken.Reveal()}, "subject_token_type": {"urn:ietf:params:oauth:token-type:id_token"}, "audience": {p.ownName()},
	})
	tokens, err := a.tokens(ctx, asking, "to exchange the ID token", form)
	if errors.Is(err, InvalidClient) {
		err = fault.From(err, fault.Authorization).WithHint("check idp_client_id and its secret in the server's entry")
	}
	return tokens.Access, explainAssertion(err)
}

func explainAssertion(err error) error {
	if errors.Is(err, InvalidGrant) || errors.Is(err, missingAudience) || errors.Is(err, otherRefusal) {
		return fault.From(err, fault.Authorization).WithHint("check that the JWT in assertion_file has not expired, and that its audience and its signer are right")
	}
	return err
}

// Forgotten reports whether the issuer no longer knows the client. The
// authorization endpoint would tell only the user, on a page that leads nowhere;
// the token endpoint tells by how it refuses a made-up refresh token. By RFC 6749
// unauthorized_client is for a client that is known, but some issuers use it for both.
func (a *Agent) Forgotten(ctx context.Context, p Party) bool {
	_, err := a.Refresh(ctx, p, secret.New(rand.Text()))
	return refusesClient(err)
}

// RefusesCodes confirms [Agent.Forgotten] with a made-up code. A client that the issuer
// knows may lack the right to refresh, but it may always redeem a code.
func (a *Agent) RefusesCodes(ctx context.Context, p Party, redirect string) bool {
	_, err := a.tokens(ctx, p, "a code", url.Values{
		"grant_type": {"authorization_code"}, "code": {rand.Text()}, "redirect_uri": {redirect}, "code_verifier": {rand.Text() + rand.Text()},
	})
	return refusesClient(err)
}

func refusesClient(err error) bool {
	return errors.Is(err, InvalidClient) || errors.Is(err, unauthorizedClient)
}

// Revoke ends a token (RFC 7009). kind is "access_token" or "refresh_token".
func (a *Agent) Revoke(ctx context.Context, p Party, endpoint, kind string, token secret.Text) error {
	a.Secrets = append(a.Secrets, token)
	p.ProofKey = secret.Text{}
	resp, err := a.post(ctx, &p, endpoint, url.Values{"token": {token.Reveal()}, "token_type_hint": {kind}})
	if err == nil && !resp.succeeded() {
		return a.refusal("to revoke the login", endpoint, resp)
	}
	return err
}

// maxLifetime keeps an absurd expires_in from overflowing into the past.
const maxLifetime = 100 * 365 * 24 * time.Hour

type tokenAnswer struct {
	Access    string          `json:"access_token"`
	Refresh   string          `json:"refresh_token"`
	Type      string          `json:"token_type"`
	ExpiresIn json.RawMessage `json:"expires_in"`
	Scope     json.RawMessage `json:"scope"`
	// User is where Slack puts the user's token. A token beside it is the application's bot's.
	User *tokenAnswer `json:"authed_user"`
}

func (a *Agent) tokens(ctx context.Context, p Party, what string, form url.Values) (Tokens, error) {
	form.Del("resource")
	if p.Resource != "" {
		form.Set("resource", p.Resource)
	}
	resp, err := a.post(ctx, &p, p.TokenEndpoint, form)
	if err != nil {
		return Tokens{}, err
	}
	var answer tokenAnswer
	decode(resp.fields(), &answer)
	if answer.User != nil && answer.User.Access != "" {
		a.Secrets = append(a.Secrets, secret.New(answer.Access), secret.New(answer.Refresh))
		answer = *answer.User
	}
	tokens := Tokens{Refresh: secret.New(answer.Refresh), Method: p.Method, ProofKey: p.ProofKey}
	a.Secrets = append(a.Secrets, secret.New(answer.Access), tokens.Refresh)
	bound := strings.EqualFold(answer.Type, "DPoP") // any other type is a bearer token, which Slack calls "user" or "bot"
	switch {
	case !resp.ok() || answer.Access == "" && (answer.Refresh == "" || !resp.succeeded()):
		return Tokens{}, a.refusal(what, p.TokenEndpoint, resp)
	case !IsWord(answer.Access):
		return tokens, fault.New(fault.Protocol, "the answer of %s holds no usable access token", a.show(p.TokenEndpoint)).WithHint(tellOperator)
	case bound && p.ProofKey.IsZero():
		return tokens, fault.New(fault.Protocol, "the issuer gave a DPoP token for a request that named no key").WithHint(tellOperator)
	}
	tokens.Access, tokens.Bound = secret.New(answer.Access), bound
	tokens.Scopes = WithoutSecrets(grantedScopes(answer.Scope, p.Asked), a.Secrets)
	if seconds := number(answer.ExpiresIn); seconds > 0 {
		tokens.Lifetime = time.Duration(math.Ceil(min(seconds, maxLifetime.Seconds()))) * time.Second
	}
	return tokens, nil
}

// grantedScopes reads an answer's scope, which some issuers write as a list or with commas.
// A scope that was asked for may hold a comma.
func grantedScopes(value json.RawMessage, asked []string) (scopes []string) {
	var list []string
	if json.Unmarshal(value, &list) != nil {
		list = strings.Fields(scalar(value))
	}
	for _, scope := range list {
		if slices.Contains(asked, scope) {
			scopes = append(scopes, scope)
		} else {
			scopes = append(scopes, strings.Split(scope, ",")...)
		}
	}
	return scopes
}

// fields returns the body as JSON. Some issuers answer with a form, whatever the request accepts.
func (r *response) fields() []byte {
	body := bytes.TrimSpace(r.body)
	form, _ := url.ParseQuery(string(body))
	if rawjson.IsObject(body) || !form.Has("access_token") && !form.Has("error") {
		return body
	}
	members := map[string]string{}
	for name := range form {
		members[name] = form.Get(name)
	}
	body, _ = json.Marshal(members) // only strings
	return body
}

// scalar returns the text of a JSON string or number. Anything else is "".
func scalar(value json.RawMessage) string {
	var text string
	var digits json.Number
	if json.Unmarshal(value, &text) != nil && json.Unmarshal(value, &digits) == nil {
		return digits.String()
	}
	return text
}

// number reads a JSON number, which some issuers put in a string. Anything else is 0.
func number(value json.RawMessage) float64 {
	n, _ := strconv.ParseFloat(strings.TrimSpace(scalar(value)), 64)
	return n
}

// IsWord reports whether text is one run of visible ASCII, as a bearer token must be.
func IsWord(text string) bool {
	return text != "" && !strings.ContainsFunc(text, func(r rune) bool { return r <= ' ' || r > '~' })
}
