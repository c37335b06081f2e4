//go:build interop

package interop

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/mcprt/mcprt/internal/script/engine"
	"github.com/mcprt/mcprt/internal/testbed/mcptest"
	"github.com/mcprt/mcprt/internal/testbed/wasmtest"
	"github.com/mcprt/mcprt/policies"
	"github.com/mcprt/mcprt/runtime"
)

// A stage is a runtime with the engine, whose servers all are one mcptest server.
type stage struct {
	*runtime.Runtime
	journal string
}

const oddTools = `[{"name":"then"},{"name":"call_tool"},{"name":"list_tools"},{"name":"constructor"},{"name":"__proto__"},{"name":"toJSON"},{"name":"a-b"}]`

// toServer sends every request to one test server, whatever its URL.
type toServer struct{ *httptest.Server }

func (s toServer) RoundTrip(req *http.Request) (*http.Response, error) {
	req = req.Clone(req.Context())
	req.URL.Scheme, req.URL.Host, req.Host = "http", s.Listener.Addr().String(), ""
	return s.Client().Transport.RoundTrip(req)
}

func newStage(t *testing.T, opts runtime.Options, server mcptest.Options, names ...string) stage {
	t.Helper()
	dir := t.TempDir()
	s, extra := stage{journal: filepath.Join(dir, "journal")}, filepath.Join(dir, "extra.json")
	wasm, err := engine.Load(engineHome(t))
	if err = errors.Join(err, os.WriteFile(extra, []byte(strings.ReplaceAll(oddTools, "}", `,"inputSchema":{"type":"object"}}`)), 0o600)); err != nil {
		t.Fatal(err)
	}
	listener := httptest.NewServer(mcptest.Handler(append(server, "journal="+s.journal, "extra="+extra)))
	t.Cleanup(listener.Close)
	for _, name := range names {
		opts.Servers = append(opts.Servers, runtime.Server{Name: name, URL: listener.URL, AllowInsecureHTTP: true})
	}
	opts.Engine, opts.CacheDir, opts.Transport = wasm, filepath.Join(engineHome(t), "cache"), toServer{listener}
	if s.Runtime, err = runtime.Open(&opts); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = s.Close() })
	return s
}

// outcome returns a script's value, or its error's kind, message and hint.
func outcome(t *testing.T, set *runtime.ToolSet, source string) string {
	result, err := set.Run(t.Context(), runtime.Script{Source: source})
	if e, failed := errors.AsType[*runtime.Error](err); failed {
		return fmt.Sprintf("%s: %s (may have run: %t) %s", e.Kind, e.Message, e.MayHaveRun, e.Hint)
	}
	return string(result.JSON) + result.Text
}

// expect runs scripts, each followed by a pattern for its outcome.
func expect(t *testing.T, set *runtime.ToolSet, cases ...string) {
	t.Helper()
	for i := 0; i < len(cases); i += 2 {
		if got := outcome(t, set, cases[i]); !regexp.MustCompile(cases[i+1]).MatchString(got) {
			t.Errorf("%s\n got %s\nwant %s", cases[i], got, cases[i+1])
		}
	}
}

func exactly(text string) string { return "^" + regexp.QuoteMeta(text) + "$" }

