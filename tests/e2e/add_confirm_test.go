//go:build unix

package e2e

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// serveMarkedTools starts a server on which only "drop" is marked destructive.
func serveMarkedTools(t *testing.T) (url string, contacted *atomic.Bool) {
	server, contacted := mcp.NewServer(&mcp.Implementation{Name: "marked"}, nil), new(atomic.Bool)
	for name, marks := range map[string]*mcp.ToolAnnotations{
		"drop": {DestructiveHint: new(true)}, "append": {DestructiveHint: new(false)}, "get": {ReadOnlyHint: true, DestructiveHint: new(true)}, "plain": nil,
	} {
		server.AddTool(&mcp.Tool{Name: name, Annotations: marks, InputSchema: map[string]any{"type": "object"}}, nil)
	}
	handler := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil)
	listener := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		contacted.Store(true)
		handler.ServeHTTP(w, r)
	}))
	t.Cleanup(listener.Close)
	return listener.URL, contacted
}

func TestAddOffersConfirmForDestructiveTools(t *testing.T) {
	const start, write = "to see if it has any? [y/N]", "call of these? [Y/n]"
	for name, tc := range map[string]struct {
		answers  []string
		config   string
		connects bool
	}{
		"agreed":        {[]string{start, "y\n", write, "\n"}, `\nconfirm = \["drop"\]\n`, true},
		"declined":      {[]string{start, "y\n", write, "n\n"}, "!confirm =", true},
		"not contacted": {[]string{start, "\n"}, "!confirm =", false},
	} {
		t.Run(name, func(t *testing.T) {
			u := newUser(t)
			url, contacted := serveMarkedTools(t)
			u.onTerminal("add", "acme", url).converse(tc.answers...)
			config, err := os.ReadFile(filepath.Join(u.home, "config.toml"))
			u.check(err)
			u.sees(string(config), tc.config)
			if contacted.Load() != tc.connects {
				t.Errorf("contacted: %v", contacted.Load())
			}
		})
	}
}

func TestAddKeepsAServerThatCannotListItsTools(t *testing.T) {
	u := newUser(t)
	shown := u.onTerminal("add", "acme", "--", "false").converse("[y/N]", "y\n")
	u.sees(shown, "Addedacme.*warning.*--confirmTOOL")
	u.sees(u.run("list"), "acme")
}

func TestAddAsksNothingOfAUserWhoHasChosen(t *testing.T) {
	u := newUser(t)
	for _, flag := range []string{"--confirm=delete_*", "--read-only", "--json"} {
		u.sees(u.onTerminal("add", flag[2:5], flag, "--", "mcptest", "stdio").exits(0), `!\[y/N\]`)
	}
}
