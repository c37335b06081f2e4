//go:build interop

package interop

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/mcprt/mcprt/policies"
	"github.com/mcprt/mcprt/runtime"
)

func TestAToolSetOfReferenceServers(t *testing.T) {
	bin, err := filepath.Abs(filepath.Join("node_modules", ".bin"))
	if err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "notes.txt"), []byte("ship on Friday"), 0o600); err != nil {
		t.Fatal(err)
	}
	rt, err := runtime.Open(&runtime.Options{Servers: []runtime.Server{
		{Name: "everything", Command: filepath.Join(bin, "mcp-server-everything")},
		{Name: "files", Command: filepath.Join(bin, "mcp-server-filesystem"), Args: []string{dir}, Dir: dir},
	}})
	if err != nil {
		t.Fatal(err)
	}
	defer rt.Close()

	set := rt.ToolSet().Narrow(policies.Restriction{Deny: []string{"files__write_*"}})
	for _, tc := range []struct{ tool, arguments, want string }{
		{"files__read_text_file", `{"path":"notes.txt"}`, `^\{"content":\[\],"isError":false,.*ship on Friday`},
		{"files__read_text_file", `{"path":"absent.txt"}`, `ENOENT.*"isError":true`},
		{"files__write_file", `{"path":"notes.txt","content":""}`, `no tool named.*"isError":true`},
		{"everything__get-tiny-image", `{}`, `\{"type":"image","mimeType":"image/png","omittedBytes":\d+\}`},
	} {
		response, err := set.Call(t.Context(), tc.tool, json.RawMessage(tc.arguments))
		if err != nil || !regexp.MustCompile(tc.want).Match(response) {
			t.Errorf("%s %s: got %s, %v", tc.tool, tc.arguments, response, err)
		}
	}
}