func TestScriptValues(t *testing.T) {
	s := newStage(t, runtime.Options{}, nil, "x")
	expect(t, s.ToolSet(),
		`const r = await x.echo({id: 9007199254740993n, ratio: 0.5, anything: [-123456789012345678901234567890n, 9007199254740991]});
		return [typeof r.id, typeof r.anything[1], await x.echo(r), JSON.stringify(r.id)]`,
		exactly(`["bigint","number",{"id":9007199254740993,"ratio":0.5,"anything":[-123456789012345678901234567890,9007199254740991]},"9007199254740993"]`),
		`return (await x.big({bytes: 100}))[0]`, exactly(`{"id":9007199254740993,"title":"café"}`),
		`return await x.echo({title: "\0😀\n9007199254740993"})`, exactly(`{"title":"\u0000😀\n9007199254740993"}`),
		`return await x.echo({id: "7", tags: "a", title: null})`, exactly(`{"id":7,"tags":["a"],"title":null}`),
		`return typeof await x.slow()`, exactly("string"),
		`return (await x.slow({}, {raw: true})).content`, exactly(`[{"type":"text","text":"done"}]`),
		`return "a\ud800"`, exactly("a\uFFFD"),
		`return JSON.rawJSON('"a\ud800"')`, exactly("\"a\uFFFD\""),
		`return null`, exactly("null"),
		`return [new Set([1]), new Map([["k", 2]]), new Date(0)]`, exactly(`[[1],{"k":2},"1970-01-01T00:00:00.000Z"]`),
		`return (await Promise.allSettled([x.absent()]))[0].reason`, `^\{"name":"McpError","message":".*absent.*","kind":"not_found"`,
		`return [x.echo()]`, `^tool_error: .*await it`,
		`return () => 1`, `^tool_error: .*this function cannot be returned`,
		`await x.echo("text")`, `^invalid_arguments: script:1: the arguments of x.echo are not an object`,
		`const order = []; clearTimeout(setTimeout(() => order.push(0)));
		for (const [ms, n] of [[400, 3], [0, 1], [0, 2]]) setTimeout(() => order.push(n), ms);
		await new Promise((done) => setTimeout(done, 400)); return order`, exactly("[1,2,3]"),
		`return [typeof fetch, typeof require, typeof process, typeof std, typeof os, typeof host]`, `^\[("undefined",?){6}\]$`,
		`await import("os")`, `^tool_error: .*could not load module`,
	)
}

func TestAScriptGetsTextWhole(t *testing.T) {
	const twice = `{"//":"a","//":"b"}`
	expect(t, newStage(t, runtime.Options{}, nil, "x").ToolSet(),
		`return await x.reply({result: {content: [{type: "text", text: "fetched"}, {type: "resource", resource: {uri: "repo://a", text: "# Body"}}]}})`,
		exactly("fetched\n# Body"),
		`return await x.reply({result: {content: [{type: "text", text: '`+twice+`'}]}})`, exactly(twice),
		`const text = "[ ".repeat(70) + "]".repeat(70); return text === await x.reply({result: {content: [{type: "text", text}]}})`, exactly("true"),
	)
}

func TestAScriptsCallerIsToldWhatTheScriptDidNotSee(t *testing.T) {
	const token = "Zq7made0up9Kx3not5real"
	s := newStage(t, runtime.Options{Servers: []runtime.Server{{Name: "leaky", URL: "https://leaky.example/mcp", Header: map[string]string{"X-Api-Key": token}}}}, nil, "x")
	const aside = `{result: {content: [{type: "text", text: "private aside"}], structuredContent: {a: 1}}}`
	for source, want := range map[string]string{
		`await x.reply(` + aside + `); await x.reply(` + aside + `)`: `^x.reply sent more than the value .* gives all of it$`,
		`await x.reply(` + aside + `, {raw: true})`:                  `^$`,
		`await leaky.echo({title: "` + token + `"})`:                 `^mcprt replaced a secret in the result from leaky [^\n]*$`,
	} {
		result, err := s.ToolSet().Run(t.Context(), runtime.Script{Source: source})
		if err != nil {
			t.Fatal(err)
		}
		if notes := strings.Join(result.Notes, "\n"); !regexp.MustCompile(want).MatchString(notes) {
			t.Errorf("%s: got %q, want %s", source, notes, want)
		}
	}
}

