//go:build linux

package e2e

import (
	"encoding/pem"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/mcprt/mcprt/internal/testbed/mcptest"
)

// The server's name is never looked up: the proxy tunnels every request to the
// test's own listener. Only on Linux does SSL_CERT_FILE name the authorities.
func TestAServerBehindAProxyWithAPrivateAuthority(t *testing.T) {
	u := newUser(t)
	server := httptest.NewUnstartedServer(mcptest.Handler(mcptest.Options{"token=secret-token"}))
	server.EnableHTTP2 = true
	server.StartTLS()
	defer server.Close()
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		upstream, err := net.Dial("tcp", server.Listener.Addr().String())
		if err != nil {
			return
		}
		defer upstream.Close()
		client, _, err := http.NewResponseController(w).Hijack()
		if err != nil {
			return
		}
		defer client.Close()
		_, _ = io.WriteString(client, "HTTP/1.1 200 OK\r\n\r\n")
		go func() { _, _ = io.Copy(client, upstream) }()
		_, _ = io.Copy(upstream, client)
	}))
	defer proxy.Close()

	u.env = []string{"HTTPS_PROXY=" + proxy.URL, "TOKEN=secret-token"}
	u.run("add", "acme", "https://mcp.example.com/mcp", "--bearer-token-env", "TOKEN")
	cmd := u.command("call", "acme", "echo", "id=1")
	if output, _ := cmd.CombinedOutput(); cmd.ProcessState.ExitCode() != 4 || !strings.Contains(string(output), "private authority") {
		t.Errorf("with an unknown authority: %v\n%s", cmd.ProcessState, output)
	}

	authority := filepath.Join(u.dir, "ca.pem")
	u.check(os.WriteFile(authority, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600))
	u.env = append(u.env, "SSL_CERT_FILE="+authority)
	if got := u.run("call", "acme", "echo", "id=1"); got != `{"id":1}`+"\n" {
		t.Errorf("got %s", got)
	}
}
