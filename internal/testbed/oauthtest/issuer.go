// Package oauthtest runs a strict OAuth issuer and a resource that it protects, on
// loopback sockets. The issuer approves every valid request without a user. Codes
// and refresh tokens are single-use, and a second use of one ends its grant.
package oauthtest

import (
	"cmp"
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
)

// Options make the issuer differ from a plain, correct one.
type Options struct {
	// Metadata and ResourceMetadata replace fields of the issuer's and the resource's
	// documents; a nil value removes one. The issuer does what its document says.
	Metadata, ResourceMetadata map[string]any
	// Tenant is the path of the issuer's URL.
	Tenant string
	// MetadataPath and ResourcePath move the two documents. "-" removes one.
	MetadataPath, ResourcePath string
	// SameOrigin serves the issuer on the resource's socket.
	SameOrigin bool
	// Unannounced leaves resource_metadata out of the challenge.
	Unannounced bool
	// Scope is what the resource needs, and names in its challenge.
	Scope string
	// Lifetime is expires_in. The default is an hour.
	Lifetime int
	// NoRefresh grants no refresh token. OpenID grants one only for offline_access
	// with prompt=consent.
	NoRefresh, OpenID bool
	// LimitScopes holds a client to the scopes that it registered with.
	LimitScopes bool
	// NoResource refuses the resource parameter, as Entra does.
	NoResource bool
	// DPoP makes the issuer and the resource take only DPoP, with the first algorithm in the metadata or ES256.
	DPoP bool
	// Assertion is the JWT that the issuer trades for a token.
	Assertion string
	// Clients are registered from the start, by their ids.
	Clients map[string]Client
	// Handler serves the resource to those who may use it. The default answers 204.
	Handler http.Handler
}

// A Client is a registration. Without a RedirectURI, any loopback one will do.
type Client struct{ Secret, Method, RedirectURI, Scope string }

// An Issuer is a running issuer and its resource.
type Issuer struct {
	// ID is the issuer's URL, and Resource the MCP endpoint.
	ID, Resource string

	options     Options
	metadata    map[string]any
	resourceDoc string
	servers     []*httptest.Server

	mu      sync.Mutex
	clients map[string]Client
	codes   map[string]*grant
	refresh map[string]*grant
	access  map[string]*grant
	counts  map[string]int
	hooks   map[string]Hook
	secrets []string
	proofs  map[string]bool // the jti of each DPoP proof that was seen
	nonce   string
}

// A Hook stands in front of an endpoint, which next runs.
type Hook func(w http.ResponseWriter, r *http.Request, next http.HandlerFunc)

// Start runs an issuer until the test ends.
func Start(t testing.TB, options Options) *Issuer {
	s := New(options)
	t.Cleanup(s.Close)
	return s
}

// New runs an issuer for a program, which must close it.
func New(options Options) *Issuer {
	resourceMux := http.NewServeMux()
	resource := httptest.NewServer(resourceMux)
	issuerMux, issuer := resourceMux, resource
	if !options.SameOrigin {
		issuerMux = http.NewServeMux()
		issuer = httptest.NewServer(issuerMux)
	}
	s := &Issuer{
		ID: issuer.URL + options.Tenant, Resource: resource.URL + "/mcp", options: options, servers: slices.Compact([]*httptest.Server{issuer, resource}),
		clients: map[string]Client{}, codes: map[string]*grant{}, refresh: map[string]*grant{}, access: map[string]*grant{},
		counts: map[string]int{}, hooks: map[string]Hook{}, proofs: map[string]bool{},
	}
	maps.Copy(s.clients, options.Clients)
	s.metadata = overlay(map[string]any{
		"issuer": s.ID, "authorization_endpoint": s.ID + "/authorize", "token_endpoint": s.ID + "/token",
		"registration_endpoint": s.ID + "/register", "revocation_endpoint": s.ID + "/revoke",
		"code_challenge_methods_supported": []string{"S256"}, "token_endpoint_auth_methods_supported": []string{"none"},
		"authorization_response_iss_parameter_supported": true,
	}, options.Metadata)
	document := overlay(map[string]any{"resource": s.Resource, "authorization_servers": []string{s.ID}}, options.ResourceMetadata)

	publish := func(mux *http.ServeMux, name, path string, document map[string]any) {
		if path != "-" {
			mux.Handle("GET "+path, s.endpoint(name, func(w http.ResponseWriter, _ *http.Request) { answer(w, http.StatusOK, document) }))
		}
	}
	publish(issuerMux, "metadata", cmp.Or(options.MetadataPath, "/.well-known/oauth-authorization-server"+options.Tenant), s.metadata)
	path := cmp.Or(options.ResourcePath, "/.well-known/oauth-protected-resource/mcp")
	publish(resourceMux, "resource_metadata", path, document)
	if path != "-" && !options.Unannounced {
		s.resourceDoc = resource.URL + path
	}
	issuerMux.Handle("POST "+options.Tenant+"/register", s.endpoint("register", s.register))
	issuerMux.Handle("GET "+options.Tenant+"/authorize", s.endpoint("authorize", s.authorize))
	issuerMux.Handle("POST "+options.Tenant+"/token", s.endpoint("token", s.token))
	issuerMux.Handle("POST "+options.Tenant+"/revoke", s.endpoint("revoke", s.revoke))
	resourceMux.Handle("/mcp", s.endpoint("resource", s.serveResource))
	return s
}

