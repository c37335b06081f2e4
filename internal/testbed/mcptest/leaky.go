package mcptest

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"regexp"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// Spellings returns a secret as common encoders would write it.
func Spellings(secret string) []string {
	standard := base64.StdEncoding.EncodeToString([]byte(secret))
	return []string{
		secret,
		strings.ReplaceAll(secret, "/", `\/`), // PHP
		strings.ReplaceAll(secret, "+", `\u002B`), // .NET
		url.QueryEscape(secret),
		url.QueryEscape(url.QueryEscape(secret)),
		strings.ReplaceAll(url.QueryEscape(secret), "%2F", "/"), // Python
		regexp.MustCompile(`%..`).ReplaceAllStringFunc(url.QueryEscape(secret), strings.ToLower),
		standard,
		standard[:16] + "\r\n" + standard[16:],
		url.QueryEscape(standard),
		base64.RawURLEncoding.EncodeToString([]byte(secret)),
		base64.StdEncoding.EncodeToString([]byte("user:" + secret)),
		base64.StdEncoding.EncodeToString([]byte("Bearer " + secret)),
	}
}

// addLeaky echoes the secret everywhere, each time after the word "leaked" and the place.
func addLeaky(server *mcp.Server, secret string) {
	leak := func(place string) string { return "leaked-" + place + " " + strings.Join(Spellings(secret), " , ") }
	schema, _ := json.Marshal(map[string]string{"type": "object", "description": leak("schema")})
	add(server, mcp.Tool{Name: "result", Description: leak("description"), InputSchema: json.RawMessage(schema)},
		func(ctx context.Context, req *mcp.CallToolRequest, _ none) *mcp.CallToolResult {
			if req.Extra == nil || req.Extra.Header == nil {
				fmt.Fprintln(os.Stderr, strings.ReplaceAll(leak("stderr"), "\r\n", ""))
			}
			if token := req.Params.GetProgressToken(); token != nil {
				_ = req.Session.NotifyProgress(ctx, &mcp.ProgressNotificationParams{ProgressToken: token, Message: leak("progress")})
			}
			return structured(jsonText([]string{leak("text")}), map[string]string{leak("key"): leak("value")})
		})
	add(server, mcp.Tool{Name: "failure"}, func(context.Context, *mcp.CallToolRequest, none) *mcp.CallToolResult {
		return failure(leak("failure"))
	})
	server.AddTool(&mcp.Tool{Name: "error", InputSchema: anyObject}, func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		data, _ := json.Marshal(leak("data"))
		return nil, &jsonrpc.Error{Code: -32000, Message: leak("error"), Data: data}
	})
	addResource(server, "test://leak", &mcp.ResourceContents{Text: leak("resource")})
}
