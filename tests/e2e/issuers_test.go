//go:build unix

package e2e

import (
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/mcprt/mcprt/internal/testbed/oauthtest"
)

// set adds a line to acme's entry, which is the last in the config.
func (a *account) set(line string) {
	path := filepath.Join(a.home, "config.toml")
	config, err := os.ReadFile(path)
	a.check(err)
	a.check(os.WriteFile(path, append(config, line+"\n"...), 0o600))
}

func TestEachHintLeadsToAWorkingLogin(t *testing.T) {
	a := newAccount(t, oauthtest.Options{NoResource: true, Metadata: map[string]any{"code_challenge_methods_supported": nil}}, "legacy")
	a.gets(3, "invalid_target\n.*set resource = false", "login acme")
	a.set("resource = false")

	a.env = append(a.env, "AUDIENCE=the-api")
	a.Intercept("resource", func(w http.ResponseWriter, _ *http.Request, _ http.HandlerFunc) {
		w.WriteHeader(http.StatusUnauthorized)
	})
	a.gets(0, "Logged in", "login acme")
	a.gets(3, `set login_params = \{ audience.*run: mcprt login acme`, whoami)
	a.Intercept("resource", nil)
	a.set(`login_params = { audience = "${AUDIENCE}", max_age = 60 }`)
	a.gets(0, `audience=the-api&.*&max_age=60&(?s:.*)Logged in`, "login acme")
	a.EndAccess()
	a.gets(0, redactedToken, whoami)

	a.EndAccess()
	a.Intercept("token", func(w http.ResponseWriter, _ *http.Request, _ http.HandlerFunc) {
		http.Error(w, "Forbidden", http.StatusForbidden)
	})
	a.gets(3, "HTTP 403\n.*run: mcprt login acme", whoami)
	a.Intercept("token", nil)
	a.gets(0, redactedToken, whoami)

	a.reconfigure("max_age", "state")
	a.gets(2, `config.toml:\d+: .*login_params: the parameter "state"`, "login acme")
}

func TestDPoPWithNonces(t *testing.T) {
	for _, era := range []string{"modern-only", "legacy side"} {
		t.Run(era, func(t *testing.T) {
			const bound = `Authorization=DPoP \[REDACTED\]`
			a := newAccount(t, oauthtest.Options{DPoP: true}, era)
			a.ChangeNonces()
			a.gets(3, "run: mcprt login acme", whoami)
			a.gets(0, "Logged in", "login acme")
			a.gets(0, bound, whoami)
			a.counted("refresh_token", 0)
			a.EndAccess()
			a.gets(0, bound, whoami)
			a.counted("refresh_token", 1)

			a.Intercept("resource", func(w http.ResponseWriter, r *http.Request, next http.HandlerFunc) {
				a.ChangeNonces()
				next(w, r)
			})
			a.gets(3, "rejected the credentials", whoami)
			a.counted("refresh_token", 1)
			a.counted("tools/call", 2)
			a.gets(0, "and revoked", "logout acme")
		})
	}
}

func TestAWorkloadsAssertionIsReadForEachToken(t *testing.T) {
	const jwt = "eyJhead.the-clients-secret.signature" // newAccount looks for its middle in all output
	a := newAccount(t, oauthtest.Options{Assertion: jwt, Clients: map[string]oauthtest.Client{"": {Method: "none"}}}, "modern-only")
	a.set(`assertion_file = "workload.jwt"`)
	path := filepath.Join(a.home, "workload.jwt")
	defer os.Remove(path)
	a.gets(2, "assertion_file: .*workload.jwt", whoami)
	a.check(os.WriteFile(path, []byte(jwt+"\n"), 0o600))
	a.gets(0, redactedToken, whoami)
	a.EndAccess()
	a.check(os.WriteFile(path, []byte("eyJhead.expired.signature"), 0o600))
	a.gets(3, "refused the assertion: invalid_grant", whoami)
	a.counted("authorize", 0)
}

func TestIncompleteSettingsForAnIdentityProvider(t *testing.T) {
	a := newAccount(t, oauthtest.Options{}, "modern-only")
	a.set(`idp_client_secret_env = "${CLIENT_SECRET}"`)
	a.gets(2, "lacks idp_issuer", whoami)
	a.set(`idp_issuer = "` + a.ID + `"`)
	a.gets(2, "lacks assertion_file", whoami)
	a.set(`assertion_file = "config.toml"`)
	a.gets(2, "idp_client_secret_env: not the name of a variable", whoami)
	a.reconfigure("${CLIENT_SECRET}", "CLIENT_SECRET")
	a.gets(2, "not a JWT", whoami)
	a.counted("token", 0)
}
