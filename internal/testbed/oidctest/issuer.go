// Package oidctest is a stand-in for a company's OIDC issuer, on a loopback port.
package oidctest

import (
	"cmp"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-jose/go-jose/v4"
)

// The one client of the code flow.
const (
	ClientID     = "mcprt"
	ClientSecret = "stand-in-secret"
)

// Claims are a token's. A nil value removes a claim that the issuer would set.
type Claims = map[string]any

// An Issuer is safe for concurrent use.
type Issuer struct {
	*httptest.Server
	// Down makes every request fail while it is set.
	Down atomic.Bool
	// KeyFetches counts the requests for the keys.
	KeyFetches atomic.Int64

	mu     sync.Mutex
	keys   []jose.JSONWebKey // the last one signs
	people map[string]Claims
	codes  map[string]url.Values
}

// New starts an issuer, which the caller must close.
func New() *Issuer {
	i := &Issuer{people: map[string]Claims{}, codes: map[string]url.Values{}}
	i.Rotate()
	mux := http.NewServeMux()
	mux.HandleFunc("GET /.well-known/openid-configuration", i.metadata)
	mux.HandleFunc("GET /keys", i.publicKeys)
	mux.HandleFunc("GET /authorize", i.authorize)
	mux.HandleFunc("POST /token", i.token)
	i.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if i.Down.Load() {
			http.Error(w, "down", http.StatusServiceUnavailable)
			return
		}
		mux.ServeHTTP(w, r)
	}))
	return i
}

// Rotate signs with a new key from now on. The older keys stay published.
func (i *Issuer) Rotate() {
	key, _ := ecdsa.GenerateKey(elliptic.P256(), rand.Reader) // it cannot fail
	i.mu.Lock()
	defer i.mu.Unlock()
	i.keys = append(i.keys, jose.JSONWebKey{Key: key, KeyID: rand.Text(), Algorithm: string(jose.ES256), Use: "sig"})
}

// Withdraw stops publishing every key but the newest.
func (i *Issuer) Withdraw() {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.keys = i.keys[len(i.keys)-1:]
}

// AccessToken returns a token that lasts an hour, for a person whose email is SUBJECT@acme.example.
func (i *Issuer) AccessToken(audience, subject string, groups ...string) string {
	return i.Sign("at+jwt", Claims{"aud": audience, "sub": subject, "email": subject + "@acme.example", "groups": groups})
}

// Sign returns a token with the typ header and the claims, to which it adds iss, iat and exp.
func (i *Issuer) Sign(typ string, claims Claims) string {
	all := Claims{"iss": i.URL, "iat": time.Now().Unix(), "exp": time.Now().Add(time.Hour).Unix()}
	maps.Copy(all, claims)
	maps.DeleteFunc(all, func(_ string, value any) bool { return value == nil })
	i.mu.Lock()
	key := i.keys[len(i.keys)-1]
	i.mu.Unlock()
	// None of these fails with our own key, and claims that are JSON.
	payload, _ := json.Marshal(all)
	signer, _ := jose.NewSigner(jose.SigningKey{Algorithm: jose.ES256, Key: key}, (&jose.SignerOptions{}).WithType(jose.ContentType(typ)))
	signed, _ := signer.Sign(payload)
	token, _ := signed.CompactSerialize()
	return token
}

// Enrol lets a person sign in through the code flow. The claims go into their tokens.
func (i *Issuer) Enrol(subject string, claims Claims) {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.people[subject] = claims
}

func (i *Issuer) metadata(w http.ResponseWriter, _ *http.Request) {
	reply(w, http.StatusOK, Claims{
		"issuer": i.URL, "jwks_uri": i.URL + "/keys", "authorization_endpoint": i.URL + "/authorize", "token_endpoint": i.URL + "/token",
		"response_types_supported": []string{"code"}, "code_challenge_methods_supported": []string{"S256"},
		"subject_types_supported": []string{"public"}, "id_token_signing_alg_values_supported": []string{"ES256"},
		"scopes_supported": []string{"openid", "email", "profile", "groups"},
	})
}

func (i *Issuer) publicKeys(w http.ResponseWriter, _ *http.Request) {
	i.KeyFetches.Add(1)
	i.mu.Lock()
	defer i.mu.Unlock()
	var set jose.JSONWebKeySet
	for _, key := range i.keys {
		set.Keys = append(set.Keys, key.Public())
	}
	reply(w, http.StatusOK, set)
}

// signInPage sends its own address again, with login_hint.
const signInPage = `<!doctype html><title>Sign in</title><form><label>Who <input name="login_hint"></label><button>Sign in</button></form>
<script>for (const [name, value] of new URLSearchParams(location.search))
if (name != "login_hint") document.forms[0].append(Object.assign(document.createElement("input"), {type: "hidden", name, value}))</script>`

// authorize signs in the person whom login_hint names, or else shows a form that asks for one.
func (i *Issuer) authorize(w http.ResponseWriter, r *http.Request) {
	asked := r.URL.Query()
	back, err := url.Parse(asked.Get("redirect_uri"))
	if err != nil || back.Host == "" || asked.Get("client_id") != ClientID || asked.Get("code_challenge_method") != "S256" {
		http.Error(w, "the request needs a redirect_uri, the client's id and PKCE", http.StatusBadRequest)
		return
	}
	i.mu.Lock()
	defer i.mu.Unlock()
	if _, known := i.people[asked.Get("login_hint")]; !known {
		w.Header().Set("Content-Type", "text/html")
		_, _ = w.Write([]byte(signInPage))
		return
	}
	code := rand.Text()
	i.codes[code] = asked
	back.RawQuery = url.Values{"code": {code}, "state": {asked.Get("state")}, "iss": {i.URL}}.Encode()
	http.Redirect(w, r, back.String(), http.StatusSeeOther)
}

func (i *Issuer) token(w http.ResponseWriter, r *http.Request) {
	id, secret, _ := r.BasicAuth()
	if cmp.Or(id, r.FormValue("client_id")) != ClientID || cmp.Or(secret, r.FormValue("client_secret")) != ClientSecret {
		reply(w, http.StatusUnauthorized, Claims{"error": "invalid_client"})
		return
	}
	code, proof := r.FormValue("code"), sha256.Sum256([]byte(r.FormValue("code_verifier")))
	i.mu.Lock()
	asked := i.codes[code]
	delete(i.codes, code)
	claims := Claims{"sub": asked.Get("login_hint")}
	maps.Copy(claims, i.people[asked.Get("login_hint")])
	i.mu.Unlock()
	if asked.Get("code_challenge") != base64.RawURLEncoding.EncodeToString(proof[:]) || asked.Get("redirect_uri") != r.FormValue("redirect_uri") {
		reply(w, http.StatusBadRequest, Claims{"error": "invalid_grant"})
		return
	}
	claims["aud"] = cmp.Or(asked.Get("resource"), i.URL)
	access := i.Sign("at+jwt", claims)
	claims["aud"], claims["nonce"] = ClientID, asked.Get("nonce")
	reply(w, http.StatusOK, Claims{"token_type": "Bearer", "expires_in": 3600, "access_token": access, "id_token": i.Sign("JWT", claims)})
}

func reply(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // the client may have gone
}
