//go:build linux

package team

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"time"

	"github.com/mcprt/mcprt/internal/testbed/oauthtest"
)

// replicaHeader reaches the issuer too, since that has the server's origin.
const replicaHeader = "X-Replica"

// An Upstream is a server and its issuer, which rotates refresh tokens, and records whose each token is.
type Upstream struct {
	*oauthtest.Issuer

	mu              sync.Mutex
	lifetime, delay time.Duration
	owners          map[string]int    // by code or refresh token
	grants          map[string]*Grant // by access token
	logins          map[int]*Login
}

// A Login is the issuer's record of one user.
type Login struct {
	// Last is the latest request for tokens that the issuer honoured.
	Last Grant
	// Ended is true once a spent refresh token has been sent again.
	Ended bool
}

// A Grant is one request for tokens.
type Grant struct {
	// Replica is "" for the login itself.
	Replica     string
	AccessToken string
	// Used is when the server first saw the access token, or zero.
	Asked, Used time.Time

	user    int
	expires time.Time
}

func startUpstream(tools http.Handler) *Upstream {
	u := &Upstream{lifetime: time.Hour, owners: map[string]int{}, grants: map[string]*Grant{}, logins: map[int]*Login{}}
	u.Issuer = oauthtest.New(oauthtest.Options{SameOrigin: true, Handler: tools})
	u.Intercept("token", u.token)
	u.Intercept("resource", u.resource)
	return u
}

// Issue sets how long new access tokens last, and how long a refresh takes on its way in and again on its way out.
func (u *Upstream) Issue(lifetime, delay time.Duration) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.lifetime, u.delay = lifetime, delay
}

// Login returns the record of a user who is enrolled.
func (u *Upstream) Login(user int) Login {
	u.mu.Lock()
	defer u.mu.Unlock()
	return *u.logins[user]
}

// UserOf returns whose token came with a request to the tools.
func (u *Upstream) UserOf(r *http.Request) int {
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.grants[bearerOf(r)].user
}

func bearerOf(r *http.Request) string {
	return strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
}

func (u *Upstream) consented(user int, code string) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.owners[code], u.logins[user] = user, &Login{}
}

func (u *Upstream) token(w http.ResponseWriter, r *http.Request, next http.HandlerFunc) {
	asked, redeemed := time.Now(), r.PostFormValue("code")+r.PostFormValue("refresh_token")
	u.mu.Lock()
	lifetime, delay := u.lifetime, u.delay
	u.mu.Unlock()
	time.Sleep(delay)

	answer, body := httptest.NewRecorder(), map[string]any{}
	u.mu.Lock()
	next(answer, r)
	_ = json.Unmarshal(answer.Body.Bytes(), &body) // the issuer always answers with an object
	user, known := u.owners[redeemed]
	if access, ok := body["access_token"].(string); ok {
		g := &Grant{Replica: r.Header.Get(replicaHeader), AccessToken: access, Asked: asked, user: user, expires: time.Now().Add(lifetime)}
		u.grants[access], u.owners[body["refresh_token"].(string)], u.logins[user].Last = g, user, *g
		body["expires_in"] = int(lifetime.Seconds())
	} else if known && body["error"] == "invalid_grant" {
		u.logins[user].Ended = true
	}
	u.mu.Unlock()

	time.Sleep(delay)
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(answer.Code)
	_ = json.NewEncoder(w).Encode(body) // the replica may have been killed
}

func (u *Upstream) resource(w http.ResponseWriter, r *http.Request, next http.HandlerFunc) {
	u.mu.Lock()
	if g, now := u.grants[bearerOf(r)], time.Now(); g != nil {
		if last := &u.logins[g.user].Last; last.AccessToken == g.AccessToken && last.Used.IsZero() {
			last.Used = now
		}
		if now.After(g.expires) {
			r.Header.Del("Authorization")
		}
	}
	u.mu.Unlock()
	next(w, r)
}
