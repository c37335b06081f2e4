//go:build limits && linux

package limits

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/mcprt/mcprt/internal/testbed/mcptest"
	"github.com/mcprt/mcprt/tests/internal/harness"
)

// calling is a trial of one call to the server that n gives.
func calling(handler func(n int) http.Handler, config string, args ...string) func(*user, int) outcome {
	return func(u *user, n int) outcome {
		u.serve(handler(n), config)
		return u.run(append([]string{"call", "acme", "tool"}, args...)...)
	}
}

// slowAt takes n milliseconds over a method.
func slowAt(method string) func(int) http.Handler {
	return func(n int) http.Handler { return server{slow: method, delay: time.Duration(n) * time.Millisecond} }
}

// returning is a server whose result has n units in it.
func returning(before, unit, after string) func(int) http.Handler {
	return func(n int) http.Handler {
		return server{result: func() io.Reader { return stream(before, unit, n, after) }}
	}
}

func deepResult(n int) http.Handler {
	return server{result: func() io.Reader {
		return strings.NewReader(`{"content":[],"structuredContent":` + nested(`{"a":`, "1", "}", n) + "}")
	}}
}

// paging is a server that lists n tools of a MiB, one on each page.
func paging(n int) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var page struct {
			Cursor int `json:",string"`
		}
		peek(r, &page)
		s := server{tools: fmt.Sprintf(`{"name":"t%d","title":"%s"}`, page.Cursor+1, letters(miB))}
		if page.Cursor+1 < n {
			s.cursor = strconv.Itoa(page.Cursor + 1)
		}
		s.ServeHTTP(w, r)
	})
}

// delaying takes n milliseconds over the requests that slow picks.
func (u *user) delaying(n int, slow func(*http.Request) bool, handler http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if slow(r) {
			u.sleep(n)
		}
		handler.ServeHTTP(w, r)
	})
}

// discovering is a trial of a server of both eras that takes n milliseconds over server/discover.
func discovering(u *user, n int) outcome {
	var fellBack atomic.Bool
	u.serveUnpinned(u.delaying(n, func(r *http.Request) bool {
		var hello struct{ ProtocolVersion string }
		if peek(r, &hello); hello.ProtocolVersion != "" {
			fellBack.Store(true)
		}
		return r.Header.Get("Mcp-Method") == "server/discover"
	}, mcptest.Handler(nil)))
	o := u.run("tools", "acme")
	o.output = fmt.Sprintf("fell back: %t, %s", fellBack.Load(), o.output)
	return o
}

