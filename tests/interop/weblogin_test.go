//go:build interop

package interop

import (
	"errors"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"strings"
	"testing"

	"github.com/mcprt/mcprt/auth"
	"github.com/mcprt/mcprt/runtime"
)

// allowAt submits oidc-provider's consent form, and returns the query of the redirect that leaves the issuer.
func allowAt(t *testing.T, issuer, address string) url.Values {
	jar, _ := cookiejar.New(nil)
	browser := &http.Client{Jar: jar, CheckRedirect: func(next *http.Request, _ []*http.Request) error {
		if !strings.HasPrefix(next.URL.String(), issuer+"/") {
			return http.ErrUseLastResponse
		}
		return nil
	}}
	form, err := browser.Get(address)
	check(t, err)
	defer form.Body.Close()
	answer, err := browser.PostForm(form.Request.URL.String(), nil)
	check(t, err)
	defer answer.Body.Close()
	back, err := answer.Location()
	check(t, err)
	return back.Query()
}

func TestTwoUsersLogInAcrossTwoRuntimes(t *testing.T) {
	for _, mode := range []string{"bearer", "dpop"} {
		t.Run(mode, func(t *testing.T) {
			resource, issuer := protect(t, mode)
			ctx, store, cache := t.Context(), t.TempDir(), t.TempDir()
			replica := func() *runtime.Runtime {
				rt, err := runtime.Open(&runtime.Options{
					Store: auth.NewFileStore(store), CacheDir: cache,
					Servers: []runtime.Server{{Name: "acme", URL: resource, AllowInsecureHTTP: true, OAuth: &auth.Server{}}},
				})
				check(t, err)
				t.Cleanup(func() { check(t, rt.Close()) })
				return rt
			}
			first, second := replica(), replica()
			clients := map[string]bool{}
			for _, key := range []string{"alice", "bob"} {
				user := auth.Account{Key: key}
				address, err := first.As(user).BeginLogin(ctx, "acme", "https://app.test/callback?server=acme")
				check(t, err)
				asked, _ := url.Parse(address)
				clients[asked.Query().Get("client_id")] = true
				answer := allowAt(t, issuer, address)
				if _, _, err := second.As(auth.Account{Key: "carol"}).FinishLogin(ctx, answer); !errors.Is(err, runtime.NotFound) {
					t.Errorf("another user finished the login: %v", err)
				}
				_, status, err := second.As(user).FinishLogin(ctx, answer)
				if check(t, err); !status.Renewable {
					t.Error("there is no refresh token")
				}
				_, err = first.As(user).Call(ctx, runtime.Request{Integration: "acme", Tool: "echo"})
				check(t, err)
			}
			if len(clients) != 1 {
				t.Errorf("two users had the clients %v", clients)
			}
		})
	}
}
