//go:build interop

package interop

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// This file has stand-ins for the services that the examples use. Their pages are short, so that the examples must page.

const standInPage = 2

func serveMCP(name string, addTools func(*mcp.Server)) http.Handler {
	server := mcp.NewServer(&mcp.Implementation{Name: name, Version: "1"}, nil)
	addTools(server)
	return mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{Stateless: true})
}

func jsonText(value any) (*mcp.CallToolResult, any, error) {
	text, err := json.Marshal(value)
	return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: string(text)}}}, nil, err
}

func linearStandIn() http.Handler {
	type issue struct {
		ID       string `json:"id"`
		Title    string `json:"title"`
		Status   string `json:"status"`
		Assignee string `json:"assignee,omitempty"`
		URL      string `json:"url"`
		daysOld  int
	}
	all := []issue{
		{ID: "ENG-14", Title: "Export invoices as CSV", Status: "Done", Assignee: "Ada", daysOld: 1},
		{ID: "ENG-17", Title: "Retry [failed] webhooks", Status: "In Progress", Assignee: "Ada", daysOld: 2},
		{ID: "ENG-11", Title: "Fix the sign-in loop", Status: "Done", daysOld: 4},
		{ID: "ENG-2", Title: "Choose a database", Status: "Done", daysOld: 40},
	}
	type arguments struct {
		Team      string `json:"team,omitempty" jsonschema:"The team's name or id."`
		UpdatedAt string `json:"updatedAt,omitempty" jsonschema:"Only issues that were updated after this date."`
		Limit     int    `json:"limit,omitempty"`
		Cursor    string `json:"cursor,omitempty"`
	}
	return serveMCP("linear", func(server *mcp.Server) {
		tool := &mcp.Tool{Name: "list_issues", Description: "List issues.", Annotations: &mcp.ToolAnnotations{ReadOnlyHint: true}}
		mcp.AddTool(server, tool, func(_ context.Context, _ *mcp.CallToolRequest, in arguments) (*mcp.CallToolResult, any, error) {
			found := []issue{}
			for _, i := range all {
				if i.URL = "https://linear.example/issue/" + i.ID; in.Team == "Engineering" && time.Now().AddDate(0, 0, -i.daysOld).Format(time.DateOnly) >= in.UpdatedAt {
					found = append(found, i)
				}
			}
			start, _ := strconv.Atoi(in.Cursor)
			end := min(start+standInPage, len(found))
			return jsonText(map[string]any{"issues": found[start:end], "hasNextPage": end < len(found), "cursor": strconv.Itoa(end)})
		})
	})
}

// notionStandIn gives created the arguments of each call.
func notionStandIn(created func(arguments []byte)) http.Handler {
	type arguments struct {
		Parent struct {
			PageID string `json:"page_id"`
		} `json:"parent,omitzero"`
		Pages []struct {
			Properties map[string]string `json:"properties"`
			Content    string            `json:"content,omitempty" jsonschema:"The page's body, in Markdown."`
		} `json:"pages"`
	}
	return serveMCP("notion", func(server *mcp.Server) {
		mcp.AddTool(server, &mcp.Tool{Name: "notion-create-pages", Description: "Create pages."},
			func(_ context.Context, req *mcp.CallToolRequest, _ arguments) (*mcp.CallToolResult, any, error) {
				created(req.Params.Arguments)
				return jsonText(map[string]any{"pages": []any{map[string]string{"id": "p1", "url": "https://notion.example/p1"}}})
			})
	})
}

const githubToken = "stand-in-4f9a1c7e2b8d6035"

// A githubStandIn lists the issues of acme/widgets. As at GitHub, its links name the repository by number.
type githubStandIn struct {
	mu     sync.Mutex
	issues []map[string]any
	// failsOnPage, unless 0, is answered with 502.
	failsOnPage int
}

func (g *githubStandIn) update(number int, title, state string, at time.Time, pullRequest map[string]any) {
	g.mu.Lock()
	defer g.mu.Unlock()
	issue := map[string]any{
		"number": number, "title": title, "state": state, "updated_at": at.UTC().Format(time.RFC3339),
		"html_url": fmt.Sprintf("https://github.example/acme/widgets/issues/%d", number),
	}
	if pullRequest != nil {
		issue["pull_request"] = pullRequest
	}
	g.issues = append(slices.DeleteFunc(g.issues, func(old map[string]any) bool { return old["number"] == number }), issue)
	slices.SortStableFunc(g.issues, func(a, b map[string]any) int { return cmp.Compare(b["updated_at"].(string), a["updated_at"].(string)) })
}

func (g *githubStandIn) failOnPage(page int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.failsOnPage = page
}

func (g *githubStandIn) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	g.mu.Lock()
	defer g.mu.Unlock()
	query := r.URL.Query()
	page, _ := strconv.Atoi(cmp.Or(query.Get("page"), "1"))
	w.Header().Set("Content-Type", "application/json; charset=utf-8")
	switch {
	case r.Header.Get("Authorization") != "Bearer "+githubToken:
		w.WriteHeader(http.StatusUnauthorized)
	case r.URL.Path != "/repos/acme/widgets/issues" && r.URL.Path != "/repositories/42/issues":
		w.WriteHeader(http.StatusNotFound)
	case query.Get("state") != "all" || query.Get("sort") != "updated" || query.Get("direction") != "desc":
		w.WriteHeader(http.StatusUnprocessableEntity)
	case page == g.failsOnPage:
		w.WriteHeader(http.StatusBadGateway)
	default:
		found := slices.DeleteFunc(slices.Clone(g.issues), func(issue map[string]any) bool { return issue["updated_at"].(string) < query.Get("since") })
		if page*standInPage < len(found) {
			query.Set("page", strconv.Itoa(page+1))
			w.Header().Set("Link", fmt.Sprintf(`<http://%s/repositories/42/issues?%s>; rel="next"`, r.Host, query.Encode()))
		}
		_ = json.NewEncoder(w).Encode(found[min((page-1)*standInPage, len(found)):min(page*standInPage, len(found))])
	}
}
