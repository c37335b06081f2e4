package auth

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/oauth"
)

// Where a client came from.
const (
	clientRegistered = "registered"
	clientConfigured = "configured"
	clientDocument   = "metadata_document"
)

// maxEarly is how long before its end a token is refreshed.
const maxEarly = time.Minute

// An entry is one stored login. A loaded entry is shared, so change only a copy.
type entry struct {
	URL       string `json:"url"`
	URLDigest string `json:"url_digest,omitzero"`
	Identity  string `json:"identity"`

	Issuer             string `json:"issuer"`
	IssuerAlias        string `json:"issuer_alias,omitzero"`
	Resource           string `json:"resource"`
	TokenEndpoint      string `json:"token_endpoint"`
	RevocationEndpoint string `json:"revocation_endpoint,omitzero"`
	RevocationMethod   string `json:"revocation_auth_method,omitzero"`

	ClientID           string    `json:"client_id"`
	ClientSource       string    `json:"client_source"`
	ClientSecret       stored    `json:"client_secret,omitzero"` // only of a client that mcprt registered
	ClientSecretExpiry time.Time `json:"client_secret_expires_at,omitzero"`
	ClientScopes       []string  `json:"client_scopes,omitempty"`
	AuthMethod         string    `json:"auth_method"`
	RedirectURI        string    `json:"redirect_uri,omitzero"`
	// ClientInDoubt is set while a login that reuses the client has not succeeded.
	ClientInDoubt   bool `json:"client_in_doubt,omitzero"`
	ClientNeedsDPoP bool `json:"client_needs_dpop,omitzero"`
	// ClientCredentials is set for every token that needs no login.
	ClientCredentials bool `json:"client_credentials,omitzero"`

	AccessToken  stored    `json:"access_token,omitzero"`
	RefreshToken stored    `json:"refresh_token,omitzero"`
	Expiry       time.Time `json:"expires_at,omitzero"`
	Lifetime     int64     `json:"lifetime_seconds,omitzero"`
	// RefreshBegun is set while the refresh token may be spent, and its successor is not stored yet.
	RefreshBegun time.Time `json:"refresh_begun_at,omitzero"`
	// ProofKey signs the DPoP proofs for the issuer, and for the server too if Bound is set.
	ProofKey stored `json:"dpop_key,omitzero"`
	Bound    bool   `json:"dpop_bound,omitzero"`

	Scopes          []string `json:"scopes,omitempty"`
	RequestedScopes []string `json:"requested_scopes,omitempty"`
	StepUpScopes    []string `json:"step_up_scopes,omitempty"`

	unknown Secret // the fields of a later mcprt, as a JSON object
}

// stored is a Secret that JSON reveals.
type stored struct{ Secret }

func (s stored) MarshalText() ([]byte, error) { return []byte(s.Reveal()), nil }

func (s *stored) UnmarshalText(text []byte) error {
	s.Secret = NewSecret(string(text))
	return nil
}

// parseEntry gives no reason for a failure, since the reason could quote a token.
func parseEntry(data []byte) (*entry, bool) {
	var e entry
	var fields map[string]json.RawMessage
	if json.Unmarshal(data, &e) != nil || json.Unmarshal(data, &fields) != nil {
		return nil, false
	}
	for field := range reflect.TypeFor[entry]().Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		// encoding/json ignores case, so a copy under another spelling would undo each save.
		maps.DeleteFunc(fields, func(key string, _ json.RawMessage) bool { return strings.EqualFold(key, name) })
	}
	if len(fields) > 0 {
		unknown, _ := json.Marshal(fields) // it was JSON
		e.unknown = NewSecret(string(unknown))
	}
	return &e, true
}

func (e *entry) encode() ([]byte, error) {
	data, err := json.Marshal(e)
	if err != nil || e.unknown.IsZero() {
		return data, err
	}
	return append(data[:len(data)-1], ","+e.unknown.Reveal()[1:]...), nil
}

