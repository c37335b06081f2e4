package config

import (
	"strings"
	"testing"

	"github.com/mcprt/mcprt/internal/fault"
)

func TestSpellingsOfOneHostAndPort(t *testing.T) {
	groups := [][]string{
		{"http://localhost:8931/mcp", "HTTP://LOCALHOST.:08931/sse", "http://127.0.0.2:8931", "http://[::1]:8931", "http://[::ffff:127.0.0.1]:8931", "https://0.0.0.0:8931", "https://a.localhost:8931"},
		{"http://localhost:8932/mcp"},
		{"https://mcp.acme.example/a?b", "https://MCP.acme.example.:443/", "https://ｍcp。acme.example"},
		{"https://mcp.acme.example:8443"},
		{"https://bücher.example", "https://xn--bcher-kva.example"},
	}
	seen := map[string]bool{}
	for _, group := range groups {
		want := socketOf(group[0])
		if seen[want] {
			t.Errorf("%s is taken for another server", group[0])
		}
		seen[want] = true
		for _, address := range group {
			if got := socketOf(address); got != want {
				t.Errorf("%s is %q, want %q", address, got, want)
			}
		}
	}
}

func TestURLOfABuiltinGetsNoLogin(t *testing.T) {
	const address = "https://mcp.linear.example/mcp"
	c, err := Load(Builtins(map[string]string{"linear": address}, nil), nil, "")
	if err != nil {
		t.Fatal(err)
	}
	with, err := c.WithURL(address)
	if err != nil {
		t.Fatal(err)
	}
	env := Environment{LookupEnv: func(string) (string, bool) { return "a-token", true }}
	e, err := with.Servers[Origin(address)].Resolve(env)
	if err != nil || e.MayLogIn || e.NeedsLogin || e.Tokens != nil || len(e.Header) > 0 {
		t.Errorf("the endpoint may sign in, or failed: %v", err)
	}
	if at := c.ServersAt(address, env); len(at) != 1 || at[0].IsRestricted() || len(c.Servers) != 1 {
		t.Errorf("the config has %v, and %v at that address", c.Servers, at)
	}
}

func TestWhatReadsAsAURLWithoutItsScheme(t *testing.T) {
	for text, want := range map[string]string{
		"127.0.0.1":                          "http://127.0.0.1",
		"[::1]:8080/mcp":                     "http://[::1]:8080",
		"localhost/mcp":                      "http://localhost",
		"localhost:8080/mcp?next=https://k3": "http://localhost:8080",
		"intranet:8443":                      "https://intranet:8443",
		"MCP.example.com/k3/mcp":             "https://mcp.example.com",
		"mcp.example.com?key=k3":             "https://mcp.example.com",
		"mcp.example.com#k3":                 "https://mcp.example.com",
		"ada:k3@mcp.example.com":             "https://mcp.example.com",
	} {
		err := CheckScheme(text)
		if err == nil || !strings.HasSuffix(fault.From(err, fault.Usage).Hint(), " "+want+"/PATH") {
			t.Errorf("%s gives %v, want a hint with %s", text, err, want)
		}
	}
	for _, text := range []string{
		"", "localhost", "127", "acme.issues.list", "acme.issues:list", "acme/search", "acme:search", "../acme", "/acme.ts",
		"https://mcp.example.com/mcp", "http://127.0.0.1:8080",
	} {
		if err := CheckScheme(text); err != nil {
			t.Errorf("%s gives %v", text, err)
		}
	}
}
