//go:build unix

package e2e

import (
	"io"
	"net/http"
	"regexp"
	"strings"
	"syscall"
	"testing"
)

const listenToTools = `"notifications":{"toolsListChanged":true},`

// tell sends a line that gets no answer yet.
func (p *pipedGateway) tell(line string) {
	p.Helper()
	_, err := io.WriteString(p.input, line+"\n")
	p.check(err)
}

// rest returns what else the gateway prints before it exits.
func (p *pipedGateway) rest() string {
	p.Helper()
	text, _ := io.ReadAll(p.output)
	p.check(p.cmd.Wait())
	return string(text)
}

func TestGatewaySaysNoMoreOfACancelledRequest(t *testing.T) {
	u := newUser(t)
	u.add("stdio")
	p := u.servePiped()
	p.exchange(modernRequest(1, "subscriptions/listen", listenToTools))
	p.tell(modernRequest(2, "tools/call", `"name":"acme__slow","arguments":{"ms":600000},`))
	u.awaitJournal("tools/call slow")
	p.tell(`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":1}}`)
	p.tell(`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":2}}`)
	u.awaitJournal("cancelled")
	u.sees(p.exchange(modernRequest(3, "tools/list", "")), `^{"jsonrpc":"2.0","id":3,`)
	u.check(p.input.Close())
	u.sees(p.rest(), "^$")
}

func TestGatewayEndsSubscriptionsWhenItStops(t *testing.T) {
	const closure = `"id":1,"result":.*subscriptionId":1`
	u := newUser(t)
	p := u.servePiped()
	p.exchange(modernRequest(1, "subscriptions/listen", listenToTools))
	u.check(p.cmd.Process.Signal(syscall.SIGTERM))
	u.sees(p.rest(), `^[^\n]*`+closure+`[^\n]*\n`+regexp.QuoteMeta(
		`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"_meta":{"io.modelcontextprotocol/subscriptionId":1},"requestId":1}}`)+`\n$`)

	g := u.serveHTTP()
	stream, err := g.open(t.Context(), http.MethodPost, modernRequest(1, "subscriptions/listen", listenToTools),
		"Mcp-Protocol-Version", newEra, "Mcp-Method", "subscriptions/listen")
	u.check(err)
	defer stream.Body.Close()
	g.terminate()
	events, _ := io.ReadAll(stream.Body)
	u.sees(string(events), closure, "!cancelled")
}

func TestGatewayCancelsOnlyASubscriptionThatItOpened(t *testing.T) {
	u := newUser(t)
	p := u.servePiped()
	u.sees(p.exchange(modernRequest(1, "subscriptions/listen", "")), `"id":1,"error"`)
	u.sees(p.exchange(modernRequest(2, "subscriptions/listen", `"notifications":{"promptsListChanged":true},`)), "acknowledged")
	u.check(p.cmd.Process.Signal(syscall.SIGTERM))
	u.sees(p.rest(), `"id":2,"result".*cancelled.*"requestId":2`, `!"requestId":1`)
}

func TestGatewaySpeaksTheRevisionThatItAgreed(t *testing.T) {
	u := newUser(t)
	u.add("http modern-only asking")
	p := u.servePiped()
	u.sees(p.exchange(strings.NewReplacer(oldEra, "2099-01-01", "{}", `{"elicitation":{}}`).Replace(initializeRequest)), oldEra)
	p.tell(`{"jsonrpc":"2.0","method":"notifications/initialized"}`)
	u.sees(p.exchange(`{"jsonrpc":"2.0","id":2,"method":"tools/call","params":{"name":"acme__form"}}`), `^{[^{]*"method":"elicitation/create"`)
}

func TestGatewayTakesAnOldHandshakeAfterAProbe(t *testing.T) {
	u := newUser(t)
	p := u.servePiped()
	u.sees(p.exchange(modernRequest(0, "server/discover", "")), "supportedVersions", "ttlMs")
	u.sees(p.exchange(initializeRequest), `"protocolVersion":"`+oldEra)
}

func TestGatewayTakesABatchOnStdio(t *testing.T) {
	u := newUser(t)
	p := u.servePiped()
	p.exchange(strings.Replace(initializeRequest, oldEra, "2025-03-26", 1))
	p.tell(`[{"jsonrpc":"2.0","method":"notifications/initialized"}]`)
	u.sees(p.exchange(`[{"jsonrpc":"2.0","id":2,"method":"ping"},7,{"jsonrpc":"2.0","id":3,"method":"tools/list"}]`),
		`^\[.*\]\n$`, `"id":2,"result":{}`, `"id":3,"result":{"tools"`, `"id":null,"error":{"code":-32600`)
	u.sees(p.exchange("[]"), `^{.*-32600`)
	u.sees(p.exchange(`[{"jsonrpc":"2.0","id":4,"method":"ping"},{"jsonrpc":"2.0","id":4,"method":"ping"}]`), `^\[.*under way.*"id":4,"result"`)
}

func TestGatewayAnswersAlikeWithAStreamAndWithout(t *testing.T) {
	u := newUser(t)
	u.add("http")
	g := u.serveHTTP()
	for tool, arguments := range map[string]string{"acme__echo": `{"title":"<é>\n", "ratio":1.10}`, "acme__ecko": "{}", "acme__slow": "[]", "read_result": "null"} {
		members := `"name":"` + tool + `","arguments":` + arguments + ","
		direct := g.rpc("tools/call", members, "Mcp-Name", tool)
		streamed := g.rpc("tools/call", members+`"unknown":1,`, "Mcp-Name", tool)
		if streamed = strings.TrimSpace(strings.Replace(streamed, "event: message\ndata: ", "", 1)); direct != streamed {
			t.Errorf("without a stream:\n%s\nwith one:\n%s", direct, streamed)
		}
	}
	u.sees(g.rpc("tools/call", `"name":"acme__echo","name":"acme__routed","arguments":{"region":"eu"},`, "Mcp-Name", "acme__routed"), "^400 .*twice")
}

func TestGatewayKeepsAnAnswerThatItHadNoRoomFor(t *testing.T) {
	u := newUser(t)
	u.add("http modern-only asking")
	u.configureMore("[gateway]\nmax_requests = 1\n[servers.other]\ncommand = 'mcptest'\nargs = [%q]", "journal="+u.journal)
	p := u.servePiped()
	state := u.sees(p.exchange(modernRequest(1, "tools/call", `"name":"acme__form",`)), stateMember)
	answer := modernRequest(3, "tools/call", `"name":"acme__form",`+state+answering("q"))
	p.tell(modernRequest(2, "tools/call", `"name":"other__slow","arguments":{"ms":600000},`))
	u.awaitJournal("tools/call slow")
	u.sees(p.exchange(answer), "capacity: ")
	u.reconfigure("max_requests = 1", "")
	var got string
	u.await("room", func() bool { got = p.exchange(answer); return !strings.Contains(got, "capacity: ") })
	u.sees(got, "Ada")
}
