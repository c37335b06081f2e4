//go:build unix

package guard

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcprt/mcprt/tests/internal/harness"
)

const token = "guard-gateway-71c4e09b"

// A gateway is mcprt serve, in front of stand-ins of its own.
type gateway struct {
	world
	url string
}

// startGateway adds the stand-ins' addresses to a config, and serves it with the skill in a new home.
func startGateway(t *testing.T, build harness.Build, config, skill string) *gateway {
	g, home := &gateway{}, t.TempDir()
	for name := range standIns {
		header := "[servers." + name + "]\n"
		if !strings.Contains(config, header) {
			config += header
		}
		config = strings.Replace(config, header, fmt.Sprintf("%surl = %q\nallow_insecure_http = true\n", header, g.serve(t, name)), 1)
	}
	check(t, build.MakeHome(home), os.WriteFile(filepath.Join(home, "config.toml"), []byte(config), 0o600),
		os.Symlink(skill, filepath.Join(home, "skills", filepath.Base(skill))))

	cmd := exec.Command(build.Binary(), "serve", "--http", "0", "--json")
	cmd.Dir, cmd.Stderr, cmd.Env = home, t.Output(), []string{"HOME=" + home, "MCPRT_HOME=" + home, "MCPRT_GATEWAY_TOKEN=" + token}
	stdout, err := cmd.StdoutPipe()
	check(t, err, cmd.Start())
	t.Cleanup(func() { check(t, cmd.Process.Signal(os.Interrupt), cmd.Wait()) })
	var serving struct{ URL string }
	check(t, json.NewDecoder(stdout).Decode(&serving))
	g.url = serving.URL
	return g
}

// connect starts a session. It speaks the last revision that has sessions, since under
// 2026-07-28 all of a token's requests over HTTP count as one session.
func (g *gateway) connect(t *testing.T, answer func(context.Context, *mcp.ElicitRequest) (*mcp.ElicitResult, error)) *mcp.ClientSession {
	client := mcp.NewClient(&mcp.Implementation{Name: "agent", Version: "1"}, &mcp.ClientOptions{ElicitationHandler: answer})
	transport := &mcp.StreamableClientTransport{Endpoint: g.url, HTTPClient: &http.Client{Transport: g}, MaxRetries: -1}
	session, err := client.Connect(t.Context(), transport, &mcp.ClientSessionOptions{ProtocolVersion: "2025-11-25"})
	check(t, err)
	return session
}

// RoundTrip adds the token.
func (g *gateway) RoundTrip(req *http.Request) (*http.Response, error) {
	req = req.Clone(req.Context())
	req.Header.Set("Authorization", "Bearer "+token)
	return http.DefaultTransport.RoundTrip(req)
}

func check(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}
