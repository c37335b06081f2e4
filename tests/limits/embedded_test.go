//go:build limits && linux

package limits

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/mcprt/mcprt/auth"
	"github.com/mcprt/mcprt/policies"
	"github.com/mcprt/mcprt/runtime"
)

// embedder is the argument that makes the test's own program embed the runtime,
// so that the watchdog can measure it. The next two are a key of programs, and n.
const embedder = "embedder"

func init() {
	if len(os.Args) == 4 && os.Args[1] == embedder {
		n, _ := strconv.Atoi(os.Args[3])
		fmt.Println(programs[os.Args[2]](n))
		os.Exit(0)
	}
}

// embedding is a trial of one of the programs.
func embedding(program string) func(*user, int) outcome {
	return func(u *user, n int) outcome {
		self, err := os.Executable()
		u.check(err)
		return u.launch(u.command(self, embedder, program, strconv.Itoa(n))).wait()
	}
}

// inMemory is a transport that opens no socket: its handler answers every request.
type inMemory struct{ http.Handler }

func (m inMemory) RoundTrip(r *http.Request) (*http.Response, error) {
	w, r := httptest.NewRecorder(), r.Clone(r.Context())
	if r.Body == nil {
		r.Body = http.NoBody
	}
	m.ServeHTTP(w, r)
	return w.Result(), nil
}

func embed(name string, handler http.Handler, pool policies.Pool) *runtime.Runtime {
	return open(embedded(name, handler, pool))
}

// embedded describes a runtime with one server, and a user who accepts every question.
func embedded(name string, handler http.Handler, pool policies.Pool) *runtime.Options {
	return &runtime.Options{
		Servers: []runtime.Server{{
			Name: name, URL: "https://mcp.invalid", Protocol: "2025-11-25", Header: map[string]string{"Authorization": "Bearer a-long-token"},
		}},
		Transport: inMemory{handler}, Pool: pool, CacheDir: "home/cache",
		Elicit: func(context.Context, runtime.Elicitation) (json.RawMessage, error) { return json.RawMessage("{}"), nil },
	}
}

func open(options *runtime.Options) *runtime.Runtime {
	rt, err := runtime.Open(options)
	if err != nil {
		panic(err)
	}
	return rt
}

// callIn returns a tool's answer, or its error with the kind.
func callIn(rt *runtime.Runtime, name, tool, arguments string) string {
	result, err := rt.Call(context.Background(), runtime.Request{Integration: name, Tool: tool, Arguments: json.RawMessage(arguments)})
	if failure, ok := errors.AsType[*runtime.Error](err); ok {
		return fmt.Sprintf("%s: %v", failure.Kind, err)
	} else if err != nil {
		return err.Error()
	}
	return string(result.JSON) + result.Text
}

func callOnce(name string, handler http.Handler, tool, arguments string) string {
	rt := embed(name, handler, policies.Pool{})
	defer rt.Close()
	return callIn(rt, name, tool, arguments)
}

func structured(value string) io.Reader {
	return strings.NewReader(`{"content":[],"structuredContent":` + value + "}")
}

// issues stands in for Linear, with so many pages of 250 issues of a size.
func issues(pages, size int) http.Handler {
	page := 0
	return server{tools: `{"name":"list_issues"}`, result: func() io.Reader {
		page++
		return structured(fmt.Sprintf(`{"hasNextPage":%t,"cursor":"%d","issues":[%s]}`, page < pages, page, numbered(`{"id":"%03d`+letters(size-13)+`"}`, 250, ",")))
	}}
}

// pages stands in for Notion, with so many hits. It turns some requests away first, each for some seconds.
func pages(hits, refusals int, seconds float64) http.Handler {
	var requests atomic.Int64
	return server{tools: `{"name":"notion-search"},{"name":"notion-fetch"}`, result: func() io.Reader {
		switch request := int(requests.Add(1)); {
		case request <= refusals:
			return strings.NewReader(fmt.Sprintf(`{"isError":true,"content":[{"type":"text","text":"refusal %d"}],`+
				`"structuredContent":{"error":{"code":"rate_limited","retry_after_seconds":%g}}}`, request, seconds))
		case request == refusals+1:
			return structured(`{"results":[` + numbered(`{"id":"p%d"}`, hits, ",") + "]}")
		}
		return textResult(3)()
	}}
}

func askOnce(times int, params string) string {
	return callOnce("acme", questioning(times, params), "tool", "{}")
}

// filled puts letters between start and end, for n bytes in all.
func filled(start, end string, n int) string { return start + letters(n-len(start+end)) + end }

