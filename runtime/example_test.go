package runtime_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcprt/mcprt/auth"
	"github.com/mcprt/mcprt/policies"
	"github.com/mcprt/mcprt/runtime"
)

// The snippets of docs/embedding.md come from this file. Change them together.

func Example() {
	url, stop := serveNotes()
	defer stop()
	ctx := context.Background()

	rt, err := runtime.Open(&runtime.Options{
		Servers:  []runtime.Server{{Name: "notes", URL: url, AllowInsecureHTTP: true}},
		CacheDir: cacheDir(),
	})
	if err != nil {
		panic(err)
	}
	defer rt.Close()

	set := rt.ToolSet()
	tools, err := set.Tools(ctx) // before each turn: offer these to the model
	if err != nil {
		panic(err)
	}
	// For each call that the model makes: send it the response.
	response, err := set.Call(ctx, "notes__get_meeting", json.RawMessage(`{"id":"m1"}`))
	if err != nil {
		panic(err)
	}
	fmt.Println(len(tools), string(response))
	// Output: 3 {"content":[],"isError":false,"structuredContent":{"id":"m1","title":"Launch review"}}
}

func ExampleToolSet() {
	rt, done := openNotes(runtime.Options{})
	defer done()
	ctx := context.Background()

	set := rt.ToolSetOf("notes")
	tools, err := set.Tools(ctx)
	if err != nil {
		panic(err)
	}
	for _, tool := range tools {
		fmt.Println(tool.Name, "-", tool.Description)
	}

	// A failure is a response too, so that the model can correct itself.
	response, err := set.Call(ctx, "notes__get_meeting", json.RawMessage(`{"id":"m9"}`))
	if err != nil {
		panic(err)
	}
	fmt.Println(string(response))
	// Output:
	// notes__delete_meeting - Deletes a meeting.
	// notes__get_meeting - Gets a meeting.
	// notes__whoami - Names the caller.
	// {"content":[{"type":"text","text":"no meeting has the id m9"}],"isError":true}
}

func ExampleToolSet_Narrow() {
	rt, done := openNotes(runtime.Options{})
	defer done()
	ctx, set := context.Background(), rt.ToolSet()

	reader := set.Narrow(policies.Restriction{
		Allow: []string{"notes__*"},
		Deny:  []string{"*__delete_*"},
	})

	tools, err := reader.Tools(ctx)
	if err != nil {
		panic(err)
	}
	for _, tool := range tools {
		fmt.Println(tool.Name)
	}
	// Output:
	// notes__get_meeting
	// notes__whoami
}

// vault stands for an application's own store of tokens.
type vault struct{}

func (vault) Token(_ context.Context, _ auth.Server, account auth.Account) (auth.Token, error) {
	return auth.Token{Value: auth.NewSecret("token-of-" + account.Key)}, nil
}

func (vault) Invalidate(context.Context, auth.Server, auth.Account, auth.Token) error {
	return nil // a real one forgets the token, unless it has been replaced already
}

func ExampleRuntime_As() {
	url, stop := serveNotes()
	defer stop()
	ctx := context.Background()

	rt, err := runtime.Open(&runtime.Options{
		Servers:  []runtime.Server{{Name: "notes", URL: url, AllowInsecureHTTP: true, Tokens: vault{}}},
		CacheDir: cacheDir(),
	})
	if err != nil {
		panic(err)
	}
	defer rt.Close()

	for _, user := range []string{"ada", "grace"} {
		set := rt.As(auth.Account{Key: user}).ToolSet()
		response, err := set.Call(ctx, "notes__whoami", nil)
		if err != nil {
			panic(err)
		}
		fmt.Println(string(response))
	}
	// Output:
	// {"content":[{"type":"text","text":"ada"}],"isError":false}
	// {"content":[{"type":"text","text":"grace"}],"isError":false}
}

func ExampleResult_Decode() {
	rt, done := openNotes(runtime.Options{})
	defer done()
	ctx := context.Background()

	result, err := rt.Call(ctx, runtime.Request{
		Integration: "notes", Tool: "get_meeting", Arguments: json.RawMessage(`{"id":"m1"}`),
	})
	if err != nil {
		panic(err)
	}
	var meeting struct{ ID, Title string }
	if err := result.Decode(&meeting); err != nil {
		panic(err)
	}
	fmt.Println(meeting.Title)
	// Output: Launch review
}

