package auth_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/mcprt/mcprt/auth"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/testbed/oauthtest"
)

func TestWithoutALoginNothingIsAskedOrWritten(t *testing.T) {
	w := newWorld(t, options{})
	wantFault(t, w.tokenError(), fault.NotEnabled, "acme: not logged in", "run: mcprt login acme")
	_, err := w.oauth.Status(t.Context(), w.server, me)
	wantFault(t, err, fault.NotEnabled)
	w.wantCount("resource", 0)
	if _, err := os.Stat(w.dir); err == nil {
		t.Error("the home was created")
	}
}

func TestAnotherProcessLogsInAndOut(t *testing.T) {
	w := loggedIn(t, options{})
	running, first := *w, w.token()
	w.oauth = w.another()
	status, _ := w.mustLogin()
	if got := running.token().Identity; got != status.Identity || got == first.Identity {
		t.Error("the new login was not noticed")
	}
	_, err := w.oauth.Logout(t.Context(), w.server, me)
	check(t, err)
	wantFault(t, running.tokenError(), fault.NotEnabled)
}

func TestALoginIsBound(t *testing.T) {
	w := loggedIn(t, options{})
	for want, s := range map[string]auth.Server{
		"another url":       {Name: "acme", URL: w.Resource + "2"},
		"another issuer":    {Name: "acme", URL: w.Resource, Issuer: "https://other.example"},
		"another client_id": {Name: "acme", URL: w.Resource, ClientID: "other"},
		"login second":      {Name: "second", URL: w.Resource},
	} {
		_, err := w.oauth.Token(t.Context(), s, me)
		wantFault(t, err, fault.NotEnabled, want)
	}
	_, err := w.oauth.Token(t.Context(), w.server, auth.Account{Key: "other"})
	wantFault(t, err, fault.NotEnabled)
}

func TestStatusUsesNoNetwork(t *testing.T) {
	w := loggedIn(t, options{Metadata: fields{methodsField: []string{"client_secret_basic"}}})
	w.expireIn(-time.Hour)
	w.status()
	w.wantCount("token", 1)
	w.edit("refresh_token", "")
	_, err := w.oauth.Status(t.Context(), w.server, me)
	wantFault(t, err, fault.NotEnabled, "expired", "mcprt login acme")
}

// A watchedStore counts locks, and can refuse to save.
type watchedStore struct {
	auth.Store
	locks  atomic.Int32
	broken atomic.Bool
}

func (s *watchedStore) Lock(ctx context.Context, key string) (func(), error) {
	s.locks.Add(1)
	return s.Store.Lock(ctx, key)
}

func (s *watchedStore) Save(ctx context.Context, key string, entry []byte) error {
	if s.broken.Load() {
		return fmt.Errorf("cannot insert %s", entry)
	}
	return s.Store.Save(ctx, key, entry)
}

func (w *world) watch() *watchedStore {
	store := &watchedStore{Store: auth.NewFileStore(w.dir)}
	w.oauth = &auth.OAuth{Store: store}
	return store
}

func TestAValidTokenCostsNoLockAndNoParse(t *testing.T) {
	w := loggedIn(t, options{Lifetime: 50}) // less than the usual lead
	store := w.watch()
	if allocations := testing.AllocsPerRun(100, func() { w.token() }); allocations > 10 || store.locks.Load() != 0 {
		t.Errorf("%v allocations, %d locks", allocations, store.locks.Load())
	}
}

func TestInvalidateRefreshesOnce(t *testing.T) {
	w := loggedIn(t, options{})
	old := w.token()
	w.EndAccess()
	var calls sync.WaitGroup
	for range 20 {
		calls.Go(func() {
			_ = w.oauth.Invalidate(t.Context(), w.server, me, old)
			if token, err := w.oauth.Token(t.Context(), w.server, me); err != nil || !w.Accepts(token.Value.Reveal()) {
				t.Errorf("no good token: %v", err)
			}
		})
	}
	calls.Wait()
	w.wantCount("refresh_token", 1)
}

