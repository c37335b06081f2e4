//go:build unix

package e2e

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcprt/mcprt/internal/testbed/mcptest"
	"github.com/mcprt/mcprt/internal/testbed/oauthtest"
	"github.com/mcprt/mcprt/tests/internal/harness"
)

func (g *gateway) health() string {
	probe := g.as("")
	probe.url = strings.TrimSuffix(g.url, "/mcp") + "/healthz"
	return probe.send(http.MethodGet, "")
}

func TestGatewayGuardsItsPort(t *testing.T) {
	u := newUser(t)
	u.configureMore("[gateway]\nhosts = ['MCP.acme.example']\norigins = ['https://app.acme.example']\nmax_request_size = '1KiB'")
	g := u.serveHTTP()
	u.sees(g.url, `^http://127\.0\.0\.1:\d+/mcp$`)
	u.sees(g.health(), "^200  ok")
	u.sees(g.list(), "^200")
	for _, token := range []string{"", "wrong", g.token[1:], g.token + "x"} {
		u.sees(g.as(token).list(), "^401")
	}
	u.sees(g.list("Host", "evil.example"), "^403 .*hosts")
	u.sees(g.list("Host", "localhost.evil.example"), "^403")
	u.sees(g.list("Host", "mcp.acme.example:443"), "^200")
	for _, origin := range []string{"https://evil.example", "null", "http://localhost:1", "http://app.acme.example"} {
		u.sees(g.list("Origin", origin), "^403 .*origins")
	}
	u.sees(g.list("Origin", "https://app.acme.example"), "^200")
	u.sees(g.as("").send(http.MethodOptions, "", "Origin", "https://app.acme.example"), "^204")
	u.sees(g.send(http.MethodPost, strings.Repeat(" ", 2000)), "^413 .*max_request_size")
	u.sees(g.send(http.MethodPost, "{"), "^400")

	u.sees(g.logged(), "!"+g.token)
	if info, err := os.Stat(filepath.Join(u.home, "gateway", "token")); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the token's file is %v, %v", info, err)
	}
	u.sees(u.serveHTTP().as(g.token).list(), "^200")
	u.env = []string{"MCPRT_GATEWAY_TOKEN=chosen"}
	chosen := u.serveHTTP()
	u.sees(chosen.as("chosen").list()+chosen.as(g.token).list(), "^200.*401")
}

func TestGatewayKeepsClientsApart(t *testing.T) {
	u := newUser(t)
	u.env = []string{"CI=ci-token", "BOT=bot-token", "TWIN=twin-token"}
	u.add("stdio")
	u.configureMore(patient + `[gateway.clients]
ci = { token_env = "CI", allow = ["acme__echo", "acme__slow"] }
bot = { token_env = "BOT", read_only = true }
unset = { token_env = "UNSET" }
twin1 = { token_env = "TWIN" }
twin2 = { token_env = "TWIN" }`)
	g := u.serveHTTP()
	ci, bot := g.as("ci-token"), g.as("bot-token")
	u.sees(ci.list(), "acme__echo.*acme__slow", "!acme__big")
	u.sees(bot.list(), "acme__echo", "!acme__slow")
	u.sees(ci.call("acme__big", "{}")+bot.call("acme__slow", "{}"), "-32602.*-32602")
	u.sees(ci.call("acme__echo", "{}")+bot.call("acme__echo", "{}"), `"isError":false.*"isError":false`)
	u.sees(u.run("audit", "--json"), `"identity":"client:ci"[^}]*"tool":"echo"`, `"identity":"client:bot"`)
	if children := mcptest.Count(u.journal, "started"); children != 2 {
		t.Errorf("two clients have %d children", children)
	}
	u.sees(g.as("twin-token").list()+g.as("").list(), "^401.*401")
	u.sees(g.logged(), "unset is refused: the variable UNSET", "twin1 is refused")

	a := u.newAgent(ci.transport(), oldEra, mcp.ClientOptions{})
	u.sees(bot.send(http.MethodPost, `{"jsonrpc":"2.0","id":1,"method":"ping"}`, "Mcp-Session-Id", a.ID()), "^404")
	u.reconfigure(`"acme__echo", `, "")
	u.sees(ci.call("acme__echo", "{}"), "-32602")
	u.await("word of the narrowing", func() bool { return a.changes.Load() > 0 })

	u.reconfigure("read_only", "readonly")
	u.sees(bot.list(), "^401")
	u.configureMore("[unfinished")
	u.sees(ci.list()+g.list(), "^503.*200")
	u.reconfigure("[unfinished", "")

	go ci.call("acme__slow", `{"ms":600000}`)
	u.awaitJournal("tools/call slow")
	u.reconfigure("ci = ", "# ")
	u.sees(ci.list(), "^401")
	u.awaitJournal("cancelled")
}

