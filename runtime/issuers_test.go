package runtime_test

import (
	"context"
	"net/http"
	"testing"

	"github.com/mcprt/mcprt/auth"
	"github.com/mcprt/mcprt/internal/testbed/mcptest"
	"github.com/mcprt/mcprt/internal/testbed/oauthtest"
	"github.com/mcprt/mcprt/runtime"
)

func TestAProgramsServerHasTheSettingsForIssuers(t *testing.T) {
	const jwt = "eyJhead.workload.signature"
	issuer := oauthtest.Start(t, oauthtest.Options{
		Handler: mcptest.Handler(nil), NoResource: true, DPoP: true, Assertion: jwt, Clients: map[string]oauthtest.Client{"job": {Method: "none"}},
	})
	issuer.Intercept("token", func(w http.ResponseWriter, r *http.Request, next http.HandlerFunc) {
		if r.PostFormValue("audience") != "${API}" {
			t.Errorf("the issuer got %v", r.PostForm)
		}
		next(w, r)
	})
	rt := open(t, "", &runtime.Options{Servers: []runtime.Server{{Name: "acme", URL: issuer.Resource, AllowInsecureHTTP: true, OAuth: &auth.Server{
		ClientID: "job", NoResource: true, LoginParams: map[string]string{"audience": "${API}"},
		Assertion: func(context.Context, auth.Account) (auth.Secret, error) { return auth.NewSecret(jwt), nil },
	}}}})
	check(t, echo(t.Context(), rt))
}
