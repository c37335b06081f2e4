//go:build unix

package main

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcprt/mcprt/internal/upstream/network"
	"github.com/mcprt/mcprt/runtime"
)

var ctx = context.Background()

func (b *bench) open(home string) *runtime.Runtime {
	return must(runtime.Open(&runtime.Options{Home: home, WorkDir: b.build.Dir}))
}

// caller returns a call whose result must have at least size bytes.
func caller(rt *runtime.Runtime, tool, arguments string, size int) func() {
	return func() {
		if result := must(rt.Call(ctx, runtime.Request{Integration: "bench", Tool: tool, Arguments: json.RawMessage(arguments)})); len(result.JSON) < size {
			panic("a short result: " + string(result.JSON))
		}
	}
}

func rows(bytes int) string { return fmt.Sprintf(`{"bytes":%d}`, bytes) }

func (b *bench) embedded() {
	rt := b.open(b.home("/"))
	defer rt.Close()
	// The bare client gets the same HTTP set-up, which keeps 64 idle connections.
	transport := &mcp.StreamableClientTransport{Endpoint: b.url, HTTPClient: &http.Client{Transport: network.NewTransport()}}
	session := must(mcp.NewClient(&mcp.Implementation{Name: "bare", Version: "1"}, nil).Connect(ctx, transport, nil))
	defer session.Close()
	bare := func(tool, arguments string) func() {
		return func() {
			if must(session.CallTool(ctx, &mcp.CallToolParams{Name: tool, Arguments: json.RawMessage(arguments)})).StructuredContent == nil {
				panic("no result")
			}
		}
	}

	small := fmt.Sprintf(`{"text":%q,"limit":10}`, strings.Repeat("lorem ipsum ", 84))
	call, bareCall := caller(rt, "echo", small, 1024), bare("echo", small)
	alternate(200, timed(call), timed(bareCall))
	ours, theirs := medians(3001, timed(call), timed(bareCall))
	atMost(1.15, "Embedded call, 1 KiB: latency", ours, "go-sdk", theirs)

	const callers, each = 64, 50
	ours, theirs = medians(7, timed(crowd(callers, each, call)), timed(crowd(callers, each, bareCall)))
	atMost(1.15, "The same with 64 callers: time for each call", ours/(callers*each), "go-sdk", theirs/(callers*each))

	ours, theirs = medians(31, timed(caller(rt, "rows", rows(1<<20), 1<<20-100)), timed(bare("rows", rows(1<<20))))
	atMost(0.25, "Embedded call, 1 MiB structured result", ours, "go-sdk", theirs)
}

func crowd(callers, each int, call func()) func() {
	return func() {
		var all sync.WaitGroup
		for range callers {
			all.Go(func() {
				for range each {
					call()
				}
			})
		}
		all.Wait()
	}
}