func TestInvalidateWithoutARefreshToken(t *testing.T) {
	w := loggedIn(t, options{NoRefresh: true})
	check(t, w.oauth.Invalidate(t.Context(), w.server, me, w.token()))
	wantFault(t, w.tokenError(), fault.Authorization, "run: mcprt login acme")
	w.token() // one wrong 401 does not end the login
}

// printToken says that it is ready, and gets a token when its input ends.
func printToken(args []string) error {
	provider, server := &auth.OAuth{Store: auth.NewFileStore(args[0])}, auth.Server{Name: "acme", URL: args[1]}
	if _, err := provider.Status(context.Background(), server, me); err != nil {
		return err
	}
	fmt.Println("ready")
	_, _ = io.ReadAll(os.Stdin)
	token, err := provider.Token(context.Background(), server, me)
	fmt.Println(token.Value.Reveal())
	return err
}

func TestTwentyProcessesRefreshOnce(t *testing.T) {
	w := loggedIn(t, options{})
	w.expireIn(-time.Second)
	w.EndAccess()
	w.Intercept("token", func(rw http.ResponseWriter, r *http.Request, next http.HandlerFunc) {
		time.Sleep(100 * time.Millisecond) // lets the others see the expired token
		next(rw, r)
	})
	var cmds []*exec.Cmd
	var inputs []io.Closer
	var outputs []*bufio.Scanner
	for range 20 {
		cmd, in, out := start(t, "token", w.dir, w.Resource)
		lines := bufio.NewScanner(out)
		lines.Scan()
		cmds, inputs, outputs = append(cmds, cmd), append(inputs, in), append(outputs, lines)
	}
	for _, in := range inputs {
		in.Close()
	}
	for i, lines := range outputs {
		if lines.Scan(); cmds[i].Wait() != nil || !w.Accepts(lines.Text()) {
			t.Errorf("process %d got no good token", i)
		}
	}
	w.wantCount("token", 2)
	w.wantCount("refresh_token", 1)
}

func TestAFailedRefreshLosesNothing(t *testing.T) {
	w := loggedIn(t, options{})
	elsewhere := oauthtest.Start(t, options{})
	w.expireIn(-time.Second)
	before := w.file()
	for _, c := range []struct {
		hook oauthtest.Hook
		kind fault.Kind
	}{
		{answering(http.StatusServiceUnavailable, `{"error":"invalid_grant"}`), fault.Transport},
		{answering(http.StatusTooManyRequests, ""), fault.Capacity},
		{answering(http.StatusForbidden, "<html>"), fault.Protocol},
		{answering(http.StatusOK, "<html>"), fault.Protocol},
		{answering(http.StatusOK, `{"error":"bad_refresh_token"}`), fault.Authorization},
		{answering(http.StatusBadRequest, `{"error":"temporarily_unavailable"}`), fault.Transport},
		{answering(http.StatusOK, `{"ok":false,"error":"ratelimited"}`), fault.Transport},
		{answering(http.StatusInternalServerError, "Internal Server Error"), fault.Transport},
		{answering(http.StatusUnauthorized, `{"error":"invalid_client"}`), fault.Authorization},
		// These are how issuers report a dead refresh token, but none of them is proof.
		{answering(http.StatusOK, `{"ok":false,"error":"invalid_refresh_token"}`), fault.Authorization},
		{answering(http.StatusOK, `{"ok":false}`), fault.Authorization},
		{answering(http.StatusOK, `error=bad_refresh_token&error_description=gone`), fault.Authorization},
		{answering(http.StatusBadRequest, `{"error":"invalid_request","error_description":"The token request is invalid."}`), fault.Authorization},
		{answering(http.StatusBadRequest, `{"error":"server_error","error_description":"Refresh token has expired"}`), fault.Authorization},
		{answering(http.StatusBadRequest, `{"error":{"code":400,"message":"Token revoked"}}`), fault.Authorization},
		{answering(http.StatusBadRequest, "<html>"), fault.Authorization},
		{answering(http.StatusUnauthorized, ""), fault.Authorization},
		{answering(http.StatusForbidden, `{"error":"unauthorized_client","error_description":"refresh_token is invalid"}`), fault.Authorization},
		{answering(http.StatusForbidden, "Forbidden"), fault.Authorization},
		{answering(http.StatusNotFound, `{"detail":"Not Found"}`), fault.Authorization},
		{answering(http.StatusInternalServerError, `{"error":"invalid_grant"}`), fault.Authorization},
		{answering(http.StatusBadGateway, "<p>Invalid refresh token"), fault.Authorization},
		{func(http.ResponseWriter, *http.Request, http.HandlerFunc) { panic(http.ErrAbortHandler) }, fault.Transport},
		{func(rw http.ResponseWriter, r *http.Request, _ http.HandlerFunc) {
			http.Redirect(rw, r, elsewhere.ID+"/token", http.StatusTemporaryRedirect)
		}, fault.Protocol},
	} {
		w.Intercept("token", c.hook)
		wantFault(t, w.tokenError(), c.kind, "run: mcprt login acme")
	}
	if w.file() != before || elsewhere.Count("token") != 0 {
		t.Error("the login changed, or went elsewhere")
	}
	w.Intercept("token", nil)
	w.token()
}

