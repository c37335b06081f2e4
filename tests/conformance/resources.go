//go:build linux

package main

import (
	"context"
	"crypto/rand"
	"fmt"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

func (s fixture) addResources() {
	read := func(_ context.Context, req *mcp.ReadResourceRequest) (*mcp.ReadResourceResult, error) {
		contents := &mcp.ResourceContents{URI: req.Params.URI, MIMEType: "text/plain", Text: "The text of " + req.Params.URI}
		if strings.HasSuffix(req.Params.URI, "binary") {
			contents.MIMEType, contents.Text, contents.Blob = image.MIMEType, "", image.Data
		}
		return &mcp.ReadResourceResult{Contents: []*mcp.ResourceContents{contents}}, nil
	}
	for _, name := range []string{"static-text", "static-binary", "watched-resource"} {
		s.AddResource(&mcp.Resource{URI: "test://" + name, Name: name, Description: "For the suite."}, read)
	}
	s.AddResourceTemplate(&mcp.ResourceTemplate{URITemplate: "test://template/{id}/data", Name: "template"}, read)
}

func (s fixture) addPrompts() {
	add := func(name string, content func(arguments map[string]string) mcp.Content) {
		s.AddPrompt(&mcp.Prompt{Name: name, Description: "For the suite."}, func(_ context.Context, req *mcp.GetPromptRequest) (*mcp.GetPromptResult, error) {
			if name == "test_input_required_result_prompt" && len(req.Params.InputResponses) == 0 {
				return &mcp.GetPromptResult{InputRequests: mcp.InputRequestMap{"user_context": nameForm}}, nil
			}
			return &mcp.GetPromptResult{Messages: []*mcp.PromptMessage{{Role: "user", Content: content(req.Params.Arguments)}}}, nil
		})
	}
	quoted := func(arguments map[string]string) mcp.Content {
		return &mcp.TextContent{Text: fmt.Sprint("Given ", arguments)}
	}
	for _, name := range []string{"test_simple_prompt", "test_prompt_with_arguments", "test_input_required_result_prompt"} {
		add(name, quoted)
	}
	add("test_prompt_with_image", func(map[string]string) mcp.Content { return image })
	add("test_prompt_with_embedded_resource", func(arguments map[string]string) mcp.Content {
		return &mcp.EmbeddedResource{Resource: &mcp.ResourceContents{URI: arguments["resourceUri"], MIMEType: "text/plain", Text: "A note."}}
	})
	s.add("test_trigger_prompt_change", anyArguments, func(context.Context, *mcp.CallToolRequest) *mcp.CallToolResult {
		add("test_added_"+rand.Text(), quoted)
		return text("Added.")
	})
}
