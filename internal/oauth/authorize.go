package oauth

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/oauth2"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/secret"
)

// OfflineAccess is the scope that asks for a refresh token.
const OfflineAccess = "offline_access"

// An Authorization is one request for the user's consent. Its JSON, with the verifier, is all
// that another process needs to redeem the answer.
type Authorization struct {
	// URL is where the user must go.
	URL string `json:"-"`
	// State comes back in the redirect that answers this request.
	State    string      `json:"-"`
	Verifier secret.Text `json:"-"`
	Redirect string      `json:"redirect_uri"`

	// These are what [Issuer] said when the request was made.
	SendsIss   bool `json:"sends_iss,omitzero"`
	Secondhand bool `json:"secondhand,omitzero"`
	Unnamed    bool `json:"unnamed,omitzero"`
}

// CheckInteractive returns an error unless a user can safely log in at issuer.
func (a *Agent) CheckInteractive(ctx context.Context, issuer *Issuer) error {
	if issuer.AuthorizationEndpoint == "" {
		return fault.New(fault.Config, "the issuer %s has no page for users to log in on", a.show(issuer.ID)).
			WithHint("set client_credentials = true, client_id and client_secret in the server's entry")
	}
	// Entra and Cognito have PKCE, and list no methods.
	if len(issuer.ChallengeMethods) > 0 && !slices.ContainsFunc(issuer.ChallengeMethods, func(m string) bool { return strings.EqualFold(m, "S256") }) {
		return fault.New(fault.Authorization, "the issuer %s does not list S256 in code_challenge_methods_supported, and a login without PKCE could be stolen", a.show(issuer.ID)).
			WithHint(tellOperator)
	}
	for _, endpoint := range []string{issuer.AuthorizationEndpoint, issuer.TokenEndpoint} {
		u, err := a.parse(endpoint)
		if err != nil {
			return err
		}
		if err := a.guard(ctx, u); err != nil {
			return err
		}
	}
	return nil
}

// CheckParams refuses the parameters that the protocol or another setting decides.
func CheckParams(params map[string]string) error {
	for _, name := range slices.Sorted(maps.Keys(params)) {
		hint := "remove it"
		switch strings.ToLower(strings.TrimSpace(name)) {
		case "scope":
			hint = "set scopes instead"
		case "redirect_uri":
			hint = "set redirect_url instead"
		case "client_id", "client_secret":
			hint = "set it in the server's entry itself"
		case "resource":
			hint = "remove it; to send no resource, set resource = false"
		case "", "response_type", "response_mode", "state", "code", "code_challenge", "code_challenge_method", "code_verifier", "request", "request_uri",
			"dpop_jkt", "grant_type", "refresh_token", "assertion", "client_assertion", "client_assertion_type":
		default:
			continue
		}
		return fault.New(fault.Config, "the parameter %q is mcprt's to set", name).WithHint("%s", hint)
	}
	return nil
}

// Authorize prepares a request to an issuer that has passed CheckInteractive.
func Authorize(issuer *Issuer, p Party, redirect string) Authorization {
	state, verifier := oauth2.GenerateVerifier(), oauth2.GenerateVerifier() // 256 random bits each
	u, _ := url.Parse(issuer.AuthorizationEndpoint)
	query := p.form()
	for name, value := range issuer.offlineParams(p.Asked) {
		if _, chosen := p.Params[name]; !chosen && !u.Query().Has(name) {
			query.Set(name, value)
		}
	}
	maps.Copy(query, url.Values{
		"response_type": {"code"}, "client_id": {p.ID}, "redirect_uri": {redirect}, "state": {state},
		"code_challenge": {oauth2.S256ChallengeFromVerifier(verifier)}, "code_challenge_method": {"S256"},
	})
	if p.Resource != "" {
		query.Set("resource", p.Resource)
	}
	u.RawQuery, u.Fragment = addQuery(u.RawQuery, query), ""
	return Authorization{
		URL: u.String(), State: state, Verifier: secret.New(verifier), Redirect: redirect,
		SendsIss: issuer.SendsIss, Secondhand: issuer.Secondhand, Unnamed: issuer.unnamed,
	}
}

// RefusesPage reports whether an issuer that has passed CheckInteractive shows an error in place
// of its login page. It does that for a client that it does not know (RFC 6749, section 4.1.2.1).
func (a *Agent) RefusesPage(ctx context.Context, issuer *Issuer, p Party, redirect string) bool {
	page, _ := url.Parse(Authorize(issuer, p, redirect).URL)
	resp, err := a.roundTrip(ctx, page, request{method: http.MethodGet, header: http.Header{"Accept": {"text/html"}}, headOnly: true})
	return err == nil && (resp.isBadRequest() || resp.status == http.StatusUnauthorized || resp.status == http.StatusNotFound)
}

