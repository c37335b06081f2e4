// Package demo is a small MCP server of meeting notes, so that mcprt can be
// tried without an account or a network.
package demo

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcprt/mcprt/internal/release/version"
)

const defaultPageSize = 3

type searchInput struct {
	Query string `json:"query" jsonschema:"Words that must all appear, in any letter case."`
}

type hit struct {
	meeting
	Excerpt string `json:"excerpt"`
}

type searchOutput struct {
	Results []hit `json:"results"`
}

type getInput struct {
	ID string `json:"id" jsonschema:"The id of a meeting, from search or list."`
}

type listInput struct {
	Limit  int    `json:"limit,omitempty" jsonschema:"How many meetings a page has. The default is 3."`
	Cursor string `json:"cursor,omitempty" jsonschema:"The next_cursor of the page before."`
}

type listOutput struct {
	Meetings   []meeting `json:"meetings"`
	NextCursor string    `json:"next_cursor,omitempty"`
}

// NewServer returns the server. Each meeting is also a resource, demo://meetings/ID.
func NewServer() *mcp.Server {
	server := mcp.NewServer(&mcp.Implementation{Name: "mcprt-demo", Version: version.String()}, nil)
	tool := func(name, description string) *mcp.Tool {
		return &mcp.Tool{Name: name, Description: description, Annotations: &mcp.ToolAnnotations{ReadOnlyHint: true}}
	}
	mcp.AddTool(server, tool("search", "Search the meeting notes."), search)
	mcp.AddTool(server, tool("get", "Get the notes of one meeting."), get)
	mcp.AddTool(server, tool("list", "List the meetings, newest first, a page at a time."), list)

	id := &mcp.PromptArgument{Name: "id", Description: "The id of a meeting.", Required: true}
	server.AddPrompt(&mcp.Prompt{Name: "summarize", Description: "Ask for a summary of one meeting.", Arguments: []*mcp.PromptArgument{id}}, summarize)

	for _, n := range notes {
		uri := "demo://meetings/" + n.ID
		server.AddResource(&mcp.Resource{URI: uri, Name: n.Title, MIMEType: "text/markdown"},
			func(context.Context, *mcp.ReadResourceRequest) (*mcp.ReadResourceResult, error) {
				text := fmt.Sprintf("# %s (%s)\n\n- %s\n", n.Title, n.Date, strings.Join(n.Notes, "\n- "))
				return &mcp.ReadResourceResult{Contents: []*mcp.ResourceContents{{URI: uri, MIMEType: "text/markdown", Text: text}}}, nil
			})
	}
	return server
}

func search(_ context.Context, _ *mcp.CallToolRequest, in searchInput) (*mcp.CallToolResult, searchOutput, error) {
	out := searchOutput{Results: []hit{}}
	words := strings.Fields(strings.ToLower(in.Query))
	occursIn := func(text string) func(string) bool {
		return func(word string) bool { return strings.Contains(strings.ToLower(text), word) }
	}
	for _, n := range notes {
		found := occursIn(n.Title + "\n" + strings.Join(n.Notes, "\n"))
		if slices.ContainsFunc(words, func(word string) bool { return !found(word) }) {
			continue
		}
		line := slices.IndexFunc(n.Notes, func(line string) bool { return slices.ContainsFunc(words, occursIn(line)) })
		out.Results = append(out.Results, hit{n.meeting, n.Notes[max(line, 0)]})
	}
	return nil, out, nil
}

func get(_ context.Context, _ *mcp.CallToolRequest, in getInput) (*mcp.CallToolResult, note, error) {
	for _, n := range notes {
		if n.ID == in.ID {
			return nil, n, nil
		}
	}
	return nil, note{}, fmt.Errorf("no meeting has the id %q", in.ID)
}

func summarize(ctx context.Context, req *mcp.GetPromptRequest) (*mcp.GetPromptResult, error) {
	_, n, err := get(ctx, nil, getInput{req.Params.Arguments["id"]})
	if err != nil {
		return nil, &jsonrpc.Error{Code: jsonrpc.CodeInvalidParams, Message: err.Error()}
	}
	text := fmt.Sprintf("Summarize the meeting %q in one sentence:\n- %s", n.Title, strings.Join(n.Notes, "\n- "))
	return &mcp.GetPromptResult{Messages: []*mcp.PromptMessage{{Role: "user", Content: &mcp.TextContent{Text: text}}}}, nil
}

func list(_ context.Context, _ *mcp.CallToolRequest, in listInput) (*mcp.CallToolResult, listOutput, error) {
	var out listOutput
	start, err := strconv.Atoi("0" + in.Cursor)
	if err != nil || start > len(notes) {
		return nil, out, fmt.Errorf("%q is not a cursor from this tool", in.Cursor)
	}
	if in.Limit <= 0 {
		in.Limit = defaultPageSize
	}
	end := start + min(in.Limit, len(notes)-start)
	for _, n := range notes[start:end] {
		out.Meetings = append(out.Meetings, n.meeting)
	}
	if end < len(notes) {
		out.NextCursor = strconv.Itoa(end)
	}
	return nil, out, nil
}

type meeting struct {
	ID    string `json:"id"`
	Title string `json:"title"`
	Date  string `json:"date"`
}

type note struct {
	meeting
	Notes []string `json:"notes"`
}

// notes is made-up sample data, newest first.
var notes = []note{
	{meeting{"m7", "Launch review", "2026-03-09"}, []string{
		"Decision: the launch moves to 24 March, to leave a week for the billing fix.",
		"Support needs the help articles by 17 March.",
	}},
	{meeting{"m6", "Billing incident", "2026-03-05"}, []string{
		"A retried request charged 14 customers twice. All were refunded.",
		"The fix makes charges idempotent, and blocks the launch.",
	}},
	{meeting{"m5", "Design critique", "2026-03-02"}, []string{
		"The new onboarding takes three steps instead of seven.",
		"Empty states still need illustrations.",
	}},
	{meeting{"m4", "Hiring", "2026-02-23"}, []string{
		"Two backend roles open in April.",
		"The take-home exercise is replaced by a pairing hour.",
	}},
	{meeting{"m3", "Launch planning", "2026-02-16"}, []string{
		"Decision: aim to launch on 17 March, with a beta for 200 teams before that.",
		"Pricing stays as it is for existing customers.",
	}},
	{meeting{"m2", "Customer interviews", "2026-02-09"}, []string{
		"Six of eight teams asked for search across projects.",
		"Nobody used the calendar view.",
	}},
	{meeting{"m1", "Quarter kick-off", "2026-02-02"}, []string{
		"The goals are faster search, simpler onboarding and fewer billing errors.",
	}},
}
