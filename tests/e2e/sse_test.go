//go:build unix

package e2e

import (
	"net/http"
	"testing"

	"github.com/mcprt/mcprt/internal/testbed/oauthtest"
)

func TestLogInToAnSSEServer(t *testing.T) {
	for name, flags := range map[string][]string{"given": {"--type", "sse"}, "found out": nil} {
		t.Run(name, func(t *testing.T) {
			a := newAccount(t, oauthtest.Options{}, "sse", flags...)
			// As with most such servers, a POST to the stream's URL never reaches the token check.
			a.Intercept("resource", func(w http.ResponseWriter, r *http.Request, next http.HandlerFunc) {
				if r.Method == http.MethodPost && r.URL.RawQuery == "" {
					w.WriteHeader(http.StatusMethodNotAllowed)
				} else {
					next(w, r)
				}
			})
			a.gets(3, "needs credentials.*\n.*run: mcprt login acme", "call acme echo id=1")
			a.gets(0, "Logged in", "login acme")
			a.gets(0, `"id":2`, "call acme echo id=2")
			a.EndAccess()
			a.gets(0, `"id":3`, "call acme echo id=3")
			a.counted("refresh_token", 1)
			a.counted("tools/call", 2)
		})
	}
}
