//go:build unix

package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"unicode/utf8"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcprt/mcprt/internal/testbed/mcptest"
)

func TestGatewayServesEachEraOverEachTransport(t *testing.T) {
	for _, way := range []string{"stdio " + oldEra, "stdio " + newEra, "http " + oldEra, "http " + newEra} {
		t.Run(way, func(t *testing.T) {
			u := newUser(t)
			over, era, _ := strings.Cut(way, " ")
			u.add("stdio growing")
			u.configureMore(patient + "[servers.dead]\ncommand = 'mcptest'\nargs = ['die']")
			a := u.newAgent(u.reachGateway(over), era, mcp.ClientOptions{})
			u.sees(a.tools(), "acme__echo .*read_result", "!dead__|demo__|linear__")
			u.sees(a.call("acme__routed", `{"region":"süd"}`), `"structuredContent":{"region":"süd"}`)
			u.sees(a.call("acme__echo", `{"id":"7"}`), `"structuredContent":{"id":7}`)
			u.sees(a.call("dead__any", `{}`), `transport: .*no database.*"isError":true`)

			ctx, cancel := context.WithCancel(t.Context())
			go a.CallTool(ctx, &mcp.CallToolParams{Meta: mcp.Meta{"progressToken": 7}, Name: "acme__slow", Arguments: map[string]int{"ms": 600_000}}) //nolint:errcheck // it is cancelled
			u.await("progress", func() bool { return a.reports.Load() > 0 })
			cancel()
			u.awaitJournal("cancelled")
			if a.changes.Load() != 0 {
				t.Error("told of a change when there was none")
			}

			a.call("acme__grow", `{"name":"sprout"}`)
			u.await("the server's change", func() bool { return a.changes.Load() == 1 })
			u.sees(a.tools(), "acme__sprout")
			u.configureMore("[servers.demo]")
			u.await("the config's change", func() bool { return a.changes.Load() > 1 })
			u.sees(a.tools(), "demo__search")
		})
	}
}

func TestGatewayKeepsJSONAsItIs(t *testing.T) {
	u := newUser(t)
	u.write("extra.json", `[{"name":"Odd.One","title":"Odd","icons":[{"src":"data:,"}],"annotations":{"destructiveHint":true},
		"inputSchema":{"type":"object"},"outputSchema":{"type":"object"}}]`)
	u.add("http extra=" + filepath.Join(u.home, "extra.json"))
	u.configureMore(patient + "max_images = 1")
	g := u.serveHTTP("--deny", "*__delete_*")
	u.sees(g.list(), `"name":"acme__odd_one"[^]]*"destructiveHint":true`, `"title":"Odd"`, `"icons":\[{"src":"data:,"}\]`,
		`"cacheScope":"private"`, "!outputSchema|delete_issue|mcprt/via")
	const exact = `{"z":9007199254740993,"a":1.10}`
	u.sees(g.call("acme__odd_one", exact), `"structuredContent":`+exact+`,"resultType":"complete"`)
	u.sees(g.call("acme__delete_issue", `{"id":"1"}`), `"code":-32602`)
	u.sees(g.call("acme__ecko", `{}`), `"code":-32602.*did you mean \\"acme__echo`)
	u.sees(g.call("acme__routed", `{"region":"eu"}`), `^400 .*"code":-32020`)
	u.sees(g.rpc("prompts/list", ""), `"prompts":\[\]`)

	const image = `{"type":"image","data":"AAAA","mimeType":"image/png"}`
	const reply = `{"result":{"content":[` + image + "," + image + `]}}`
	u.sees(g.call("acme__reply", reply), `\[`+image+`,{"type":"text","text":"{\\"type\\":\\"image`)
	u.configureMore("images = false")
	u.sees(g.call("acme__reply", reply), "omittedBytes", "!AAAA")
}