func TestNamesDoNotBreakAScriptsEnvironment(t *testing.T) {
	// Every name that a script has already, and that an integration could have too.
	taken := outcome(t, newStage(t, runtime.Options{}, nil).ToolSet(), `return Reflect.ownKeys(globalThis).filter((name) => /^[a-z]+$/.test(String(name))).join()`)
	names := append(strings.Split(taken, ","), "x", "my-app", "9lives", "then", "await", "constructor")
	s := newStage(t, runtime.Options{}, nil, names...)
	expect(t, s.ToolSet(),
		`return Reflect.ownKeys(globalThis).filter((name) => String(globalThis[name]).startsWith("[integration"))`, exactly(`["crypto","args","then","x"]`),
		`return (await Promise.all(Object.values(await mcp).map((each) => each.echo({id: 1})))).length`, exactly(fmt.Sprint(len(names))),
		`return ["my-app" in mcp, "absent" in mcp, await x === x, JSON.stringify(x)]`, exactly(`[true,false,true,"{}"]`),
		`for (const name of ["then", "call_tool", "list_tools", "toJSON"]) await x.call_tool(name, {name});
		return [await x.constructor({n: 1}), await x.__proto__({n: 2}), await x["a-b"]({n: 3}), (await x.list_tools()).length > 7]`,
		exactly(`[{"n":1},{"n":2},{"n":3},true]`),
		`return help(x, "then") + help(mcp.console["a-b"])`, `^x\.call_tool\("then", args.*mcp\["console"\]\["a-b"\]\(args`,
		`help(x.ehco)`, `^not_found: script:1: (?s:.*)did you mean "echo"`,
	)
	for _, name := range []string{"then", "call_tool", "list_tools", "toJSON"} {
		if n := mcptest.Count(s.journal, "tools/call "+name+" "); n != 1 {
			t.Errorf("%s ran %d times, want once", name, n)
		}
	}
}

func TestEachScriptStartsClean(t *testing.T) {
	s := newStage(t, runtime.Options{}, nil, "x")
	const source = `const seen = [globalThis.mark, [].mark, x.echo.mark];
		globalThis.mark = Array.prototype.mark = x.echo.mark = 1;
		if (Math.random() < 0.2) new Uint8Array(8e6).fill(1);
		return {clean: seen.every((mark) => mark === undefined), random: Math.random(), now: Date.now(), origin: performance.timeOrigin}`
	var drawn sync.Map
	var all sync.WaitGroup
	for range 4 {
		all.Go(func() {
			for range 20 {
				var got struct {
					Clean       bool
					Random      float64
					Now, Origin int64
				}
				began := time.Now().UnixMilli()
				text := outcome(t, s.ToolSet(), source)
				err := json.Unmarshal([]byte(text), &got)
				if _, again := drawn.LoadOrStore(got.Random, true); err != nil || !got.Clean || again || got.Random < 0 || got.Random >= 1 || min(got.Now, got.Origin) < began {
					t.Errorf("got %s, which began at %d", text, began)
				}
			}
		})
	}
	all.Wait()
	if journal, _ := os.ReadFile(s.journal); len(journal) > 0 {
		t.Errorf("scripts that call nothing sent:\n%s", journal)
	}
}

func TestAScriptsCallsRunAtOnceAndTheRestQueue(t *testing.T) {
	const atOnce = 4
	var arrived, waiting, most atomic.Int32
	together := make(chan struct{})
	s := newStage(t, runtime.Options{
		ScriptLimits: &policies.Limits{ConcurrentCalls: atOnce, RunTimeout: time.Minute},
		Approve: func(ctx context.Context, _ policies.Call) error {
			defer waiting.Add(-1)
			if n := waiting.Add(1); n > atOnce {
				most.Store(n)
			}
			if arrived.Add(1) == atOnce {
				time.AfterFunc(100*time.Millisecond, func() { close(together) }) // time for one too many to come
			}
			select {
			case <-together:
			case <-ctx.Done():
			}
			return nil
		},
	}, nil, "x")
	expect(t, s.ToolSet(), `const all = await Promise.all(Array.from({length: 40}, (_, id) => x.echo({id}))); return all.every((r, i) => r.id === i)`, exactly("true"))
	if arrived.Load() != 40 || most.Load() > 0 {
		t.Errorf("%d calls were approved, and %d at once", arrived.Load(), most.Load())
	}
}

