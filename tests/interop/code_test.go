//go:build interop

package interop

import (
	"encoding/json"
	"errors"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/mcprt/mcprt/internal/script/engine"
	"github.com/mcprt/mcprt/internal/testbed/mcptest"
	"github.com/mcprt/mcprt/policies"
	"github.com/mcprt/mcprt/runtime"
)

func TestACodeSetOffersSearchAndRun(t *testing.T) {
	journal := filepath.Join(t.TempDir(), "journal")
	server := httptest.NewServer(mcptest.Handler(mcptest.Options{"journal=" + journal}))
	defer server.Close()
	wasm, err := engine.Load(engineHome(t))
	if err != nil {
		t.Fatal(err)
	}
	rt, err := runtime.Open(&runtime.Options{Engine: wasm, CacheDir: filepath.Join(engineHome(t), "cache"), Servers: []runtime.Server{
		{Name: "my-app", URL: server.URL, AllowInsecureHTTP: true}, {Name: "private", URL: server.URL, AllowInsecureHTTP: true},
		{Name: "down", Command: filepath.Join(t.TempDir(), "absent")},
	}})
	if err != nil {
		t.Fatal(err)
	}
	defer rt.Close()
	set := rt.ToolSet().Code().Narrow(policies.Restriction{Deny: []string{"private__*"}})

	tools, err := set.Tools(t.Context())
	if err != nil || len(tools) != 2 || tools[0].OwnName != "search" || !strings.HasSuffix(tools[1].Description, `Integrations: down, mcp["my-app"]`) {
		t.Fatalf("got %+v, %v", tools, err)
	}
	if _, err := os.Stat(journal); err == nil {
		t.Error("listing a code set contacted a server")
	}
	for _, tc := range []struct{ tool, arguments, want string }{
		{"search", `{"query":"delete issue","limit":1}`, `^[^ ]*"mcp\[\\"my-app\\"\]\.delete_issue\(args: \{\\n  id: string;\\n\}\): Promise<unknown>".*Not searched: down.*"isError":false`},
		{"run", "{\"code\":\"'\xe9'\"}", `usage: .*not UTF-8`},
		{"search", `{"query":"private"}`, `No tool matches`},
		{"search", `{"query":"xylophone"}`, `own words:\\n- mcp\[\\"my-app\\"\]: Tools \(\d+\): big, [^\\]*"`},
		{"search", `{"query":"echo","limit":0}`, `invalid_arguments: search: .*limit`},
		{"run", `{"source":"return 1"}`, `invalid_arguments: run: unknown argument`},
		{"run", `{"code":"return 1"}`, `"text":"1".*"isError":false`},
		{"search", `{"query":"echo","limit":"1"}`, `"isError":false`},
		{"my-app__echo", `{}`, `no tool named`},
	} {
		response, err := set.Call(t.Context(), tc.tool, json.RawMessage(tc.arguments))
		if err != nil || !regexp.MustCompile(tc.want).Match(response) {
			t.Errorf("%s %s: got %s, %v", tc.tool, tc.arguments, response, err)
		}
	}
	if _, err := set.Invoke(t.Context(), runtime.Request{Integration: "my-app", Tool: "echo"}); !errors.Is(err, runtime.NotFound) {
		t.Errorf("a direct call gave %v", err)
	}
}
