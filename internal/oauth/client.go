package oauth

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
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
	var firstErr error
	for _, grants := range issuer.grantsToTry() {
		for _, method := range methods {
			client, err := a.register(ctx, issuer, redirect, scopes, grants, method)
			if !errors.Is(err, invalidMetadata) {
				return client, err
			}
			firstErr = cmp.Or(firstErr, err)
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

func (a *Agent) register(ctx context.Context, issuer *Issuer, redirect string, scopes, grants []string, method string) (Client, error) {
	metadata := map[string]any{
		"client_name": "mcprt", "application_type": "native", "redirect_uris": []string{redirect},
		"grant_types": grants, "response_types": []string{"code"}, "token_endpoint_auth_method": method,
	}
	// An OpenID issuer refuses here any scope of a resource, which it does not list.
	foreign := func(scope string) bool { return len(issuer.Scopes) > 0 && !slices.Contains(issuer.Scopes, scope) }
	if len(scopes) > 0 && !slices.ContainsFunc(scopes, foreign) {
		metadata["scope"] = strings.Join(scopes, " ")
	}
	body, _ := json.Marshal(metadata) // only strings
	resp, err := a.send(ctx, request{
		method: http.MethodPost, url: issuer.RegistrationEndpoint,
		header: http.Header{"Content-Type": {"application/json"}}, body: string(body),
	})
	if err != nil {
		return Client{}, err
	}
	var answer struct {
		ID      string          `json:"client_id"`
		Secret  string          `json:"client_secret"`
		Expires json.RawMessage `json:"client_secret_expires_at"`
		Method  string          `json:"token_endpoint_auth_method"`
		Scope   string          `json:"scope"`
	}
	decode(resp.body, &answer)
	client := Client{ID: answer.ID, Secret: secret.New(answer.Secret), Method: answer.Method, Scopes: Union(strings.Fields(answer.Scope))}
	a.Secrets = append(a.Secrets, client.Secret)
	switch {
	case resp.temporary():
		return Client{}, a.unavailable(issuer.RegistrationEndpoint, resp)
	case (!resp.ok() || answer.ID == "") && issuer.guessed && resp.status != http.StatusBadRequest:
		return Client{}, fault.New(fault.Config, "the server wants a token, but publishes no OAuth metadata and registers no clients (HTTP %d)", resp.status).
			WithHint("set bearer_token_env in its entry to a variable that holds a token; or, for OAuth, set client_id")
	case !resp.ok() || answer.ID == "":
		refused := a.refusal("to register mcprt", resp)
		if errors.Is(refused, invalidRedirect) {
			return Client{}, refused.WithHint("set redirect_url in the server's entry to an address that it takes, such as http://localhost:8976/callback")
		}
		return Client{}, refused.WithHint(registerByHand)
	}
	if seconds := number(answer.Expires); seconds > 0 && seconds < 1<<35 { // a later time means never, and would not fit in JSON
		client.SecretExpiry = time.Unix(int64(seconds), 0).UTC()
	}
	switch {
	case client.Secret.IsZero() && client.Method != methodJWT:
		client.Method = methodNone
	case client.Method == "":
		if len(issuer.AuthMethods) > 0 || method != methodNone {
			client.Method = method
		}
		client.Method = client.MethodAmong(issuer.AuthMethods)
	case !slices.Contains([]string{methodNone, methodBasic, methodPost}, client.Method):
		return Client{}, fault.New(fault.Authorization, "the issuer registered mcprt for %q, which it cannot use", a.quote(client.Method)).WithHint(registerByHand)
	}
	return client, nil
}