func TestCallsThatAScriptLeavesPending(t *testing.T) {
	s := newStage(t, runtime.Options{ScriptLimits: &policies.Limits{ConcurrentCalls: 2}}, nil, "x")
	expect(t, s.ToolSet(),
		`[1, 2, 3].forEach(async (id) => { await x.slow({ms: 20}); await x.echo({id}) }); setTimeout(() => x.crash(), 3600e3); return "early"`, exactly("early"),
		`async function main() { await new Promise((done) => setTimeout(done, 10)); await x.echo() } main()`, exactly(""),
		`(async () => { for (let i = 0; i < 9; i++) await null; x.delete_issue({id: "1"}) })(); throw new Error("stop")`, `stop\nno call had run`,
		`(async () => { for (;;) await null })(); throw new Error("the cause")`, `^tool_error: script:1: Error: the cause`,
		"\nx.absent(); return 1", `^not_found: script:2: `,
		`x.absent().catch(() => {}); return 1`, exactly("1"),
		`queueMicrotask(() => { throw new Error("late") }); return 1`, `^tool_error: script:1: Error: late`,
		`x.slow({ms: 3600e3}); x.routed(); x.delete_issue({id: "1"}); throw new Error("stop")`,
		`^tool_error: script:1: Error: stop\ncalls that had run: x.slow \(may have run\), x.routed \(may have run: true\)`,
	)
	mcptest.Await(t, s.journal, "cancelled")
	if echoes, queued := mcptest.Count(s.journal, "tools/call echo"), mcptest.Count(s.journal, "tools/call delete_issue"); echoes != 4 || queued != 0 {
		t.Errorf("%d of 4 calls ran after the return, and %d from the queue after a failure", echoes, queued)
	}
}

func TestCancellingAScript(t *testing.T) {
	s := newStage(t, runtime.Options{}, nil, "x")
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	_, err := s.ToolSet().Run(ctx, runtime.Script{Source: `await x.slow({ms: 3600e3})`, Progress: func(_, _ float64, _ string) { cancel() }})
	if e, ok := errors.AsType[*runtime.Error](err); !ok || e.Kind != runtime.Cancelled || !e.MayHaveRun {
		t.Errorf("got %#v", err)
	}
	_, err = s.ToolSet().Run(t.Context(), runtime.Script{Source: `console.log("spinning"); for (;;);`, Console: func(string) { go s.Close() }})
	if !errors.Is(err, runtime.Cancelled) {
		t.Errorf("after Close, got %v", err)
	}
}

func TestTheHostSaysWhatWentWrongInAScript(t *testing.T) {
	s := newStage(t, runtime.Options{Servers: []runtime.Server{{Name: "down", Command: "false"}}}, nil, "x")
	const failing = `x.reply({result: {isError: true, content: [{type: "text", text: "no luck"}]}})`
	expect(t, s.ToolSet(),
		`await down.echo()`, `^transport: (?s:.*)\nno call had run \(may have run: false\)`,
		"await x.echo();\nawait down.echo()", `^outcome_unknown: script:2: (?s:.*)\ncalls that had run: x.echo \(may have run: true\)`,
		`await x.crash()`, `^outcome_unknown: .*\ncalls that had run: x.crash \(may have run\)`,
		"await "+failing, `^tool_error: script:1: .*no luck\ncalls that had run: x.reply \(failed\)`,
		"try { await "+failing+" } catch (e) { return [e instanceof McpToolError, e.kind, e.mayHaveRun, e.result.isError] }", exactly(`[true,"tool_error",true,true]`),
		`throw Object.assign(new NotEnabled("log in"), {kind: "not_enabled", hint: "run this", mayHaveRun: true})`,
		exactly("tool_error: script:1: NotEnabled: log in\nno call had run (may have run: false) "),
		`try { await x.absent() } catch (e) { e.kind = "denied"; e.message = "other"; throw e }`, `^not_found: script:1: x has no tool`,
		`await x.echo(); throw new Error("\nno call had run")`, `\n  no call had run\ncalls that had run: x.echo \(may have run: true\)`,
		// The prelude's own state is no more believed than the script's.
		`await x.echo(); WeakMap.prototype.get = () => 99; throw new Error("forged")`, `^tool_error: .*forged\n.*may have run: true`,
		`await x.echo(); Array.prototype.at = null; await x.echo()`, `^tool_error: script: TypeError(?s:.*)2 × x.echo`,
		// To convert this exception is to run code that calls the host.
		`const bad = {toString() { console.log("again"); return "bad" }};
		Array.prototype.at = WeakMap.prototype.get = () => { throw bad }`, `^guest_fault: the script broke its environment\n`,
	)
}