var programs = map[string]func(n int) string{
	"issues": func(n int) string {
		return callOnce("linear", issues(1e6, 100), "list_all_issues", fmt.Sprintf(`{"max":%d}`, n))
	},
	"MiB of issues": func(n int) string {
		return callOnce("linear", issues(n, miB/250+1), "list_all_issues", `{"max":10000}`)
	},
	"pages": func(n int) string {
		reply := callOnce("notion", pages(n, 0, 0), "search_and_fetch", fmt.Sprintf(`{"query":"a","page_size":%d}`, n))
		return fmt.Sprintf("%d fetched, %s", strings.Count(reply, `"aaa"`), reply)
	},
	"retries": func(n int) string { return callOnce("notion", pages(1, n, 0.01), "notion-search", "{}") },
	"patience": func(n int) string {
		began := time.Now()
		reply := callOnce("notion", pages(1, 2, float64(n)/2), "notion-search", "{}")
		return fmt.Sprintf("waited it out: %t, %s", time.Since(began) >= time.Duration(n)*time.Second, reply)
	},

	"question": func(n int) string { return askOnce(1, filled(`{"message":"`, `"}`, n)) },
	"address": func(n int) string {
		return askOnce(1, `{"mode":"url","message":"go","url":"`+filled("https://mcp.invalid/", "", n)+`"}`)
	},
	"rounds": func(n int) string { return askOnce(n-1, `{"message":"why?"}`) },

	"accounts": func(n int) string {
		c := newCrowd(n)
		rt := embed("acme", c.server(), policies.Pool{MaxWait: time.Second})
		defer rt.Close()
		return c.run(n, func(i int) string { return callIn(rt.As(auth.Account{Key: strconv.Itoa(i)}), "acme", "tool", "{}") })
	},
	"wait": func(n int) string {
		c := newCrowd(2)
		rt := embed("acme", c.server(), policies.Pool{MaxConnections: 1, MaxWait: 3 * time.Second})
		go callIn(rt.As(auth.Account{Key: "first"}), "acme", "tool", "{}")
		<-c.arrived
		time.AfterFunc(time.Duration(n)*time.Millisecond, func() { close(c.release) })
		return callIn(rt.As(auth.Account{Key: "second"}), "acme", "tool", "{}")
	},
	"shutdown": func(n int) string {
		reached := make(chan struct{})
		options := embedded("acme", server{}, policies.Pool{})
		options.Approve = func(context.Context, policies.Call) error { // a hook that does not stop when it is told to
			close(reached)
			sleep(n)
			return nil
		}
		rt := open(options)
		go callIn(rt, "acme", "tool", "{}")
		<-reached
		err := rt.Close()
		return fmt.Sprintf("timeout: %t, %v", errors.Is(err, runtime.Timeout), err)
	},
	"search": func(n int) string {
		rt := embed("acme", slowAt("tools/list")(n), policies.Pool{})
		defer rt.Close()
		result, err := rt.ToolSet().Code().Invoke(context.Background(), runtime.Request{Tool: "search", Arguments: json.RawMessage(`{"query":"tool"}`)})
		if err != nil {
			return err.Error()
		}
		return fmt.Sprintln(result.Text, result.Notes)
	},
	"idle": func(n int) string {
		var connections atomic.Int64
		rt := embed("acme", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			var hello struct{ ProtocolVersion string }
			if peek(r, &hello); hello.ProtocolVersion != "" {
				connections.Add(1)
			}
			server{}.ServeHTTP(w, r)
		}), policies.Pool{IdleTimeout: 3 * time.Second})
		defer rt.Close()
		callIn(rt, "acme", "tool", "{}")
		sleep(n)
		reply := callIn(rt, "acme", "tool", "{}")
		return fmt.Sprintf("%d opened, %s", connections.Load(), reply)
	},
}

const (
	accepted = `the answer is accept`
	declined = `the answer is decline`
)

var embeddedLimits = []limit{
	{name: "Linear's issues", under: 10_000, works: `"count":(2500|10000),`, refusal: `^invalid_arguments.*10000`, try: embedding("issues")},
	{name: "Linear's bytes", under: 23, works: `"hasNextPage":false.*"count":(1250|5750),`, refusal: `"hasNextPage":true,"cursor":"24","count":6000,`, try: embedding("MiB of issues")},
	{name: "Notion's pages", under: 25, works: `^(6|25) fetched`, refusal: `^0 fetched, invalid_arguments.*25`, try: embedding("pages")},
	{name: "Notion's retries", under: 3, works: `"p0"`, refusal: `^tool_error.*refusal 4\b`, try: embedding("retries")},
	// It is asked to wait twice, so that the sum is what counts.
	{name: "Notion's waiting", under: 30, past: 31, beside: true, works: `^waited it out: true.*"p0"`, refusal: `^waited it out: false, tool_error.*refusal [12]\b`, try: embedding("patience")},
	{name: "time of a code set's search", under: 8000, past: 12_000, beside: true, works: `acme\.tool`, refusal: `Not searched: acme: .*within 10s`, try: embedding("search")},

	{name: "a question's size", under: 64 * kiB, read: 16 * miB, works: accepted, refusal: declined, try: embedding("question")},
	{name: "a question's address", under: 4096, over: 60 * kiB, works: accepted, refusal: declined, try: embedding("address")},
	{name: "rounds of questions", under: 10, works: accepted, refusal: `keeps asking for input`, try: embedding("rounds")},

	// These wait to list the tools, and so have no guest yet.
	{name: "MaxConnections", under: 64, repeats: true, each: 64 * kiB, works: `^(16|64) held, none refused`, refusal: `^64 held, capacity.*all 64 connections`, try: embedding("accounts")},
	{name: "MaxWait", under: 2000, works: `^"?a\b`, refusal: `^capacity.*busy for 3s`, try: embedding("wait")},
	{name: "ShutdownTimeout", under: 9000, beside: true, works: `^timeout: false, <nil>`, refusal: `^timeout: true.*still closing after 10s`, try: embedding("shutdown")},
	{name: "IdleTimeout", under: 2000, past: 7000, over: 30_000, beside: true, works: `^1 opened.*done`, refusal: `^2 opened.*done`, try: embedding("idle")},
}
