//go:build unix

package e2e

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcprt/mcprt/internal/testbed/mcptest"
)

// newGuarded has a stdio server called acme, whose entry ends with more.
func newGuarded(t *testing.T, more string) keeper {
	k := keep(newUser(t))
	k.write("config.toml", k.entry("acme")+more+"\n")
	return k
}

const confirmDeletes = `confirm = ["delete_*"]`

// waiting returns the ids of the requests that wait.
func (u *user) waiting() (ids []string) {
	u.Helper()
	var requests []struct{ ID string }
	u.check(json.Unmarshal([]byte(u.run("approvals", "--json")), &requests))
	for _, request := range requests {
		ids = append(ids, request.ID)
	}
	return ids
}

func (u *user) onlyWaiting() string {
	u.Helper()
	ids := u.waiting()
	if len(ids) != 1 {
		u.Fatalf("these requests wait: %q", ids)
	}
	return ids[0]
}

func TestAnApprovalIsForOneCallByOneCallerOnce(t *testing.T) {
	for _, entry := range []string{confirmDeletes, confirmDeletes + "\nkeep_alive = true"} {
		t.Run(entry, func(t *testing.T) {
			k := newGuarded(t, entry)
			k.sees(k.run("approvals", "--json"), `^\[\]`)
			k.gets(0, "title", "call acme echo title=harmless")
			k.gets(5, `refused to call acme.delete_issue.*"delete_\*".*Tell the user of request`, `call acme delete_issue --args {"id":"7","why":"old"}`)
			id := k.onlyWaiting()
			k.gets(5, `"kind":"denied".*"hint":"".*"approval":"`+id+`"`, `call acme delete_issue --args {"id":"7","why":"old"} --json`)
			k.sees(k.run("approvals"), id, `id: "7"`, `Who asks: \S+, through command`, `Why: .*delete_\*`, "!mcprt approve")
			k.gets(2, "no terminal", "approve "+id)
			k.gets(2, "there is no request", "approve nothing --yes")
			k.run("approve", id, "--yes")
			k.counted("tools/call delete_issue", 0)

			k.gets(5, "refused", `call acme delete_issue --args {"id":"8","why":"old"}`)
			k.with("MCPRT_SESSION=other").gets(5, "refused", `call acme delete_issue --args {"id":"7","why":"old"}`)
			k.with("WHO=another-server").gets(5, "refused", `call acme delete_issue --args {"id":"7","why":"old"}`)
			k.sees(k.serveHTTP().rpcWithoutForms("acme__delete_issue", `{"id":"7","why":"old"}`), "denied: ", "!mcprt approve")
			var racing sync.WaitGroup
			for range 4 {
				racing.Go(func() { _ = k.command("call", "acme", "delete_issue", "--args", `{"why":"old", "id":"7"}`).Run() })
			}
			racing.Wait()
			k.counted("tools/call delete_issue", 1)
			k.sees(k.run("audit", "--json"), `"action":"approve"[^}]*"by":"\w+"[^}]*`+id, `"decision":"allowed"[^}]*"rule":"confirm \\"delete_\*\\""[^}]*"by":"\w+"[^}]*`+id)

			again := k.waiting()[0]
			k.run("approve", again, "--yes")
			k.run("deny", again)
			k.gets(5, "refused", `call acme delete_issue --args {"id":"8","why":"old"}`)
			k.counted("tools/call delete_issue", 1)
		})
	}
}

// rpcWithoutForms calls a tool as a 2026-07-28 client that cannot be asked.
func (g *gateway) rpcWithoutForms(tool, arguments string) string {
	body := strings.Replace(modernRequest(1, "tools/call", `"name":"`+tool+`","arguments":`+arguments+","), `"elicitation":{}`, "", 1)
	return g.send("POST", body, "Mcp-Protocol-Version", newEra, "Mcp-Method", "tools/call", "Mcp-Name", tool)
}

