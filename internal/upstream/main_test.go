package upstream

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/mcprt/mcprt/internal/config"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/secret"
	"github.com/mcprt/mcprt/internal/testbed/mcptest"
	"github.com/mcprt/mcprt/internal/text/bytesize"
	"github.com/mcprt/mcprt/internal/upstream/network"
)

func TestMain(m *testing.M) {
	if os.Getenv("BE_SERVER") != "" {
		mcptest.Main(os.Args[1:])
		return
	}
	if os.Getenv("BE_FAKE") != "" {
		beFakeChild(os.Args[1])
		return
	}
	goleak.VerifyTestMain(m)
}

// A fixture is a test server, and the settings with which to reach it.
type fixture struct {
	*testing.T
	endpoint config.Endpoint
	journal  string
	cacheDir string
	http     *httptest.Server
}

// serve starts a server. The first word is "http" or "stdio", and the rest are
// mcptest's options.
func serve(t *testing.T, words string) *fixture {
	t.Helper()
	f := &fixture{T: t, journal: filepath.Join(t.TempDir(), "journal"), cacheDir: t.TempDir()}
	f.endpoint = config.Endpoint{Name: "acme", Redactor: secret.NewRedactor(nil), Tuning: config.Tuning{
		ConnectTimeout: time.Minute, DiscoveryTimeout: time.Minute, ToolTimeout: time.Minute, CatalogTTL: time.Hour,
		MaxMessageSize: bytesize.MiB, MaxTools: 100,
	}}
	options := append(strings.Fields(words), "journal="+f.journal)
	if options[0] == "stdio" {
		self, err := os.Executable()
		if err != nil {
			t.Fatal(err)
		}
		f.endpoint.Command, f.endpoint.Args, f.endpoint.Env = self, options, map[string]string{"BE_SERVER": "1"}
		return f
	}
	f.http = httptest.NewServer(mcptest.Handler(options))
	t.Cleanup(f.http.Close)
	f.endpoint.URL = f.http.URL
	return f
}

// each runs test against each of the servers, in parallel.
func each(t *testing.T, servers []string, test func(*fixture)) {
	t.Helper()
	for _, words := range servers {
		t.Run(words, func(t *testing.T) {
			t.Parallel()
			test(serve(t, words))
		})
	}
}

var everyTransport = []string{"http", "http json", "http legacy", "http legacy json", "http sse", "stdio", "stdio legacy"}

func (f *fixture) client() *Client {
	transport := network.NewTransport()
	pool := NewPool(Options{Transport: transport, CacheDir: f.cacheDir, Log: slog.New(slog.DiscardHandler)})
	f.Cleanup(func() {
		pool.Close()
		transport.CloseIdleConnections()
	})
	return pool.Client(new(f.endpoint), User{Tokens: f.endpoint.Tokens})
}

func call(ctx context.Context, c *Client, tool, arguments string) (string, error) {
	return callFrom(ctx, &Caller{}, c, tool, arguments)
}

func callFrom(ctx context.Context, from *Caller, c *Client, tool, arguments string) (string, error) {
	catalog, err := c.Catalog(ctx, from, time.Time{})
	if err != nil {
		return "", err
	}
	result, err := c.CallTool(ctx, from, cmp.Or(catalog.Find(tool), &Tool{Name: tool}), json.RawMessage(arguments))
	return string(result.JSON), err
}

// works checks that a plain call succeeds.
func (f *fixture) works(c *Client) {
	f.Helper()
	if result, err := call(f.Context(), c, "echo", `{"id":1}`); err != nil || !strings.Contains(result, `{"id":1}`) {
		f.Fatalf("a plain call gave %s, %v", result, err)
	}
}

// fails checks an error's kind, whether it admits that a tool may have run, and its text.
func (f *fixture) fails(err error, kind fault.Kind, mayHaveRun bool, text string) {
	f.Helper()
	e, ok := errors.AsType[*fault.Error](err)
	if !ok || e.Kind != kind || e.MayHaveRun != mayHaveRun || !strings.Contains(e.Message+" / "+e.Hint(), text) {
		f.Errorf("got %#v\nwant %s, may have run = %v, %q", err, kind, mayHaveRun, text)
	}
}

func (f *fixture) saw(times int, prefix string) {
	f.Helper()
	if got := mcptest.Count(f.journal, prefix); got != times {
		data, _ := os.ReadFile(f.journal)
		f.Errorf("the server saw %q %d times, want %d:\n%.3000s", prefix, got, times, data)
	}
}

func (f *fixture) await(prefix string) {
	f.Helper()
	mcptest.Await(f, f.journal, prefix)
}
