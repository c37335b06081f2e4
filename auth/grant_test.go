package auth_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/mcprt/mcprt/auth"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/testbed/oauthtest"
)

const workloadJWT, idToken = "eyJhead.workload.hush-hush-hush", "eyJhead.person.hush-hush-hush"

func asserting(text string) func(context.Context, auth.Account) (auth.Secret, error) {
	return func(context.Context, auth.Account) (auth.Secret, error) { return auth.NewSecret(text), nil }
}

func TestAnAssertionIsTradedForAToken(t *testing.T) {
	w := newWorld(t, options{Assertion: workloadJWT, Clients: clients{"job": {Method: "none"}}})
	w.server.ClientID, w.server.Assertion = "job", asserting("a-password")
	wantFault(t, w.tokenError(), fault.Config, "not a JWT")
	w.server.Assertion = func(context.Context, auth.Account) (auth.Secret, error) {
		return auth.Secret{}, errors.New(workloadJWT)
	}
	if err := w.tokenError(); err == nil || strings.Contains(err.Error(), workloadJWT) {
		t.Errorf("got %v", err)
	}
	w.wantCount("token", 0)
	w.server.Assertion = asserting(idToken)
	wantFault(t, w.tokenError(), fault.Authorization, "invalid_grant", "assertion_file")
	w.wantCount("token", 1)

	w.server.Assertion = asserting(workloadJWT + "\n")
	w.token()
	w.token()
	if w.wantCount("token", 2); strings.Contains(w.file(), workloadJWT) {
		t.Error("the assertion was stored")
	}
	w.server.Assertion = func(_ context.Context, account auth.Account) (auth.Secret, error) {
		return auth.NewSecret(map[string]string{"other": workloadJWT}[account.Key]), nil
	}
	_, err := w.oauth.Token(t.Context(), w.server, auth.Account{Key: "other"})
	check(t, err)
	if result, err := w.oauth.Logout(t.Context(), w.server, me); err != nil || !result.Revoked {
		t.Errorf("got %+v, %v", result, err)
	}
}

func TestAnIDTokenGoesOnlyToTheIdentityProvider(t *testing.T) {
	const grant = "eyJhead.grant.hush-hush-hush"
	w := newWorld(t, options{Assertion: grant, Clients: clients{"app": {Method: "none"}}})
	provider := oauthtest.Start(t, options{Metadata: fields{methodsField: []string{"client_secret_post"}}})
	provider.Intercept("token", func(rw http.ResponseWriter, r *http.Request, _ http.HandlerFunc) {
		switch {
		case r.FormValue("client_secret") != "sso-secret":
			oauthtest.Refuse(rw, http.StatusUnauthorized, "invalid_client", r.FormValue("subject_token"))
		case r.FormValue("subject_token") == idToken && r.FormValue("audience") == w.ID && r.FormValue("resource") == w.Resource:
			fmt.Fprintf(rw, `{"access_token":%q,"token_type":"N_A"}`, grant)
		}
	})
	w.server.ClientID, w.server.Assertion = "app", asserting(idToken)
	w.server.IdentityProvider = auth.IdentityProvider{Issuer: provider.ID, ClientID: "sso"}
	err := w.tokenError()
	wantFault(t, err, fault.Authorization, "identity provider", "idp_client_id")
	wantNoSecret(t, []string{idToken}, err)
	w.wantCount("token", 0)
	w.server.IdentityProvider.ClientSecret = auth.NewSecret("sso-secret")
	w.token()
	w.wantCount("token", 1)
}
