package doctor

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"github.com/mcprt/mcprt/integrations"
	"github.com/mcprt/mcprt/internal/core"
	"github.com/mcprt/mcprt/internal/testbed/mcptest"
)

type transportFunc func(*http.Request) (*http.Response, error)

func (f transportFunc) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

// examineHome returns "status check name" for each finding on a home with one file.
func examineHome(t *testing.T, name, text string, transport transportFunc) []string {
	t.Helper()
	home := t.TempDir()
	if err := os.WriteFile(filepath.Join(home, name), []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	findings, err := Examine(t.Context(), core.Options{Home: home, WorkDir: home, Transport: transport}, nil)
	if err != nil {
		t.Fatal(err)
	}
	var lines []string
	for _, f := range findings {
		if lines = append(lines, fmt.Sprintf("%s %s %s", f.Status, f.Check, f.Name)); f.Hint == "" && (f.Status == Failed || f.Status == Warning) {
			t.Errorf("no fix for %+v", f)
		}
	}
	return lines
}

func TestDoctorTellsAnExpiredLoginFromNone(t *testing.T) {
	expired := fmt.Sprintf(`{"mcp:linear": {"url": %q, "access_token": "old-token", "expires_at": "2020-01-01T00:00:00Z"}}`, integrations.Services()["linear"])
	got := examineHome(t, "auth.json", expired, func(req *http.Request) (*http.Response, error) {
		t.Errorf("%s was contacted", req.URL.Host)
		return nil, errors.New("there is no network")
	})
	if !slices.Contains(got, "error credentials linear") || !slices.Contains(got, "skipped connection notion") {
		t.Errorf("got %q", got)
	}
}

func TestDoctorChecksServersAtOnce(t *testing.T) {
	server := mcptest.Handler(mcptest.Options{"json"})
	arrived := map[string]chan struct{}{"a.example": make(chan struct{}), "b.example": make(chan struct{})}
	var seen sync.Map
	// Neither server answers before both have been asked.
	got := examineHome(t, "config.toml", "servers.a.url = 'https://a.example'\nservers.b.url = 'https://b.example'", func(req *http.Request) (*http.Response, error) {
		if _, again := seen.LoadOrStore(req.URL.Host, true); !again {
			close(arrived[req.URL.Host])
		}
		for _, asked := range arrived {
			select {
			case <-asked:
			case <-req.Context().Done():
				return nil, req.Context().Err()
			}
		}
		answer := httptest.NewRecorder()
		server.ServeHTTP(answer, req)
		return answer.Result(), nil
	})
	if !slices.Contains(got, "ok connection a") || !slices.Contains(got, "ok connection b") {
		t.Errorf("got %q", got)
	}
}

func TestDoctorBlamesDamagedLoginsOnce(t *testing.T) {
	got := examineHome(t, "auth.json", `{"version":`, func(req *http.Request) (*http.Response, error) {
		t.Errorf("%s was contacted", req.URL.Host)
		return nil, errors.New("there is no network")
	})
	if !slices.Contains(got, "error credentials ") || !slices.Contains(got, "skipped connection linear") {
		t.Errorf("got %q", got)
	}
}
