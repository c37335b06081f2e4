//go:build limits && linux

package limits

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"sync"
	"time"
)

// A gateway serves HTTP under the watchdog. Its methods are a client of 2026-07-28.
type gateway struct {
	*user
	process *process
	url     string
}

// await returns the first group of pattern in what a process has written, once that is there.
func (u *user) await(p *process, written *head, pattern string) string {
	for wanted := regexp.MustCompile(pattern); len(p.ended) == 0; time.Sleep(10 * time.Millisecond) {
		if match := wanted.FindStringSubmatch(written.String()); match != nil {
			return match[1]
		}
	}
	u.Fatalf("it ended without writing %#q:\n%s", pattern, p.wait().output)
	return ""
}

func (u *user) gateway(args ...string) gateway {
	p := u.start(append([]string{"serve", "--http", "127.0.0.1:0", "--json"}, args...)...)
	return gateway{u, p, u.await(p, &p.stdout, `"(http://[^"]+)"`)}
}

// stop ends the gateway, and puts what its client saw before its own output.
func (g gateway) stop(seen string) outcome {
	http.DefaultClient.CloseIdleConnections()
	g.check(g.process.Process.Signal(os.Interrupt))
	o := g.process.wait()
	o.output = seen + "\n" + o.output
	return o
}

// send returns a reply that is yet to be read. Headers alternate with their values.
func (g gateway) send(body string, headers ...string) (*http.Response, error) {
	req, err := http.NewRequestWithContext(g.Context(), http.MethodPost, g.url, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	headers = append(headers, "Authorization", "Bearer "+gatewayToken, "Content-Type", "application/json", "Accept", "application/json, text/event-stream")
	for i := 0; i < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
	}
	return http.DefaultClient.Do(req)
}

// post returns the status and the body of the reply, and its session.
func (g gateway) post(body string, headers ...string) (reply, session string) {
	resp, err := g.send(body, headers...)
	if err != nil {
		return err.Error(), ""
	}
	defer resp.Body.Close()
	text, _ := io.ReadAll(resp.Body) // one that is cut short does not match
	return fmt.Sprintf("%d %s", resp.StatusCode, text), resp.Header.Get("Mcp-Session-Id")
}

const (
	modernMeta = `"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{"elicitation":{}}}`
	toChanges  = `"notifications":{"toolsListChanged":true},`
)

// modern returns the body and the headers of a request.
func modern(method, members string) (body string, headers []string) {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":%q,"params":{%s%s}}`, method, members, modernMeta),
		[]string{"Mcp-Protocol-Version", "2026-07-28", "Mcp-Method", method}
}

func (g gateway) request(method, members string, more ...string) string {
	body, headers := modern(method, members)
	reply, _ := g.post(body, append(headers, more...)...)
	return reply
}

// subscribe opens n subscriptions, and says how many were taken, and then how one of the others ended.
func (g gateway) subscribe(n int) string {
	body, headers := modern("subscriptions/listen", toChanges)
	taken, refusal := 0, noneRefused
	for range n {
		resp, err := g.send(body, headers...)
		g.check(err)
		defer resp.Body.Close()
		if resp.StatusCode == http.StatusOK {
			taken++
		} else {
			text, _ := io.ReadAll(resp.Body) // one that is cut short does not match
			refusal = fmt.Sprintf("%d %s", resp.StatusCode, text)
		}
	}
	return fmt.Sprintf("%d taken, %s", taken, refusal)
}

func (g gateway) list() string { return g.request("tools/list", "") }

func (g gateway) call(tool, arguments string) string {
	return g.request("tools/call", fmt.Sprintf(`"name":%q,"arguments":%s,`, tool, arguments), "Mcp-Name", tool)
}

// save calls a tool whose result is too long, and returns the arguments that read it.
func (g gateway) save() string {
	reply := g.call("acme__tool", "{}")
	id := regexp.MustCompile(`read_result id=(\w+)`).FindStringSubmatch(reply)
	if id == nil {
		g.Fatalf("nothing was saved: %.600s", reply)
	}
	return fmt.Sprintf(`{"id":%q}`, id[1])
}

