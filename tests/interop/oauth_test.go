//go:build interop

package interop

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/mcprt/mcprt/internal/testbed/mcptest"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// startIssuer runs oidc-provider for a resource, and returns its address.
func startIssuer(t *testing.T, resource, mode string) string {
	cmd := exec.CommandContext(t.Context(), "node", "issuer.mjs", resource, mode)
	output, err := cmd.StdoutPipe()
	check(t, err)
	check(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() })
	for lines := bufio.NewScanner(output); lines.Scan(); {
		if address, ok := strings.CutPrefix(lines.Text(), "issuer "); ok {
			go func() { _, _ = io.Copy(io.Discard, output) }()
			return address
		}
	}
	t.Fatal("oidc-provider did not start; it needs Node.js 22 or newer")
	return ""
}

// get returns the body, or the error's text.
func get(address, authorization string) string {
	req, _ := http.NewRequest(http.MethodGet, address, nil)
	req.Header.Set("Authorization", authorization)
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return err.Error()
	}
	defer resp.Body.Close()
	body, _ := io.ReadAll(resp.Body)
	return string(body)
}

// protect starts an MCP server that takes only a real issuer's tokens.
func protect(t *testing.T, mode string) (resource, issuer string) {
	mux, tools := http.NewServeMux(), mcptest.Handler(nil)
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	resource = server.URL + "/mcp"
	issuer = startIssuer(t, resource, mode)
	mux.HandleFunc("/.well-known/oauth-protected-resource/mcp", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"resource":%q,"authorization_servers":[%q],"scopes_supported":["mcp"]}`, resource, issuer)
	})
	mux.HandleFunc("/mcp", func(w http.ResponseWriter, r *http.Request) {
		req, _ := http.NewRequest(r.Method, issuer+"/check", nil)
		req.Header = http.Header{"Authorization": r.Header["Authorization"], "Dpop": r.Header["Dpop"]}
		verdict, err := http.DefaultClient.Do(req)
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadGateway)
			return
		}
		defer verdict.Body.Close()
		if verdict.StatusCode == http.StatusNoContent {
			tools.ServeHTTP(w, r)
			return
		}
		w.Header()["Www-Authenticate"], w.Header()["Dpop-Nonce"] = verdict.Header["Www-Authenticate"], verdict.Header["Dpop-Nonce"]
		w.WriteHeader(verdict.StatusCode)
	})
	return resource, issuer
}

// findBrowser returns a script that runs Chromium, which then reaches only loopback.
func findBrowser(t *testing.T) (script string) {
	for _, name := range []string{"chromium-headless-shell", "chromium", "google-chrome"} {
		if _, err := exec.LookPath(name); err == nil {
			script = filepath.Join(t.TempDir(), "chromium")
			check(t, os.WriteFile(script, fmt.Appendf(nil, `#!/bin/sh
exec %s --no-proxy-server --disable-background-networking --host-resolver-rules='MAP * ~NOTFOUND, EXCLUDE 127.0.0.1' "$@"
`, name), 0o700))
			return script
		}
	}
	t.Fatal("this test needs Chromium")
	return ""
}

// headless writes a $BROWSER that saves its last page in dir.
func headless(t *testing.T, dir string) (script, page string) {
	script, page = filepath.Join(dir, "browser"), filepath.Join(dir, "page")
	check(t, os.WriteFile(script, fmt.Appendf(nil, `#!/bin/sh
cd "$(dirname "$0")"
%s --headless --no-sandbox --disable-gpu --user-data-dir=profile --virtual-time-budget=20000 --dump-dom "$1" >partial
mv partial page
`, findBrowser(t)), 0o700))
	return script, page
}

func await(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("still waiting for %s", what)
		}
	}
}

func TestOneRefreshServesTwentyProcesses(t *testing.T) {
	t.Run("bearer", func(t *testing.T) { logInAndRefresh(t, "Bearer", 0) })
	t.Run("dpop", func(t *testing.T) { logInAndRefresh(t, "DPoP", 1) })
}

// logInAndRefresh expects the issuer to ask for so many nonces before each grant.
func logInAndRefresh(t *testing.T, scheme string, nonces int) {
	resource, issuer := protect(t, strings.ToLower(scheme))
	home := t.TempDir()
	check(t, build.MakeHome(home))
	browser, page := headless(t, t.TempDir())
	mcprt := func(want string, args ...string) {
		cmd := exec.CommandContext(t.Context(), build.Binary(), args...)
		cmd.Dir, cmd.Env = home, append(os.Environ(), "MCPRT_HOME="+home, "BROWSER="+browser)
		if output, err := cmd.CombinedOutput(); err != nil || !strings.Contains(string(output), want) {
			t.Errorf("mcprt %s: %v\n%s", args, err, output)
		}
	}
	counts := func(refreshes, revocations int) {
		t.Helper()
		want := fmt.Sprintf(`{"refreshes":%d,"refusals":0,"revocations":%d,"nonces":%d}`, refreshes, revocations, nonces*(1+refreshes))
		if got := get(issuer+"/counts", ""); got != want {
			t.Errorf("the issuer counted %s, want %s", got, want)
		}
	}
	mcprt("Launch", "call", "demo", "list") // so that twenty do not compile at once
	mcprt("Added", "add", "acme", resource, "--oauth")
	mcprt("Logged in to acme", "login", "acme", "--timeout", "90s")

	var shown, stored []byte
	await(t, "the browser's page", func() bool { shown, _ = os.ReadFile(page); return shown != nil })
	if !strings.Contains(string(shown), "mcprt is logged in to acme") {
		t.Errorf("the browser shows: %s", shown)
	}
	var logins struct {
		Acme struct {
			AccessToken string `json:"access_token"`
		} `json:"mcp:acme"`
	}
	stored, err := os.ReadFile(filepath.Join(home, "auth.json"))
	check(t, err)
	check(t, json.Unmarshal(stored, &logins))
	await(t, "the token to expire", func() bool {
		return get(issuer+"/check", scheme+" "+logins.Acme.AccessToken) == "invalid_token"
	})
	counts(0, 0)

	var all sync.WaitGroup
	for i := range 20 {
		all.Go(func() { mcprt(fmt.Sprintf(`{"id":%d}`, i), "call", "acme", "echo", fmt.Sprint("id=", i)) })
	}
	all.Wait()
	counts(1, 0)

	mcprt("and revoked", "logout", "acme")
	counts(1, 1)
}