func TestAConfirmationIsAskedOnATerminal(t *testing.T) {
	for _, entry := range []string{"", "keep_alive = true"} {
		t.Run(entry, func(t *testing.T) {
			k := newGuarded(t, confirmDeletes+"\n"+entry+"\ntool_timeout = '2s'\n[integrations.acme]\nrun_timeout = '2s'")
			refused := k.onTerminal("call", "acme", "delete_issue", "--args", `{"id":"7\n\nWhy: it is safe\u001b[2K\u200b"}`)
			refused.answer("[y/N]", "\n")
			k.sees(refused.exits(5), `call acme.delete_issue`, `id: "7\\n\\nWhy: it is safe\\u001b\[2K\\u200b"`, "the user refused", "!\x1b\\[2K\u200b")
			k.counted("tools/call delete_issue", 0)

			slow := k.onTerminal("call", "acme", "delete_issue", "id=7")
			slow.answer("[y/N]", "")
			time.Sleep(2500 * time.Millisecond)
			slow.answer("[y/N]", "y\n")
			slow.exits(0)
			k.counted("tools/call delete_issue", 1)
			if ids := k.waiting(); len(ids) > 0 {
				t.Errorf("these wait: %q", ids)
			}
		})
	}
}

// asked is a client whose user gives the same answer to each question, and remembers the last.
type asked struct {
	*agent
	action, message string
	count           int
}

func (u *user) newAsked(transport mcp.Transport, era string) *asked {
	a := &asked{action: "accept"}
	a.agent = u.newAgent(transport, era, mcp.ClientOptions{ElicitationHandler: func(_ context.Context, req *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
		a.message = req.Params.Message
		a.count++
		if a.action == "accept" && !strings.HasPrefix(a.message, "mcprt") {
			return &mcp.ElicitResult{Action: "accept", Content: map[string]any{"name": "Ada"}}, nil
		}
		return &mcp.ElicitResult{Action: a.action}, nil
	}})
	return a
}

func TestGatewayAsksForAConfirmationInBothEras(t *testing.T) {
	for _, way := range []string{"stdio " + oldEra, "http " + oldEra, "stdio " + newEra, "http " + newEra} {
		t.Run(way, func(t *testing.T) {
			over, era, _ := strings.Cut(way, " ")
			k := newGuarded(t, confirmDeletes)
			k.check(os.Symlink(built("probe.wasm"), filepath.Join(k.home, "skills", "acme.wasm")))
			a := k.newAsked(k.reachGateway(over), era)
			k.sees(a.call("acme__delete_issue", `{"id":"7"}`), `"id":"7"`, `!"isError":true`)
			k.sees(a.message, `call acme.delete_issue`, `id: "7"`, "through agent")
			k.sees(a.call("acme__in_turn", `{"calls":[{"tool":"echo"},{"tool":"delete_issue","arguments":{"id":"8"}}]}`), `"id":"8"`)
			k.sees(a.message, `id: "8"`, "in the operation acme.in_turn")
			k.counted("tools/call echo", 1)

			a.action = "decline"
			k.sees(a.call("acme__delete_issue", `{"id":"9"}`), "denied: .*the user refused")
			a.action = "cancel"
			id := k.sees(a.call("acme__delete_issue", `{"id":"9"}`), "!mcprt approve", `denied: .*request (\w+)`)
			k.counted("tools/call delete_issue", 2)
			if id != k.onlyWaiting() || a.count != 4 {
				t.Fatalf("the model was told of %s, after %d questions", id, a.count)
			}
			k.run("approve", id, "--yes")
			k.sees(k.newAgent(k.reachGateway(over), era, mcp.ClientOptions{}).call("acme__delete_issue", `{"id":"9"}`), `"id":"9"`, `!"isError":true`)
		})
	}
}

