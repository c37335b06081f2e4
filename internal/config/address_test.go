package config

import (
	"maps"
	"slices"
	"strings"
	"testing"
)

func resolved(t *testing.T, entry string, env Environment) (Endpoint, error) {
	t.Helper()
	return load(t, folder(t, Home, TOMLFile, "[servers.acme]\n"+entry)).Servers["acme"].Resolve(env)
}

func TestAKeyInTheURLIsSentAndKeptSecret(t *testing.T) {
	const key, origin = "s3cr3t+k/y&=", "https://a.example"
	env := environment(map[string]string{
		"K": key + "\n", "API_KEY": "sesame-1234", "WHOLE": origin + "/mcp?apiKey=sesame-1234", "ESCAPED": "sesame%2B1234",
	})
	for written, want := range map[string]struct{ sent, stored, secret string }{
		origin + "/mcp?exaApiKey=${K}&team=a":      {"/mcp?exaApiKey=s3cr3t%2Bk/y%26=&team=a", "/mcp?team=a", key},
		origin + "/mcp?key=${ESCAPED}":             {"/mcp?key=sesame%2B1234", "/mcp", "sesame+1234"},
		origin + "/mcp?k=${API_KEY}":               {"/mcp?k=sesame-1234", "/mcp", "sesame-1234"},
		origin + "/mcp?auth=Bearer ${API_KEY}":     {"/mcp?auth=Bearer%20sesame-1234", "/mcp", "sesame-1234"},
		origin + "/s/${API_KEY}/mcp":               {"/s/sesame-1234/mcp", "/s/", "sesame-1234"},
		origin + "/s/key-${API_KEY}":               {"/s/key-sesame-1234", "/s/", "sesame-1234"},
		"${WHOLE}":                                 {"/mcp?apiKey=sesame-1234", "/mcp", "sesame-1234"},
		"https://ada:${K}@a.example/mcp":           {"/mcp", "/mcp", key},
		"https://${API_KEY}@a.example/mcp?team=ab": {"/mcp?team=ab", "/mcp?team=ab", "sesame-1234"},
	} {
		e, err := resolved(t, "url = '"+written+"'", env)
		if err != nil || e.URL != origin+want.sent || e.Server.URL != origin+want.stored || e.Credentials == "" {
			t.Errorf("%s: sent to %s and stored as %s, %v", written, e.URL, e.Server.URL, err)
		} else if got := string(e.Redactor.Result([]byte(`{"a":"` + want.secret + `"}`))); got != `{"a":"[REDACTED]"}` {
			t.Errorf("%s: a result has %s", written, got)
		}
	}
	if e, _ := resolved(t, "url = 'https://ada:${K}@a.example'", env); e.Header.Get("Authorization") != "Basic YWRhOnMzY3IzdCtrL3kmPQ==" {
		t.Errorf("got %v", e.Header)
	}
}

func TestAnAddressWithoutAKeyKeepsItsLogin(t *testing.T) {
	const address = "https://a.example/t/Zk3x9Qw2Lm8Np4Rt7Vb1/mcp?key=users&project=Zk3x9Qw2Lm8Np4Rt7Vb2"
	e, err := resolved(t, "url = '"+address+"'\nnot_secrets = ['key']", environment(nil))
	if err != nil || e.Server.URL != address || !e.MayLogIn {
		t.Errorf("got %s, %v", e.Server.URL, err)
	}
}

func TestMistakesWithKeysAndVariables(t *testing.T) {
	for entry, want := range map[string]string{
		"url = 'https://${H}/mcp?token=hunter2'":              "unless they come from a variable / write ${KEY}",
		"url = 'https://ada:${H}@a.example'\noauth = true":    "clash",
		"url = 'https://a.example'\ninherit_env = ['A']":      "applies only to a server with command",
		"command = 'x'\ninherit_env = ['AWS_SECRET=hunter2']": "a value goes in env",
		"command = 'x'\ninherit_env = ['AWS_[']":              "not a valid pattern",
	} {
		_, err := resolved(t, entry, environment(map[string]string{"H": "hunter2"}))
		if got := explain(err); !strings.Contains(got, want) || strings.Contains(got, "hunter2") {
			t.Errorf("%s: got %s", entry, got)
		}
	}
}

func TestPlaceholdersSeeTheEntrysOwnVariables(t *testing.T) {
	env := environment(map[string]string{"AUTH": "ambient", "TOKEN": "sesame-1234", "HOME": "/home/ada"})
	const own = "env = { AUTH = 'Bearer ${TOKEN}', HOME = '/other', TEAM = 'core' }\n"
	e, err := resolved(t, own+"command = 'x'\nargs = ['Authorization:${AUTH}', '${HOME}']", env)
	if err != nil || !slices.Equal(e.Args, []string{"Authorization:Bearer sesame-1234", "/home/ada"}) {
		t.Errorf("got %q, %v", e.Args, err)
	}
	e, err = resolved(t, own+"url = 'https://a.example/${TEAM}'\nheaders = { Authorization = '${AUTH}' }", env)
	if err != nil || e.URL != "https://a.example/core" || e.Header.Get("Authorization") != "Bearer sesame-1234" {
		t.Errorf("got %s, %v, %v", e.URL, e.Header, err)
	}
}

func TestWhatAChildInherits(t *testing.T) {
	vars := map[string]string{
		"HTTPS_PROXY": `CORP\ada:hun#ter2-22@10.0.0.1:3128`, "no_proxy": "a.example", "NODE_EXTRA_CA_CERTS": "ca.pem", "NODE_TLS_REJECT_UNAUTHORIZED": "0",
		"AWS_PROFILE": "prod", "AWS_SECRET_ACCESS_KEY": "sesame-1234", "KUBECONFIG": "/k", "PWD": "/work", "PAGER": "less",
	}
	env := environment(vars)
	env.Names = slices.Collect(maps.Keys(vars))
	names := func(e Endpoint) string { return strings.Join(slices.Sorted(maps.Keys(e.Env)), " ") }

	e, err := resolved(t, "command = 'x'\ninherit_env = ['AWS_*', 'KUBECONFIG', 'UNSET', 'P*']\nenv = { NO_PROXY = '*', AWS_PROFILE = 'dev' }", env)
	if want := "AWS_PROFILE AWS_SECRET_ACCESS_KEY HTTPS_PROXY KUBECONFIG NODE_EXTRA_CA_CERTS NO_PROXY PAGER"; err != nil || names(e) != want {
		t.Fatalf("got %s, %v", names(e), err)
	}
	if e.Env["AWS_PROFILE"] != "dev" || e.Env["NODE_EXTRA_CA_CERTS"] != "/work/ca.pem" {
		t.Errorf("got %v", e.Env)
	}
	if got := string(e.Redactor.Result([]byte(`["sesame-1234","hun#ter2-22","dev"]`))); got != `["[REDACTED]","[REDACTED]","dev"]` {
		t.Errorf("got %s", got)
	}

	c := load(t)
	if err := c.Add(Given{Name: "own", Entry: Server{Command: "x", InheritEnv: []string{"KUBE*"}}}, env); err != nil {
		t.Fatal(err)
	}
	if e, _ := c.Servers["own"].Resolve(env); names(e) != "KUBECONFIG" {
		t.Errorf("a program's server got %s", names(e))
	}
}
