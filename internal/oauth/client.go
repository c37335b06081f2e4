package oauth

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/secret"
)

// The ways in which a client authenticates to an issuer.
const (
	methodNone  = "none"
	methodBasic = "client_secret_basic"
	methodPost  = "client_secret_post"
	methodJWT   = "private_key_jwt"

	// No issuer lists these forms of HTTP Basic, but some take no other.
	methodBasicWithID    = "client_secret_basic+client_id"
	methodBasicUnescaped = "client_secret_basic+unescaped"
)

// A Client is what an issuer knows mcprt as.
type Client struct {
	ID     string
	Secret secret.Text
	// SecretExpiry is when a registered secret ends, or zero.
	SecretExpiry time.Time
	// Key is a private key in PEM, and KeyID its name at the issuer.
	Key   secret.Text
	KeyID string
	// Method is the token_endpoint_auth_method.
	Method string
	// Scopes are all that its registration allows, or nil if that sets no limit.
	Scopes []string
	// NeedsDPoP is true if its registration allows no bearer token.
	NeedsDPoP bool
}

// MethodAmong returns how c authenticates at an endpoint that supports the given
// methods. It prefers c.Method, and otherwise goes by whether c has a key or a secret.
func (c Client) MethodAmong(supported []string) string {
	takes := func(method string) bool { return slices.Contains(supported, method) }
	switch {
	case c.Method != "" && (len(supported) == 0 || takes(c.Method)):
		return c.Method
	case !c.Key.IsZero() && (c.Secret.IsZero() || takes(methodJWT)):
		return methodJWT
	case c.Secret.IsZero():
		return methodNone
	case takes(methodBasic):
		return methodBasic
	case takes(methodPost):
		return methodPost
	case takes(methodNone):
		return methodNone
	}
	return methodBasic // the default of RFC 8414
}

// Proving returns c with a method other than "none", for a grant that no public client may
// use. Every issuer takes a secret by HTTP Basic, whatever it lists (RFC 6749, section 2.3.1).
func (c Client) Proving() Client {
	if c.Method == methodNone {
		c.Method = methodBasic
	}
	return c
}

// IsDocumentID reports whether address is a valid address for a client ID metadata document.
func IsDocumentID(address string) bool {
	u, ok := ParseAddress(address)
	return ok && u.Scheme == "https" && len(u.Path) > 1 && !strings.Contains(address, "#") &&
		!slices.ContainsFunc(strings.Split(u.Path, "/"), func(segment string) bool { return segment == "." || segment == ".." })
}

// Register makes a new client (RFC 7591).
func (a *Agent) Register(ctx context.Context, issuer *Issuer, redirect string, scopes []string) (Client, error) {
	if issuer.RegistrationEndpoint == "" {
		hint := registerByHand
		if issuer.TakesMetadataURL {
			hint += "; or set client_metadata_url"
		}
		return Client{}, fault.New(fault.Config, "the issuer %s does not register clients by itself", a.show(issuer.ID)).WithHint("%s", hint)
	}
	// A program on the user's machine cannot keep a secret, so the method "none" comes first.
	methods := []string{methodNone, methodBasic, methodPost}
	if len(issuer.AuthMethods) > 0 {
		methods = slices.DeleteFunc(methods, func(m string) bool { return !slices.Contains(issuer.AuthMethods, m) })
	}
	if len(methods) == 0 {
		return Client{}, fault.New(fault.Config, "the issuer %s takes neither public clients nor client secrets", a.show(issuer.ID)).
			WithHint("register an application there, and set client_id and private_key_file in the server's entry")
	}
	// An OpenID issuer refuses here any scope of a resource. Other issuers allow a client only the scopes that it names here.
	scopeLists := [][]string{scopes}
	if len(scopes) > 0 {
		scopeLists = append(scopeLists, nil)
	}
	var firstErr error
	for _, grants := range issuer.grantsToTry() {
		for _, method := range methods {
			for _, scopes := range scopeLists {
				client, tryAnother, err := a.register(ctx, issuer, redirect, scopes, grants, method)
				if !tryAnother {
					return client, err
				}
				firstErr = cmp.Or(firstErr, err)
			}
		}
	}
	return Client{}, firstErr
}