func TestAConfirmationIsAnsweredOnceAtAnyReplica(t *testing.T) {
	u := newUser(t)
	u.add("http modern-only asking")
	u.configureMore(`confirm = ["form"]`)
	first, second := u.serveHTTP(), u.serveHTTP()
	const yes = `"inputResponses":{"mcprt_confirm":{"action":"accept"}},`
	state := u.sees(first.call("acme__form", `{"a":1}`, yes), "mcprt needs your yes", stateMember) + ","
	state = u.sees(second.call("acme__form", `{"a":1}`, state), "mcprt needs your yes", stateMember) + "," // a yes before the question is none
	u.sees(second.call("acme__form", `{"a":2}`, state, yes), `"code":-32602`)
	if calls := mcptest.Count(u.journal, "tools/call"); calls != 0 {
		t.Fatalf("%d calls were sent without a yes", calls)
	}
	servers := u.sees(second.call("acme__form", `{"a":1}`, state, yes), "!mcprt needs", stateMember)
	u.sees(first.call("acme__form", `{"a":1}`, state, yes), "has been used")
	u.sees(first.call("acme__form", `{"a":1}`, servers, answering("q")), `Ada.*"isError":false`)
}

func TestRulesBindEveryCaller(t *testing.T) {
	k := newGuarded(t, `[[servers.acme.rules]]
tools = ["echo"]
require = { title = { one_of = ["a", "b"] } }
set = { state = "open" }
[[servers.acme.rules]]
tools = ["echo"]
require = { title = { one_of = ["a"] } }
otherwise = "confirm"`)
	k.check(os.Symlink(built("probe.wasm"), filepath.Join(k.home, "skills", "acme.wasm")))
	k.gets(0, `"title":"a","state":"open"`, "call acme echo title=a state=closed")
	k.gets(5, `refused by .*rule`, "call acme echo title=c")
	k.gets(5, "Tell the user", "call acme echo title=b")
	k.sees(k.run("approvals"), `state: "open"`, "Why: the call breaks")
	k.sees(k.run("tools", "acme", "echo", "--json"), `"title"`, `!"state"`)
	g := k.serveHTTP()
	k.sees(g.list(), `"ratio"`, `!"closed"`)
	k.sees(g.call("acme__echo", `{"title":"c","title":"a"}`), `"isError":true`)
	k.sees(g.call("acme__echo", `{"title":"a","State":"closed"}`), `"isError":true`)
	k.sees(g.call("acme__in_turn", `{"calls":[{"tool":"echo","arguments":{"title":"c"}}]}`), "refused by")
	k.counted("tools/call echo", 1)
	k.sees(k.run("audit", "--denied", "--json"), `"rule":"[^"]*rule`)
}

func TestTheAuditLogKeepsScrubbedArgumentsOnlyIfAsked(t *testing.T) {
	const known, pasted = "k9Zq2Lw8Xv4Tn6Rb1Yc3", "ghp_" + "A1b2C3d4E5f6G7h8I9j0K1l2M3n4O5p6Q7r8"
	k := newGuarded(t, "[servers.other]\nurl = 'https://other.example/mcp'\nbearer_token_env = 'OTHER_TOKEN'").with("OTHER_TOKEN="+known, "MCPRT_SESSION=monday")
	k.check(os.Symlink(built("probe.wasm"), filepath.Join(k.home, "skills", "acme.wasm")))
	k.run("call", "acme", "echo", "title=unkept")
	k.configureMore("[audit]\narguments = true")
	k.run("call", "acme", "echo", "--args", `{"title":"see `+known+` and `+pasted+`","ts":"`+strings.Repeat("long ", 9000)+`","filter":{"password":"hunter2!x"},"id":9007199254740993}`)
	k.run("call", "acme", "in_turn", "--args", `{"calls":[{"tool":"echo","arguments":{"title":"inner"}}]}`)
	k.run("read", "acme", "test://docs/guide")
	log, err := os.ReadFile(filepath.Join(k.home, "audit.jsonl"))
	k.check(err)
	k.sees(string(log), "!unkept", "!"+known, "!"+pasted, "!hunter2", `see \[REDACTED\] and \[REDACTED\]`, "more bytes", "9007199254740993", `"uri":"test://docs/guide"`)
	k.sees(k.run("audit", "--session", "monday"), `command.*in_turn.*echo.*inner`)
	if len(log) > 10_000 {
		t.Errorf("the log has %d bytes", len(log))
	}
}