// offlineParams returns the parameters without which the issuer grants no refresh token.
func (i *Issuer) offlineParams(scopes []string) map[string]string {
	switch {
	case i.IsGoogle():
		return map[string]string{"access_type": "offline", "prompt": "consent"}
	case i.EntraCloud != "": // it needs no prompt, and a prompt stops users for whom an administrator has consented
	case slices.Contains(scopes, OfflineAccess):
		return map[string]string{"prompt": "consent"} // OpenID Connect ignores the scope without it
	}
	return nil
}

// IsGoogle reports whether users log in at Google, which refuses the scope [OfflineAccess].
func (i *Issuer) IsGoogle() bool {
	return shareOrigin(i.AuthorizationEndpoint, "https://accounts.google.com")
}

// addQuery keeps an endpoint's own parameters as they are spelled, unless added
// replaces them. url.ParseQuery would drop a parameter that holds a semicolon.
func addQuery(own string, added url.Values) string {
	kept := slices.DeleteFunc(strings.Split(own, "&"), func(pair string) bool {
		name, _, _ := strings.Cut(pair, "=")
		name, _ = url.QueryUnescape(name)
		return pair == "" || added.Has(name)
	})
	return strings.Join(append(kept, added.Encode()), "&")
}

// Redeem turns the query of a redirect that has the right state into tokens.
func (a *Agent) Redeem(ctx context.Context, p Party, z Authorization, query url.Values) (Tokens, error) {
	code, said := query.Get("code"), complaint{query.Get("error"), query.Get("error_description")}
	a.Secrets = append(a.Secrets, secret.New(code), z.Verifier)
	// Nothing else in an answer counts, not even an error, until it is known to be from this
	// issuer. RFC 9207 guards against a dishonest issuer that passes the user on to another.
	// The user has vouched for a pinned issuer, so that issuer need only not contradict its name.
	trusted := a.Pin != "" && !z.Secondhand
	const orPin = "if you trust that issuer, set issuer in the server's entry to it"
	switch iss := query["iss"]; {
	case iss == nil && z.SendsIss && !trusted:
		return Tokens{}, fault.New(fault.Authorization, "the answer to the login does not name its issuer, though %s says that its answers do", a.show(p.Issuer)).
			WithHint("if you paste the address, paste all of it; or, " + orPin)
	case len(iss) > 1 || iss != nil && !z.isFrom(p, iss[0]) && (!trusted || !SameIssuer(iss[0], p.ownName())):
		hint := tellOperator
		if len(iss) == 1 && (z.Unnamed || SameIssuer(iss[0], p.ownName())) {
			hint = orPin
		}
		return Tokens{}, fault.New(fault.Authorization, "the login went to the issuer %s, but the answer is from %s", a.show(p.Issuer), a.show(iss[len(iss)-1])).
			WithHint("%s", hint)
	case said.code != "":
		return Tokens{}, p.explain(a.refused("the login", said, said.meaning()))
	case code == "":
		return Tokens{}, fault.New(fault.Authorization, "the answer to the login holds no code").
			WithHint("log in again; if you paste the address, paste all of it")
	}
	tokens, err := a.tokens(ctx, p, "the login's code", url.Values{
		"grant_type": {"authorization_code"}, "code": {code}, "redirect_uri": {z.Redirect}, "code_verifier": {z.Verifier.Reveal()},
	})
	return tokens, p.explain(err)
}

// explain adds to the hint of a vague refusal, which is all that some issuers have for the resource parameter.
func (p Party) explain(err error) error {
	if p.Resource == "" || !errors.Is(err, invalidRequest) && !errors.Is(err, InvalidGrant) {
		return err
	}
	failed := fault.From(err, fault.Authorization)
	return failed.WithHint("%s; %s", failed.Hint(), orNoResource)
}

// isFrom reports whether iss names the issuer that was asked.
func (z Authorization) isFrom(p Party, iss string) bool {
	return p.isNamed(iss) || z.Unnamed && shareOrigin(iss, p.Issuer)
}

// isNamed reports whether iss is a name of p's issuer. Entra's metadata for many tenants has a
// placeholder in the name's path, which its answers fill in.
func (p Party) isNamed(iss string) bool {
	if iss == p.Issuer || iss == p.ownName() {
		return true
	}
	before, after, isPattern := strings.Cut(p.ownName(), "/{tenantid}")
	tenant, starts := strings.CutPrefix(iss, before+"/")
	tenant, ends := strings.CutSuffix(tenant, after)
	return isPattern && starts && ends && tenant != "" && !strings.Contains(tenant, "/") && shareOrigin(iss, before)
}
