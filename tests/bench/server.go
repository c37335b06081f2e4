//go:build unix

package main

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

const (
	serverMode = "serve"
	// token is a secret to mcprt, so that every result is scrubbed.
	token = "bench-7f3a9c1e5b2d4f6081a3c5e7"

	echoSchema = `{"type":"object","required":["text"],"properties":{"text":{"type":"string"},"limit":{"type":"integer","maximum":250}}}`
)

// startServer runs the server in a process of its own, which ends with its input.
func startServer() (url string, stop func()) {
	cmd := exec.Command(must(os.Executable()), serverMode)
	input, output := must(cmd.StdinPipe()), must(cmd.StdoutPipe())
	check(cmd.Start())
	return strings.TrimSpace(must(bufio.NewReader(output).ReadString('\n'))), func() { check(input.Close(), cmd.Wait()) }
}

// serve offers echo and rows, and at /N that many more tools. Its handlers do
// next to nothing, so that it hides little of what a client costs.
func serve() {
	var servers sync.Map
	handler := mcp.NewStreamableHTTPHandler(func(r *http.Request) *mcp.Server {
		server, ok := servers.Load(r.URL.Path)
		if !ok {
			extra, _ := strconv.Atoi(strings.TrimPrefix(r.URL.Path, "/"))
			server, _ = servers.LoadOrStore(r.URL.Path, newServer(extra))
		}
		return server.(*mcp.Server)
	}, &mcp.StreamableHTTPOptions{Stateless: true})
	listener := httptest.NewServer(handler)
	defer listener.Close()
	fmt.Println(listener.URL)
	must(io.Copy(io.Discard, os.Stdin))
}

func newServer(extraTools int) *mcp.Server {
	server := mcp.NewServer(&mcp.Implementation{Name: "bench", Version: "1"}, nil)
	add := func(name, schema string, answer func(arguments json.RawMessage) json.RawMessage) {
		server.AddTool(&mcp.Tool{Name: name, Description: "A tool for measuring.", InputSchema: json.RawMessage(schema)},
			func(_ context.Context, req *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
				return &mcp.CallToolResult{Content: []mcp.Content{}, StructuredContent: answer(req.Params.Arguments)}, nil
			})
	}
	echo := func(arguments json.RawMessage) json.RawMessage { return arguments }
	add("echo", echoSchema, echo)
	add("rows", `{"type":"object","properties":{"bytes":{"type":"integer"}}}`, func(arguments json.RawMessage) json.RawMessage {
		const row = `{"id":90071992547,"title":"Fix the \"login\" page","labels":["bug","web"],"done":false},`
		var want struct{ Bytes int }
		check(json.Unmarshal(arguments, &want))
		return json.RawMessage(`{"rows":[` + strings.Repeat(row, want.Bytes/len(row)) + `null]}`)
	})
	for i := range extraTools {
		add("tool_"+strconv.Itoa(i), echoSchema, echo)
	}
	return server
}