func TestAProjectAddsNoGatewayClient(t *testing.T) {
	u := newUser(t)
	u.env = []string{"KNOWN=known"}
	u.check(os.Mkdir(filepath.Join(u.dir, ".mcprt"), 0o700))
	u.check(os.WriteFile(filepath.Join(u.dir, ".mcprt", "config.toml"), []byte("[gateway.clients.guest]\ntoken_env = 'KNOWN'\n"), 0o600))
	u.run("trust", "--yes")
	g := u.serveHTTP()
	u.sees(g.as("known").list(), "^401")
	u.sees(g.logged(), "a project cannot configure the gateway")
}

func TestAGatewayClientHasItsOwnLogins(t *testing.T) {
	a := newAccount(t, oauthtest.Options{}, "modern-only", "--oauth")
	a.env = append(a.env, "CI=ci-token")
	a.configureMore("[gateway.clients.ci]\ntoken_env = 'CI'")
	g := a.serveHTTP()
	ci := g.as("ci-token")
	a.gets(0, "Logged in", "login acme")
	a.sees(g.call("acme__whoami", "{}"), redactedToken)
	a.sees(ci.call("acme__whoami", "{}"), `not_enabled: .*ask the user.*run: mcprt login acme --client ci"`)
	a.gets(2, `no client named "cj"`, "login acme --client cj")
	a.gets(0, "client ci alone", "login acme --client ci")
	a.sees(ci.call("acme__whoami", "{}"), redactedToken)
	a.gets(0, "Logged out", "logout acme --client ci")
	a.sees(ci.call("acme__whoami", "{}"), "not_enabled")
	a.sees(g.call("acme__whoami", "{}"), redactedToken)
}

func TestGatewayBoundsSessions(t *testing.T) {
	u := newUser(t)
	u.configureMore("[gateway]\nmax_sessions = 2")
	g := u.serveHTTP()
	start := func() string {
		return u.sees(g.send(http.MethodPost, initializeRequest), `^200 (\w+) .*"result"`, `^200 (\w+)`)
	}
	ping := func(id string) string {
		return g.send(http.MethodPost, `{"jsonrpc":"2.0","id":1,"method":"ping"}`, "Mcp-Session-Id", id)[:3]
	}
	listen := func(id string) (stop func() error) {
		stream, err := g.open(t.Context(), http.MethodGet, "", "Mcp-Session-Id", id) //nolint:bodyclose // the caller does
		u.check(err)
		return stream.Body.Close
	}
	listening, idle := start(), start()
	stopListening := listen(listening)
	newest := start()
	u.sees(ping(listening)+ping(idle)+ping(newest), "200404200")
	stop := listen(newest)
	u.sees(g.send(http.MethodPost, initializeRequest), "max_sessions of 2")
	u.check(stop())

	u.configureMore("session_timeout = '1ms'")
	u.await("an expiry", func() bool {
		time.Sleep(100 * time.Millisecond) // since a ping is a use
		return ping(newest) == "404"
	})
	u.sees(ping(listening), "200")
	u.sees(g.send(http.MethodDelete, "", "Mcp-Session-Id", listening)+ping(listening), "^204 +404")
	u.check(stopListening())
}

func TestGatewayBoundsRequestsAndStopsGracefully(t *testing.T) {
	harness.Slow(t, "it waits for seconds")
	u := newUser(t)
	u.add("stdio")
	u.configureMore("[gateway]\nmax_requests = 2\nstop_timeout = '4s'")
	g := u.serveHTTP()
	u.newAgent(g.transport(), newEra, mcp.ClientOptions{}) // its stream is no request, and holds nothing up
	short, endless := make(chan string), make(chan string)
	go func() { endless <- g.call("acme__slow", `{"ms":600000}`) }()
	u.awaitJournal("tools/call slow")
	go func() { short <- g.call("acme__slow", `{"ms":2000}`) }()
	u.awaitJournal(`tools/call slow {"ms":2000}`)
	u.sees(g.list(), "^429 .*max_requests")

	g.terminate()
	u.await("the stop", func() bool { return strings.HasPrefix(g.health(), "503") })
	u.sees(g.list(), "^503 .*stopping")
	u.sees(g.call("acme__echo", "{}", `"requestState":"",`), "^503 .*stopping")
	u.sees(<-short, `"text":"done"`)
	u.sees(<-endless, `outcome_unknown: .*gateway was stopped.*"isError":true`)
	u.check(g.cmd.Wait())
}
