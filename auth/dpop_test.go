package auth_test

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/mcprt/mcprt/auth"
	"github.com/mcprt/mcprt/internal/fault"
)

// send makes one request of the resource, as a program with its own HTTP client would.
func (w *world) send(token auth.Token) (status int, again bool) {
	w.t.Helper()
	req, _ := http.NewRequest(http.MethodPost, w.Resource+"?a=b", nil)
	check(w.t, token.Sign(req))
	resp, err := http.DefaultClient.Do(req)
	check(w.t, err)
	defer resp.Body.Close()
	return resp.StatusCode, token.TakeNonce(resp)
}

func (w *world) wantServed() {
	w.t.Helper()
	if status, again := w.send(w.token()); status != http.StatusNoContent || again {
		w.t.Errorf("HTTP %d, again %t", status, again)
	}
}

func TestDPoPWithEachAlgorithm(t *testing.T) {
	for algorithm := range strings.FieldsSeq("ES256 ES384 EdDSA RS256") {
		w := loggedIn(t, options{DPoP: true, Metadata: fields{"dpop_signing_alg_values_supported": []string{algorithm}}})
		w.wantServed()
		w.refresh()
		w.wantServed()
		w.wantCount("token", 2)
	}
}

func TestDPoPNonces(t *testing.T) {
	w := newWorld(t, options{DPoP: true})
	w.ChangeNonces()
	w.mustLogin()
	for range 2 {
		if status, again := w.send(w.token()); status != http.StatusUnauthorized || !again {
			t.Errorf("without the nonce: HTTP %d, again %t", status, again)
		}
		w.wantServed()
		w.ChangeNonces()
	}
	w.refresh()

	w.Intercept("token", func(rw http.ResponseWriter, r *http.Request, next http.HandlerFunc) {
		w.ChangeNonces()
		next(rw, r)
	})
	check(t, w.oauth.Invalidate(t.Context(), w.server, me, w.token()))
	wantFault(t, w.tokenError(), fault.Authorization, "use_dpop_nonce")
	w.Intercept("token", nil)
	w.token()
}

func TestWhoAsksForDPoP(t *testing.T) {
	offering := func(schemes string) func(*world) {
		return func(w *world) {
			w.Intercept("resource", func(rw http.ResponseWriter, _ *http.Request, _ http.HandlerFunc) {
				rw.Header().Set("WWW-Authenticate", schemes)
				rw.WriteHeader(http.StatusUnauthorized)
			})
		}
	}
	for name, c := range map[string]struct {
		options
		prepare  func(*world)
		requests int
	}{
		"the metadata": {options{DPoP: true, ResourceMetadata: fields{"dpop_bound_access_tokens_required": true}}, offering("Bearer"), 1},
		"the issuer":   {options{DPoP: true}, offering("Bearer"), 2},
		"the registration": {options{DPoP: true}, func(w *world) {
			offering("Bearer")(w)
			w.Intercept("register", rewriting(func(m fields) { m["dpop_bound_access_tokens"] = true }))
		}, 1},
		"nobody": {options{Metadata: fields{"dpop_signing_alg_values_supported": []string{"ES256"}}}, offering(`Bearer, DPoP algs="ES256"`), 1},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, c.options)
			c.prepare(w)
			w.mustLogin()
			w.wantCount("token", c.requests)
			w.Intercept("resource", nil)
			w.refresh()
			if w.wantServed(); strings.Contains(w.file(), "dpop_key") != c.DPoP {
				t.Errorf("stored %s", w.file())
			}
		})
	}
}

func TestAnIssuerWithoutDPoPGivesABearerToken(t *testing.T) {
	loggedIn(t, options{ResourceMetadata: fields{"dpop_bound_access_tokens_required": true}}).wantServed()
}

func TestTheDPoPKeyIsASecretOfOneLogin(t *testing.T) {
	w := loggedIn(t, options{DPoP: true})
	key := func() string {
		var file struct {
			Version int
			Acme    struct {
				Key string `json:"dpop_key"`
			} `json:"mcp:acme"`
		}
		if check(t, json.Unmarshal([]byte(w.file()), &file)); file.Version != 1 {
			t.Errorf("the version is %d", file.Version)
		}
		return file.Acme.Key
	}
	first, token := key(), w.token()
	wantNoSecret(t, strings.Split(first, "\n")[1:3], &token, w.oauth)
	if !slices.ContainsFunc(token.Secrets, auth.NewSecret(first).Equal) {
		t.Error("the token's secrets lack the key")
	}
	if w.mustLogin(); key() == first {
		t.Error("a new login kept the key")
	}
	w.edit("dpop_key", "damaged")
	req, _ := http.NewRequest(http.MethodGet, w.Resource, nil)
	wantFault(t, w.token().Sign(req), fault.Authorization, "damaged")
}
