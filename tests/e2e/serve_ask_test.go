//go:build unix

package e2e

import (
	"context"
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcprt/mcprt/internal/testbed/mcptest"
)

func TestGatewayPassesQuestionsBetweenEras(t *testing.T) {
	for _, way := range []string{
		"stdio " + oldEra + " http modern-only", "http " + oldEra + " stdio legacy",
		"stdio " + newEra + " http legacy side", "http " + newEra + " stdio modern-only",
	} {
		t.Run(way, func(t *testing.T) {
			u, words := newUser(t), strings.SplitN(way, " ", 3)
			u.add(words[2] + " asking")
			u.check(os.Symlink(built("probe.wasm"), filepath.Join(u.home, "skills", "acme.wasm")))
			action := "accept"
			a := u.newAgent(u.reachGateway(words[0]), words[1], mcp.ClientOptions{
				Capabilities: &mcp.ClientCapabilities{Elicitation: &mcp.ElicitationCapabilities{
					Form: &mcp.FormElicitationCapabilities{}, URL: &mcp.URLElicitationCapabilities{},
				}},
				ElicitationHandler: func(_ context.Context, req *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
					if req.Params.URL == "https://pay.example/1" || action != "accept" {
						return &mcp.ElicitResult{Action: action}, nil
					}
					return &mcp.ElicitResult{Action: action, Content: map[string]any{"name": "Ada"}}, nil
				},
			})
			u.sees(a.call("acme__form", "{}"), `"action":"accept".*"name":"Ada"`)
			u.sees(a.call("acme__visit", "{}"), `{"action":"accept"}`)
			u.sees(a.call("acme__script", "{}"), `{"action":"decline"}`)
			u.sees(a.call("acme__in_turn", `{"calls":[{"tool":"form"},{"tool":"form"}]}`), `Ada.*Ada`)
			for _, action = range []string{"decline", "cancel"} {
				u.sees(a.call("acme__form", "{}"), `{"action":"`+action+`"}`)
			}

			unable := u.newAgent(u.reachGateway(words[0]), words[1], mcp.ClientOptions{})
			u.sees(unable.call("acme__form", "{}"), `{"action":"decline"}`)
		})
	}
}

const stateMember = `"resultType":"input_required".*("requestState":"[^"]+")`

func answering(key string) string {
	return `,"inputResponses":{"` + key + `":{"action":"accept","content":{"name":"Ada"}}},`
}

func TestGatewayResumesACallOnAnyReplica(t *testing.T) {
	u := newUser(t)
	u.env = []string{"OTHER=other-token"}
	u.add("http modern-only asking")
	u.configureMore("[gateway.clients.other]\ntoken_env = 'OTHER'")
	first, second := u.serveHTTP(), u.serveHTTP()
	state := u.sees(first.call("acme__form", `{"a":1,"b":2}`), stateMember)
	first.terminate()
	u.check(first.cmd.Wait())

	const foreign = `"code":-32602.*requestState`
	u.sees(second.as("other-token").call("acme__form", `{"a":1,"b":2}`, state, answering("q")), foreign)
	u.sees(second.call("acme__visit", `{"a":1,"b":2}`, state, answering("q")), foreign)
	u.sees(second.call("acme__form", `{"a":1,"b":3}`, state, answering("q")), foreign)
	u.sees(second.call("acme__form", `{"a":1,"b":2}`, strings.Replace(state, `:"`, `:"AAAA`, 1), answering("q")), foreign)
	u.sees(second.call("acme__form", `{"b":2, "a":1}`, state, answering("q")), `Ada.*"isError":false`)
	u.sees(u.serveHTTP().call("acme__form", `{"a":1,"b":2}`, state, answering("q")), `has been used.*"isError":true`)
	if rounds := mcptest.Count(u.journal, "tools/call form"); rounds != 2 {
		t.Errorf("the server got %d rounds, want 2", rounds)
	}
	u.sees(u.run("audit", "--json"), `"outcome":"input_required".*"outcome":"ok"`)
}

func TestGatewayParksACallThatIsLive(t *testing.T) {
	u := newUser(t)
	u.add("stdio legacy asking")
	g := u.serveHTTP()
	state := u.sees(g.call("acme__form", "{}"), stateMember)
	u.sees(u.serveHTTP().call("acme__form", "{}", state, answering("question")), `outcome_unknown: .*another replica.*"isError":true`)
	state = u.sees(g.call("acme__form", "{}", state, answering("wrong")), stateMember)

	g.terminate() // which lets it finish
	u.await("the stop", func() bool { return strings.HasPrefix(g.list(), "503") })
	u.sees(g.call("acme__form", "{}", state, answering("question")), "Ada")
	u.check(g.cmd.Wait())
	if calls := mcptest.Count(u.journal, "tools/call form"); calls != 1 {
		t.Errorf("the server got %d calls, want 1", calls)
	}
}

