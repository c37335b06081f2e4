// Package auth gets the tokens that MCP servers ask for.
//
// A [Provider] gives a [Token] for a [Server] and an [Account], and is told when
// the server rejects one. An application that runs its own consent flow
// implements those two methods. This package has two providers:
//
//   - [OAuth] follows the MCP authorization specification. [OAuth.Login] takes a
//     user through the browser once; after that, tokens are refreshed as needed,
//     by any number of processes at a time. With [Server.ClientCredentials] or
//     [Server.Assertion] it needs no user at all. A web service logs its users
//     in with [OAuth.BeginLogin] and [OAuth.FinishLogin].
//   - [Command] runs a program, such as a secret manager's, that prints a token.
//
// OAuth keeps logins in a [Store]. [NewFileStore] returns the one that the mcprt
// command uses; three methods put them in a database instead.
//
// Every token, key and password here is a [Secret], which prints and logs as a
// placeholder. Errors are those of package runtime, with a kind and a hint, and
// hold no secret even if an issuer repeats one.
package auth

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/oauth"
	"github.com/mcprt/mcprt/internal/secret"
)

// A Provider gives tokens. Its methods are called from many goroutines.
type Provider interface {
	// Token returns a valid token. It is called for every request, so it should reuse a
	// token until the token needs replacing. It must not wait for a person.
	Token(ctx context.Context, server Server, account Account) (Token, error)
	// Invalidate says that the server answered token with HTTP 401. Token is then
	// called again, for one retry. By that time another call may have replaced the
	// token, and the replacement must be left alone.
	Invalidate(ctx context.Context, server Server, account Account, token Token) error
}

// A Secret is text that fmt, log/slog and encoding/json show as "[REDACTED]". The zero
// Secret is empty.
type Secret struct{ hidden secret.Text }

const redacted = "[REDACTED]"

// NewSecret hides text in a Secret.
func NewSecret(text string) Secret { return Secret{secret.New(text)} }

// Reveal returns the text.
func (s Secret) Reveal() string { return s.hidden.Reveal() }

// IsZero reports whether the text is empty.
func (s Secret) IsZero() bool { return s.hidden.IsZero() }

// Equal reports whether s and other hold the same text. Secrets cannot be compared with ==.
func (s Secret) Equal(other Secret) bool { return s.Reveal() == other.Reveal() }

// Format prints "[REDACTED]", whatever the verb.
func (Secret) Format(f fmt.State, _ rune) { _, _ = fmt.Fprint(f, redacted) }

// LogValue returns "[REDACTED]".
func (Secret) LogValue() slog.Value { return slog.StringValue(redacted) }

// MarshalText returns "[REDACTED]".
func (Secret) MarshalText() ([]byte, error) { return []byte(redacted), nil }

// unwrap converts secrets for the packages that auth imports.
func unwrap(secrets []Secret) (texts []secret.Text) {
	for _, s := range secrets {
		texts = append(texts, s.hidden)
	}
	return texts
}

// A Server is an MCP server, and how to sign in to it. Only Name and URL are
// required, and only [OAuth] reads the other fields.
type Server struct {
	// Name is the server's name in the configuration. Two names for one URL have
	// separate logins.
	Name string
	// Tenant, unless empty, says whose entry this is. [OAuth.BeginLogin] shares no registration between tenants.
	Tenant string
	// URL is the MCP endpoint. A login is never used for another URL.
	URL string
	// KeyedURL is the whole address of a server that takes a key in its URL. URL then lacks
	// the key, since URL is stored and sent to the issuer.
	KeyedURL Secret
	// BlankedURL is KeyedURL with only the key left out. A login is bound to its digest, so it outlasts
	// a change of key, and serves no other address. If it is zero, the login is bound to all of KeyedURL.
	BlankedURL Secret
	// Header is added to OAuth requests that go to the URL's own origin.
	Header map[string]Secret
	// Transport, unless nil, makes this server's OAuth requests in place of [OAuth.Transport].
	Transport http.RoundTripper `json:"-"`

	// Scopes, if there are any, replace those that the server asks for, and
	// offline_access is not added to them. A step-up still adds its own.
	Scopes []string
	// Issuer pins the issuer, so that no other is accepted. The pinned issuer may be on a
	// private address, and is accepted even if the server names it differently.
	Issuer string
	// AuthorizationURL and TokenURL are the endpoints of an issuer that publishes no metadata. With
	// TokenURL nothing is discovered, and no resource parameter is sent. A login then needs ClientID too.
	AuthorizationURL, TokenURL string
	// REST is true if the server speaks no MCP, so that no MCP request is made to find its issuer.
	REST bool
	// NoResource sends no resource parameter (RFC 8707), for an issuer that refuses it. The
	// issuer is then not told which server a token is for, so use it only for a server that you trust.
	NoResource bool
	// LoginParams are added to the authorization request, or to the token request if there
	// is no login. An empty value leaves out a default, such as prompt. The protocol's own
	// parameters are refused. The values show in the login's address, so they cannot be secret.
	LoginParams map[string]string

	// ClientID names a client that is already registered with the issuer. By
	// default mcprt registers one.
	ClientID string
	// ClientSecret is that client's secret, if it has one. It is never stored.
	ClientSecret Secret
	// PrivateKey proves the client by private_key_jwt instead. It is an RSA, P-256,
	// P-384 or Ed25519 key in PEM, and is never stored.
	PrivateKey Secret
	// KeyID is the issuer's name for PrivateKey, if it needs one.
	KeyID string
	// ClientMetadataURL is the HTTPS address of a client ID metadata document. It
	// takes the place of registration at issuers that support it.
	ClientMetadataURL string
	// RedirectURL is where the browser returns to: plain HTTP on a loopback host.
	// The default is http://127.0.0.1/callback. Without a port, a free one is used.
	// [OAuth.BeginLogin] takes its own address instead.
	RedirectURL string
	// ClientCredentials gets tokens for the client itself, with no user and no
	// login. It needs ClientID, and ClientSecret or PrivateKey.
	ClientCredentials bool
	// Assertion returns a JWT that is traded for the account's token, with no login (RFC 7523).
	// It is a workload's identity token, or with IdentityProvider the user's ID token. Assertion is
	// called for each new token, from many goroutines, and its result is never stored.
	Assertion func(ctx context.Context, account Account) (Secret, error) `json:"-"`
	// IdentityProvider, if it has an Issuer, first exchanges the ID token from Assertion for a
	// grant to this server. That is MCP's enterprise-managed authorization.
	IdentityProvider IdentityProvider
}