func TestEarlyRefresh(t *testing.T) {
	w := loggedIn(t, options{})
	old := w.token()
	w.expireIn(50 * time.Second)
	w.Intercept("token", answering(http.StatusServiceUnavailable, ""))
	for range 3 {
		if !w.token().Value.Equal(old.Value) {
			t.Error("the unexpired token was not used")
		}
	}
	w.wantCount("token", 2) // the login's, and one try
	w.Intercept("token", nil)
	if w.oauth = w.another(); w.token().Value.Equal(old.Value) {
		t.Error("the token was not refreshed before its end")
	}
	w.expireIn(50 * time.Second)
	w.Intercept("token", answering(http.StatusBadRequest, `{"error":"invalid_grant"}`))
	w.token()
	w.token()
}

func TestARefreshTokenThatIsNotRotatedIsKept(t *testing.T) {
	w := loggedIn(t, options{})
	w.expireIn(-time.Second)
	w.Intercept("token", answering(http.StatusOK, `{"access_token":"new","expires_in":"7200"}`))
	token, err := w.oauth.Token(t.Context(), w.server, me)
	if check(t, err); time.Until(token.Expiry) < time.Hour {
		t.Errorf("it ends at %v", token.Expiry)
	}
	w.Intercept("token", nil)
	w.expireIn(-time.Second)
	w.token()
}

func TestInvalidGrantEndsTheLoginAndKeepsTheClient(t *testing.T) {
	w := loggedIn(t, options{})
	w.EndGrants()
	w.expireIn(-time.Second)
	wantFault(t, w.tokenError(), fault.Authorization, "invalid_grant", "run: mcprt login acme")
	wantFault(t, w.tokenError(), fault.NotEnabled, "run: mcprt login acme")
	w.wantCount("token", 2)
	w.mustLogin()
	w.token()
	w.wantCount("register", 1)
}

// holdRefresh starts a refresh that the issuer has honoured but not yet answered,
// and whose caller has given up.
func (w *world) holdRefresh() (release func()) {
	w.expireIn(-time.Second)
	ctx, cancel := context.WithCancel(w.t.Context())
	released := make(chan struct{})
	w.Intercept("token", func(rw http.ResponseWriter, r *http.Request, next http.HandlerFunc) {
		answer := httptest.NewRecorder()
		next(answer, r)
		cancel()
		<-released
		fmt.Fprint(rw, answer.Body)
	})
	_, err := w.oauth.Token(ctx, w.server, me)
	w.Intercept("token", nil)
	release = sync.OnceFunc(func() { close(released) })
	w.t.Cleanup(release)
	wantFault(w.t, err, fault.Cancelled)
	return release
}