// Close stops the issuer and its resource.
func (s *Issuer) Close() {
	for _, server := range s.servers {
		server.Close()
	}
}

func overlay(base, changes map[string]any) map[string]any {
	maps.Copy(base, changes)
	maps.DeleteFunc(base, func(_ string, value any) bool { return value == nil })
	return base
}

// SetResource makes the issuer grant tokens for another resource.
func (s *Issuer) SetResource(url string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.Resource = url
}

func (s *Issuer) endpoint(name string, serve http.HandlerFunc) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		s.counts[name]++
		hook := s.hooks[name]
		s.mu.Unlock()
		if hook == nil {
			serve(w, r)
		} else {
			hook(w, r, serve)
		}
	})
}

// Intercept puts hook, or nothing if it is nil, in front of an endpoint: metadata,
// resource_metadata, register, authorize, token, revoke or resource.
func (s *Issuer) Intercept(endpoint string, hook Hook) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.hooks[endpoint] = hook
}

// Count returns how many requests an endpoint has had, or how many times a grant
// type such as refresh_token has been honoured, or use_dpop_nonce has been answered.
func (s *Issuer) Count(name string) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.counts[name]
}

// Secrets returns every token, code and client secret that has been issued.
func (s *Issuer) Secrets() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.secrets)
}

// Accepts reports whether the resource takes token.
func (s *Issuer) Accepts(token string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	g := s.access[token]
	return g != nil && !g.ended
}

// EndAccess makes the resource reject every access token that has been issued.
func (s *Issuer) EndAccess() {
	s.mu.Lock()
	defer s.mu.Unlock()
	clear(s.access)
}

// EndGrants ends every access and refresh token.
func (s *Issuer) EndGrants() {
	s.mu.Lock()
	defer s.mu.Unlock()
	clear(s.access)
	clear(s.refresh)
}

// ForgetClients drops every registration.
func (s *Issuer) ForgetClients() {
	s.mu.Lock()
	defer s.mu.Unlock()
	clear(s.clients)
}

// scopeOf returns what the token in r is good for, or else an error code.
func (s *Issuer) scopeOf(w http.ResponseWriter, r *http.Request, token string) (scope, code string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	g := s.access[token]
	if g == nil || g.ended {
		return "", "invalid_token"
	}
	if s.options.DPoP {
		if key, code := s.checkProof(w, r, token); key != g.key {
			return "", cmp.Or(code, "invalid_token")
		}
	}
	return g.scope, ""
}

func (s *Issuer) serveResource(w http.ResponseWriter, r *http.Request) {
	scheme := "Bearer"
	if s.options.DPoP {
		scheme = "DPoP"
	}
	challenge := func(status int, code string) {
		header := scheme + ` error="` + code + `"`
		if s.resourceDoc != "" {
			header += `, resource_metadata="` + s.resourceDoc + `"`
		}
		if s.options.Scope != "" {
			header += `, scope="` + s.options.Scope + `"`
		}
		w.Header().Set("WWW-Authenticate", header)
		w.WriteHeader(status)
	}
	switch scope, code := s.scopeOf(w, r, strings.TrimPrefix(r.Header.Get("Authorization"), scheme+" ")); {
	case code != "":
		challenge(http.StatusUnauthorized, code)
	case !within(s.options.Scope, strings.Fields(scope)):
		challenge(http.StatusForbidden, "insufficient_scope")
	case s.options.Handler != nil:
		s.options.Handler.ServeHTTP(w, r)
	default:
		w.WriteHeader(http.StatusNoContent)
	}
}

func within(scope string, allowed []string) bool {
	return !slices.ContainsFunc(strings.Fields(scope), func(s string) bool { return !slices.Contains(allowed, s) })
}

func answer(w http.ResponseWriter, status int, body map[string]any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body)
}

// Refuse answers with an OAuth error.
func Refuse(w http.ResponseWriter, status int, code, description string) {
	answer(w, status, map[string]any{"error": code, "error_description": description})
}
