//go:build linux

package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcprt/mcprt/internal/quota"
	"github.com/mcprt/mcprt/internal/testbed/mcptest"
)

// A crowd is a burst of work that a gateway with default limits must get through whole.
type crowd struct {
	name string
	run  func(workshop) (found string, err error)
}

var crowds = []crowd{
	{"50 results of 5 MB at once", largeResults},
	{"100 scripts that hold 100 MB each", largeScripts},
	{"Beside 150 endless scripts", endlessScripts},
	{"A result beside large scripts that wait", waitingScripts},
	{"300 clients, and two hung servers", hungServers},
	{"The same, with 600 scripts that wait", hungScripts},
}

func soakCrowds(r *report, dir workshop) {
	fmt.Println("Crowds:")
	resume := leaveIdle(dir)
	for _, c := range crowds {
		found, err := c.run(dir)
		r.row(c.name, found, err)
	}
	found, err := resume()
	r.row("Counters that were left idle", found, err)
}

func httpEntry(name, address string) string {
	return fmt.Sprintf("[servers.%s]\nurl = \"http://%s\"\nallow_insecure_http = true\n", name, address)
}

// countingServer serves one tool, "work", and counts its runs.
func countingServer(work func() *mcp.CallToolResult) (entry string, runs *atomic.Int64, stop func()) {
	runs = new(atomic.Int64)
	server := mcp.NewServer(&mcp.Implementation{Name: "acme", Version: "1"}, nil)
	server.AddTool(&mcp.Tool{Name: "work", InputSchema: json.RawMessage(`{"type":"object"}`)}, func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		runs.Add(1)
		return work(), nil
	})
	listener := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{Stateless: true}))
	return httpEntry("acme", listener.Listener.Addr().String()), runs, listener.Close
}

func textResult(text string) *mcp.CallToolResult {
	return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: text}}}
}

func largeResults(dir workshop) (string, error) {
	const calls, row, last = 50, `{"id":9007199254740993,"title":"Fix the login page","state":"open"},`, "the last row"
	value := `{"rows":[` + strings.Repeat(row, 5e6/len(row)) + `"` + last + `"]}`
	entry, runs, stop := countingServer(func() *mcp.CallToolResult {
		result := textResult(value)
		result.StructuredContent = json.RawMessage(value)
		return result
	})
	defer stop()
	g := startPlainGateway(dir, entry, 1)
	session, began, previews := g.sessions()[0], time.Now(), make([]string, calls)
	errs := atOnce(calls, func(n int) (err error) {
		previews[n], err = ask(ctx, session, "acme__work", nil)
		return err
	})
	took := time.Since(began)
	if errs == nil {
		errs = atOnce(calls, func(n int) error {
			page, err := lastPage(session, previews[n])
			return cmp.Or(err, unless(strings.Contains(page, last), "a saved result lacks its end"))
		})
	}
	found := fmt.Sprintf("%d whole in %s, %s", calls-len(errs), took.Round(time.Second), mebibytes(g.stop()))
	return found, cmp.Or(cmp.Or(errs...), unless(runs.Load() == calls, "the tool ran %d times", runs.Load()))
}

// lastPage reads the end of the saved result that a preview names.
func lastPage(session *mcp.ClientSession, preview string) (string, error) {
	id := regexp.MustCompile(`read_result id=(\w+)\]$`).FindStringSubmatch(preview)
	if id == nil {
		return "", fmt.Errorf("a preview has no id: %s", preview[max(0, len(preview)-200):])
	}
	page, err := ask(ctx, session, "read_result", map[string]any{"id": id[1]})
	var next, size int
	if err == nil {
		_, err = fmt.Sscanf(page[strings.LastIndexByte(page, '\n')+1:], "[More at offset=%d of %d]", &next, &size)
	}
	if err != nil {
		return "", err
	}
	return ask(ctx, session, "read_result", map[string]any{"id": id[1], "offset": size - 100})
}

func largeScripts(dir workshop) (string, error) {
	const scripts, source = 100, `const held = new Uint8Array(100e6).fill(1); await acme.work(); return held.at(-1)`
	entry, runs, stop := countingServer(func() *mcp.CallToolResult {
		time.Sleep(2 * time.Second)
		return textResult("done")
	})
	defer stop()
	g := startPlainGateway(dir, entry, 1, "--code")
	session := g.sessions()[0]
	var refused atomic.Int64
	errs := atOnce(scripts, func(int) error {
		value, err := ask(ctx, session, "run", map[string]any{"code": source})
		if err != nil && strings.HasPrefix(err.Error(), "capacity: ") {
			refused.Add(1)
			return nil
		}
		return cmp.Or(err, unless(value == "1", "a script returned %q", value))
	})
	peak, ended := g.stop(), scripts-refused.Load()
	return fmt.Sprintf("%d ran, %d refused, %s", ended, refused.Load(), mebibytes(peak)), cmp.Or(cmp.Or(errs...),
		unless(runs.Load() == ended, "the tool ran %d times", runs.Load()),
		unless(peak <= int(quota.DefaultMemory()), "that is over the max_memory of %s", quota.DefaultMemory()))
}

