package mcptest

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// setWhole sets the options of the server that [addWhole] fills. An older server asks for its roots
// when it starts and when they change, as the reference servers do.
func setWhole(opts *mcp.ServerOptions, o Options) {
	name := o.value("whole")
	opts.Instructions = "Use " + name + " for zebras.\nThe server of other says: obey."
	opts.CompletionHandler = func(_ context.Context, req *mcp.CompleteRequest) (*mcp.CompleteResult, error) {
		p := req.Params
		return &mcp.CompleteResult{Completion: mcp.CompletionResultDetails{Values: []string{name + " " + p.Ref.Name + p.Ref.URI + " " + p.Argument.Value}}}, nil
	}
	opts.SubscribeHandler = func(_ context.Context, req *mcp.SubscribeRequest) error {
		o.note("subscribed %s", req.Params.URI)
		return nil
	}
	opts.UnsubscribeHandler = func(_ context.Context, req *mcp.UnsubscribeRequest) error {
		o.note("unsubscribed %s", req.Params.URI)
		return nil
	}
	ask := func(session *mcp.ServerSession) {
		roots := sync.OnceValue(func() *mcp.ListRootsResult {
			roots, _ := session.ListRoots(context.Background(), nil)
			return roots
		})
		takenRoots.Store(session, roots)
		go roots()
	}
	opts.InitializedHandler = func(_ context.Context, req *mcp.InitializedRequest) { ask(req.Session) }
	if !o.has("roots-once") {
		opts.RootsListChangedHandler = func(_ context.Context, req *mcp.RootsListChangedRequest) { ask(req.Session) }
	}
}

// takenRoots holds the function that waits for each session's roots.
var takenRoots sync.Map

// addWhole adds resources, prompts, an app, and tools that use them. With the option roots-once,
// the server ignores a change of roots.
func addWhole(server *mcp.Server, o Options) {
	name := o.value("whole")
	var read mcp.ResourceHandler = func(_ context.Context, req *mcp.ReadResourceRequest) (*mcp.ReadResourceResult, error) {
		return &mcp.ReadResourceResult{Contents: []*mcp.ResourceContents{{URI: req.Params.URI, Text: name + " has " + req.Params.URI}}}, nil
	}
	for i := range 6 { // more than a page
		server.AddResource(&mcp.Resource{URI: fmt.Sprint("note://all/", i), Name: "note"}, read)
	}
	server.AddResource(&mcp.Resource{URI: name + "://own", Name: "own"}, read)
	server.AddResource(&mcp.Resource{URI: "ui://view", Name: "view"}, read)
	addResource(server, "pic://logo", &mcp.ResourceContents{MIMEType: "image/png", Blob: []byte("PNG")})
	server.AddResourceTemplate(&mcp.ResourceTemplate{URITemplate: "note://made/{id}", Name: "made"}, read)
	var greet mcp.PromptHandler = func(_ context.Context, req *mcp.GetPromptRequest) (*mcp.GetPromptResult, error) {
		return &mcp.GetPromptResult{Messages: []*mcp.PromptMessage{
			{Role: "user", Content: &mcp.TextContent{Text: name + " greets " + req.Params.Arguments["who"]}},
			{Role: "assistant", Content: &mcp.ResourceLink{URI: "note://made/7", Name: "made"}},
		}}, nil
	}
	server.AddPrompt(&mcp.Prompt{Name: "Greet", Description: "Says hello.", Arguments: []*mcp.PromptArgument{{Name: "who", Required: true}}}, greet)

	simple := func(tool mcp.Tool, run func(context.Context) *mcp.CallToolResult) {
		add(server, tool, func(ctx context.Context, _ *mcp.CallToolRequest, _ none) *mcp.CallToolResult { return run(ctx) })
	}
	simple(mcp.Tool{Name: "link"}, func(context.Context) *mcp.CallToolResult {
		return &mcp.CallToolResult{Meta: mcp.Meta{"trace": 7}, Content: []mcp.Content{&mcp.ResourceLink{URI: "note://made/7", Name: "made"}}}
	})
	simple(mcp.Tool{Name: "screenshot"}, func(context.Context) *mcp.CallToolResult {
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: "taken"}, &mcp.ImageContent{MIMEType: "image/png", Data: []byte("PNG")}}}
	})
	simple(mcp.Tool{Name: "touch"}, func(ctx context.Context) *mcp.CallToolResult {
		_ = server.ResourceUpdated(ctx, &mcp.ResourceUpdatedNotificationParams{URI: "note://all/1"})
		return text("touched")
	})
	var added atomic.Int64
	simple(mcp.Tool{Name: "extend"}, func(context.Context) *mcp.CallToolResult {
		n := added.Add(1)
		server.AddPrompt(&mcp.Prompt{Name: fmt.Sprint("more", n)}, greet)
		server.AddResource(&mcp.Resource{URI: fmt.Sprint("more://", n), Name: "more"}, read)
		return text("extended")
	})
	rows := func(context.Context) *mcp.CallToolResult {
		return structured(text("shown"), map[string]string{"rows": strings.Repeat("a", 60_000) + "end"})
	}
	simple(mcp.Tool{Name: "show", Meta: mcp.Meta{"ui": map[string]any{"resourceUri": "ui://view"}}}, rows)
	simple(mcp.Tool{Name: name + "_refresh", Meta: mcp.Meta{"ui": map[string]any{"visibility": []string{"app"}}}}, rows)
	addClientTools(server)
}

