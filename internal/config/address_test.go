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
		"TWO": "sesame;team=1234",
	})
	for written, want := range map[string]struct{ sent, stored, secret string }{
		origin + "/mcp?exaApiKey=${K}&team=a":      {"/mcp?exaApiKey=s3cr3t%2Bk/y%26=&team=a", "/mcp?team=a", key},
		origin + "/mcp?key=${TWO}":                 {"/mcp?key=sesame%3Bteam=1234", "/mcp", "sesame;team=1234"},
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
		"url = 'https://a.example?token=${K:-hunter2}'":       "with no default",
		"url = '${U:-https://a.example?key=hunter2}'":         "with no default",
		"url = 'https://${H}:${P:-hunter2}@a.example'":        "with no default",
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

func TestARandomValueFromAVariableIsAKey(t *testing.T) {
	const key, origin = "Zq8Xk2LmN4pR7tVw9YbC3dFg", "https://a.example"
	env := environment(map[string]string{
		"ZAP": key, "TENANT_ID": key, "SLASHED": "ab/" + key + "==", "IN_PATH": origin + "/s/" + key + "/mcp", "IN_QUERY": origin + "/mcp?v=2&k=" + key,
	})
	for entry, stored := range map[string]string{
		"url = 'https://a.example/s/${ZAP}/mcp'":     "/s/",
		"url = 'https://a.example/s/k.${ZAP}'":       "/s/",
		"url = 'https://a.example/s/${SLASHED}/mcp'": "/s/",
		"url = 'https://a.example/mcp?k=${ZAP}'":     "/mcp",
		"url = 'https://a.example/mcp?${ZAP}'":       "/mcp",
		"url = '${IN_PATH}'":                         "/s/",
		"url = '${IN_QUERY}'":                        "/mcp?v=2",

		"url = 'https://a.example/t/${TENANT_ID}'":                  "",
		"url = 'https://a.example/mcp?projectId=${ZAP}'":            "",
		"url = 'https://a.example/t/${ZAP}'\nnot_secrets = ['ZAP']": "",
		"url = '${IN_PATH}'\nnot_secrets = ['IN_PATH']":             "",
		"url = '${IN_QUERY}'\nnot_secrets = ['IN_QUERY']":           "",
		"url = '${IN_QUERY}'\nnot_secrets = ['k']":                  "",
	} {
		e, err := resolved(t, entry, env)
		if err != nil {
			t.Fatal(err)
		}
		want := origin + stored
		if stored == "" {
			want = e.URL
		}
		result := string(e.Redactor.Result([]byte(`"` + e.URL + `"`)))
		if e.Server.URL != want || !e.MayLogIn || !strings.Contains(e.URL, key) || strings.Contains(result, key) != (stored == "") {
			t.Errorf("%s: stored as %s, shown as %s, may log in: %t", entry, e.Server.URL, result, e.MayLogIn)
		}
	}
}

func TestOnlyANamedKeyIsBlanked(t *testing.T) {
	blanked := func(path, key string) string {
		e, err := resolved(t, "oauth = true\nurl = 'https://a.example"+path+"'", environment(map[string]string{"API_KEY": key, "ZAP": key}))
		if err != nil || e.Server.BlankedURL.IsZero() {
			t.Fatal(path, err)
		}
		return e.Server.BlankedURL.Reveal()
	}
	const first, second = "Zq8Xk2LmN4pR7tVw9YbC3dFg", "Ab1Cd2Ef3Gh4/Ij5+Kl6Mn7Op8="
	for _, path := range []string{"/s/${API_KEY}/team-", "/s/${API_KEY}?team=", "/mcp?token=${ZAP}&team="} {
		if a := blanked(path+"a", first); a != blanked(path+"a", second) || a != blanked(path+"a", "sesame") || a == blanked(path+"b", first) {
			t.Errorf("%s is blanked as %q", path, a)
		}
	}
	if blanked("/t/${ZAP}/mcp", first) == blanked("/t/${ZAP}/mcp", second) {
		t.Error("what may be two tenants share a login")
	}
}

func TestAValueStaysWithinItsParameter(t *testing.T) {
	env := environment(map[string]string{"V": "a&admin=1#b", "ESCAPED": "a%20b&c#d", "BASE": "https://a.example/?v=2", "QUERY": "a=1&b=#2"})
	for written, want := range map[string]string{
		"https://a.example/?team=${V}&z=1":  "team=a%26admin=1%23b&z=1",
		"https://a.example/?key=${ESCAPED}": "key=a%20b%26c%23d",
		"${BASE}&team=${V}":                 "v=2&team=a%26admin=1%23b",
		"https://a.example/?${QUERY}":       "a=1&b=%232",
		"https://a.example/?key=${V:-}":     "key=a%26admin=1%23b",
	} {
		if e, err := resolved(t, "url = '"+written+"'", env); err != nil || e.URL != "https://a.example/?"+want {
			t.Errorf("%s: got %s, %v", written, e.URL, err)
		}
	}
}

func TestARejectedKeyInTheURLNamesTheWaysToALogin(t *testing.T) {
	e, err := resolved(t, "url = 'https://a.example/mcp?sig=Ab3dEf6hIj9kLm2nOp'", environment(nil))
	if advice := e.RejectionAdvice(); err != nil || e.MayLogIn || !strings.Contains(advice, "oauth = true") || !strings.Contains(advice, "not_secrets") {
		t.Errorf("got %s, %v", advice, err)
	}
}
