// Package mcptest provides MCP servers for tests. They are built on the
// official SDK, and misbehave on request in the ways that real servers do.
package mcptest

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// Options selects a server and its faults. Each is a word, or word=value:
//
//	linear, notion    a stand-in for that service, not the general tools
//	leaky=SECRET      only tools and a resource that echo SECRET in every spelling
//	asking            only tools that put a question to the user
//	whole=NAME        only a little of all that MCP has, with NAME in each answer
//	tasks             only tools that run as tasks
//	growing           also a tool, grow, that adds the tool of a given name
//	counting          also a tool, count, that returns how often it has run
//	legacy            only the protocol revisions with sessions
//	modern-only       only the revision without them
//	journal=FILE      append a line to FILE for each request and event
//	extra=FILE        also list the tools in FILE, a JSON array read on each request
//	stuck-cursor      tools/list returns the same cursor for ever
//	empty-pages       tools/list returns new cursors and no tools for ever
//	slow-list         tools/list never answers
//
// [Handler] and [Main] describe the options of their transports.
type Options []string

func (o Options) has(word string) bool { return slices.Contains(o, word) }

func (o Options) value(key string) string {
	for _, option := range o {
		if value, ok := strings.CutPrefix(option, key+"="); ok {
			return value
		}
	}
	return ""
}

// note appends a line to the journal.
func (o Options) note(format string, args ...any) {
	if file, err := os.OpenFile(o.value("journal"), os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600); err == nil {
		defer file.Close()
		fmt.Fprintf(file, format+"\n", args...)
	}
}

// Count returns how many lines of a journal start with prefix.
func Count(journal, prefix string) int {
	data, _ := os.ReadFile(journal)
	return strings.Count("\n"+string(data), "\n"+prefix)
}

// Await waits until a line of a journal starts with prefix.
func Await(t testing.TB, journal, prefix string) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); Count(journal, prefix) == 0; time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("the server never saw %q", prefix)
		}
	}
}

func newServer(o Options) *mcp.Server {
	opts := &mcp.ServerOptions{PageSize: 5}
	if o.has("legacy") {
		opts.SupportedProtocolVersions = []string{"2025-11-25", "2025-06-18"}
	} else if o.has("modern-only") {
		opts.SupportedProtocolVersions = []string{"2026-07-28"}
	}
	if o.value("whole") != "" {
		setWhole(opts, o)
	}
	server := mcp.NewServer(&mcp.Implementation{Name: "mcptest", Version: "1"}, opts)
	switch {
	case o.value("whole") != "":
		addWhole(server, o)
	case o.has("tasks"):
		AddTasks(server, o)
	case o.has("linear"):
		addLinear(server)
	case o.has("notion"):
		addNotion(server, o)
	case o.value("leaky") != "":
		addLeaky(server, o.value("leaky"))
	case o.has("asking"):
		addAsking(server)
	default:
		addGeneral(server, o)
	}
	if o.has("counting") {
		var runs atomic.Int64
		add(server, mcp.Tool{Name: "count"}, func(context.Context, *mcp.CallToolRequest, none) *mcp.CallToolResult {
			return text("%d", runs.Add(1))
		})
	}
	if o.has("growing") {
		add(server, mcp.Tool{Name: "grow"}, func(_ context.Context, _ *mcp.CallToolRequest, args struct{ Name string }) *mcp.CallToolResult {
			add(server, mcp.Tool{Name: args.Name}, func(context.Context, *mcp.CallToolRequest, none) *mcp.CallToolResult { return text("new") })
			return text("grown")
		})
	}
	server.AddReceivingMiddleware(func(next mcp.MethodHandler) mcp.MethodHandler {
		return func(ctx context.Context, method string, req mcp.Request) (mcp.Result, error) {
			if result := intercept(ctx, o, method, req); result != nil {
				return result, nil
			}
			result, err := next(ctx, method, req)
			if list, ok := result.(*mcp.ListToolsResult); ok && err == nil && list.NextCursor == "" {
				list.Tools = append(list.Tools, extraTools(o)...)
			}
			return result, err
		}
	})
	return server
}

// verbatim is a result that is sent exactly as it is written.
type verbatim struct {
	mcp.ResultBase
	raw json.RawMessage
}

func (v *verbatim) MarshalJSON() ([]byte, error) { return v.raw, nil }

// intercept notes a request, and answers it if the SDK's types cannot express the answer.
func intercept(ctx context.Context, o Options, method string, req mcp.Request) mcp.Result {
	switch params := req.GetParams().(type) {
	case *mcp.CallToolParamsRaw:
		o.note("%s %s %s", method, params.Name, params.Arguments)
		var args struct{ Result json.RawMessage }
		if params.Name == "reply" && json.Unmarshal(params.Arguments, &args) == nil {
			return &verbatim{raw: args.Result}
		}
		if slices.ContainsFunc(extraTools(o), func(t *mcp.Tool) bool { return t.Name == params.Name }) {
			return &mcp.CallToolResult{Content: []mcp.Content{}, StructuredContent: params.Arguments}
		}
	case *mcp.ListToolsParams:
		cursor := ""
		if params != nil {
			cursor = params.Cursor
		}
		o.note("%s %s", method, map[bool]string{true: "first", false: "next"}[cursor == ""])
		switch {
		case o.has("stuck-cursor"):
			return &mcp.ListToolsResult{Tools: []*mcp.Tool{{Name: "echo", InputSchema: anyObject}}, NextCursor: "again"}
		case o.has("empty-pages"):
			return &mcp.ListToolsResult{Tools: []*mcp.Tool{}, NextCursor: cursor + "x"}
		case o.has("slow-list"):
			<-ctx.Done()
		}
	default:
		o.note("%s", method)
	}
	return nil
}

func extraTools(o Options) []*mcp.Tool {
	var tools []*mcp.Tool
	data, _ := os.ReadFile(o.value("extra"))
	_ = json.Unmarshal(data, &tools)
	return tools
}

var (
	anyObject = json.RawMessage(`{"type":"object"}`)
	readOnly  = &mcp.ToolAnnotations{ReadOnlyHint: true}
)

func text(format string, args ...any) *mcp.CallToolResult {
	return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: fmt.Sprintf(format, args...)}}}
}

func failure(message string) *mcp.CallToolResult {
	return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: message}}, IsError: true}
}

func structured(result *mcp.CallToolResult, content any) *mcp.CallToolResult {
	result.StructuredContent = content
	return result
}

// jsonText returns value as JSON in a text block, as Linear and Notion do.
func jsonText(value any) *mcp.CallToolResult {
	data, _ := json.Marshal(value)
	return text("%s", data)
}

// add adds a tool whose handler gets its arguments decoded, but not validated.
func add[Args any](server *mcp.Server, tool mcp.Tool, handle func(context.Context, *mcp.CallToolRequest, Args) *mcp.CallToolResult) {
	if tool.InputSchema == nil {
		tool.InputSchema = anyObject
	}
	server.AddTool(&tool, func(ctx context.Context, req *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		var args Args
		if err := json.Unmarshal(req.Params.Arguments, &args); err != nil {
			return nil, err
		}
		return handle(ctx, req, args), nil
	})
}