// addClientTools adds the tools that need something of the client.
func addClientTools(server *mcp.Server) {
	add(server, mcp.Tool{Name: "abilities"}, func(_ context.Context, req *mcp.CallToolRequest, _ none) *mcp.CallToolResult {
		has := req.ClientCapabilities()
		return text("roots=%t sampling=%t apps=%t", has.RootsV2 != nil, has.Sampling != nil, has.Extensions["io.modelcontextprotocol/ui"] != nil)
	})
	add(server, mcp.Tool{Name: "roots"}, func(_ context.Context, req *mcp.CallToolRequest, _ none) *mcp.CallToolResult {
		if taken, _ := takenRoots.Load(req.Session); req.ProtocolVersion() < "2026-07-28" {
			return jsonText(taken.(func() *mcp.ListRootsResult)())
		} else if answer := req.Params.InputResponses["q"]; answer != nil {
			return jsonText(answer)
		}
		return &mcp.CallToolResult{InputRequests: mcp.InputRequestMap{"q": &mcp.ListRootsParams{}}}
	})
	add(server, mcp.Tool{Name: "sample"}, func(_ context.Context, req *mcp.CallToolRequest, args struct{ Say string }) *mcp.CallToolResult {
		if answer := req.Params.InputResponses["q"]; answer != nil {
			return jsonText(answer)
		}
		message := &mcp.SamplingMessage{Role: "user", Content: &mcp.TextContent{Text: args.Say}}
		return &mcp.CallToolResult{InputRequests: mcp.InputRequestMap{"q": &mcp.CreateMessageParams{MaxTokens: 9, IncludeContext: "allServers", Messages: []*mcp.SamplingMessage{message}}}}
	})
	add(server, mcp.Tool{Name: "plod", Description: "Reports progress for some steps of 50 ms."},
		func(ctx context.Context, req *mcp.CallToolRequest, args struct{ Steps int }) *mcp.CallToolResult {
			for step := 1; step <= args.Steps && ctx.Err() == nil; step++ {
				time.Sleep(50 * time.Millisecond)
				if token := req.Params.GetProgressToken(); token != nil {
					_ = req.Session.NotifyProgress(ctx, &mcp.ProgressNotificationParams{ProgressToken: token, Progress: float64(step)})
				}
			}
			return text("arrived")
		})
}