// grantsToTry returns the lists of grant types to register for, the best first.
func (i *Issuer) grantsToTry() [][]string {
	renewable, plain := []string{"authorization_code", "refresh_token"}, []string{"authorization_code"}
	switch {
	case len(i.GrantTypes) == 0: // RFC 8414 then implies no refresh tokens, but most such issuers have them
		return [][]string{renewable, plain}
	case slices.Contains(i.GrantTypes, "refresh_token"):
		return [][]string{renewable}
	}
	return [][]string{plain}
}

const registerByHand = "register an application there, and set client_id (and client_secret) in the server's entry"

// register asks once. tryAnother is true if the issuer may take other scopes, grants or another method.
func (a *Agent) register(ctx context.Context, issuer *Issuer, redirect string, scopes, grants []string, method string) (_ Client, tryAnother bool, _ error) {
	metadata := map[string]any{
		"client_name": "mcprt", "application_type": "native", "redirect_uris": []string{redirect},
		"grant_types": grants, "response_types": []string{"code"}, "token_endpoint_auth_method": method,
	}
	if u, ok := ParseAddress(redirect); ok && u.Scheme == "https" {
		metadata["application_type"] = "web"
	}
	if len(scopes) > 0 {
		metadata["scope"] = strings.Join(scopes, " ")
	}
	body, _ := json.Marshal(metadata) // only strings
	resp, err := a.send(ctx, request{
		method: http.MethodPost, url: issuer.RegistrationEndpoint,
		header: http.Header{"Content-Type": {"application/json"}}, body: string(body),
	})
	if err != nil {
		return Client{}, false, err
	}
	var answer struct {
		ID      json.RawMessage `json:"client_id"`
		Secret  string          `json:"client_secret"`
		Expires json.RawMessage `json:"client_secret_expires_at"`
		Method  string          `json:"token_endpoint_auth_method"`
		Scope   json.RawMessage `json:"scope"`
		DPoP    bool            `json:"dpop_bound_access_tokens"`
	}
	decode(resp.body, &answer)
	client := Client{
		ID: scalar(answer.ID), Secret: secret.New(answer.Secret), Method: answer.Method,
		Scopes: Union(grantedScopes(answer.Scope, scopes)), NeedsDPoP: answer.DPoP,
	}
	a.Secrets = append(a.Secrets, client.Secret)
	if !resp.ok() || client.ID == "" {
		err := a.registrationRefused(issuer, resp)
		return Client{}, resp.isBadRequest() && !errors.Is(err, InvalidRedirect), err
	}
	if seconds := number(answer.Expires); seconds > 0 && seconds < 1<<35 { // a later time means never, and would not fit in JSON
		client.SecretExpiry = time.Unix(int64(seconds), 0).UTC()
	}
	switch {
	case client.Secret.IsZero() && client.Method == methodJWT:
		return Client{}, false, fault.New(fault.Authorization, "the issuer registered mcprt for %s, for which it has no key", methodJWT).WithHint(registerByHand)
	case client.Secret.IsZero():
		client.Method = methodNone
		return client, false, nil
	case slices.Contains([]string{methodNone, methodBasic, methodPost}, client.Method):
	case len(issuer.AuthMethods) > 0 || method != methodNone:
		client.Method = method
	default:
		client.Method = ""
	}
	client.Method = client.MethodAmong(issuer.AuthMethods) // Figma answers "none", which it neither lists nor takes
	return client, false, nil
}

func (a *Agent) registrationRefused(issuer *Issuer, resp *response) error {
	refused := a.refusal("to register mcprt", issuer.RegistrationEndpoint, resp)
	switch {
	case resp.temporary() || errors.Is(refused, InvalidRedirect):
		return refused
	case issuer.guessed && !resp.isBadRequest():
		return fault.New(fault.Config, "the server wants a token, but %s publishes no OAuth metadata and registers no clients (HTTP %d)", a.show(issuer.ID), resp.status).
			WithHint("set bearer_token_env in its entry to a variable that holds a token; or, for OAuth, set issuer and client_id")
	case resp.status == http.StatusUnauthorized || resp.status == http.StatusForbidden:
		said := resp.complaint()
		return fault.New(fault.Authorization, "the issuer %s registers only clients that it has approved (%s)", a.show(issuer.ID),
			a.quote(fmt.Sprintf("HTTP %d %s", resp.status, cmp.Or(said.description, said.code)))).WithHint(registerByHand)
	}
	return refused.WithHint(registerByHand)
}