// newEntry returns an entry without tokens. It replaces old, which may be nil.
func newEntry(s Server, found *oauth.Discovery, client oauth.Client, source string, old *entry) *entry {
	e := &entry{
		URL: s.URL, URLDigest: s.urlDigest(), Issuer: found.Issuer.ID, IssuerAlias: found.Issuer.Alias, Resource: found.Resource,
		TokenEndpoint: found.Issuer.TokenEndpoint, RevocationEndpoint: found.Issuer.RevocationEndpoint,
		ClientID: client.ID, ClientSource: source, ClientScopes: client.Scopes, AuthMethod: client.Method, ClientNeedsDPoP: client.NeedsDPoP,
	}
	if found.NeedsDPoP || client.NeedsDPoP {
		e.ProofKey = stored{Secret{oauth.NewProofKey(found.ProofAlgorithms, found.Issuer.ProofAlgorithms)}}
	}
	if e.RevocationEndpoint != "" {
		e.RevocationMethod = client.MethodAmong(found.Issuer.RevocationAuthMethods)
	}
	if source == clientRegistered {
		e.ClientSecret, e.ClientSecretExpiry = stored{Secret{client.Secret}}, client.SecretExpiry
	}
	if old != nil {
		e.unknown = old.unknown
	}
	if old.isAt(s, found) {
		e.StepUpScopes = old.StepUpScopes
	}
	return e
}

// isAt reports whether e, which may be nil, is for this server and issuer.
func (e *entry) isAt(s Server, found *oauth.Discovery) bool {
	return e != nil && e.isFor(s) && e.Issuer == found.Issuer.ID
}

// isFor reports whether e was made for the address of s. A login that was stored
// while no part of the address counted as a key has the whole address.
func (e *entry) isFor(s Server) bool {
	return e.URL == s.URL && e.URLDigest == s.urlDigest() || !s.KeyedURL.IsZero() && e.URL == s.KeyedURL.Reveal()
}

// mismatch says why e, which may be nil, must not be used for s, or returns "".
func (e *entry) mismatch(s Server) string {
	switch {
	case e == nil || e.ClientCredentials != s.unattended():
		return "not logged in"
	case !e.isFor(s):
		return "not logged in: the stored login is for another url"
	case s.Issuer != "" && !oauth.SameIssuer(s.Issuer, e.Issuer):
		return "not logged in: the stored login is from another issuer"
	case s.TokenURL != "" && s.TokenURL != e.TokenEndpoint:
		return "not logged in: the stored login is from another token_url"
	case (s.ClientID != "" || e.ClientSource == clientConfigured) && s.ClientID != e.ClientID:
		return "not logged in: the stored login is for another client_id"
	}
	return ""
}

// checkIssuer refuses to send a configured client's secret to a new issuer that the
// server names. e may be nil.
func (e *entry) checkIssuer(s Server, found *oauth.Discovery) error {
	switch {
	case s.TokenURL != "": // the user has named the endpoint, and the server had no say
	case e == nil || e.ClientSource != clientConfigured || e.ClientID != s.ClientID || e.Issuer != found.Issuer.ID && s.Issuer != "":
		return checkFirstUse(s, found)
	case e.Issuer != found.Issuer.ID:
		return fault.New(fault.Authorization, "the client_id belongs to the issuer %q, but the server now names %q", fault.Excerpt(e.Issuer, 200), fault.Excerpt(found.Issuer.ID, 200)).
			WithHint("if you trust the second, and the client is registered there, set issuer in the server's entry to it")
	case found.Issuer.Secondhand && e.TokenEndpoint != found.Issuer.TokenEndpoint:
		// While the pinned issuer is down, anyone whom the server names can claim its name.
		return fault.New(fault.Authorization, "the pinned issuer gave no metadata, and the server's copy names a new token endpoint, %q", fault.Excerpt(found.Issuer.TokenEndpoint, 200)).
			WithCommand("try again later; or, if you trust that endpoint, first ", "logout", s.Name)
	}
	return nil
}

// checkFirstUse refuses to send a client's secret to a token endpoint that neither the pinned
// issuer nor an earlier login confirms. Anyone can claim the issuer's name while it is down.
// An assertion is refused even if that issuer publishes nothing, since other services may take it too.
func checkFirstUse(s Server, found *oauth.Discovery) error {
	if s.Assertion != nil && found.Issuer.Elsewhere && found.Issuer.Unconfirmed == nil {
		return fault.New(fault.Authorization, "the pinned issuer publishes no metadata, and the server's copy names a token endpoint on another origin, %q", fault.Excerpt(found.Issuer.TokenEndpoint, 200)).
			WithHint("if you trust that endpoint with the assertion, set token_url in the server's entry to it")
	}
	if found.Issuer.Unconfirmed == nil || s.ClientSecret.IsZero() && s.PrivateKey.IsZero() && s.Assertion == nil {
		return nil
	}
	return fault.Wrap(found.Issuer.Unconfirmed, fault.Transport, "the pinned issuer must confirm the token endpoint that the server names")
}