func TestARotatedTokenIsSavedAfterItsCallerGaveUp(t *testing.T) {
	w := loggedIn(t, options{})
	release := w.holdRefresh()
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	wantFault(t, w.oauth.Wait(ended), fault.Cancelled, "not been saved")
	release()
	check(t, w.oauth.Wait(t.Context()))
	w.expireIn(-time.Second)
	w.oauth = w.another()
	w.token()
	w.wantCount("refresh_token", 2)
}

func TestASlowRefreshBlocksNoOtherServer(t *testing.T) {
	slow, other := loggedIn(t, options{}), newWorld(t, options{})
	release := slow.holdRefresh()
	other.oauth, other.server.Name = slow.oauth, "other"
	other.mustLogin()
	check(t, other.oauth.Invalidate(t.Context(), other.server, me, other.token()))
	other.token()
	release()
	slow.token()
	other.token()
}

func TestLogoutOutlastsARefresh(t *testing.T) {
	w := loggedIn(t, options{})
	time.AfterFunc(20*time.Millisecond, w.holdRefresh())
	_, err := w.another().Logout(t.Context(), w.server, me)
	check(t, errors.Join(err, w.oauth.Wait(t.Context())))
	wantFault(t, w.tokenError(), fault.NotEnabled)
}

func TestARotatedTokenSurvivesAStoreThatFails(t *testing.T) {
	w := loggedIn(t, options{})
	store := w.watch()
	w.expireIn(-time.Second)
	w.Intercept("token", func(rw http.ResponseWriter, r *http.Request, next http.HandlerFunc) {
		store.broken.Store(true)
		next(rw, r)
	})
	w.token()
	w.crowd(5000)
	check(t, w.oauth.Invalidate(t.Context(), w.server, me, w.token()))
	err := w.tokenError() // no refresh begins while the store is down
	wantFault(t, err, fault.Transport, "store failed")
	wantNoSecret(t, w.Secrets(), err)
	w.Intercept("token", nil)
	store.broken.Store(false)
	check(t, w.oauth.Wait(t.Context()))
	w.expireIn(-time.Second)
	w.oauth = w.another()
	w.token()
	w.wantCount("refresh_token", 2)
}

func TestLogout(t *testing.T) {
	w := loggedIn(t, options{Metadata: fields{methodsField: []string{"client_secret_basic"}}})
	logout := func(want auth.LogoutResult) error {
		t.Helper()
		got, err := w.oauth.Logout(t.Context(), auth.Server{Name: "acme"}, me)
		if check(t, err); got.Removed != want.Removed || got.Revoked != want.Revoked || strings.Contains(w.file(), "acme") {
			t.Errorf("got %+v, and the file holds %s", got, w.file())
		}
		return got.RevokeErr
	}
	token := w.token()
	if check(t, logout(auth.LogoutResult{Removed: true, Revoked: true})); w.Accepts(token.Value.Reveal()) {
		t.Error("the token still works")
	}
	check(t, logout(auth.LogoutResult{}))
	w.mustLogin()
	w.wantCount("register", 2)
	w.Intercept("revoke", answering(http.StatusBadGateway, ""))
	wantFault(t, logout(auth.LogoutResult{Removed: true}), fault.Transport, "502")

	w = loggedIn(t, options{Metadata: fields{"revocation_endpoint": nil}})
	check(t, logout(auth.LogoutResult{Removed: true}))
	w.mustLogin()
	w.edit("expires_at", 7)
	wantFault(t, w.tokenError(), fault.Config, "damaged", "mcprt logout acme")
	check(t, logout(auth.LogoutResult{Removed: true}))
}

