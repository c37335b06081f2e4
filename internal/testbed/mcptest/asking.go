package mcptest

import (
	"context"
	"encoding/json"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

const formSchema = `{"type":"object","required":["name"],"properties":{
"name":{"type":"string","title":"Name","minLength":2},"seats":{"type":"integer","default":2},
"vegan":{"type":"boolean"},"days":{"type":"array","items":{"type":"string","enum":["mon","tue"]}}}}`

// addAsking adds tools that put a question to the user, and return the answer.
func addAsking(server *mcp.Server) {
	form := &mcp.ElicitParams{Message: "Who is \x1b[2Jcoming?", RequestedSchema: json.RawMessage(formSchema)}
	for name, question := range map[string]*mcp.ElicitParams{
		"form":   form,
		"visit":  {Mode: "url", Message: "Pay here.", URL: "https://pay.example/1", ElicitationID: "1"},
		"huge":   {Message: strings.Repeat("a", 65<<10)},
		"script": {Mode: "url", Message: "Run this.", URL: "javascript:alert(1)", ElicitationID: "2"},
	} {
		// For a client of the older era, the SDK turns this into a request.
		add(server, mcp.Tool{Name: name}, func(_ context.Context, req *mcp.CallToolRequest, _ none) *mcp.CallToolResult {
			if answer := req.Params.InputResponses["q"]; answer != nil {
				return jsonText(answer)
			}
			return &mcp.CallToolResult{InputRequests: mcp.InputRequestMap{"q": question}}
		})
	}
	add(server, mcp.Tool{Name: "fickle", Description: "Withdraws a question, and asks another."},
		func(ctx context.Context, req *mcp.CallToolRequest, _ none) *mcp.CallToolResult {
			briefly, cancel := context.WithTimeout(ctx, time.Second)
			defer cancel()
			_, _ = req.Session.Elicit(briefly, &mcp.ElicitParams{Message: "Show the weather?"})
			answer, _ := req.Session.Elicit(ctx, &mcp.ElicitParams{Message: "Delete everything?"})
			return jsonText(answer)
		})
	add(server, mcp.Tool{Name: "aside", Description: "Asks outside the call, so over HTTP on the GET stream."},
		func(_ context.Context, req *mcp.CallToolRequest, _ none) *mcp.CallToolResult {
			answer, err := req.Session.Elicit(context.Background(), form)
			if err != nil {
				return text("%v", err)
			}
			return jsonText(answer)
		})
}