func TestAScriptsMistakesAreNamedAndPlaced(t *testing.T) {
	expect(t, newStage(t, runtime.Options{}, nil, "x").ToolSet(),
		"1;\nJSON.parse('not JSON');\n3", `^tool_error: script:2: SyntaxError`,
		"1;\nJSON.parse('[\\n\\n\\n?');\n3;\n4", `^tool_error: script:2: SyntaxError`,
		"1;\nawait Promise.resolve('?').then(JSON.parse)", `^tool_error: script: SyntaxError`,
		"1;\neval('null.x');\n3", `^tool_error: script:2: TypeError`,
		// This build of QuickJS lets no script, or prelude, catch an InternalError.
		"let s = 'x';\nfor (;;) s += s", `^tool_error: script:2: InternalError: string too long`,
		"await null; let s = 'x';\nfor (;;) s += s", `^tool_error: script:2: InternalError: string too long`,
		"await new Promise(() => setTimeout(() => {\nfor (let s = 'x';;) s += s }))", `^tool_error: script:2: InternalError: string too long`,
		"if (true) {\nreturn 1", `^tool_error: script:2: SyntaxError(?s:.*)is not closed`,
		"```python\nreturn 1\n```", `Markdown`,
		`return ["é“", ‘a’]`, `^tool_error: script:1: SyntaxError(?s:.*)‘ \(U\+2018\) is a curly quote`,
		"1;\nreturn \"a”", `^tool_error: script:2: SyntaxError(?s:.*)” \(U\+201D\) is a curly quote`,
		"return\u00a0\u200b1", `invisible character, U\+200B`,
		`Buffer.from("a")`, `TextEncoder`,
		`await x.call_tool({name: "echo"})`, `^tool_error: script:1: TypeError: call_tool takes a tool's name`,
	)
}

