package core

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/mcprt/mcprt/auth"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/policies"
)

func TestConnectableFollowsTheSessionsReach(t *testing.T) {
	home := t.TempDir()
	write := func(name, text string) {
		if err := os.WriteFile(filepath.Join(home, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	write("config.toml", `
servers.acme = { url = "https://acme.test/mcp", oauth = true, description = "Orders" }
servers.maybe = { url = "https://maybe.test/mcp" }
servers.never = { url = "https://never.test/mcp", oauth = false }
servers.job = { url = "https://job.test/mcp", client_credentials = true, client_id = "job", client_secret = "${SECRET}" }
servers.local = { command = "local" }
`)
	write("auth.json", `{"version":1,"mcp:acme:alice":{"url":"https://acme.test/mcp","access_token":"t"},"mcp:maybe:bob":7}`)
	c, err := Open(Options{Home: home, WorkDir: t.TempDir(), LookupEnv: func(name string) (string, bool) { return "the-jobs-secret", name == "SECRET" }})
	if err != nil {
		t.Fatal(err)
	}
	defer c.Close()
	alice, bob := c.Session().As(auth.Account{Key: "alice"}), c.Session().As(auth.Account{Key: "bob"})
	narrowed := alice.Narrow(policies.Restriction{Allow: []string{"maybe__*"}})
	for want, s := range map[string]*Session{
		"acme Orders required connected, linear required, maybe, notion required": alice,
		"acme Orders required, maybe problem":                                     bob.Only("acme", "maybe", "never", "unknown"),
		"maybe":                                                                   narrowed,
		"":                                                                        alice.As(auth.Account{}),
	} {
		var got []string
		for _, item := range s.Connectable(t.Context()) {
			word := func(text string, is bool) string { return map[bool]string{true: text}[is] }
			got = append(got, strings.Join(strings.Fields(fmt.Sprintln(item.Name, word(item.Description, item.Name == "acme"),
				word("required", item.Required), word("connected", item.Connected), word("problem", item.Problem != nil))), " "))
		}
		if strings.Join(got, ", ") != want {
			t.Errorf("got %q, want %s", got, want)
		}
	}
	_, beginErr := narrowed.BeginLogin(t.Context(), "acme", "not a URL")
	_, statusErr := narrowed.LoginStatus(t.Context(), "acme")
	if !errors.Is(beginErr, fault.NotFound) || !errors.Is(statusErr, fault.NotFound) {
		t.Errorf("out of reach: %v and %v", beginErr, statusErr)
	}
}