// setTokens records the issuer's answer. The tokens' lifetime counts from the time asked.
func (e *entry) setTokens(tokens oauth.Tokens, asked time.Time) {
	e.AccessToken, e.Expiry, e.Lifetime = stored{Secret{tokens.Access}}, time.Time{}, int64(tokens.Lifetime/time.Second)
	if tokens.Lifetime > 0 {
		e.Expiry = asked.Add(tokens.Lifetime).UTC().Truncate(time.Millisecond)
	}
	e.Bound = tokens.Bound
	if tokens.Scopes != nil {
		e.Scopes = tokens.Scopes
	}
	e.setRenewal(tokens)
}

// setRenewal records what the next refresh needs.
func (e *entry) setRenewal(tokens oauth.Tokens) {
	e.AuthMethod, e.ProofKey = tokens.Method, stored{Secret{tokens.ProofKey}}
	if !tokens.Refresh.IsZero() {
		e.RefreshToken = stored{Secret{tokens.Refresh}}
	}
}

// scopesToKeep returns what a step-up asks for again. A login that named no scope got
// the issuer's default scopes. A request that names any scope would lose them.
func (e *entry) scopesToKeep() []string {
	isOffline := func(scope string) bool { return scope == oauth.OfflineAccess }
	if asked := slices.DeleteFunc(slices.Clone(e.RequestedScopes), isOffline); len(asked) > 0 {
		return asked
	}
	return slices.DeleteFunc(slices.Clone(e.Scopes), isOffline)
}

// allows reports whether the registration of e's client covers the scopes.
func (e *entry) allows(scopes []string) bool {
	return e.ClientScopes == nil || len(oauth.Union(e.ClientScopes, scopes)) == len(e.ClientScopes)
}

func (e *entry) renewable() bool { return e.ClientCredentials || !e.RefreshToken.IsZero() }

func (e *entry) validAt(t time.Time) bool {
	return !e.AccessToken.IsZero() && (e.Expiry.IsZero() || t.Before(e.Expiry))
}

// dueAt reports whether the token should be replaced. A short-lived token is used for
// half its life, or every call would refresh it.
func (e *entry) dueAt(t time.Time) bool {
	early := maxEarly
	if e.Lifetime > 0 {
		early = min(early, time.Duration(e.Lifetime)*time.Second/2)
	}
	return !e.validAt(t.Add(early))
}

// party returns e's client, with any secret or key from the configuration.
func (e *entry) party(s Server) oauth.Party {
	client := oauth.Client{
		ID: e.ClientID, Secret: e.ClientSecret.hidden, SecretExpiry: e.ClientSecretExpiry,
		Method: e.AuthMethod, Scopes: e.ClientScopes, NeedsDPoP: e.ClientNeedsDPoP,
	}
	if e.ClientSource != clientRegistered && (e.ClientID == s.ClientID || e.ClientID == s.ClientMetadataURL) {
		client.Key, client.KeyID = s.PrivateKey.hidden, s.KeyID
	}
	if e.ClientSource == clientConfigured && e.ClientID == s.ClientID {
		client.Secret = s.ClientSecret.hidden
	}
	party := oauth.Party{
		Client: client, Issuer: e.Issuer, Alias: e.IssuerAlias, TokenEndpoint: e.TokenEndpoint,
		Asked: e.RequestedScopes, Params: s.LoginParams, ProofKey: e.ProofKey.hidden,
	}
	if !s.NoResource {
		party.Resource = e.Resource
	}
	return party
}

// secrets returns the secrets of s and of e. e may be nil.
func (e *entry) secrets(s Server) []Secret {
	all := []Secret{s.ClientSecret, s.PrivateKey, s.IdentityProvider.ClientSecret}
	if e != nil {
		all = append(all, e.AccessToken.Secret, e.RefreshToken.Secret, e.ClientSecret.Secret, e.ProofKey.Secret)
	}
	return slices.DeleteFunc(all, Secret.IsZero)
}

func (e *entry) token(s Server, nonce *oauth.Nonce) Token {
	token := Token{Value: e.AccessToken.Secret, Expiry: e.Expiry, Identity: e.Identity, Secrets: e.secrets(s)}
	if e.Bound {
		token.proofKey, token.nonce = e.ProofKey.Secret, nonce
	}
	return token
}

func (e *entry) status() Status {
	return Status{Identity: e.Identity, Issuer: e.Issuer, Scopes: slices.Clone(e.Scopes), Expiry: e.Expiry, Renewable: e.renewable()}
}
