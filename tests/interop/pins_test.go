//go:build interop

package interop

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

func TestRealServersRaiseNoFalseAlarm(t *testing.T) {
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	bin, err := filepath.Abs("node_modules/.bin")
	check(err)
	home := t.TempDir()
	check(build.MakeHome(home))
	check(os.WriteFile(filepath.Join(home, "config.toml"), []byte(`
gateway.list_timeout = "2m"
[servers]
everything = { command = "mcp-server-everything", sampling = true }
files = { command = "mcp-server-filesystem", args = ["${workdir}"], pin = "hold" }
browser = { command = "playwright-mcp", keep_alive = false, pin = "hold" }
`), 0o600))
	var said bytes.Buffer
	command := func(args ...string) *exec.Cmd { // each in a folder of its own
		cmd := exec.CommandContext(t.Context(), build.Binary(), args...)
		cmd.Dir, cmd.Stderr = t.TempDir(), &said
		cmd.Env = []string{"MCPRT_HOME=" + home, "HOME=" + home, "PATH=" + bin + string(filepath.ListSeparator) + os.Getenv("PATH")}
		return cmd
	}
	check(command("search", "file").Run())

	apps := map[string]any{"io.modelcontextprotocol/ui": map[string]any{"mimeTypes": []string{"text/html;profile=mcp-app"}}}
	counts := map[int]bool{}
	for _, client := range []struct {
		era string
		can mcp.ClientCapabilities
	}{
		{"2025-11-25", mcp.ClientCapabilities{RootsV2: &mcp.RootCapabilities{}}},
		{"2026-07-28", mcp.ClientCapabilities{RootsV2: &mcp.RootCapabilities{}, Sampling: &mcp.SamplingCapabilities{}, Extensions: apps}},
		{"2026-07-28", mcp.ClientCapabilities{}},
	} {
		session, err := mcp.NewClient(&mcp.Implementation{Name: "agent", Version: "1"}, &mcp.ClientOptions{Capabilities: &client.can}).
			Connect(t.Context(), &mcp.CommandTransport{Command: command("serve")}, &mcp.ClientSessionOptions{ProtocolVersion: client.era})
		check(err)
		listed, err := session.ListTools(t.Context(), nil)
		check(err)
		for _, name := range []string{"everything__echo", "files__read_file", "browser__browser_navigate"} {
			if !slices.ContainsFunc(listed.Tools, func(tool *mcp.Tool) bool { return tool.Name == name }) {
				t.Errorf("a client of %s is not offered %s", client.era, name)
			}
		}
		counts[len(listed.Tools)] = true
		check(session.Close())
	}
	if len(counts) < 2 {
		t.Error("every client got the same tools, so abilities were not tested")
	}
	output, err := command("diff", "--check").Output()
	if err != nil || strings.Count(string(output), "no changes") != 3 || strings.Contains(said.String(), "pin") {
		t.Errorf("%v:\n%s%s", err, output, &said)
	}
}
