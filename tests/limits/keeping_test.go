//go:build limits && linux

package limits

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"github.com/mcprt/mcprt/internal/testbed/wasmtest"
)

// loggingIn is a trial of a login whose browser comes back after n milliseconds.
func loggingIn(u *user, n int) outcome {
	u.serve(withIssuer(0, 0), "client_id = 'mine'")
	p := u.start("login", "acme", "--no-browser", "--timeout", "3s")
	page, err := url.Parse(u.await(p, &p.stderr, `(http://\S+/authorize\S+)\s`))
	u.check(err)
	select {
	case o := <-p.ended:
		return o
	case <-time.After(time.Duration(n) * time.Millisecond):
	}
	resp, err := http.Get(page.Query().Get("redirect_uri") + "?code=a-code&state=" + url.QueryEscape(page.Query().Get("state")))
	u.check(err)
	u.check(resp.Body.Close())
	return p.wait()
}

// auditing is a trial of n calls, with an audit log of three files of 16 KiB.
func auditing(u *user, n int) outcome {
	u.serve(server{}, "[audit]\nmax_size = '16KiB'\nmax_files = 3\n[integrations.acme]\nmax_calls = 1_000_000")
	u.write("home/skills/acme.wasm", string(requesting("call_tool", `{"tool":"tool"}`, n-1).Bytes()))
	o := u.run("call", "acme", "op")
	names, err := filepath.Glob(u.path("home/audit.jsonl*"))
	u.check(err)
	files, entries, largest := 0, 0, 0
	for _, name := range names {
		log, err := os.ReadFile(name)
		if u.check(err); len(log) > 0 {
			files, entries, largest = files+1, entries+strings.Count(string(log), `"tool":"tool"`), max(largest, len(log))
		}
	}
	o.output = fmt.Sprintf("%d files of up to %d KiB, all kept: %t, %s", files, largest/kiB, entries == n, o.output)
	return o
}

// relisting is a trial of two listings, n milliseconds apart, of a server whose tool is renamed between them.
func relisting(u *user, n int) outcome {
	var version atomic.Int64
	u.serve(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		server{tools: fmt.Sprintf(`{"name":"version%d"}`, version.Load())}.ServeHTTP(w, r)
	}), "catalog_ttl = '3s'")
	g := u.gateway()
	g.list()
	version.Add(1)
	sleep(n)
	return g.stop(g.list())
}

// An overlap knows the most that were in it at once.
type overlap struct{ now, most atomic.Int64 }

func (o *overlap) stay() {
	defer o.now.Add(-1)
	for mine, seen := o.now.Add(1), o.most.Load(); mine > seen && !o.most.CompareAndSwap(seen, mine); {
		seen = o.most.Load()
	}
	sleep(300)
}

// doctoring is a trial of the doctor's visit to n servers. It says how many were listed at once.
func doctoring(u *user, n int) outcome {
	var listings overlap
	listener := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var hello struct{ ProtocolVersion string }
		if peek(r, &hello); hello.ProtocolVersion != "" {
			listings.stay()
		}
		server{}.ServeHTTP(w, r)
	}))
	defer listener.Close()
	u.configure("%s", entries(listener.URL, n))
	o := u.run("doctor")
	o.output = fmt.Sprintf("%d at once, all listed: %t, %s", listings.most.Load(), strings.Count(o.output, "1 tool, listed") == n, o.output)
	return o
}

// ageing is a trial of a catalogue that was last stored n days ago, when another is.
func ageing(u *user, n int) outcome {
	u.serve(server{}, "")
	u.run("tools", "acme")
	stored, err := filepath.Glob(u.path("home/cache/servers/*"))
	u.check(err)
	then := time.Now().Add(time.Hour - time.Duration(n)*24*time.Hour)
	for _, name := range stored {
		u.check(os.Chtimes(name, then, then))
	}
	u.serve(server{}, "")
	o := u.run("tools", "acme")
	kept, err := filepath.Glob(u.path("home/cache/servers/*.tools.json"))
	u.check(err)
	o.output = fmt.Sprintf("%d kept, %s", len(kept), o.output)
	return o
}

// overlapping is a trial of a script that makes n calls together. It says how many reached the server at once.
func overlapping(u *user, n int) outcome {
	var calls overlap
	u.withEngine("").serve(server{result: func() io.Reader {
		calls.stay()
		return textResult(1)()
	}}, "")
	o := u.run("run", "-e", fmt.Sprintf(`await Promise.all(Array.from({length: %d}, () => acme.tool())); return "done"`, n))
	o.output = fmt.Sprintf("%d at once, %s", calls.most.Load(), o.output)
	return o
}

// recursing is a guest whose operation goes n calls deep.
func recursing(n int) wasmtest.Module {
	const callDown = "\x10\x03"
	m := operating("log", "", wasmtest.I32(int32(n))+callDown)
	m.Funcs = append(m.Funcs, wasmtest.Func{Type: wasmtest.FromI32, Code: localGet + "\x04\x40" + localGet + wasmtest.I32(1) + "\x6B" + callDown + "\x0B"})
	return m
}

