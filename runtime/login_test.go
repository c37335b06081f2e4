package runtime_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/mcprt/mcprt/auth"
	"github.com/mcprt/mcprt/internal/testbed/mcptest"
	"github.com/mcprt/mcprt/internal/testbed/oauthtest"
	"github.com/mcprt/mcprt/runtime"
)

var approve = &auth.LoginOptions{Visit: func(ctx context.Context, address string) error {
	req, _ := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	page, err := (&http.Client{Transport: &http.Transport{DisableKeepAlives: true}}).Do(req)
	if err == nil {
		err = page.Body.Close()
	}
	return err
}}

// protected starts a server behind an issuer, and returns the config that names it acme.
func protected(t *testing.T, options ...string) (*oauthtest.Issuer, string) {
	issuer := oauthtest.Start(t, oauthtest.Options{Handler: mcptest.Handler(options)})
	return issuer, fmt.Sprintf("[servers.acme]\nurl = %q\nallow_insecure_http = true\noauth = true\n", issuer.Resource)
}

func echo(ctx context.Context, rt *runtime.Runtime) error {
	_, err := rt.Call(ctx, runtime.Request{Integration: "acme", Tool: "echo"})
	return err
}

func TestARunningRuntimeFollowsAnothersLoginAndLogout(t *testing.T) {
	journal, store := filepath.Join(t.TempDir(), "journal"), t.TempDir()
	_, config := protected(t, "journal="+journal)
	running := open(t, config, &runtime.Options{Store: auth.NewFileStore(store)})
	other := open(t, config, &runtime.Options{Store: auth.NewFileStore(store)})
	for range 2 {
		if err := echo(t.Context(), running); !errors.Is(err, runtime.NotEnabled) {
			t.Errorf("logged out: %v", err)
		}
		_, err := other.Login(t.Context(), "acme", approve)
		check(t, err, echo(t.Context(), running), echo(t.Context(), running))
		_, err = other.Logout(t.Context(), "acme")
		check(t, err)
	}
	if sessions, lists := mcptest.Count(journal, "server/discover"), mcptest.Count(journal, "tools/list first"); sessions != 2 || lists != 2 {
		t.Errorf("two logins had %d sessions and %d catalogues", sessions, lists)
	}
}

func TestABuiltinIsEnabledByItsLogin(t *testing.T) {
	opts := &runtime.Options{Transport: inProcess(mcptest.Handler(mcptest.Options{"notion", "token=official-token"}).ServeHTTP)}
	rt := open(t, "", opts)
	hidden := func() bool {
		all := rt.Integrations()
		return all[slices.IndexFunc(all, func(in runtime.Integration) bool { return in.Name == "notion" })].Hidden
	}
	before := hidden()
	check(t, os.WriteFile(filepath.Join(opts.Home, "auth.json"),
		[]byte(`{"version":1,"mcp:notion":{"url":"https://mcp.notion.com/mcp","identity":"a","access_token":"official-token"}}`), 0o600))
	_, err := rt.Call(t.Context(), runtime.Request{Integration: "notion", Tool: "notion-search", Arguments: []byte(`{"query":"launch"}`)})
	if check(t, err); !before || hidden() {
		t.Errorf("hidden before: %v, after: %v", before, hidden())
	}
}

func TestCloseSavesARefreshWhoseCallHasGone(t *testing.T) {
	issuer, config := protected(t)
	store := t.TempDir()
	rt := open(t, config, &runtime.Options{Store: auth.NewFileStore(store)})
	_, err := rt.Login(t.Context(), "acme", approve)
	check(t, err)

	issuer.EndAccess()
	ctx, cancel := context.WithCancel(t.Context())
	issuer.Intercept("token", func(w http.ResponseWriter, r *http.Request, next http.HandlerFunc) {
		cancel()
		time.Sleep(200 * time.Millisecond)
		next(w, r)
	})
	if err := echo(ctx, rt); !errors.Is(err, runtime.Cancelled) {
		t.Errorf("got %v", err)
	}
	check(t, rt.Close())
	check(t, echo(t.Context(), open(t, config, &runtime.Options{Store: auth.NewFileStore(store)})))
	if asked := issuer.Count("token"); asked != 2 {
		t.Errorf("the issuer was asked for %d tokens, want the login's and one refresh", asked)
	}
}

func TestNothingPrintsAToken(t *testing.T) {
	const token = "a-token-from-a-variable"
	rt := open(t, acme(t, "token=another")+"bearer_token_env = 'KEY'\nheaders = { X-Api-Key = '"+token+"' }",
		&runtime.Options{LookupEnv: func(string) (string, bool) { return token, true }})
	err := echo(t.Context(), rt)
	for _, verb := range []string{"%v", "%+v", "%#v", "%s", "%q", "%d"} {
		if text := fmt.Sprintf(verb, []any{rt, err, rt.Integrations(), struct{ rt *runtime.Runtime }{rt}}); err == nil || strings.Contains(text, token) {
			t.Errorf("%s: %s", verb, text)
		}
	}
}

func TestClientCredentialsLeaveALoginAndFollowTheirSecret(t *testing.T) {
	store := auth.NewFileStore(t.TempDir())
	_, config := protected(t)
	user := open(t, config, &runtime.Options{Store: store})
	_, err := user.Login(t.Context(), "acme", approve)
	check(t, err)

	issuer := oauthtest.Start(t, oauthtest.Options{
		Handler:  mcptest.Handler(nil),
		Metadata: map[string]any{"token_endpoint_auth_methods_supported": []string{"client_secret_basic"}},
		Clients:  map[string]oauthtest.Client{"ours": {Secret: "the-new-secret", Method: "client_secret_basic"}},
	})
	secret := "the-old-secret"
	job := open(t, fmt.Sprintf("[servers.acme]\nurl = %q\nallow_insecure_http = true\nclient_credentials = true\nclient_id = 'ours'\nclient_secret = '${SECRET}'", issuer.Resource),
		&runtime.Options{Store: store, LookupEnv: func(name string) (string, bool) { return secret, name == "SECRET" }})
	if err := echo(t.Context(), job); !errors.Is(err, runtime.Authorization) {
		t.Errorf("with the old secret: %v", err)
	}
	secret = "the-new-secret"
	check(t, echo(t.Context(), job), echo(t.Context(), user))
}

func TestADamagedStoreIsNoLogout(t *testing.T) {
	_, config := protected(t)
	opts := &runtime.Options{}
	rt := open(t, strings.Replace(config, "oauth = true", "", 1), opts)
	_, err := rt.Login(t.Context(), "acme", approve)
	check(t, err, echo(t.Context(), rt), os.WriteFile(filepath.Join(opts.Home, "auth.json"), []byte("{bad"), 0o600))
	for range 2 {
		if err := echo(t.Context(), rt); !errors.Is(err, runtime.Config) {
			t.Errorf("got %v", err)
		}
	}
}