// An IdentityProvider is a company's single sign-on, which decides who may use which server.
type IdentityProvider struct {
	// Issuer is its URL.
	Issuer string
	// ClientID and ClientSecret are those of the client that the ID token was issued to.
	ClientID     string
	ClientSecret Secret
}

// unattended reports whether tokens are granted with no login.
func (s Server) unattended() bool { return s.ClientCredentials || s.Assertion != nil }

// urlDigest tells apart the keyed addresses that share one URL. It is "" if there is no key.
func (s Server) urlDigest() string {
	if s.KeyedURL.IsZero() {
		return ""
	}
	return digest(cmp.Or(s.BlankedURL.Reveal(), s.KeyedURL.Reveal()))
}

// An Account is an authorization context: it says on whose behalf a call is made.
// The zero Account is the user of the mcprt command.
type Account struct {
	// Key is stable and not secret. Different keys share no token.
	Key string
	// Value is the application's, for its own Provider. It is never printed.
	Value any `json:"-"`
}

// Format prints the key alone.
func (a Account) Format(f fmt.State, _ rune) { _, _ = fmt.Fprintf(f, "account %q", a.Key) }

// LogValue returns the key alone.
func (a Account) LogValue() slog.Value { return slog.StringValue(a.Key) }

// A Token is an access token. Only Value is required. Secrets may be shared, and
// must not be changed.
type Token struct {
	Value Secret
	// Expiry is when the token ends, or zero if that is unknown.
	Expiry time.Time
	// Identity is not secret. It stays the same when a token is refreshed, and changes with
	// a new login, so connections and catalogues can be keyed by it. mcprt does that for
	// this package's providers. With any other provider it uses only the account's key.
	Identity string
	// Secrets are to be removed from what the server sends, as Value always is:
	// the refresh token and the client secret, say.
	Secrets []Secret

	// These are set if the token is good only with a DPoP proof.
	proofKey Secret
	nonce    *oauth.Nonce
}

// Sign makes req carry the token. A token from [OAuth] may be bound to a key by DPoP (RFC 9449).
// Its Value alone is then useless, and each sending of a request needs a new call of Sign.
func (t Token) Sign(req *http.Request) error {
	if t.proofKey.IsZero() {
		req.Header.Set("Authorization", "Bearer "+t.Value.Reveal())
		return nil
	}
	req.Header.Set("Authorization", "DPoP "+t.Value.Reveal())
	return oauth.Prove(req, t.proofKey.hidden, t.Value.hidden, t.nonce)
}

// TakeNonce remembers any DPoP nonce in the response to a signed request. It reports whether the
// server refused the request for lack of that nonce. The request can then be signed and sent again.
func (t Token) TakeNonce(resp *http.Response) (sendAgain bool) {
	return t.nonce != nil && t.nonce.Take(resp.Header) && resp.StatusCode == http.StatusUnauthorized &&
		strings.Contains(strings.Join(resp.Header.Values("WWW-Authenticate"), ","), "use_dpop_nonce")
}

// A Status describes credentials that exist.
type Status struct {
	// Identity is what the Identity of their tokens will be.
	Identity string
	// Issuer, Scopes and Expiry describe the current token, where they are known.
	Issuer string
	Scopes []string
	Expiry time.Time
	// Renewable is false if the user must log in again when the token ends,
	// because the issuer granted no refresh token.
	Renewable bool
}

// storeKey escapes its parts, so that no two logins share a key. A token that needs no
// login has its own key. Otherwise a call could replace a user's login.
func storeKey(s Server, account Account) string {
	key := "mcp:" + url.QueryEscape(s.Name)
	if account.Key != "" {
		key += ":" + url.QueryEscape(account.Key)
	}
	if s.unattended() {
		key += "#client"
	}
	return key
}

func digest(parts ...any) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", parts))
	return fmt.Sprintf("%x", sum[:16])
}

// report gives err a kind and the server's name, as it leaves the package.
func report(s Server, err error) error {
	if err == nil {
		return nil
	}
	return fault.Wrap(err, fault.Transport, s.Name)
}
