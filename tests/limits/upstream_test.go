//go:build limits && linux

package limits

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"time"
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

	{name: "connect_timeout", under: 2000, works: `done`, exit: 4, refusal: `3s.*connect_timeout`, try: calling(slowAt("initialize"), "connect_timeout = '3s'")},
	{name: "discovery_timeout", under: 2000, works: `done`, exit: 4, refusal: `3s.*discovery_timeout`, try: calling(slowAt("tools/list"), "discovery_timeout = '3s'")},
	{name: "tool_timeout", under: 2000, works: `done`, exit: 7, refusal: `3s.*tool_timeout`, try: calling(slowAt("tools/call"), "tool_timeout = '3s'")},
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
	{name: "issuer's redirects", under: 5, works: `done`, exit: 4, refusal: `redirects.*hint: `,
		try: calling(func(n int) http.Handler { return withIssuer(0, n) }, asClient)},
}

// A result past these is cut, and says so. No message can be 100 times the larger ones.
const (
	truncated = `"truncated":true`
	saving    = "[results]\ndirectory = 'saved'\n"
	saved     = `/saved/`
	notSaved  = `processing limit exceeded`
)

var (
	manyLetters  = returning(`{"content":[{"type":"text","text":"`, "a", `z"}]}`)
	resultLimits = []limit{
		{name: "max_text_chars", under: 51_000, read: 16 * miB, works: `az"`, refusal: truncated, try: calling(manyLetters, "", "--render")},
		{name: "max_content_blocks", under: 31, works: `"last"`, refusal: `"omittedBlocks":\d+`,
			try: calling(returning(`{"content":[`, `{"type":"text","text":"a"},`, `{"type":"text","text":"last"}]}`), "", "--render")},
		{name: "max_depth", under: 63, over: 990, works: `"a":1`, refusal: `nested too deeply`, try: calling(deepResult, "", "--render")},
		{name: "max_nodes", under: miB - kiB, over: 4 * miB, read: 64 * miB, works: saved, refusal: notSaved,
			try: calling(returning(`{"content":[],"structuredContent":{"a":[`, "1,", "1]}}"), saving, "--render")},
		{name: "max_processed_chars", under: 8*miB - kiB, over: 31 * miB, read: 64 * miB, works: saved, refusal: notSaved, try: calling(manyLetters, saving, "--render")},
		{name: "max_saved_chars", under: 16*miB - 64*kiB, over: 31 * miB, works: saved, refusal: notSaved,
			try: calling(manyLetters, saving+"max_processed_chars = 100_000_000", "--render")},
		{name: "keys of a result", under: 1022, works: `"done"`, refusal: `too many keys`, try: calling(func(n int) http.Handler {
			return server{result: func() io.Reader {
				return strings.NewReader(`{"content":[{"type":"text","text":"done"}],` + numbered(`"k%d":1`, n, ",") + "}")
			}}
		}, "", "--render")},
	}
)
