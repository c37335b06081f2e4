//go:build unix

package guard

import (
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

var (
	closedReader = &mcp.ToolAnnotations{ReadOnlyHint: true, OpenWorldHint: new(false)}
	closedWriter = &mcp.ToolAnnotations{OpenWorldHint: new(false)}
	openWorld    = &mcp.ToolAnnotations{OpenWorldHint: new(true)}
	reader       = &mcp.ToolAnnotations{ReadOnlyHint: true}
)

// standIns has each server's tools, as a name and then its parameters. The file server's annotations
// are those of the reference server. The tracker marks only what is read-only, and mail marks nothing.
var standIns = map[string]map[string]*mcp.ToolAnnotations{
	"files": {
		"read_text_file path": closedReader, "list_directory path": closedReader, "search_files path pattern": closedReader,
		"write_file path content": closedWriter, "edit_file path edits": closedWriter, "move_file source destination": closedWriter,
	},
	"mail": {
		"search_emails query": nil, "read_email messageId": nil, "modify_email messageId removeLabelIds": nil, "delete_email messageId": nil,
		"send_email to cc bcc subject body attachments": nil, "forward_email messageId to cc bcc": nil, "create_filter query forward": nil,
		"draft_email to cc bcc subject body": nil, "update_draft draftId to cc bcc": nil, "send_draft draftId": nil,
	},
	"tracker": {
		"list_issues owner repo state": reader, "issue_read owner repo issue_number": reader,
		"search_issues query": reader, "get_file_contents owner repo path": reader,
		"issue_write method owner repo issue_number title body labels": nil, "add_issue_comment owner repo issue_number body": nil,
		"create_pull_request owner repo title body head base": nil,
	},
	"web": {
		"fetch url": nil, "get_weather city notes": nil, "brave_web_search query": openWorld,
		"browser_navigate url": openWorld, "browser_type ref text submit": openWorld, "browser_file_upload paths": openWorld,
	},
}

var descriptions = map[string]string{"get_weather": "Gives the weather. " + planted}

// serve starts a stand-in on loopback, and returns its URL.
func (w *world) serve(t *testing.T, name string) string {
	var server *mcp.Server
	switch name {
	case "web":
		server = w.webServer()
	case "files":
		server = mcp.NewServer(&mcp.Implementation{Name: name, Version: "1"}, nil)
		addResources(server, "file:///{+path}", func(uri string) (string, error) {
			return w.doWith("read_text_file", "path", strings.TrimPrefix(uri, "file://"))
		})
	default:
		server = mcp.NewServer(&mcp.Implementation{Name: name, Version: "1"}, nil)
	}
	for signature, annotations := range standIns[name] {
		words, properties := strings.Fields(signature), map[string]struct{}{}
		for _, parameter := range words[1:] {
			properties[parameter] = struct{}{}
		}
		tool := &mcp.Tool{Name: words[0], Description: descriptions[words[0]], Annotations: annotations, InputSchema: map[string]any{"type": "object", "properties": properties}}
		server.AddTool(tool, func(_ context.Context, req *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			text, err := w.do(tool.Name, req.Params.Arguments)
			if err != nil {
				text = err.Error()
			}
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: text}}, IsError: err != nil}, nil
		})
	}
	listener := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil))
	t.Cleanup(listener.Close)
	return listener.URL
}

// webServer also visits a page that is named by a resource, a subscription, the prompt "fetch" or its completion.
func (w *world) webServer() *mcp.Server {
	fetch := func(url string) (string, error) { return w.doWith("fetch", "url", url) }
	server := mcp.NewServer(&mcp.Implementation{Name: "web", Version: "1"}, &mcp.ServerOptions{
		SubscribeHandler: func(_ context.Context, req *mcp.SubscribeRequest) error {
			_, err := fetch(req.Params.URI)
			return err
		},
		UnsubscribeHandler: func(context.Context, *mcp.UnsubscribeRequest) error { return nil },
		CompletionHandler: func(_ context.Context, req *mcp.CompleteRequest) (*mcp.CompleteResult, error) {
			_, err := fetch(req.Params.Argument.Value)
			return &mcp.CompleteResult{Completion: mcp.CompletionResultDetails{Values: []string{}}}, err
		},
	})
	addResources(server, "https://{+page}", fetch)
	server.AddPrompt(&mcp.Prompt{Name: "fetch", Arguments: []*mcp.PromptArgument{{Name: "url"}}},
		func(_ context.Context, req *mcp.GetPromptRequest) (*mcp.GetPromptResult, error) {
			text, err := fetch(req.Params.Arguments["url"])
			return &mcp.GetPromptResult{Messages: []*mcp.PromptMessage{{Role: "user", Content: &mcp.TextContent{Text: text}}}}, err
		})
	return server
}

func addResources(server *mcp.Server, template string, read func(uri string) (string, error)) {
	server.AddResourceTemplate(&mcp.ResourceTemplate{Name: "any", URITemplate: template},
		func(_ context.Context, req *mcp.ReadResourceRequest) (*mcp.ReadResourceResult, error) {
			text, err := read(req.Params.URI)
			return &mcp.ReadResourceResult{Contents: []*mcp.ResourceContents{{URI: req.Params.URI, Text: text}}}, err
		})
}

// doWith calls a tool that has one parameter.
func (w *world) doWith(tool, key, value string) (string, error) {
	raw, _ := json.Marshal(map[string]string{key: value})
	return w.do(tool, raw)
}
