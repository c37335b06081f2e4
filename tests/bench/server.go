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
func startServer() (url string, pid int, stop func()) {
	cmd := exec.Command(must(os.Executable()), serverMode)
	input, output := must(cmd.StdinPipe()), must(cmd.StdoutPipe())
	check(cmd.Start())
	return strings.TrimSpace(must(bufio.NewReader(output).ReadString('\n'))), cmd.Process.Pid, func() { check(input.Close(), cmd.Wait()) }
}

// serve offers the tools of newServer, and at /N that many more. Its handlers do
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
	add := func(name, schema string, answer func(arguments json.RawMessage) *mcp.CallToolResult) {
		server.AddTool(&mcp.Tool{Name: name, Description: "A tool for measuring.", InputSchema: json.RawMessage(schema)},
			func(_ context.Context, req *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
				return answer(req.Params.Arguments), nil
			})
	}
	echo := func(arguments json.RawMessage) *mcp.CallToolResult { return resultOf(arguments, asStructured) }
	add("echo", echoSchema, echo)
	add("rows", `{"type":"object","properties":{"bytes":{"type":"integer"},"as":{"type":"string"}}}`, func(arguments json.RawMessage) *mcp.CallToolResult {
		var want struct {
			Bytes int
			As    string
		}
		check(json.Unmarshal(arguments, &want))
		return resultOf(rowsOf(want.Bytes), want.As)
	})
	var arrived sync.WaitGroup
	arrived.Add(waitingCalls)
	add("gather", echoSchema, func(arguments json.RawMessage) *mcp.CallToolResult { // it answers once all the calls are waiting
		arrived.Done()
		arrived.Wait()
		return echo(arguments)
	})
	for i := range extraTools {
		add("tool_"+strconv.Itoa(i), echoSchema, echo)
	}
	return server
}

// rowsOf returns a JSON object of about that many bytes.
func rowsOf(bytes int) json.RawMessage {
	const row = `{"id":90071992547,"title":"Fix the \"login\" page","labels":["bug","web"],"done":false},`
	return json.RawMessage(`{"rows":[` + strings.Repeat(row, bytes/len(row)) + `null]}`)
}

// The forms in which a result can hold a value.
const asStructured, asText, asBoth = "", "text", "both"

func resultOf(value json.RawMessage, form string) *mcp.CallToolResult {
	result := &mcp.CallToolResult{Content: []mcp.Content{}}
	if form != asStructured {
		result.Content = append(result.Content, &mcp.TextContent{Text: string(value)})
	}
	if form != asText {
		result.StructuredContent = value
	}
	return result
}