func TestAnAnswerReachesItsServerAsItWasWritten(t *testing.T) {
	const (
		form   = `{"action":"accept","content":{"name":"Ada","ticket":9007199254740993}}`
		sample = `{"role":"assistant","model":"m","content":{"type":"tool_use","id":"1","name":"n","input":{"z":9007199254740993,"a":1.10}},"cost":0.50}`
	)
	for _, server := range []string{"legacy", "modern-only"} {
		t.Run(server, func(t *testing.T) {
			u := newUser(t)
			u.configureMore(patient)
			received := filepath.Join(u.dir, "received")
			for name, tools := range map[string]string{"forms": "asking", "acme": "whole=acme"} {
				u.configureMore("[servers.%s]\ncommand = '/bin/sh'\nargs = ['-c', 'PATH=/usr/bin:/bin tee -a %s | mcptest stdio %s %s']\nsampling = true", name, received, server, tools)
			}
			offer := strings.NewReplacer(`"elicitation":{}`, `"elicitation":{},"sampling":{}`, `"capabilities":{}`, `"capabilities":{"elicitation":{},"sampling":{}}`).Replace
			older, newer := u.servePiped(), u.servePiped()
			older.exchange(offer(initializeRequest))
			for tool, answer := range map[string]string{`"name":"forms__form",`: form, `"name":"acme__sample","arguments":{"Say":"hi"},`: sample} {
				id := u.sees(older.exchange(`{"jsonrpc":"2.0","id":2,"method":"tools/call","params":{`+strings.TrimSuffix(tool, ",")+`}}`), `"id":(\d+),"method"`)
				u.sees(older.exchange(`{"jsonrpc":"2.0","id":`+id+`,"result":`+answer+`}`), `"isError":false`)

				asked := newer.exchange(offer(modernRequest(1, "tools/call", tool)))
				answers := `,"inputResponses":{"` + u.sees(asked, `"inputRequests":\{"(\w+)"`) + `":` + answer + `},`
				u.sees(newer.exchange(offer(modernRequest(2, "tools/call", tool+u.sees(asked, stateMember)+answers))), `"isError":false`)
			}
			for _, p := range []*pipedGateway{older, newer} {
				u.check(errors.Join(p.input.Close(), p.cmd.Wait()))
			}
			got, _ := os.ReadFile(received)
			if strings.Count(string(got), sample) != 2 || strings.Count(string(got), `"name":"Ada","ticket":9007199254740993`) != 2 {
				t.Errorf("the servers got:\n%s", got)
			}
		})
	}
}

func TestATaskStaysAliveAfterAQuestion(t *testing.T) {
	u := newUser(t)
	u.addNamed("acme", "http modern-only tasks", "")
	u.configureMore(patient)
	g := u.serveHTTP()
	send := func(method, name, members string) string {
		request := strings.Replace(modernRequest(1, method, members), `"elicitation":{}`, `"elicitation":{},"extensions":{"io.modelcontextprotocol/tasks":{}}`, 1)
		return g.send(http.MethodPost, request, "Mcp-Protocol-Version", newEra, "Mcp-Method", method, "Mcp-Name", name)
	}
	call := func(tool, members string) string {
		return send("tools/call", tool, `"name":"`+tool+`","arguments":{"seconds":0.2},`+members)
	}
	settled := func(id string) (state string) {
		u.await("the task", func() bool {
			state = send("tasks/get", id, `"taskId":"`+id+`",`)
			return !strings.Contains(state, `"status":"working"`)
		})
		return state
	}
	const taskID = `"taskId":"(\w+)"`

	// The question comes before the task.
	asked := call("acme__test_tool_with_task", "")
	id := u.sees(call("acme__test_tool_with_task", u.sees(asked, stateMember)+answering(u.sees(asked, `"inputRequests":\{"(\w+)"`))), taskID)
	u.sees(settled(id), `"status":"completed".*Ada`)

	// The task asks it.
	id = u.sees(call("acme__confirm_delete", ""), taskID)
	key := u.sees(settled(id), `"inputRequests":\{"(\w+)"`)
	u.sees(send("tasks/update", id, `"taskId":"`+id+`"`+answering(key)), `"result"`)
	u.sees(settled(id), `"status":"completed".*computed`)
}

func TestGatewayDeclinesQuestionsForAClientThatTakesOnlyJSON(t *testing.T) {
	u := newUser(t)
	u.add("stdio legacy asking")
	g := u.serveHTTP()
	session := u.sees(g.send(http.MethodPost, strings.Replace(initializeRequest, `"capabilities":{}`, `"capabilities":{"elicitation":{}}`, 1)), `^200 (\S+)`)
	call := `{"jsonrpc":"2.0","id":2,"method":"tools/call","params":{"name":"acme__form"}}`
	u.sees(g.send(http.MethodPost, call, "Mcp-Session-Id", session, "Accept", "application/json"), `^200 \S* \{"jsonrpc":"2.0","id":2,"result".*decline`)
}