func TestGatewayPagesFullResultsForTheirClientAlone(t *testing.T) {
	u := newUser(t)
	u.env = []string{"OTHER=other-token"}
	u.add("http")
	u.configureMore("[servers.acme.results]\nmax_text_chars = 2000\n[gateway]\nmax_saved_size = '40KiB'\n[gateway.clients.other]\ntoken_env = 'OTHER'")
	g, replica := u.serveHTTP(), u.serveHTTP()
	save := func() string {
		return u.sees(g.call("acme__big", `{"bytes":10000}`), "!"+regexp.QuoteMeta(u.home), `\[Full MCP result: call read_result id=(\w+)\]`)
	}
	id, whole := save(), ""
	more := regexp.MustCompile(`\n\[More at offset=(\d+) of \d+\]$`)
	for offset := "0"; offset != ""; {
		page := u.sees(replica.call("read_result", `{"id":"`+id+`","offset":`+offset+`}`), `"result":(.*"isError":false)`) + "}"
		var result struct{ Content []struct{ Text string } }
		if u.check(json.Unmarshal([]byte(page), &result)); utf8.RuneCountInString(page) > 2000 {
			t.Fatalf("a page has %d characters", len(page))
		}
		text := result.Content[0].Text
		if whole, offset = whole+more.ReplaceAllString(text, ""), ""; more.MatchString(text) {
			offset = more.FindStringSubmatch(text)[1]
		}
	}
	if rows := strings.Count(whole, "\"id\": 9007199254740993,\n    \"title\": \"café\""); rows != 250 || !strings.HasSuffix(whole, "\"end\"\n]\n") {
		t.Errorf("the pages hold %d rows of 250:\n%s", rows, whole)
	}

	u.sees(g.as("other-token").call("read_result", `{"id":"`+id+`"}`), "not_found")
	u.sees(g.as("other-token").call("read_result", `{"id":"../_user/`+id+`"}`), "not_found")
	u.sees(g.call("read_result", `{"id":"`+id+`","offset":99999}`), "past the end")
	u.sees(g.call("read_result", `{"offset":-1}`), "invalid_arguments")
	if info, err := os.Stat(filepath.Join(u.home, "gateway/results/_user", id)); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the file is %v, %v", info, err)
	}
	save()
	last := save()
	u.sees(g.call("read_result", `{"id":"`+id+`"}`), "may have expired")
	u.sees(g.call("read_result", `{"id":"`+last+`"}`), "café")
	u.reconfigure("[gateway]", "[gateway]\nsaved_ttl = '1ms'")
	u.sees(g.call("read_result", `{"id":"`+last+`"}`), "may have expired")
}

func TestGatewayWaitsForNoSlowServer(t *testing.T) {
	u := newUser(t)
	u.add("stdio slow-list")
	u.configureMore("[gateway]\nlist_timeout = '100ms'\n[servers.late]\ncommand = 'mcptest'\nargs = ['start=1s']")
	a := u.newAgent(u.reachGateway("stdio"), oldEra, mcp.ClientOptions{})
	if mcptest.Count(u.journal, "started") != 0 {
		t.Error("the handshake started a server")
	}
	u.sees(a.tools(), "^read_result $")
	u.await("the late server", func() bool { return a.changes.Load() > 0 })
	u.sees(a.tools(), "late__echo", "!acme__")
}

func TestGatewayOnStdioSurvivesBadLinesAndLeavesNoChildren(t *testing.T) {
	for _, end := range []string{"EOF", "SIGTERM"} {
		t.Run(end, func(t *testing.T) {
			u := newUser(t)
			u.add("stdio chatty orphan")
			u.configureMore("[gateway]\nmax_request_size = '1KiB'")
			p := u.servePiped("--verbose", "--json")
			u.sees(p.exchange("\uFEFF"+initializeRequest+"\r"), `^{"jsonrpc":"2.0","id":1,"result"`)
			u.sees(p.exchange("\nhello"), `"id":null.*-32700`)
			u.sees(p.exchange(`{"id":2,"method":"ping","pad":"`+strings.Repeat("x", 100<<10)+`"}`), `"id":2.*max_request_size`)
			u.sees(p.exchange(`{"jsonrpc":"2.0","id":3,"method":"tools/call","params":{"_meta":{"progressToken":"t"},"name":"acme__slow","arguments":{"ms":600000}}}`),
				`notifications/progress.*"progressToken":"t"`)
			if end == "EOF" {
				u.check(p.input.Close())
			} else {
				u.check(p.cmd.Process.Signal(syscall.SIGTERM))
			}
			rest, _ := io.ReadAll(p.output)
			u.check(p.cmd.Wait())
			u.sees(string(rest), `^({"jsonrpc"[^\n]*\n)*$`)
			journal, _ := os.ReadFile(u.journal)
			for _, role := range []string{"started", "orphan"} {
				pid, _ := strconv.Atoi(u.sees(string(journal), role+` (\d+)`))
				u.await("the end of a child", func() bool { return !alive(pid) })
			}
		})
	}
}