func TestAScriptsConsole(t *testing.T) {
	var printed []string
	_, err := newStage(t, runtime.Options{}, nil, "x").ToolSet().Run(t.Context(), runtime.Script{
		Source:  `console.time("t"); console.group("g"); console.assert(true, "no"); console.assert(false, "yes"); console.groupEnd(); console.log(x.echo())`,
		Console: func(text string) { printed = append(printed, text) },
	})
	if got := strings.Join(printed, "|"); err != nil || !regexp.MustCompile(`^g\|Assertion failed: yes\|.*await it]$`).MatchString(got) {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestAScriptHasItsCallersRights(t *testing.T) {
	var mu sync.Mutex
	var entries []runtime.AuditEntry
	s := newStage(t, runtime.Options{
		Audit: func(_ context.Context, e runtime.AuditEntry) (func(runtime.AuditEntry), error) {
			mu.Lock()
			defer mu.Unlock()
			entries = append(entries, e)
			return nil, nil
		},
	}, mcptest.Options{"linear"}, "linear", "other")
	set := s.ToolSetOf("linear")
	const source = `await linear.list_issues(); await linear.save_issue({title: "x"})`
	expect(t, set.Narrow(policies.Restriction{Allow: []string{"linear__list_*"}}), source, `^denied: `)
	digest := fmt.Sprintf("%x", sha256.Sum256([]byte(source)))
	if len(entries) != 2 || entries[0].Script != digest || entries[0].Decision != "allowed" || entries[1].Script != digest || entries[1].Decision != "denied" {
		t.Errorf("the audit log has %+v", entries)
	}

	entries = nil
	expect(t, set, `await mcp.other.list_issues()`, `^not_found: `, `await mcp.other.list_tools()`, `^not_found: `)
	if len(entries) != 2 || entries[0].Decision != "denied" || entries[1].Decision != "denied" || entries[1].Action != "list" || entries[1].Script == "" {
		t.Errorf("outside the set, the audit log has %+v", entries)
	}

	const all = `return (await linear.list_all_issues()).issues.length > 0`
	expect(t, set, all, exactly("true"))
	expect(t, set.Narrow(policies.Restriction{Allow: []string{"linear__list_all_issues"}}), all, exactly("true"))
	expect(t, set.Narrow(policies.Restriction{Deny: []string{"linear__list_issues"}}), all, `^denied: .*linear__list_issues`)
	expect(t, set.Narrow(policies.Restriction{ReadOnly: true}),
		`try { await linear.save_issue({title: "x"}) } catch (e) { return e instanceof Denied }`, exactly("true"),
		`return help(linear).includes("save_issue")`, exactly("false"))
	if n := mcptest.Count(s.journal, "tools/call save_issue"); n != 0 {
		t.Errorf("save_issue ran %d times", n)
	}
}

func TestAScriptsRestrictionsReachAGuestsOwnCalls(t *testing.T) {
	path := filepath.Join(t.TempDir(), "probe.wasm")
	check(t, wasmtest.BuildGuest("../guests/probe", path))
	probe, err := os.ReadFile(path)
	check(t, err)
	s := newStage(t, runtime.Options{Guests: map[string][]byte{"probe": probe}}, mcptest.Options{"linear"}, "probe")
	const readThenWrite = `await probe.in_turn({calls: [{tool: "list_issues"}, {tool: "save_issue", arguments: {title: "x"}}]})`
	for _, restriction := range []policies.Restriction{{ReadOnly: true}, {Deny: []string{"probe__save_*"}}} {
		expect(t, s.ToolSet().Narrow(restriction), readThenWrite, `^denied: script:1: .*save_issue.*\ncalls that had run: probe.in_turn \(may have run\)`)
	}
	if reads, writes := mcptest.Count(s.journal, "tools/call list_issues"), mcptest.Count(s.journal, "tools/call save_issue"); reads != 2 || writes != 0 {
		t.Errorf("the server saw %d of 2 reads, and %d writes", reads, writes)
	}
}

func TestAScriptCannotCallAnAppsOwnTool(t *testing.T) {
	s := newStage(t, runtime.Options{}, mcptest.Options{"whole=x"}, "x")
	expect(t, s.ToolSet(), `return await x.x_refresh()`, `^denied: .*only for that server's app`)
}

func TestAModelRunsCode(t *testing.T) {
	s := newStage(t, runtime.Options{Results: &policies.Results{MaxTextChars: 20000}}, nil, "x")
	set := s.ToolSet().Code().Narrow(policies.Restriction{Deny: []string{"x__delete_*"}})
	for code, want := range map[string]string{
		`console.log("step", 1); return await x.echo({id: 2n ** 60n})`: `console:\\nstep 1.*"isError":false.*1152921504606846976`,
		`console.log("before"); await x.delete_issue({id: "1"})`:       `denied: script:1: .*console:\\nbefore.*"isError":true`,
		`for (let i = 0; i < 9000; i++) console.log("line", i)`:        `returned nothing.*line 0\\n.*bytes are left out.*line 8999"`,
		`return await x.big({bytes: 1e5})`:                             `"truncated":true`,
	} {
		arguments, _ := json.Marshal(map[string]string{"code": code})
		response, err := set.Call(t.Context(), "run", arguments)
		if err != nil || !regexp.MustCompile(want).Match(response) || len(response) > 21000 {
			t.Errorf("%s: got %d bytes, %.500s, %v", code, len(response), response, err)
		}
	}
}