// renewing is a trial of a call whose token is due but still works, and whose issuer takes n milliseconds over the next.
func renewing(u *user, n int) outcome {
	var issued atomic.Int64
	var used atomic.Pointer[http.Header]
	u.serve(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/token" {
			used.Store(&r.Header)
			withIssuer(0, 0).ServeHTTP(w, r)
			return
		}
		number := issued.Add(1)
		if number > 1 {
			u.sleep(n)
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"access_token":"token-number-%d","token_type":"Bearer","expires_in":16}`, number)
	}), asClient)
	g := u.gateway()
	g.call("acme__tool", "{}")
	sleep(8500) // half of its life
	reply := g.call("acme__tool", "{}")
	return g.stop(used.Load().Get("Authorization") + ", " + reply)
}

// checking is a trial of a schema that the arguments do not fit. It succeeds if they were checked.
func checking(rest func(n int) string) func(*user, int) outcome {
	return func(u *user, n int) outcome {
		u.serve(server{tools: `{"name":"tool","inputSchema":{"type":"object","required":["needed"],` + rest(n) + "}}"}, "")
		o := u.run("call", "acme", "tool", "--verbose")
		if o.exit == 2 {
			o.exit = 0
		}
		return o
	}
}

// tokenCommand is a trial of a shell's command, with n in it.
func tokenCommand(format string) func(*user, int) outcome {
	return func(u *user, n int) outcome {
		u.serve(server{}, fmt.Sprintf(`token_command = ["sh", "-c", "`+format+`"]`, n))
		return u.run("call", "acme", "tool")
	}
}

const (
	largeMessage = `max_message_size.*hint: |32MiB.*hint: .*max_message_size`
	asClient     = "client_credentials = true\nclient_id = 'mine'\nclient_secret = 'a-client-secret'"
)

var serverLimits = []limit{
	{name: "max_message_size", under: 32*miB - kiB, works: `^aaa`, exit: 6, refusal: largeMessage,
		try: calling(func(n int) http.Handler { return server{result: textResult(n)} }, "")},
	{name: "max_message_size in events", under: 32*miB - kiB, works: `^aaa`, exit: 6, refusal: largeMessage,
		try: calling(func(n int) http.Handler { return server{result: textResult(n), events: true} }, "")},
	{name: "max_message_size on stdio", under: 32*miB - kiB, works: `^aaa`, exit: 6, refusal: largeMessage, try: func(u *user, n int) outcome {
		self, err := os.Executable()
		u.check(err)
		u.configure("[servers.acme]\ncommand = '%s'\nargs = ['%s', '%d']\nprotocol = '2025-11-25'", self, stdioServer, n)
		return u.run("call", "acme", "tool")
	}},
	{name: "max_message_size in small values", under: 16*miB - kiB, works: `^\{"a":\[1,1`, exit: 6, refusal: largeMessage,
		try: calling(returning(`{"content":[],"structuredContent":{"a":[`, "1,", "1]}}"), "")},
	{name: "max_tools", under: 10_000, read: 32 * miB, works: `t100\b`, exit: 6, refusal: `max_tools`, try: func(u *user, n int) outcome {
		u.serve(server{tools: numbered(`{"name":"t%d"}`, n, ",")}, "")
		return u.run("tools", "acme")
	}},
	{name: "max_tools as Python stubs", under: 10_000, over: 100_000, read: 32 * miB, works: `async def t0100\(`, exit: 6, refusal: `max_tools`, try: func(u *user, n int) outcome {
		properties := numbered(`"p%d":{"type":"number"}`, 10, ",")
		u.serve(server{tools: numbered(`{"name":"t%04d","inputSchema":{"type":"object","properties":{`+properties+`}}}`, n, ",")}, "")
		return u.run("types", "--python", "acme")
	}},
	{name: "max_tools that are unusable", under: 10_000, over: 500_000, read: 32 * miB, works: `ignoring a tool`, exit: 6, refusal: `max_tools of 10000`, try: func(u *user, n int) outcome {
		u.serve(unusableTools("t", n), "")
		return u.run("tools", "acme", "--json")
	}},
	{name: "max_message_size of a list in pages", under: 31, past: 33, works: `t7\b`, exit: 6, refusal: `list of tools is over the max_message_size.*hint: `, try: func(u *user, n int) outcome {
		u.serve(paging(n), "")
		return u.run("tools", "acme")
	}},
	{name: "message depth", under: 990, over: 4e6, read: 32 * miB, works: `^\{"a"`, exit: 6, refusal: `1000.*hint: `, try: calling(deepResult, "")},
	{name: "rounds", under: 10, works: `done`, exit: 7, refusal: `keeps putting the request off.*hint: `, try: calling(func(n int) http.Handler {
		var round atomic.Int64
		return server{result: func() io.Reader {
			if round.Add(1) < int64(n) {
				return strings.NewReader(`{"resultType":"input_required","requestState":"more"}`)
			}
			return strings.NewReader(`{"content":[{"type":"text","text":"done"}]}`)
		}}
	}, "")},

	{name: "the download of a confined server's package", under: 290, beside: true, works: `aaa`, exit: 4, refusal: `still being downloaded.*hint: `, try: func(u *user, n int) outcome {
		if why := harness.CannotConfine(); why != "" {
			u.Skip(why)
		}
		self, err := os.Executable()
		u.check(err)
		npx := u.path(u.write("bin/npx", fmt.Sprintf("#!/bin/sh\ncase \"$*\" in *--call=*) exec sleep %d;; esac\nexec '%s' %s 3\n", n, self, stdioServer)))
		u.check(os.Chmod(npx, 0o700))
		u.configure("[servers.acme]\ncommand = '%s'\nargs = ['acme']\nprotocol = '2025-11-25'\nconfine = { read = ['%s'] }", npx, self)
		return u.run("call", "acme", "tool")
	}},
	{name: "connect_timeout", under: 2000, works: `done`, exit: 4, refusal: `3s.*connect_timeout`, try: calling(slowAt("initialize"), "connect_timeout = '3s'")},
	{name: "discovery_timeout", under: 2000, works: `done`, exit: 4, refusal: `3s.*discovery_timeout`, try: calling(slowAt("tools/list"), "discovery_timeout = '3s'")},
	{name: "tool_timeout", under: 2000, works: `done`, exit: 7, refusal: `3s.*tool_timeout`, try: calling(slowAt("tools/call"), "tool_timeout = '3s'")},
	{name: "the wait for server/discover", under: 1200, past: 3000, beside: true, works: `^fell back: false`, refusal: `^fell back: true`, try: discovering},
	{name: "the wait for an SSE endpoint", under: 1200, past: 3000, beside: true, works: `\becho\b`, exit: 4, refusal: `refused the request.*hint: `, try: func(u *user, n int) outcome {
		u.serveUnpinned(u.delaying(n, func(r *http.Request) bool { return r.Method == http.MethodGet }, mcptest.Handler([]string{"sse"})))
		return u.run("tools", "acme")
	}},
	{name: "a child's time to exit", under: 200, past: 1000, works: `^finished: true.*aaa`, refusal: `^finished: false.*aaa`, try: func(u *user, n int) outcome {
		self, err := os.Executable()
		u.check(err)
		u.configure("[servers.acme]\ncommand = 'sh'\nargs = ['-c', '\"$0\" %s 3; sleep %g; : >finished', '%s']\ncwd = '${workdir}'\nprotocol = '2025-11-25'", stdioServer, float64(n)/1000, self)
		o := u.run("call", "acme", "tool")
		_, err = os.Stat(u.path("finished"))
		o.output = fmt.Sprintf("finished: %t, %s", err == nil, o.output)
		return o
	}},
	{name: "search time", under: 12_000, beside: true, works: `acme\.tool`, refusal: `acme: its server is slow.*within 15s.*hint: `, try: func(u *user, n int) outcome {
		u.serve(slowAt("tools/list")(n), "")
		return u.run("search", "tool")
	}},

	{name: "schema size", under: miB - kiB, over: 30 * miB, read: 128 * miB, works: `missing properties`, refusal: `too large.*done`,
		try: checking(func(n int) string { return `"description":"` + letters(n) + `"` })},
	{name: "schema depth", under: 98, over: 990, works: `missing properties`, refusal: `too deep.*done`,
		try: checking(func(n int) string { return `"items":` + nested(`{"items":`, "{}", "}", n) })},
	{name: "schema references", under: 10, works: `missing properties`, refusal: `too long.*done`, try: checking(func(n int) string {
		levels := ""
		for i := range n { // each doubles the work
			levels += fmt.Sprintf(`"%d":{"allOf":[{"$ref":"#/$defs/%d"},{"$ref":"#/$defs/%[2]d"}]},`, i, i+1)
		}
		return fmt.Sprintf(`"$ref":"#/$defs/0","$defs":{%s"%d":{}}`, levels, n)
	})},

	{name: "token_command output", under: 64 * kiB, over: 100 * giB, works: `done`, exit: 3, refusal: `64KiB.*hint: `, try: tokenCommand("head -c %d /dev/zero | tr -c a a")},
	{name: "token_command time", under: 25, beside: true, works: `done`, exit: 4, refusal: `30s.*hint: `, try: tokenCommand("sleep %d; echo a-long-token")},
	{name: "issuer's answer", under: miB - kiB, over: 100 * giB, works: `done`, exit: 4, refusal: `1MiB.*hint: `,
		try: calling(func(n int) http.Handler { return withIssuer(n, 0) }, asClient)},
	{name: "issuer's time", under: 25_000, past: 35_000, beside: true, works: `done`, exit: 4, refusal: `did not answer in time.*hint: `, try: func(u *user, n int) outcome {
		u.serve(u.delaying(n, func(r *http.Request) bool { return r.URL.Path == "/token" }, withIssuer(0, 0)), asClient+"\nconnect_timeout = '2m'")
		return u.run("call", "acme", "tool")
	}},
	{name: "an early refresh", under: 2000, over: 25_000, beside: true, works: `^Bearer token-number-2, 200.*done`, refusal: `^Bearer token-number-1, 200.*done`, try: renewing},
	{name: "issuer's redirects", under: 5, works: `done`, exit: 4, refusal: `redirects.*hint: `,
		try: calling(func(n int) http.Handler { return withIssuer(0, n) }, asClient)},
}

// A result past these is cut, and says so. No message can be 100 times the larger ones.
const (
	truncated = `"truncated":true`
	saving    = "[results]\ndirectory = 'saved'\n"
	strict    = "[results]\nstrict_json = true\n"
	saved     = `/saved/`
	notSaved  = `processing limit exceeded`
)

var (
	manyLetters  = returning(`{"content":[{"type":"text","text":"`, "a", `z"}]}`)
	resultLimits = []limit{
		{name: "max_text_chars", under: 51_000, read: 16 * miB, works: `az"`, refusal: truncated, try: calling(manyLetters, "", "--render")},
		{name: "max_content_blocks", under: 31, works: `"last"`, refusal: `"omittedBlocks":\d+`,
			try: calling(returning(`{"content":[`, `{"type":"text","text":"a"},`, `{"type":"text","text":"last"}]}`), "", "--render")},
		{name: "max_depth", under: 63, over: 990, works: `"a":1`, refusal: `nested too deeply`, try: calling(deepResult, strict, "--render")},
		{name: "depth of JSON in text", under: 10_000, past: 10_001, works: `\[1\]`, refusal: `nested too deeply`, try: calling(func(n int) http.Handler {
			return returning(`{"content":[{"type":"text","text":"`, nested("[", "1", "]", n), `"}]}`)(1)
		}, strict+"max_depth = 10_000_000", "--render")},
		{name: "max_nodes", under: miB - kiB, over: 4 * miB, read: 64 * miB, works: saved, refusal: notSaved,
			try: calling(returning(`{"content":[],"structuredContent":{"a":[`, "1,", "1]}}"), saving+"max_nodes = 1048576", "--render")},
		{name: "max_processed_chars", under: 8*miB - kiB, over: 31 * miB, read: 64 * miB, works: saved, refusal: notSaved,
			try: calling(manyLetters, saving+"max_processed_chars = 8388608", "--render")},
		{name: "max_saved_chars", under: 16*miB - 64*kiB, over: 31 * miB, works: saved, refusal: notSaved,
			try: calling(manyLetters, saving+"max_saved_chars = 16777216", "--render")},
		{name: "a saved result", under: 32*miB - kiB, works: saved, exit: 6, refusal: largeMessage, try: calling(manyLetters, saving, "--render")},
		{name: "keys of a result", under: 1022, works: `"done"`, refusal: `too many keys`, try: calling(func(n int) http.Handler {
			return server{result: func() io.Reader {
				return strings.NewReader(`{"content":[{"type":"text","text":"done"}],` + numbered(`"k%d":1`, n, ",") + "}")
			}}
		}, strict, "--render")},
	}
)
