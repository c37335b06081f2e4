package mcptest

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

const echoSchema = `{"type":"object","additionalProperties":false,"properties":{
"title":{"type":"string","description":"What to call it."},"pin":{"type":"string"},"ts":{"type":"string"},
"id":{"type":"integer"},"ratio":{"type":"number"},"done":{"type":"boolean"},
"limit":{"anyOf":[{"type":"integer","maximum":250},{"type":"null"}]},
"state":{"enum":["open","closed"]},"tags":{"type":"array","items":{"type":"string"}},
"filter":{"type":"object"},"anything":{}}}`

type none struct{}

func addGeneral(server *mcp.Server, o Options) {
	echo := func(_ context.Context, req *mcp.CallToolRequest, _ none) *mcp.CallToolResult {
		return &mcp.CallToolResult{Content: []mcp.Content{}, StructuredContent: req.Params.Arguments}
	}
	add(server, mcp.Tool{Name: "echo", Description: "Returns its arguments.\nIn full.", InputSchema: json.RawMessage(echoSchema), Annotations: readOnly}, echo)
	add(server, mcp.Tool{Name: "reply", Description: "Returns its result argument as the whole result."}, echo)
	add(server, mcp.Tool{Name: "delete_issue", InputSchema: json.RawMessage(`{"type":"object","properties":{"id":{"type":"string"}},"required":["id"]}`)}, echo)
	add(server, mcp.Tool{Name: "routed", InputSchema: json.RawMessage(`{"type":"object","properties":{"region":{"type":"string","x-mcp-header":"Region"}}}`)}, echo)

	add(server, mcp.Tool{Name: "big", Description: "Returns about that many bytes of JSON in a text block."},
		func(_ context.Context, _ *mcp.CallToolRequest, args struct{ Bytes int }) *mcp.CallToolResult {
			const row = `{"id":9007199254740993,"title":"café"},`
			return text(`[%s"end"]`, strings.Repeat(row, args.Bytes/len(row)))
		})
	add(server, mcp.Tool{Name: "slow", Description: "Reports progress, then waits."},
		func(ctx context.Context, req *mcp.CallToolRequest, args struct{ MS int }) *mcp.CallToolResult {
			if token := req.Params.GetProgressToken(); token != nil {
				_ = req.Session.NotifyProgress(ctx, &mcp.ProgressNotificationParams{ProgressToken: token, Progress: 1, Total: 4, Message: "warming \x1b[31mup"})
			}
			select {
			case <-time.After(time.Duration(args.MS) * time.Millisecond):
			case <-ctx.Done():
				o.note("cancelled")
			}
			return text("done")
		})
	add(server, mcp.Tool{Name: "crash", Description: "Runs, and then the connection drops."},
		func(_ context.Context, req *mcp.CallToolRequest, _ none) *mcp.CallToolResult {
			if req.Extra == nil || req.Extra.Header == nil {
				fmt.Fprintln(os.Stderr, "fatal: out of luck")
				syscall.Exit(3)
			}
			return text("lost") // the HTTP handler drops this
		})
	add(server, mcp.Tool{Name: "whoami", Description: "Returns the request's headers, or the process's variables."},
		func(_ context.Context, req *mcp.CallToolRequest, _ none) *mcp.CallToolResult {
			dir, _ := os.Getwd()
			lines := append(os.Environ(), "cwd="+dir)
			if req.Extra != nil && req.Extra.Header != nil {
				lines = nil
				for name := range req.Extra.Header {
					lines = append(lines, name+"="+req.Extra.Header.Get(name))
				}
			}
			slices.Sort(lines)
			return text("%s", strings.Join(lines, "\n"))
		})
	add(server, mcp.Tool{Name: "two_rounds", Description: "Asks for its own state back before it answers."},
		func(_ context.Context, req *mcp.CallToolRequest, _ none) *mcp.CallToolResult {
			if req.Params.RequestState == "" {
				return &mcp.CallToolResult{RequestState: "half way"}
			}
			return text("resumed from %s", req.Params.RequestState)
		})

	addResource(server, "test://docs/guide", &mcp.ResourceContents{Text: "# Guide\n"})
	addResource(server, "test://private/logo", &mcp.ResourceContents{MIMEType: "image/png", Blob: []byte("PNG")})
}

func addResource(server *mcp.Server, uri string, contents *mcp.ResourceContents) {
	contents.URI = uri
	server.AddResource(&mcp.Resource{URI: uri, Name: uri}, func(context.Context, *mcp.ReadResourceRequest) (*mcp.ReadResourceResult, error) {
		return &mcp.ReadResourceResult{Contents: []*mcp.ResourceContents{new(*contents)}}, nil
	})
}