func ExampleError() {
	rt, done := openNotes(runtime.Options{})
	defer done()
	ctx := context.Background()

	_, err := rt.Call(ctx, runtime.Request{Integration: "notes", Tool: "get_meting"})
	if errors.Is(err, runtime.NotFound) {
		fmt.Println("no such tool")
	}
	if failure, ok := errors.AsType[*runtime.Error](err); ok {
		fmt.Println(failure.Hint, failure.MayHaveRun)
	}
	// Output:
	// no such tool
	// did you mean "get_meeting"? false
}

func ExampleOptions_approve() {
	rt, done := openNotes(runtime.Options{
		Approve: func(_ context.Context, call policies.Call) error {
			if call.ReadOnly {
				return nil
			}
			return fmt.Errorf("the user declined %s", call.Tool)
		},
	})
	defer done()

	response, err := rt.ToolSet().Call(context.Background(), "notes__delete_meeting", json.RawMessage(`{"id":"m1"}`))
	if err != nil {
		panic(err)
	}
	fmt.Println(string(response))
	// Output: {"content":[{"type":"text","text":"denied: notes: delete_meeting was not approved: the user declined delete_meeting"}],"isError":true}
}

func ExampleOptions_guests() {
	rt, err := runtime.Open(&runtime.Options{
		Servers: []runtime.Server{{Name: "notes", URL: "https://notes.example.com/mcp"}},
		Skills:  os.DirFS("skills"), // holds digest.wasm
		Grants:  map[string]policies.Access{"digest": {Servers: map[string][]string{"notes": {"get_*"}}}},
		Limits:  map[string]policies.Limits{"digest": {ComputeTimeout: 2 * time.Second, Memory: 64 << 20}},
	})
	if err != nil {
		panic(err)
	}
	defer rt.Close()
}

// cacheDir returns a directory that keeps the compiled guest between examples.
func cacheDir() string {
	dir := filepath.Join(compiled, "examples")
	// The link shares what the tests compile. Without it the examples are only slower.
	_ = os.Mkdir(dir, 0o700)
	_ = os.Symlink(compiled, filepath.Join(dir, "guests"))
	return dir
}

// openNotes returns a runtime that has a new notes server, and what ends both.
func openNotes(opts runtime.Options) (rt *runtime.Runtime, done func()) {
	url, stop := serveNotes()
	opts.Servers = []runtime.Server{{Name: "notes", URL: url, AllowInsecureHTTP: true}}
	opts.CacheDir = cacheDir()
	rt, err := runtime.Open(&opts)
	if err != nil {
		panic(err)
	}
	return rt, func() {
		defer stop()
		if err := rt.Close(); err != nil {
			panic(err)
		}
	}
}

// serveNotes starts an MCP server on a loopback port.
func serveNotes() (url string, stop func()) {
	type meeting struct {
		ID    string `json:"id"`
		Title string `json:"title,omitempty"`
	}
	readOnly := &mcp.ToolAnnotations{ReadOnlyHint: true}
	notes := mcp.NewServer(&mcp.Implementation{Name: "notes", Version: "1"}, nil)
	mcp.AddTool(notes, &mcp.Tool{Name: "get_meeting", Description: "Gets a meeting.", Annotations: readOnly},
		func(_ context.Context, _ *mcp.CallToolRequest, in meeting) (*mcp.CallToolResult, meeting, error) {
			if in.ID != "m1" {
				return nil, meeting{}, fmt.Errorf("no meeting has the id %s", in.ID)
			}
			return nil, meeting{ID: in.ID, Title: "Launch review"}, nil
		})
	mcp.AddTool(notes, &mcp.Tool{Name: "delete_meeting", Description: "Deletes a meeting."},
		func(_ context.Context, _ *mcp.CallToolRequest, in meeting) (*mcp.CallToolResult, meeting, error) {
			return nil, in, nil
		})
	mcp.AddTool(notes, &mcp.Tool{Name: "whoami", Description: "Names the caller.", Annotations: readOnly},
		func(_ context.Context, req *mcp.CallToolRequest, _ struct{}) (*mcp.CallToolResult, any, error) {
			user := strings.TrimPrefix(req.Extra.Header.Get("Authorization"), "Bearer token-of-")
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: user}}}, nil, nil
		})
	server := httptest.NewServer(mcp.NewStreamableHTTPHandler(
		func(*http.Request) *mcp.Server { return notes }, &mcp.StreamableHTTPOptions{Stateless: true}))
	return server.URL, server.Close
}