// through is a trial of a client's talk with a gateway, behind which is the server that n gives.
func through(handler func(n int) http.Handler, config string, talk func(g gateway, n int) string) func(*user, int) outcome {
	return func(u *user, n int) outcome {
		u.serve(handler(n), config)
		g := u.gateway()
		return g.stop(talk(g, n))
	}
}

func always(handler http.Handler) func(int) http.Handler {
	return func(int) http.Handler { return handler }
}

func sleep(milliseconds int) { time.Sleep(time.Duration(milliseconds) * time.Millisecond) }

// tasking is a server that makes a task of each call. The task has ended when it is first polled.
func tasking(w http.ResponseWriter, r *http.Request) {
	var params struct{ TaskID string }
	peek(r, &params)
	result := `{"task":{"taskId":"a","status":"working"}}`
	if params.TaskID != "" {
		result = `{"taskId":"a","status":"completed","content":[{"type":"text","text":"done"}]}` // for tasks/get and tasks/result
	}
	server{result: func() io.Reader { return strings.NewReader(result) }}.ServeHTTP(w, r)
}

// beginTasks makes n calls as a client that takes tasks. It counts the tasks and the plain results, and then asks after the first task.
func beginTasks(g gateway, n int, arguments string) string {
	request := func(method, members, name string) string {
		body, headers := modern(method, fmt.Sprintf("%s:%q,", members, name))
		body = strings.Replace(body, `"elicitation":{}`, `"extensions":{"io.modelcontextprotocol/tasks":{}}`, 1)
		reply, _ := g.post(body, append(headers, "Mcp-Name", name)...)
		return reply
	}
	atOnce := min(1+n/128, 16) // a plain call waits for a poll
	replies := make([]string, n)
	var all sync.WaitGroup
	for first := range atOnce {
		all.Go(func() {
			for i := first; i < n; i += atOnce {
				replies[i] = request("tools/call", `"arguments":`+arguments+`,"name"`, "acme__tool")
			}
		})
	}
	all.Wait()
	seen := strings.Join(replies, "\n")
	ids := regexp.MustCompile(`"taskId":"(\w{2,})"`).FindAllStringSubmatch(seen, -1)
	if ids == nil {
		return replies[0]
	}
	state := request("tasks/get", `"taskId"`, ids[0][1])
	for ; strings.Contains(state, `"working"`); state = request("tasks/get", `"taskId"`, ids[0][1]) {
		sleep(20)
	}
	return fmt.Sprintf("%d tasks, %d plain, %s", len(ids), strings.Count(seen, `"text":"done"`), state)
}

const noneRefused = "none refused"

// A crowd is calls that a server holds until each has either reached it or failed.
type crowd struct {
	arrived chan struct{}
	release chan struct{}
}

func newCrowd(n int) crowd { return crowd{make(chan struct{}, 2*n), make(chan struct{})} }

func (c crowd) server() server {
	return server{result: func() io.Reader {
		c.arrived <- struct{}{}
		<-c.release
		return textResult(1)()
	}}
}

// run makes n calls at once, and says how many were held, and then how one of the others ended.
func (c crowd) run(n int, call func(i int) string) string {
	replies := make(chan string, n)
	var all sync.WaitGroup
	for i := range n {
		all.Go(func() { replies <- call(i) })
	}
	held, refusal := 0, noneRefused
	for range n {
		select {
		case <-c.arrived:
			held++
		case refusal = <-replies:
		}
	}
	close(c.release)
	all.Wait()
	return fmt.Sprintf("%d held, %s", held, refusal)
}

