//go:build unix

package main

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcprt/mcprt/runtime"
)

func (b *bench) scripts() {
	home := b.home("/")
	install := exec.Command(b.build.Binary(), "engine", "install")
	install.Dir, install.Env, install.Stderr = b.build.Dir, append(os.Environ(), "MCPRT_HOME="+home), os.Stderr
	check(install.Run())

	services := httptest.NewServer(serviceHandler())
	defer services.Close()
	opts := &runtime.Options{Home: home, WorkDir: b.build.Dir}
	names := []string{"tracker", "wiki", "chat", "repos", "calendar", "billing", "support", "storage", "alerts", "contacts"}
	for _, name := range names {
		opts.Servers = append(opts.Servers, runtime.Server{Name: name, URL: services.URL, AllowInsecureHTTP: true})
	}
	var skill strings.Builder // as long as a real one
	for i := range 100 {
		fmt.Fprintf(&skill, "export function total%d(rows: {n: number}[]): number { return rows.filter((row) => row.n > %[1]d).reduce((sum, row) => sum + row.n, 0) }\n", i)
	}
	check(os.MkdirAll(filepath.Join(home, "skills", "typed"), 0o700))
	check(os.WriteFile(filepath.Join(home, "skills", "typed", "totals.ts"), []byte(skill.String()), 0o600))
	check(os.WriteFile(filepath.Join(home, "skills", "typed", "index.ts"), []byte(`import * as totals from "./totals";
export default { operations: { first: { run: () => totals.total0([{n: 1}]) }, any: { run: ({name}) => totals[name]([]) } } }`), 0o600))
	rt := must(runtime.Open(opts))
	defer rt.Close()
	script := func(source, want string) func() time.Duration {
		return timed(func() {
			if result := must(rt.ToolSet().Run(ctx, runtime.Script{Source: source})); string(result.JSON) != want {
				panic("a wrong result: " + string(result.JSON))
			}
		})
	}

	small := fmt.Sprintf(`{"text":%q,"limit":10}`, strings.Repeat("lorem ipsum ", 84))
	scripted, direct := script("return await bench.echo("+small+")", small), timed(caller(rt, "echo", small, 1024))
	alternate(200, scripted, direct)
	ours, theirs := medians(2001, scripted, direct)
	row("A script with one call, 1 KiB", ours, "the call alone: "+theirs.String(), (ours-theirs).String()+" more", "at most 0.7 ms more",
		ours-theirs <= duration(700*time.Microsecond))

	empty, operation := script("return 1", "1"), timed(func() {
		if result := must(rt.Call(ctx, runtime.Request{Integration: "typed", Tool: "first"})); string(result.JSON) != "1" {
			panic("a wrong result: " + string(result.JSON))
		}
	})
	alternate(200, operation, empty)
	ours, theirs = medians(2001, operation, empty)
	row("A TypeScript skill's operation, 13 kB of source", ours, "an empty script: "+theirs.String(), (ours-theirs).String()+" more", "at most 1 ms more",
		ours-theirs <= duration(time.Millisecond))

	slow := func(calls int) func() time.Duration {
		return script(fmt.Sprintf(`return (await Promise.all(Array.from({length: %d}, () => tracker.list_issues({workspace: "w"})))).length`, calls), fmt.Sprint(calls))
	}
	ours, theirs = medians(11, slow(10), slow(1))
	row("Ten 100 ms calls under Promise.all", ours, "one call: "+theirs.String(), fmt.Sprintf("%.2f×", float64(ours)/float64(theirs)), "under 150 ms",
		ours < duration(150*time.Millisecond))

	set := rt.ToolSetOf(names...)
	code, plain := definitions(set.Code(), 2), definitions(set, 300)
	ratio := float64(plain) / float64(code)
	row("Definitions for a model, 300 tools", code, "each tool offered: "+plain.String(), fmt.Sprintf("%.0f× smaller", ratio), "50× smaller", ratio >= 50)
}

// definitions returns the size of a set's tools, as JSON for a model.
func definitions(set *runtime.ToolSet, count int) kilobytes {
	var all []mcp.Tool
	for _, tool := range must(set.Tools(ctx)) {
		all = append(all, mcp.Tool{Name: tool.Name, Description: tool.Description, InputSchema: tool.InputSchema})
	}
	if len(all) != count {
		panic(fmt.Sprintf("%d tools, not %d", len(all), count))
	}
	return kilobytes(len(must(json.Marshal(all))))
}

type kilobytes int // holds bytes

func (k kilobytes) String() string { return fmt.Sprintf("%.1f kB", float64(k)/1e3) }

// serviceHandler serves 30 tools of the kind that a tracker has, which each take 100 ms.
func serviceHandler() http.Handler {
	const (
		workspace = `"workspace":{"type":"string","description":"The name or ID of the workspace"}`
		id        = `"id":{"type":"string","description":"The ID of the NOUN, from a list or a search"}`
		page      = `"limit":{"type":"integer","minimum":1,"maximum":250,"default":50,"description":"How many results a page has"},` +
			`"cursor":{"type":"string","description":"The cursor from the page before"}`
		fields = `"title":{"type":"string","description":"The title of the NOUN"},"description":{"type":"string","description":"Its text, as Markdown"},` +
			`"owner":{"type":"string","description":"A user's ID, name or email address"},` +
			`"labels":{"type":"array","items":{"type":"string"},"description":"The names of its labels"}`
		state = `"state":{"type":"string","enum":["open","in_progress","closed"],"description":"The state of the NOUN"}`
	)
	server := mcp.NewServer(&mcp.Implementation{Name: "service", Version: "1"}, nil)
	for _, noun := range []string{"issue", "project", "document", "comment", "milestone"} {
		for _, tool := range []struct{ name, description, required, properties string }{
			{"list_NOUNs", "List the NOUNs in a workspace, most recently updated first. Use the cursor to get the next page.", "workspace", state + "," + page},
			{"search_NOUNs", "Search the titles and text of NOUNs. Returns the best matches, each with an excerpt.", "query",
				`"query":{"type":"string","description":"The words to look for"},` + page},
			{"get_NOUN", "Get one NOUN in full, with its labels, attachments and history.", "id", id},
			{"create_NOUN", "Create a NOUN, and notify those who follow the workspace. Returns its ID and URL.", "title", fields},
			{"update_NOUN", "Change a NOUN. Fields that are left out keep their values.", "id", id + "," + fields + "," + state},
			{"delete_NOUN", "Move a NOUN to the trash, from which it can be restored for 30 days.", "id", id},
		} {
			fill := strings.NewReplacer("NOUN", noun).Replace
			schema := fmt.Sprintf(`{"type":"object","properties":{%s,%s},"required":[%q],"additionalProperties":false}`, workspace, tool.properties, tool.required)
			server.AddTool(&mcp.Tool{Name: fill(tool.name), Description: fill(tool.description), InputSchema: json.RawMessage(fill(schema))},
				func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
					time.Sleep(100 * time.Millisecond)
					return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: "done"}}}, nil
				})
		}
	}
	return mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{Stateless: true})
}
