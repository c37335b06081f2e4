package mcptest

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// addLinear adds 620 issues, in the shapes that public captures of Linear's
// server show. The team "Stuck" has a cursor that never advances, "Flaky" fails
// after one page, "Wordy" has very large issues, "Greedy" ignores the limit, and
// "Noisy" says more than its issues on each page.
func addLinear(server *mcp.Server) {
	const total = 620
	type issue struct {
		ID    string `json:"id"`
		Team  string `json:"team"`
		Order int64  `json:"order"`
	}
	type listArgs struct {
		Team     string `json:"team,omitempty"`
		State    string `json:"state,omitempty"`
		Assignee string `json:"assignee,omitempty"`
		Query    string `json:"query,omitempty"`
		Priority int    `json:"priority,omitempty"`
		Limit    int    `json:"limit,omitempty"`
		Cursor   string `json:"cursor,omitempty"`
	}
	type page struct {
		Issues      []issue `json:"issues"`
		HasNextPage bool    `json:"hasNextPage"`
		Cursor      string  `json:"cursor,omitempty"`
		Warning     string  `json:"warning,omitempty"`
	}
	// The typed form rejects unknown keys, as Linear does.
	mcp.AddTool(server, &mcp.Tool{Name: "list_issues", Description: "List issues.", Annotations: readOnly},
		func(_ context.Context, _ *mcp.CallToolRequest, args listArgs) (*mcp.CallToolResult, any, error) {
			switch {
			case args.Limit > 250:
				return nil, nil, fmt.Errorf("limit %d is over 250", args.Limit)
			case args.Team == "Flaky" && args.Cursor != "":
				return nil, nil, errors.New("try later")
			case args.Team == "Wordy":
				args.Team = strings.Repeat("x", 60_000)
			case args.Limit == 0 || args.Team == "Greedy":
				args.Limit = 50
			}
			next, _ := strconv.Atoi(args.Cursor)
			p := page{Issues: []issue{}}
			for ; next < total && len(p.Issues) < args.Limit; next++ {
				p.Issues = append(p.Issues, issue{fmt.Sprintf("ENG-%d", next+1), args.Team, 9007199254740993})
			}
			p.HasNextPage = next < total
			if args.Team == "Stuck" {
				p.Cursor = "1"
			} else if p.HasNextPage {
				p.Cursor = strconv.Itoa(next)
			}
			if args.Team != "Noisy" {
				return jsonText(p), nil, nil
			}
			p.Warning = "stale before " + strconv.Itoa(next)
			return structured(text("Archived issues are left out."), p), nil, nil
		})
	for _, tool := range []mcp.Tool{{Name: "get_issue", Annotations: readOnly}, {Name: "save_issue"}} {
		add(server, tool, func(_ context.Context, _ *mcp.CallToolRequest, args struct{ ID string }) *mcp.CallToolResult {
			return jsonText(issue{ID: args.ID})
		})
	}
}

// addNotion adds a workspace in the shapes that public captures of Notion's
// server show. Its options are:
//
//	limited=N       each distinct call is rate-limited the first N times
//	retry-after=S   for S seconds (by default a hundredth)
//	together=N      no fetch answers until N are under way
//	no-pages        every fetch fails, not only that of p3
//	notices         a search also has notices and a cursor, and each hit a page of its own
func addNotion(server *mcp.Server, o Options) {
	var mu sync.Mutex
	refusals := map[string]int{}
	var fetches atomic.Int64
	limited, _ := strconv.Atoi(o.value("limited"))
	together, _ := strconv.Atoi(o.value("together"))
	allFetching := make(chan struct{})
	retryAfter := cmp.Or(o.value("retry-after"), "0.01")

	type args struct {
		Query    string
		ID       string
		PageSize int `json:"page_size"`
	}
	addLimited := func(tool mcp.Tool, handle func(args) *mcp.CallToolResult) {
		add(server, tool, func(_ context.Context, _ *mcp.CallToolRequest, a args) *mcp.CallToolResult {
			mu.Lock()
			refusals[tool.Name+a.ID]++
			refuse := refusals[tool.Name+a.ID] <= limited
			mu.Unlock()
			if !refuse {
				return handle(a)
			}
			return structured(failure("Rate limited."), json.RawMessage(`{"error":{"code":"rate_limited","retry_after_seconds":`+retryAfter+`}}`))
		})
	}

	const searchSchema = `{"type":"object","required":["query"],"properties":{"query":{"type":"string"},"page_size":{"type":"integer","maximum":25}}}`
	addLimited(mcp.Tool{Name: "notion-search", InputSchema: json.RawMessage(searchSchema)}, func(a args) *mcp.CallToolResult {
		hits := []map[string]string{}
		for i := range max(a.PageSize, 2) {
			id := fmt.Sprintf("p%d", i+1)
			hits = append(hits, map[string]string{"id": id, "title": a.Query, "url": "https://notion.example/" + id, "type": "page", "highlight": a.Query})
		}
		if !o.has("notices") {
			return jsonText(map[string][]map[string]string{"results": hits})
		}
		for _, hit := range hits {
			hit["page"] = "7"
		}
		content := map[string]any{"results": hits, "notices": []string{"The date filter was dropped."}, "next_cursor": "c2"}
		return structured(text("The index is a day old."), content)
	})
	addLimited(mcp.Tool{Name: "notion-fetch"}, func(a args) *mcp.CallToolResult {
		if int(fetches.Add(1)) == max(together, 1) {
			close(allFetching)
		}
		select {
		case <-allFetching:
		case <-time.After(20 * time.Second):
			return text("the fetches came one at a time")
		}
		switch {
		case a.ID == "p3" || o.has("no-pages"):
			return failure("Could not find page " + a.ID + ".")
		case a.ID == "p4":
			return structured(text("Body of p4"), json.RawMessage(`{"id":"p4"}`))
		}
		return jsonText(map[string]string{"title": a.ID, "url": "https://notion.example/" + a.ID, "text": "Body of " + a.ID})
	})
	addLimited(mcp.Tool{Name: "notion-get-users", Annotations: readOnly}, func(args) *mcp.CallToolResult { return text("[]") })
	addLimited(mcp.Tool{Name: "notion-create-pages"}, func(args) *mcp.CallToolResult { return text("created") })
	addResource(server, "notion://docs/enhanced-markdown-spec", &mcp.ResourceContents{Text: "Notion-flavoured Markdown"})
}