// questioning is a server whose tool asks a question so many times, and then returns the last answer.
func questioning(times int, params string) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var call struct {
			InputResponses struct{ Q struct{ Action string } }
			RequestState   int `json:",string"`
		}
		peek(r, &call)
		server{result: func() io.Reader {
			if call.RequestState == times {
				return strings.NewReader(`{"content":[{"type":"text","text":"the answer is ` + call.InputResponses.Q.Action + `"}]}`)
			}
			return strings.NewReader(fmt.Sprintf(`{"resultType":"input_required","requestState":"%d",`+
				`"inputRequests":{"q":{"method":"elicitation/create","params":%s}}}`, call.RequestState+1, params))
		}}.ServeHTTP(w, r)
	})
}

// peek reads the params of a request, and leaves its body to be read again.
func peek[T any](r *http.Request, params *T) {
	body, _ := io.ReadAll(r.Body) // one that is cut short has none
	_ = json.Unmarshal(body, &struct{ Params *T }{params})
	r.Body = io.NopCloser(strings.NewReader(string(body)))
}

// pictures is a server whose result has images of a size.
func pictures(count, size int) http.Handler {
	image := `{"type":"image","mimeType":"image/png","data":"` + base64.StdEncoding.EncodeToString(make([]byte, size)) + `"},`
	return returning(`{"content":[`, image, `{"type":"text","text":"last"}]}`)(count)
}

func countImages(g gateway, _ int) string {
	reply := g.call("acme__tool", "{}")
	return fmt.Sprintf("%d pass, described: %t", strings.Count(reply, `{"type":"image"`), strings.Contains(reply, "omittedBytes"))
}

// keepsFirst saves n results, and then reads the first.
func keepsFirst(g gateway, n int) string {
	first := g.save()
	sleep(20) // so that its file is the oldest by any clock
	for range n - 1 {
		g.save()
	}
	kept, err := os.ReadDir(g.path("home/gateway/results/_user"))
	g.check(err)
	return fmt.Sprintf("%d kept, %s", len(kept), g.call("read_result", first))
}

func (g gateway) open() (session string) {
	_, session = g.post(helloStart + helloEnd)
	return session
}

func (g gateway) ping(session string) string {
	reply, _ := g.post(`{"jsonrpc":"2.0","id":1,"method":"ping"}`, "Mcp-Session-Id", session)
	return reply
}

// chained is a trial of a listing through n gateways, each with a home of its own.
func chained(u *user, n int) outcome {
	listener := httptest.NewServer(server{})
	defer listener.Close()
	entry := fmt.Sprintf("url = '%s'\nallow_insecure_http = true\nprotocol = '2025-11-25'", listener.URL)
	const tables = "[gateway]\nlist_timeout = '1m'\n[servers.a]\n"
	for i := range n - 1 {
		home := fmt.Sprint("home", i)
		u.check(build.MakeHome(u.path(home)))
		u.write(home+"/config.toml", tables+entry)
		entry = fmt.Sprintf("command = '%s'\nargs = ['serve']\nenv = { MCPRT_HOME = '%s' }", build.Binary(), u.path(home))
	}
	u.configure("%s", tables+entry)
	g := u.gateway()
	listing := g.list()
	return g.stop(fmt.Sprintf("listed: %t, %s", strings.Contains(listing, `__tool"`), listing))
}

// coding is a trial of one call to a gateway with --code.
func coding(handler func(n int) http.Handler, talk func(g gateway, n int) string) func(*user, int) outcome {
	return func(u *user, n int) outcome {
		u.withEngine("").serve(handler(n), "")
		g := u.gateway("--code")
		return g.stop(talk(g, n))
	}
}

// wordyTools is a server with n tools, whose signatures have about 360 bytes each.
func wordyTools(n int) http.Handler {
	return server{tools: numbered(`{"name":"t%d","description":"find `+letters(295)+`","inputSchema":{"type":"object"}}`, n, ",")}
}

const (
	shortResults = "[results]\nmax_text_chars = 1000\n[gateway]\n"
	// waitingCall is the memory that a call may hold, while it waits for a connection too.
	waitingCall = 3 * miB / 2
	expired     = `not_found.*may have expired`
)