func TestClientCredentials(t *testing.T) {
	w := newWorld(t, options{
		Scope: "read", Clients: clients{"job": {Method: "client_secret_basic", Secret: "job-secret"}},
		Metadata: fields{methodsField: []string{"client_secret_basic"}, "authorization_endpoint": nil, "code_challenge_methods_supported": nil},
	})
	w.server.ClientCredentials, w.server.ClientID = true, "job"
	wantFault(t, w.tokenError(), fault.NotEnabled, "client_secret")
	w.server.ClientSecret = auth.NewSecret("a-wrong-one")
	wantFault(t, w.tokenError(), fault.Authorization, "invalid_client", "check client_id")

	w.server.ClientSecret = auth.NewSecret("job-secret")
	status, err := w.oauth.Status(t.Context(), w.server, me)
	check(t, err)
	first := w.token()
	w.oauth = w.another()
	check(t, w.oauth.Invalidate(t.Context(), w.server, me, w.token()))
	w.wantCount("client_credentials", 1)
	if second := w.token(); second.Value.Equal(first.Value) || second.Identity != status.Identity || !slices.Equal(w.status().Scopes, []string{"read"}) {
		t.Errorf("got %+v", second)
	}
	w.server.Scopes = []string{"write"}
	if w.token(); !slices.Equal(w.status().Scopes, w.server.Scopes) || strings.Contains(w.file(), "job-secret") {
		t.Errorf("got %+v, and the file holds %s", w.status(), w.file())
	}
	w.mustLogin()
	w.wantCount("client_credentials", 4)

	w.edit("issuer", "https://earlier.example")
	w.expireIn(-time.Second)
	wantFault(t, w.tokenError(), fault.Authorization, "belongs to the issuer")

	w.oauth = &auth.OAuth{} // with no store
	other, err := w.oauth.Token(t.Context(), w.server, auth.Account{Key: "other"})
	if check(t, err); other.Value.Equal(w.token().Value) || other.Identity == w.token().Identity {
		t.Error("two accounts share a token or an identity")
	}
	w.wantCount("client_credentials", 6)
}

func TestATokenCarriesEverySecretOfItsLogin(t *testing.T) {
	w := loggedIn(t, options{Metadata: fields{methodsField: []string{"client_secret_basic"}}})
	for _, issued := range w.Secrets() {
		if !strings.HasPrefix(issued, "code") && !slices.ContainsFunc(w.token().Secrets, auth.NewSecret(issued).Equal) {
			t.Errorf("the secrets lack %s", issued)
		}
	}
}

// crowd asks about many accounts that have no login.
func (w *world) crowd(accounts int) {
	for i := range accounts {
		_, _ = w.oauth.Status(w.t.Context(), w.server, auth.Account{Key: strconv.Itoa(i)})
	}
}

func TestARefreshUnderWayOutlastsACrowd(t *testing.T) {
	w := loggedIn(t, options{})
	store := w.watch()
	release := w.holdRefresh()
	store.broken.Store(true)
	w.crowd(5000)
	release()
	w.token()
	store.broken.Store(false)
	check(t, w.oauth.Wait(t.Context()))
	w.oauth = w.another()
	w.token()
	w.wantCount("refresh_token", 1)
}

func TestAccountsThatLeftCostNoMemory(t *testing.T) {
	heap := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	w := newWorld(t, options{})
	before := heap()
	w.crowd(30_000)
	if grown := heap() - before; grown > 2<<20 {
		t.Errorf("the heap grew by %d KiB", grown>>10)
	}
	runtime.KeepAlive(w)
}

func TestClientCredentialsAlwaysProveTheClient(t *testing.T) {
	w := newWorld(t, options{Clients: clients{"job": {Method: "client_secret_basic", Secret: "job-secret"}}}) // it lists only none
	w.server.ClientCredentials, w.server.ClientID, w.server.ClientSecret = true, "job", auth.NewSecret("job-secret")
	w.token()
}
