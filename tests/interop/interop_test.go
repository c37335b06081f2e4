//go:build interop

// Package interop runs the built binary against the reference MCP servers and a real
// issuer. "make interop" installs them and runs it.
package interop

import (
	"bufio"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/mcprt/mcprt/tests/internal/harness"
)

var build harness.Build

func TestMain(m *testing.M) {
	var err error
	if build, err = harness.New(); err != nil {
		panic(err)
	}
	defer build.Remove()
	m.Run()
}

func TestReferenceServers(t *testing.T) {
	here, err := os.Getwd()
	if err != nil {
		t.Fatal(err)
	}
	servers := filepath.Join(here, "node_modules", ".bin")
	t.Setenv("PATH", servers+string(filepath.ListSeparator)+os.Getenv("PATH"))

	params := build.Params()
	// everything-http starts server-everything over Streamable HTTP, at $URL. With the
	// argument sse, it serves the older transport.
	params.Cmds["everything-http"] = func(ts *testscript.TestScript, _ bool, args []string) {
		mode, path := "streamableHttp", "/mcp"
		if slices.Contains(args, "sse") {
			mode, path = "sse", "/sse"
		}
		address, announce, err := os.Pipe()
		ts.Check(err)
		defer address.Close()
		server := exec.Command("node", "--require", filepath.Join(here, "loopback.cjs"), filepath.Join(servers, "mcp-server-everything"), mode)
		server.Env, server.ExtraFiles = []string{}, []*os.File{announce}
		ts.Check(server.Start())
		ts.Defer(func() {
			_ = server.Process.Kill()
			_ = server.Wait()
		})
		ts.Check(announce.Close())
		url, err := bufio.NewReader(address).ReadString('\n')
		ts.Check(err)
		ts.Setenv("URL", strings.TrimSuffix(url, "/mcp\n")+path)
	}
	testscript.Run(t, params)
}