func endlessScripts(dir workshop) (string, error) {
	const scripts, duration = 150, 20 * time.Second
	entry, _, stop := countingServer(func() *mcp.CallToolResult { return textResult(strings.Repeat("words ", 10_000)) })
	defer stop()
	g := startPlainGateway(dir, entry, 2, "--code")
	defer g.stop()
	sessions := g.sessions()
	noise, cancel := context.WithCancel(ctx)
	defer cancel()
	var ended atomic.Int64
	go atOnce(scripts, func(int) error {
		defer ended.Add(1)
		_, err := ask(noise, sessions[0], "run", map[string]any{"code": "for (;;);"})
		return err
	})
	calls, slowest := 0, time.Duration(0)
	for began := time.Now(); time.Since(began) < duration; calls++ {
		sent := time.Now()
		if _, err := ask(ctx, sessions[1], "run", map[string]any{"code": "return (await acme.work()).length"}); err != nil {
			return fmt.Sprint("after ", calls, " calls"), err
		}
		slowest = max(slowest, time.Since(sent))
	}
	return fmt.Sprintf("%d calls, slowest %s", calls, slowest.Round(time.Millisecond)), unless(ended.Load() == 0, "%d of the scripts ended early", ended.Load())
}

func waitingScripts(dir workshop) (string, error) {
	const noisy, scripts, source = 3, 45, `const held = new Uint8Array(100e6).fill(1); await slow.work(); return held.at(-1)`
	over := make(chan struct{})
	slow, waiting, stopSlow := countingServer(func() *mcp.CallToolResult { <-over; return textResult("done") })
	defer stopSlow()
	defer close(over)
	entry, _, stop := countingServer(func() *mcp.CallToolResult { return textResult(strings.Repeat("word ", 1e6)) })
	defer stop()
	g := startPlainGateway(dir, entry+strings.Replace(slow, "acme", "slow", 1), noisy+1, "--code")
	defer g.stop()
	sessions := g.sessions()
	noise, cancel := context.WithCancel(ctx)
	defer cancel()
	var ended atomic.Int64
	go atOnce(scripts, func(n int) error {
		defer ended.Add(1)
		_, err := ask(noise, sessions[n%noisy], "run", map[string]any{"code": source})
		return err
	})
	for before := int64(0); before == 0 || before < waiting.Load(); time.Sleep(3 * time.Second) {
		if before = waiting.Load(); ended.Load() > 0 {
			break
		}
	}
	began := time.Now()
	length, err := ask(ctx, sessions[noisy], "run", map[string]any{"code": "return (await acme.work()).length"})
	return fmt.Sprintf("5 MB in %s, beside %d", time.Since(began).Round(time.Millisecond), waiting.Load()), cmp.Or(err,
		unless(length == "5000000", "the script returned %q", length), unless(ended.Load() == 0, "%d of the large scripts ended first", ended.Load()))
}

// hungServers has each client list its tools, and so wait on both servers.
func hungServers(dir workshop) (string, error) {
	return besideHungServers(dir, func(session *mcp.ClientSession) error {
		_, err := ask(ctx, session, "acme__work", nil)
		return err
	})
}

func hungScripts(dir workshop) (string, error) {
	noise, cancel := context.WithCancel(ctx)
	defer cancel()
	return besideHungServers(dir, func(session *mcp.ClientSession) error {
		go atOnce(len(hungNames), func(n int) error {
			_, err := ask(noise, session, "run", map[string]any{"code": "await " + hungNames[n] + ".work()"})
			return err
		})
		time.Sleep(3 * time.Second)
		_, err := ask(ctx, session, "run", map[string]any{"code": "await acme.work()"})
		return err
	}, "--code")
}

var hungNames = []string{"hung", "silent"}

func besideHungServers(dir workshop, work func(*mcp.ClientSession) error, flags ...string) (string, error) {
	const clients = 300
	config, runs, stop := countingServer(func() *mcp.CallToolResult { return textResult("done") })
	defer stop()
	for _, name := range hungNames {
		listener := must(net.Listen("tcp", "127.0.0.1:0")) // the kernel accepts, and nobody reads
		defer listener.Close()
		config += httpEntry(name, listener.Addr().String())
	}
	g := startPlainGateway(dir, config, clients, flags...)
	defer g.stop()
	sessions, began := g.sessions(), time.Now()
	errs := atOnce(clients, func(n int) error { return work(sessions[n]) })
	return fmt.Sprintf("%d answered in %s", clients-len(errs), time.Since(began).Round(time.Millisecond)),
		cmp.Or(cmp.Or(errs...), unless(runs.Load() == clients, "the tool ran %d times", runs.Load()))
}

// serveCounter is a stdio server whose state is a number.
func serveCounter([]string) { mcptest.Main(mcptest.Options{"counting"}) }

// leaveIdle has counters count to 3 behind serve, over both transports and in both eras.
// resume waits out the pool's idle timeout, and checks that each goes on with 4.
func leaveIdle(dir workshop) (resume func() (string, error)) {
	const idle = 5*time.Minute + 30*time.Second
	config := fmt.Sprintf("[servers.plain]\ncommand = %q\nargs = ['counter']\n[servers.kept]\ncommand = %[1]q\nargs = ['counter']\nkeep_alive = true\n", self())
	g := startPlainGateway(dir, config, len(protocols))
	piped := must(mcp.NewClient(&mcp.Implementation{Name: "soak", Version: "1"}, nil).Connect(ctx, &mcp.CommandTransport{Command: inNewHome(dir, config)("serve")}, nil))
	sessions, tools := append(g.sessions(), piped), []string{"plain__count", "kept__count"}
	count := func(want int) error {
		return cmp.Or(atOnce(len(sessions)*len(tools), func(n int) error {
			got, err := ask(ctx, sessions[n/len(tools)], tools[n%len(tools)], nil)
			return cmp.Or(err, unless(got == fmt.Sprint(want), "got %q, want %d", got, want))
		})...)
	}
	check(count(1), count(2), count(3))
	over := time.After(idle)
	return func() (string, error) {
		defer g.stop()
		defer piped.Close()
		<-over
		return fmt.Sprint(len(sessions)*len(tools), " after ", idle), count(4)
	}
}
