package oauthtest

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"net/http"
	"net/url"
	"slices"
	"strings"
)

type grant struct {
	client, scope       string
	redirect, challenge string
	key                 string // the thumbprint of its DPoP key
	renewable, ended    bool
	next                string // the one code or refresh token that may be redeemed
}

func (s *Issuer) mint(kind string) string {
	secret := kind + "-" + rand.Text()
	s.secrets = append(s.secrets, secret)
	return secret
}

func (s *Issuer) listed(field string) []string {
	list, _ := s.metadata[field].([]string)
	return list
}

// takesResource reports whether a request has the one resource parameter that the issuer takes.
func (s *Issuer) takesResource(params url.Values) bool {
	if s.options.NoResource {
		return !params.Has("resource")
	}
	published, _ := s.options.ResourceMetadata["resource"].(string)
	return params.Get("resource") == cmp.Or(published, s.Resource)
}

func (s *Issuer) register(w http.ResponseWriter, r *http.Request) {
	var asked struct {
		Redirects []string `json:"redirect_uris"`
		Grants    []string `json:"grant_types"`
		Method    string   `json:"token_endpoint_auth_method"`
		Type      string   `json:"application_type"`
		Scope     string   `json:"scope"`
	}
	methods := s.listed("token_endpoint_auth_methods_supported")
	if methods == nil {
		methods = []string{"client_secret_basic"}
	}
	if json.NewDecoder(r.Body).Decode(&asked) != nil || len(asked.Redirects) != 1 || asked.Type != applicationType(asked.Redirects[0]) ||
		!slices.Contains(asked.Grants, "refresh_token") || !slices.Contains(methods, asked.Method) {
		Refuse(w, http.StatusBadRequest, "invalid_client_metadata", "the wrong type of client, or no supported method")
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	id, client := rand.Text(), Client{Method: asked.Method, RedirectURI: asked.Redirects[0]}
	body := map[string]any{"client_id": id, "token_endpoint_auth_method": client.Method}
	if client.Method != "none" {
		client.Secret = s.mint("secret+/:")
		body["client_secret"] = client.Secret
	}
	if s.options.LimitScopes {
		client.Scope, body["scope"] = asked.Scope, asked.Scope
	}
	s.clients[id] = client
	answer(w, http.StatusCreated, body)
}

func applicationType(redirect string) string {
	if strings.HasPrefix(redirect, "https:") {
		return "web"
	}
	return "native"
}

func (s *Issuer) authorize(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	q := r.URL.Query()
	client, known := s.clients[q.Get("client_id")]
	redirect, err := url.Parse(q.Get("redirect_uri"))
	if !known || err != nil || client.RedirectURI != "" && client.RedirectURI != q.Get("redirect_uri") ||
		client.RedirectURI == "" && redirect.Hostname() != "127.0.0.1" && redirect.Hostname() != "localhost" {
		http.Error(w, "unknown client or redirect", http.StatusBadRequest)
		return
	}
	back, scope := redirect.Query(), q.Get("scope")
	back.Set("state", q.Get("state"))
	if s.metadata["authorization_response_iss_parameter_supported"] == true {
		iss, _ := s.metadata["issuer"].(string)
		back.Set("iss", iss)
	}
	switch scopes := s.listed("scopes_supported"); {
	case q.Get("response_type") != "code" || q.Get("code_challenge_method") != "S256" || q.Get("state") == "":
		back.Set("error", "invalid_request")
	case !s.takesResource(q):
		back.Set("error", "invalid_target")
	case scopes != nil && !within(scope, scopes), client.Scope != "" && !within(scope, strings.Fields(client.Scope)):
		back.Set("error", "invalid_scope")
	default:
		offline := within("offline_access", strings.Fields(scope)) && q.Get("prompt") == "consent"
		g := &grant{
			client: q.Get("client_id"), scope: scope, redirect: q.Get("redirect_uri"), challenge: q.Get("code_challenge"),
			renewable: !s.options.NoRefresh && (offline || !s.options.OpenID), next: s.mint("code"),
		}
		s.codes[g.next] = g
		back.Set("code", g.next)
	}
	redirect.RawQuery = back.Encode()
	http.Redirect(w, r, redirect.String(), http.StatusFound)
}

// authenticate returns the client's id. Unless that used just its own method, it
// refuses the request and returns false.
func (s *Issuer) authenticate(w http.ResponseWriter, r *http.Request) (string, bool) {
	id, secret, method := r.PostFormValue("client_id"), r.PostFormValue("client_secret"), "none"
	if secret != "" {
		method = "client_secret_post"
	}
	if user, password, ok := r.BasicAuth(); ok && secret == "" {
		id, _ = url.QueryUnescape(user)
		secret, _ = url.QueryUnescape(password)
		method = "client_secret_basic"
	} else if ok {
		method = "two at once"
	}
	if client, known := s.clients[id]; !known || client.Method != method || client.Secret != secret {
		Refuse(w, http.StatusUnauthorized, "invalid_client", "unknown client, or wrong proof")
		return "", false
	}
	return id, true
}

func (s *Issuer) token(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	kind := r.PostFormValue("grant_type")
	client, known := s.authenticate(w, r)
	if !known {
		return
	}
	if !s.takesResource(r.PostForm) {
		Refuse(w, http.StatusBadRequest, "invalid_target", "wrong resource")
		return
	}
	var g *grant
	var redeemed, key, code string
	if s.options.DPoP {
		key, code = s.checkProof(w, r, "")
	}
	if code != "" {
		Refuse(w, http.StatusBadRequest, code, "")
		return
	}
	switch kind {
	case "authorization_code":
		redeemed = r.PostFormValue("code")
		sum := sha256.Sum256([]byte(r.PostFormValue("code_verifier")))
		if g = s.codes[redeemed]; g != nil && (g.redirect != r.PostFormValue("redirect_uri") || g.challenge != base64.RawURLEncoding.EncodeToString(sum[:])) {
			g = nil
		}
	case "refresh_token":
		redeemed = r.PostFormValue("refresh_token")
		g = s.refresh[redeemed]
	case "client_credentials":
		if s.clients[client].Secret != "" {
			g = &grant{client: client, scope: r.PostFormValue("scope")}
		}
	case "urn:ietf:params:oauth:grant-type:jwt-bearer":
		if r.PostFormValue("assertion") == s.options.Assertion {
			g = &grant{client: client, scope: r.PostFormValue("scope")}
		}
	}
	if g != nil && g.next != redeemed {
		g.ended = true
	}
	if g == nil || g.ended || g.client != client || g.key != "" && g.key != key {
		Refuse(w, http.StatusBadRequest, "invalid_grant", "unknown, spent or ended")
		return
	}
	s.counts[kind]++
	access := s.mint("access")
	s.access[access], g.next = g, s.mint("refresh")
	body := map[string]any{"access_token": access, "token_type": "Bearer", "expires_in": cmp.Or(s.options.Lifetime, 3600), "scope": g.scope}
	if key != "" {
		g.key, body["token_type"] = key, "DPoP"
	}
	if g.renewable {
		s.refresh[g.next], body["refresh_token"] = g, g.next
	}
	answer(w, http.StatusOK, body)
}

func (s *Issuer) revoke(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	token := r.PostFormValue("token")
	client, known := s.authenticate(w, r)
	if !known {
		return
	}
	if g := s.refresh[token]; g != nil && g.client == client {
		g.ended = true
	}
	delete(s.access, token)
}
