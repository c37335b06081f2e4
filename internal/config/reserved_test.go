package config

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const gatewayWithSecrets = `
[gateway]
public_url = "https://mcp.acme.example"
database = "${DB}"
encryption_keys = ["${NEW}", "${env:OLD}"]
tls_cert = "cert.pem"
tls_key = "key.pem"
oidc = { issuer = "https://login.acme.example", client_id = "${ID}", client_secret = "${SECRET}" }
clients.ci.token_env = "CI"
`

func TestNoPatternInheritsTheGatewaysSecrets(t *testing.T) {
	vars := map[string]string{}
	for name := range strings.FieldsSeq("DB NEW OLD ID SECRET CI PGPASSWORD OTHER " + TokenVariable) {
		vars[name] = "made-up-" + name
	}
	env := environment(vars)
	env.Names = slices.Collect(maps.Keys(vars))
	for entry, want := range map[string]string{
		"inherit_env = ['*']" + gatewayWithSecrets:              "ID OTHER",
		"inherit_env = ['O*', 'DB', 'C?']" + gatewayWithSecrets: "DB OTHER",
		"inherit_env = ['*']":                                   "CI DB ID NEW OLD OTHER PGPASSWORD SECRET",
	} {
		e, err := resolved(t, "command = 'x'\n"+entry, env)
		if got := strings.Join(slices.Sorted(maps.Keys(e.Env)), " "); err != nil || got != want {
			t.Errorf("%.40s: got %s, %v", entry, got, err)
		}
	}
}

func TestAConfinedServerReachesNoFileOfTheGatewaysSecrets(t *testing.T) {
	home, user := folder(t, Home, TOMLFile, gatewayWithSecrets).Dir, t.TempDir()
	t.Setenv("PGPASSFILE", filepath.Join(user, "passwords"))
	for _, address := range []string{"postgres://db.example/mcprt?sslkey=client%20key", "host=db.example sslkey = 'client key'"} {
		t.Setenv("DB", address)
		_, files := (&Confinement{Home: home, UserHome: user}).Private()
		key, _ := filepath.Abs("client key")
		for _, want := range []string{key, filepath.Join(home, "key.pem"), filepath.Join(user, "passwords"), filepath.Join(user, ".pgpass")} {
			if !slices.Contains(files, want) {
				t.Errorf("%s is not among %q", want, files)
			}
		}
	}
}

func TestNoSettingHoldsTheGatewaysSecrets(t *testing.T) {
	vars := map[string]string{"DB": "host=db.example", "NEW": "new", "OLD": "old", "SECRET": "hush", "CI": "ci", "COPY": "new", "ID": "id"}
	for name := range vars {
		c := load(t, folder(t, Home, TOMLFile, gatewayWithSecrets+"[integrations.acme]\nsettings.team = '${"+name+"}'"))
		settings, err := c.Integration(Home, "acme").Settings.Expand(environment(vars))
		if err == nil {
			err = c.CheckSecrets(settings, environment(vars))
		}
		if refused := strings.Contains(explain(err), "holds a secret"); refused != (name != "ID") {
			t.Errorf("%s: got %s", name, explain(err))
		}
	}
}