var longResult = always(server{result: textResult(4000)})

var servingLimits = []limit{
	{name: "max_requests", under: 64, over: 2000, works: `^(16|64) held, none refused`, refusal: `^64 held, 429.*max_requests of 64`, try: func(u *user, n int) outcome {
		c := newCrowd(n)
		u.serve(c.server(), "[gateway]\nmax_requests = 64")
		g := u.gateway()
		return g.stop(c.run(n, func(int) string { return g.call("acme__tool", "{}") }))
	}},
	{name: "max_connections", under: 8, over: 800, repeats: true, each: waitingCall, works: `^[28] held, none refused`, refusal: `^8 held, .*all 8 connections`, try: func(u *user, n int) outcome {
		c := newCrowd(n)
		listener := httptest.NewServer(c.server())
		defer listener.Close()
		u.configure("[gateway]\nmax_connections = 8\nlist_timeout = '1m'\n%s", entries(listener.URL, n))
		g := u.gateway()
		g.list()
		return g.stop(c.run(n, func(i int) string { return g.call(fmt.Sprintf("s%d__tool", i), "{}") }))
	}},
	{name: "max_sessions", under: 1024, past: 1025, over: 10_240, repeats: true, works: `^200`, refusal: `^404`, try: through(always(server{}), "", func(g gateway, n int) string {
		first := g.open()
		for range n - 1 {
			g.open()
		}
		return g.ping(first)
	})},
	{name: "subscriptions", under: 1024, past: 1025, over: 10_240, repeats: true, works: `^(256|1024) taken, none refused`, refusal: `^1024 taken, 429.*max_sessions of 1024`,
		try: through(always(server{}), "", gateway.subscribe)},
	{name: "session_timeout", under: 2000, past: 6000, over: 30_000, beside: true, works: `^200`, refusal: `^404`,
		try: through(always(server{}), "[gateway]\nsession_timeout = '3s'", func(g gateway, n int) string {
			session := g.open()
			sleep(n)
			return g.ping(session)
		})},
	{name: "list_timeout", under: 2000, works: `acme__tool`, refusal: `"tools":\[\{"name":"read_result".*acme`,
		try: through(slowAt("tools/list"), "[gateway]\nlist_timeout = '3s'", func(g gateway, _ int) string { return g.list() })},
	// Twice the time shows that the comments go on.
	{name: "an answer without a stream", under: 25_000, over: 65_000, beside: true, works: `^200 \{.*done`, refusal: `^200 :\n\n:\n\nevent: message.*done`,
		try: through(slowAt("tools/call"), "", func(g gateway, _ int) string { return g.call("acme__tool", "{}") })},
	{name: "stop_timeout", under: 2000, works: `^200.*"aaa"`, refusal: `^200.*outcome_unknown.*outlast stop_timeout`, try: func(u *user, n int) outcome {
		reached, reply := make(chan struct{}), make(chan string, 1)
		u.serve(u.lingering(n, reached), "[gateway]\nstop_timeout = '3s'")
		g := u.gateway()
		go func() { reply <- g.call("acme__tool", "{}") }()
		select {
		case <-reached:
		case early := <-reply:
			u.Fatal(early)
		}
		o := g.stop("")
		o.output = <-reply + o.output
		return o
	}},

	{name: "max_saved_size", under: 16, past: 17, over: 400, repeats: true, works: `^(4|16) kept.*aaa`, refusal: `^16 kept.*` + expired,
		try: through(longResult, shortResults+"max_saved_size = '64KiB'", keepsFirst)},
	{name: "saved results", under: 1000, over: 10_000, repeats: true, beside: true, works: `^(250|1000) kept.*aaa`, refusal: `^1000 kept.*` + expired, try: through(longResult, shortResults, keepsFirst)},
	{name: "saved_ttl", under: 2000, past: 4000, over: 30_000, beside: true, works: `aaa`, refusal: expired, try: through(longResult, shortResults+"saved_ttl = '3s'", func(g gateway, n int) string {
		id := g.save()
		sleep(n)
		return g.call("read_result", id)
	})},
	{name: "max_images", under: 8, works: `^[28] pass, described: false`, refusal: `^8 pass, described: true`,
		try: through(func(n int) http.Handler { return pictures(n, kiB) }, "", countImages)},
	{name: "max_image_size", under: 5 * miB, over: 23 * miB, read: 64 * miB, works: `^1 pass, described: false`, refusal: `^0 pass, described: true`,
		try: through(func(n int) http.Handler { return pictures(1, n) }, "", countImages)},

	{name: "parked calls", under: 64, over: 640, works: `^(16|64) parked.*requestState`, refusal: `^64 parked.*the answer is cancel`, try: func(u *user, n int) outcome {
		u.serve(questioning(1, `{"message":"why?"}`), "[gateway]\nstop_timeout = '100ms'")
		u.write("home/skills/acme.wasm", string(requesting("call_tool", `{"tool":"tool"}`, 0).Bytes()))
		g, parked, last := u.gateway(), 0, ""
		for range n {
			last = g.call("acme__op", "{}")
			parked += strings.Count(last, `"input_required"`)
		}
		return g.stop(fmt.Sprintf("%d parked, %s", parked, last))
	}},
	{name: "a client's tasks", under: 256, past: 257, repeats: true, works: `^(64|256) tasks, 0 plain.*completed.*done`, refusal: `^256 tasks, (1|25344) plain.*completed.*done`,
		try: through(always(http.HandlerFunc(tasking)), "", func(g gateway, n int) string { return beginTasks(g, n, "{}") })},
	{name: "arguments of tasks that have ended", under: 256, over: 256, works: `^kept: false, (64|256) tasks`, refusal: `^kept: false, 256 tasks`,
		try: through(always(http.HandlerFunc(tasking)), "", func(g gateway, n int) string {
			seen := beginTasks(g, n, `{"a":"`+letters(miB)+`"}`)
			return fmt.Sprintf("kept: %t, %s", peakOf(g.process.Process.Pid) > 256*miB, seen)
		})},
	{name: "gateways in a chain", under: 8, past: 9, over: 80, works: `^listed: true`, refusal: `^listed: false, 200`, try: chained},

	{name: "console of run", under: 8*kiB - 1, over: 16 * miB, read: 32 * miB, works: `^whole: true, [28] KiB`, refusal: `^whole: false, 8 KiB.*bytes are left out`,
		try: coding(always(server{}), func(g gateway, n int) string {
			reply := g.call("run", fmt.Sprintf(`{"code":"console.log('~'.repeat(%d))"}`, n))
			kept := strings.Count(reply, "~")
			return fmt.Sprintf("whole: %t, %d KiB, %s", kept == n, (kept+1)/kiB, reply)
		})},
	{name: "signatures of search", under: 40, over: 4000, works: `^(10|40) shown`, refusal: `^4\d shown.*more: narrow the search`,
		try: coding(wordyTools, func(g gateway, _ int) string {
			reply := g.call("search", `{"query":"find","limit":50}`)
			return fmt.Sprintf("%d shown, %s", strings.Count(reply, "Promise"), reply)
		})},
	{name: "time of a gateway's search", under: 4000, past: 7000, beside: true, works: `acme\.tool`, refusal: `Not searched: acme: .*within 5s`,
		try: coding(slowAt("tools/list"), func(g gateway, _ int) string { return g.call("search", `{"query":"tool"}`) })},
	{name: "limit of search", under: 50, works: `acme\.tool`, refusal: `invalid_arguments.*limit.*50`,
		try: coding(always(server{}), func(g gateway, n int) string { return g.call("search", fmt.Sprintf(`{"query":"tool","limit":%d}`, n)) })},
}
