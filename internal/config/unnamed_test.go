package config

import "testing"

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
