package gateway

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/mcprt/mcprt/internal/config"
	"github.com/mcprt/mcprt/internal/fault"
)

// This file makes the gateway an OAuth resource server.

// metadataPath is where RFC 9728 puts a resource's metadata.
const metadataPath = "/.well-known/oauth-protected-resource"

func asksForMetadata(r *http.Request, settings *config.Gateway) bool {
	path := strings.TrimSuffix(r.URL.Path, "/")
	return settings.OIDC != nil && (path == metadataPath || path == metadataPath+Path)
}

// serveMetadata tells anyone which issuer gives tokens for the gateway.
func serveMetadata(w http.ResponseWriter, r *http.Request, settings *config.Gateway) {
	if shareWithOrigin(w, r) {
		return
	} else if r.Method != http.MethodGet && r.Method != http.MethodHead {
		w.Header().Set("Allow", "GET, HEAD")
		http.Error(w, "the metadata can only be read", http.StatusMethodNotAllowed)
		return
	}
	body, _ := json.Marshal(struct { // it is only text
		Resource string   `json:"resource"`
		Issuers  []string `json:"authorization_servers"`
		Methods  []string `json:"bearer_methods_supported"`
		Scopes   []string `json:"scopes_supported,omitempty"`
	}{settings.PublicURL + Path, []string{settings.OIDC.Issuer}, []string{"header"}, settings.OIDC.Scopes})
	writeJSON(w, http.StatusOK, body)
}

// challenge answers 401. problem is "" if the request has no token, which RFC 6750 gives no error code.
func challenge(w http.ResponseWriter, settings *config.Gateway, problem string) {
	header, body := `Bearer realm="mcprt"`, "send the header Authorization: Bearer TOKEN, with a token that this gateway knows"
	if problem != "" {
		header, body = header+fmt.Sprintf(`, error="invalid_token", error_description=%q`, problem), problem+"; "+body
	}
	if settings.OIDC != nil {
		header += fmt.Sprintf(", resource_metadata=%q", settings.PublicURL+metadataPath+Path)
	}
	w.Header().Set("WWW-Authenticate", header)
	http.Error(w, body, http.StatusUnauthorized)
}

// bearerToken returns the request's token, or "".
func bearerToken(r *http.Request) string {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return ""
	}
	return strings.TrimSpace(token)
}

const unreadableConfig = "the gateway's config has a mistake, which its log names"

// authenticate returns the client whose token a request has, with the request counted, and when the
// token expires or else zero. If there is no such client, it answers the request and returns nil.
func (g *Gateway) authenticate(w http.ResponseWriter, r *http.Request, readable bool) (_ *client, expires time.Time) {
	settings, token := g.settings.Load(), bearerToken(r)
	if token == "" {
		challenge(w, settings, "")
		return nil, expires
	}
	if err := g.adoptToken(); err != nil {
		g.cannotCheck(w, r, err)
		return nil, expires
	}
	if c := (*g.allowed.Load())[digestOf(token)]; c != nil {
		if !readable && c.name != "" { // the broken edit may have been meant to remove this client
			retryLater(w, http.StatusServiceUnavailable, unreadableConfig)
			return nil, expires
		}
		c.enter()
		return c, expires
	}
	switch caller, err := g.callers.Identify(r.Context(), token); {
	case errors.Is(err, fault.Authorization):
		challenge(w, settings, err.Error())
	case err != nil:
		g.cannotCheck(w, r, err)
	case !readable:
		retryLater(w, http.StatusServiceUnavailable, unreadableConfig)
	default:
		if c := g.enterAs(caller); c != nil {
			return c, caller.Expires
		}
		retryLater(w, http.StatusServiceUnavailable, fmt.Sprintf("the gateway has its max_users of %d, and all are busy", settings.MaxUsers))
	}
	return nil, expires
}

// cannotCheck answers 503, since a 401 would make a client give up a token that may be good.
func (g *Gateway) cannotCheck(w http.ResponseWriter, r *http.Request, err error) {
	if r.Context().Err() == nil {
		g.warnSeldom(fault.Wrap(err, fault.Config, "cannot check tokens"))
	}
	retryLater(w, http.StatusServiceUnavailable, "the gateway cannot check the token at present; its log says why")
}

// stream serves a request that stays open for notices. It lasts no longer than its token.
func (c *client) stream(handler http.Handler, w http.ResponseWriter, r *http.Request, expires time.Time) {
	if !expires.IsZero() {
		ctx, cancel := context.WithDeadline(r.Context(), expires)
		defer cancel()
		r = r.WithContext(ctx)
	}
	defer c.hear()()
	handler.ServeHTTP(w, r)
}