// stacking is a guest whose operation goes n calls deep, each of which keeps 4,000 bytes of numbers on the stack.
func stacking(n int) wasmtest.Module {
	const numbers, load, add, store = 500, "\x29\x00\x00", "\x7C", "\x37\x00\x00"
	m := recursing(n)
	down := &m.Funcs[len(m.Funcs)-1]
	loads := wasmtest.I32(kiB)
	for i := range numbers {
		loads += wasmtest.I32(int32(8*i)) + load
	}
	down.Code = loads + down.Code + strings.Repeat(add, numbers-1) + store
	return m
}

// remembering is an Extism guest that sets a variable of n bytes, and returns nothing.
func remembering(n int) wasmtest.Module {
	const kernel, alloc, set = "extism:host/env", "\x10\x00", "\x10\x01"
	return wasmtest.Module{
		Imports: []wasmtest.Import{{Module: kernel, Name: "alloc", Type: wasmtest.I64ToI64}, {Module: kernel, Name: "var_set", Type: wasmtest.FromI64Pair}},
		Funcs:   []wasmtest.Func{{Export: "op", Type: wasmtest.ToI32, Code: wasmtest.I64(1) + alloc + wasmtest.I64(int32(n)) + alloc + set + wasmtest.I32(0)}},
		Pages:   1,
	}
}

// tildes is a trial of a guest that sends n tildes to a host function, inside a text. It
// says how many reach stderr, of which an outcome has too little.
func tildes(function, start, end string) func(*user, int) outcome {
	return func(u *user, n int) outcome {
		data := start + strings.Repeat("~", n) + end
		u.serve(server{}, "")
		u.write("home/skills/acme.wasm", string(operating(function, data, span(len(manifest), len(data))+callHost).Bytes()))
		p := u.command(build.Binary(), "call", "acme", "op", "--verbose")
		var stderr strings.Builder
		p.Stderr = &stderr
		o := u.launch(p).wait()
		kept := strings.Count(stderr.String(), "~")
		o.exit, o.output = 0, fmt.Sprintf("status %d, whole: %t, %d KiB\n%s%s", o.exit, kept == n, (kept+kiB/2)/kiB, o.output, stderr.String())
		return o
	}
}

var keepingLimits = []limit{
	{name: "the daemon's idle timeout", under: 2000, past: 6000, over: 30_000, beside: true, works: `"running": ?true`, refusal: `"running": ?false`, try: func(u *user, n int) outcome {
		if o := u.run("daemon", "start", "--idle-timeout", "3s"); o.exit != 0 {
			return o
		}
		defer u.run("daemon", "stop")
		sleep(n)
		return u.run("daemon", "status", "--json")
	}},
	{name: "login timeout", under: 2000, works: `Logged in`, exit: 4, refusal: `3s.*hint: `, try: loggingIn},
	// An entry has about 360 bytes, so three files of 16 KiB hold 138.
	{name: "audit log", under: 130, over: 4000, repeats: true, works: `all kept: true`, refusal: `^3 files of up to 1[56] KiB, all kept: false`, try: auditing},
	{name: "catalog_ttl", under: 2000, past: 4000, over: 30_000, beside: true, works: `version0`, refusal: `version1`, try: relisting},
	{name: "max_concurrent_calls", under: 16, over: 400, works: `^(4|16) at once, done`, refusal: `^16 at once, done`, try: overlapping},
	{name: "the doctor's servers", under: 16, over: 160, repeats: true, works: `^(4|16) at once, all listed: true`, refusal: `^16 at once, all listed: true`, try: doctoring},
	{name: "a catalogue's days on disk", under: 30, past: 31, works: `^2 kept`, refusal: `^1 kept`, try: ageing},

	{name: "a guest's stack", under: 50_000, over: 2e9, works: answered, exit: 6, refusal: `stack overflowed its limit of 8MiB.*hint: `, try: running(recursing, "")},
	// The first is 3.9 MiB and the second 8.0, before what the compiler adds to each frame.
	{name: "a guest's stack in bytes", under: 1020, past: 2100, works: answered, exit: 6, refusal: `stack overflowed its limit of 8MiB.*hint: `, try: running(stacking, "")},
	{name: "Extism's variables", under: miB - kiB, read: 128 * miB, works: `^\s*$`, exit: 6, refusal: `variables are over their limit of 1MiB.*hint: `, try: running(remembering, "")},
	{name: "a guest's log", under: miB - kiB, over: 30 * miB, read: 128 * miB, works: `^status 0, whole: true`, refusal: `^status 0, whole: false, 1024 KiB`, try: tildes("log", "", "")},
	{name: "a guest's error", under: miB - kiB, over: 30 * miB, read: 128 * miB, works: `^status 1, whole: true`, refusal: `^status 1, whole: false, 1024 KiB`,
		try: tildes("output_error", `{"message":"`, `"}`)},
}
