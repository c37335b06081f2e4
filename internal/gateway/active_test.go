package gateway

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mcprt/mcprt/internal/core"
	"github.com/mcprt/mcprt/internal/testbed/oidctest"
)

func TestOnlyActiveCallersAreKept(t *testing.T) {
	issuer, home := oidctest.New(), t.TempDir()
	defer issuer.Close()
	settings := "[gateway]\npublic_url = 'http://localhost'\nmax_users = 50\noidc.issuer = '" + issuer.URL + "'\n"
	if err := os.WriteFile(filepath.Join(home, "config.toml"), []byte(settings), 0o600); err != nil {
		t.Fatal(err)
	}
	synctest.Test(t, func(t *testing.T) {
		g, err := Open(Options{Core: core.Options{Home: home, WorkDir: home, Transport: &http.Transport{DisableKeepAlives: true}}})
		if err != nil {
			t.Fatal(err)
		}
		defer g.Close()
		g.mu.Lock()
		g.updateClients()
		g.mu.Unlock()
		send := func(user, method, body string) {
			t.Helper()
			w, r := httptest.NewRecorder(), httptest.NewRequest(http.MethodPost, "http://localhost/mcp", strings.NewReader(`{"jsonrpc":"2.0","id":1,"method":"`+method+`","params":`+body+`}`))
			r.Header.Set("Authorization", "Bearer "+issuer.AccessToken("http://localhost/mcp", user))
			if (&httpHandler{gateway: g, stop: t.Context()}).ServeHTTP(w, r); w.Code != http.StatusOK {
				t.Fatal(w.Code, w.Body)
			}
		}
		keeps := func(want int) {
			t.Helper()
			synctest.Wait()
			g.active.mu.Lock()
			accounts := len(g.active.byAccount)
			g.active.mu.Unlock()
			if got := len(g.active.all()); got != want || accounts != want {
				t.Errorf("%d clients of %d accounts are kept, want %d", got, accounts, want)
			}
		}
		for user := range 200 {
			send(strconv.Itoa(user), "tools/list", "{}")
		}
		send("older", "initialize", `{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"a","version":"1"}}`)
		keeps(50)
		time.Sleep(2 * linger)
		keeps(1)
		time.Sleep(time.Hour)
		keeps(0)
	})
}