func TestGatewayIsNeverItsOwnUpstream(t *testing.T) {
	// gatewayOf is an entry for u's gateway, behind a script that clears the environment.
	gatewayOf := func(name string, u *user) string {
		script := fmt.Sprintf("echo wrapped >> %s; exec /usr/bin/env -i PATH=$PATH MCPRT_HOME=%s mcprt serve", u.journal, u.home)
		return fmt.Sprintf("[servers.%s]\ncommand = '/bin/sh'\nargs = ['-c', %q]\n", name, script)
	}
	t.Run("a wrapper and its address", func(t *testing.T) {
		u := newUser(t)
		u.add("http")
		u.configureMore("%s%s", patient, gatewayOf("self", u))
		g := u.serveHTTP()
		u.configureMore("[servers.loop]\nurl = %q\nallow_insecure_http = true\nheaders = { Authorization = 'Bearer %s' }", g.url, g.token)
		u.sees(g.list(), "acme__echo", "!self__|loop__")
		u.sees(g.logged(), "self: a gateway cannot be its own upstream", "loop: a gateway cannot be its own upstream")
		if started := mcptest.Count(u.journal, "wrapped"); started != 1 {
			t.Errorf("it was started %d times", started)
		}
		// This leaves the gateway's own tools in the cache of catalogues.
		u.reconfigure(gatewayOf("self", u), "")
		u.sees(u.run("tools", "loop"), "acme__echo")
		u.sees(u.serveHTTP().list(), "acme__echo", "!loop__acme")
	})
	t.Run("a ring", func(t *testing.T) {
		a := newUser(t)
		b := &user{T: t, home: t.TempDir(), dir: a.dir, journal: filepath.Join(a.dir, "b")}
		a.check(build.MakeHome(b.home))
		a.configureMore("%s[servers.demo]\n%s", patient, gatewayOf("b", b))
		b.configureMore("%s[servers.demo]\n%s", patient, gatewayOf("a", a))
		agent := a.newAgent(a.reachGateway("stdio"), newEra, mcp.ClientOptions{})
		a.sees(agent.tools(), "b__demo__get .* demo__get", "!b__a__")
		a.sees(agent.call("b__demo__get", `{"id":"m7"}`), "Launch review")
		if started := mcptest.Count(a.journal, "wrapped") + mcptest.Count(b.journal, "wrapped"); started != 2 {
			t.Errorf("%d gateways were started", started)
		}
	})
}

func TestGatewayAppliesAnEditToTheNextCall(t *testing.T) {
	u := newUser(t)
	u.add("http")
	u.configureMore("exclude = []")
	p, g := u.servePiped(), u.serveHTTP()
	overStdio := func() string { return p.exchange(modernRequest(1, "tools/call", `"name":"acme__echo",`)) }
	for _, call := range []func() string{overStdio, func() string { return g.call("acme__echo", "{}") }} {
		u.sees(call(), `"isError":false`)
		u.reconfigure("exclude = []", "exclude = ['echo']")
		u.sees(call(), "denied: |-32602")
		u.reconfigure("exclude = ['echo']", "exclude = []")
	}
	u.check(p.input.Close())
	p.rest()
}

func TestGatewayPagesASavedResultOfVersion1(t *testing.T) {
	u := newUser(t)
	u.add("http")
	u.configureMore("[servers.acme.results]\nmax_text_chars = 2000")
	g := u.serveHTTP()
	id := u.sees(g.call("acme__big", `{"bytes":10000}`), `read_result id=(\w+)`)
	u.write(filepath.Join("gateway/results/_user", id), "acme\nfirst"+strings.Repeat("x", 2991)+"last")
	offset := u.sees(g.call("read_result", `{"id":"`+id+`"}`), `"text":"firstx`, `More at offset=(\d+) of 3000`)
	u.sees(g.call("read_result", `{"id":"`+id+`","offset":`+offset+`}`), `"text":"x+last"`)
}
