package runtime_test

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/mcprt/mcprt/auth"
	"github.com/mcprt/mcprt/internal/testbed/mcptest"
	"github.com/mcprt/mcprt/internal/testbed/oauthtest"
	"github.com/mcprt/mcprt/runtime"
)

// consent returns the query that the issuer sends the browser back with.
func consent(t *testing.T, address string) url.Values {
	t.Helper()
	req, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, address, nil)
	page, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(req)
	check(t, err)
	back, err := page.Location()
	check(t, err, page.Body.Close())
	return back.Query()
}

func TestALoginFinishesOnAnotherRuntime(t *testing.T) {
	// This issuer refuses the resource parameter, so the user is asked twice.
	issuer := oauthtest.Start(t, oauthtest.Options{Handler: mcptest.Handler(nil), SameOrigin: true, ResourcePath: "-", NoResource: true})
	store, ctx := t.TempDir(), t.Context()
	replica := func() *runtime.Runtime {
		return open(t, "", &runtime.Options{
			Store: auth.NewFileStore(store), Servers: []runtime.Server{{Name: "acme", URL: issuer.Resource, AllowInsecureHTTP: true, OAuth: &auth.Server{}}},
		})
	}
	first, second := replica(), replica()
	alice, bob := auth.Account{Key: "alice"}, auth.Account{Key: "bob"}
	address, err := first.As(alice).BeginLogin(ctx, "acme", "https://app.test/callback")
	check(t, err)
	_, _, err = second.As(alice).FinishLogin(ctx, consent(t, address))
	again, ok := errors.AsType[*auth.AskAgainError](err)
	if !ok {
		t.Fatalf("got %v", err)
	}
	answer := consent(t, again.Address)
	if server, _, err := second.As(bob).FinishLogin(ctx, answer); server != "" || !errors.Is(err, runtime.NotFound) {
		t.Errorf("another user got %q, %v", server, err)
	}
	server, status, err := second.As(alice).FinishLogin(ctx, answer)
	check(t, err, echo(ctx, first.As(alice)))
	seen, err := first.As(alice).LoginStatus(ctx, "acme")
	if check(t, err); server != "acme" || seen.Identity != status.Identity || issuer.Count("register") != 1 {
		t.Errorf("finished %q as %+v, then saw %+v, after %d registrations", server, status, seen, issuer.Count("register"))
	}
	_, err = first.As(bob).LoginStatus(ctx, "acme")
	if called := echo(ctx, second.As(bob)); !errors.Is(err, runtime.NotEnabled) || !errors.Is(called, runtime.NotEnabled) {
		t.Errorf("another user has %v and %v", err, called)
	}
}

type downStore struct{ auth.Store }

func (downStore) Load(context.Context, string) ([]byte, error) {
	return nil, errors.New("connection refused")
}

func TestAStoreThatIsDownIsNoLogout(t *testing.T) {
	issuer, config := protected(t)
	for _, config := range []string{config, strings.Replace(config, "oauth = true", "", 1)} {
		rt := open(t, config, &runtime.Options{Store: downStore{}}).As(auth.Account{Key: "alice"})
		_, statusErr := rt.LoginStatus(t.Context(), "acme")
		_, _, finishErr := rt.FinishLogin(t.Context(), url.Values{"state": {"any"}})
		for _, err := range []error{statusErr, finishErr, echo(t.Context(), rt)} {
			if !errors.Is(err, runtime.Transport) {
				t.Errorf("got %v", err)
			}
		}
	}
	if n := issuer.Count("resource"); n != 0 {
		t.Errorf("the server had %d requests without the login", n)
	}
}
