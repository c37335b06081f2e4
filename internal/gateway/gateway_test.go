package gateway

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcprt/mcprt/internal/core"
	"github.com/mcprt/mcprt/internal/fault"
	shared "github.com/mcprt/mcprt/internal/stores/folder"
)

// The tests of the whole are in tests/e2e. These need a clock, or a server's worst.

func TestADefinitionLosesOnlyWhatAClientWouldRefuse(t *testing.T) {
	const schema = `{"properties":{"z":{"maximum":9007199254740993},"any":true,"none":false},"required":true,"type":"object"}`
	got := definition(core.Tool{Name: "a__b", InputSchema: json.RawMessage(schema), Definition: json.RawMessage(`{"name":"b","x":1.10,"name":"c",
		"description":null,"icons":[{}],"_meta":7,"outputSchema":{},"execution":{},"annotations":{"readOnlyHint":"yes","title":"B","y":1}}`)})
	const want = `{"name":"a__b","x":1.10,"annotations":{"title":"B","y":1},` +
		`"inputSchema":{"properties":{"z":{"maximum":9007199254740993},"any":{},"none":{"not":{}}},"type":"object"}}`
	if string(got.JSON()) != want {
		t.Errorf("got  %s\nwant %s", got.JSON(), want)
	}
}

func TestAStateExpires(t *testing.T) {
	c := &client{gateway: &Gateway{storage: storage{folder: &folder{&shared.Files{Dir: t.TempDir()}}}}}
	r := &request{client: c}
	synctest.Test(t, func(t *testing.T) {
		sealed, _ := r.seal(state{Pause: core.Pause{Rounds: 1}})
		time.Sleep(answerTimeout - time.Second)
		if s, err := r.unseal(sealed); err != nil || s.Pause.Rounds != 1 {
			t.Errorf("in time: %+v, %v", s, err)
		}
		time.Sleep(2 * time.Second)
		if _, err := r.unseal(sealed); !errors.Is(err, fault.OutcomeUnknown) {
			t.Errorf("too late: %v", err)
		}
	})
}

func TestWaitingCallsAreBoundedInNumberAndTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := waitingCalls{byID: map[string]*waitingCall{}}
		cancelled := make(chan struct{}, maxWaiting+1)
		add := func(id int) error {
			return p.add(fmt.Sprint(id), &call{cancel: func(error) { cancelled <- struct{}{} }}, &question{answer: make(chan json.RawMessage, 1)})
		}
		for id := range maxWaiting + 1 {
			if err := add(id); errors.Is(err, fault.Capacity) != (id == maxWaiting) {
				t.Fatalf("call %d: %v", id, err)
			}
		}
		if p.take("0") == nil || p.take("0") != nil {
			t.Error("a call must be taken once")
		}
		time.Sleep(answerTimeout + time.Second)
		if len(cancelled) != maxWaiting-1 || p.take("1") != nil {
			t.Errorf("%d were cancelled", len(cancelled))
		}
	})
}

// FuzzLines checks that a line is passed on, is blank, or gets one line of valid errors.
func FuzzLines(f *testing.F) {
	for _, line := range []string{"", " \r", "{", "[]", "[1,{}]", `{"jsonrpc":"2.0","id":1,"method":"ping"}`, `{"id":{},"method":1}`, `{"id":1,"method":"` + strings.Repeat("a", 99)} {
		f.Add([]byte(line))
	}
	f.Fuzz(func(t *testing.T, line []byte) {
		var out bytes.Buffer
		msg := (&lineConn{out: &out}).decode(line, 64)
		if msg != nil || len(line) <= 64 && len(bytes.TrimSpace(line)) == 0 {
			if out.Len() > 0 {
				t.Errorf("%q got %s", line, &out)
			}
			return
		}
		var responses []struct{ Error struct{ Code int } }
		if json.Unmarshal([]byte("["+strings.Trim(out.String(), "[]\n")+"]"), &responses) != nil || len(responses) == 0 || responses[0].Error.Code == 0 || bytes.Count(out.Bytes(), []byte("\n")) != 1 {
			t.Errorf("%q got %q", line, &out)
		}
	})
}

func TestALateAnswerKeepsItsConnectionAlive(t *testing.T) {
	for wait, want := range map[time.Duration]string{
		time.Second:      "400 application/json {}",
		70 * time.Second: "200 text/event-stream :\n\n:\n\nevent: message\ndata: {}\n\n",
	} {
		synctest.Test(t, func(t *testing.T) {
			w := httptest.NewRecorder()
			answer := awaitAnswer(w)
			time.Sleep(wait)
			answer.send(http.StatusBadRequest, []byte("{}"))
			time.Sleep(time.Hour)
			if got := fmt.Sprint(w.Code, " ", w.Header().Get("Content-Type"), " ", w.Body); got != want {
				t.Errorf("after %s: %q", wait, got)
			}
		})
	}
}

// FuzzDirectCall checks that the SDK would have taken each call that is answered
// without it, and would have read the same from it.
func FuzzDirectCall(f *testing.F) {
	const valid = `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"a__b","arguments":{"n":1.10},"_meta":{` +
		`"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientInfo":{"name":"x"},` +
		`"io.modelcontextprotocol/clientCapabilities":{"elicitation":{"url":{}}}}}}`
	headers := []string{"Content-Type", "application/json", "Accept", "application/json, text/event-stream",
		versionHeader, modernProtocol, "Mcp-Method", methodCall, "Mcp-Name", "a__b"}
	f.Add(valid, "", "")
	for _, edit := range [][2]string{
		{"2.0", "1.0"}, {`"id":1`, `"id":"é"`}, {`"id":1`, `"id":null`}, {`"id":1`, `"id":1,"result":{}`}, {"a__b", "a__c"}, {"2026", "2027"},
		{`{"name":"x"}`, "null"}, {`{"url":{}}`, "1"}, {"clientCap", "ClientCap"}, {`"name":"a__b"`, `"name":"a__b","name":"c"`},
		{"1.10", strings.Repeat("[", maxDepth-3) + strings.Repeat("]", maxDepth-3)},
		{"1.10", strings.Repeat("[", maxDepth-2) + strings.Repeat("]", maxDepth-2)},
	} {
		f.Add(strings.Replace(valid, edit[0], edit[1], 1), "", "")
	}
	for _, name := range []string{"Content-Type", "Accept", versionHeader, "Mcp-Method", "Mcp-Name", "Last-Event-ID"} {
		f.Add(valid, name, "other")
	}

	describe := func(protocol, name string, arguments json.RawMessage, declared *mcp.ClientCapabilities) string {
		elicitation, _ := json.Marshal(declared.Elicitation)
		return fmt.Sprintf("%s %s %s %s %v", protocol, name, arguments, elicitation, abilitiesOf(declared))
	}
	f.Fuzz(func(t *testing.T, body, name, value string) {
		r := httptest.NewRequest(http.MethodPost, Path, strings.NewReader(body))
		for pair := range slices.Chunk(append(slices.Clip(headers), name, value), 2) {
			r.Header.Set(pair[0], pair[1])
		}
		m, err := parseMessage([]byte(body))
		direct := (&client{gateway: &Gateway{}}).directCall(r.Header, m, m.capabilities())
		if err != nil || direct == nil {
			if body == valid && name == "" {
				t.Error("the plainest call was left to the SDK")
			}
			return
		}
		server, taken := mcp.NewServer(implementation(), nil), ""
		server.AddReceivingMiddleware(func(mcp.MethodHandler) mcp.MethodHandler {
			return func(_ context.Context, _ string, req mcp.Request) (mcp.Result, error) {
				call := req.(*mcp.CallToolRequest)
				taken = describe(call.ProtocolVersion(), call.Params.Name, call.Params.Arguments, call.ClientCapabilities())
				return &rawResult{}, nil
			}
		})
		w := httptest.NewRecorder()
		mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{Stateless: true}).ServeHTTP(w, r)
		if got := describe(direct.protocol, direct.asked.Name, direct.asked.Arguments, direct.capabilities); taken != got {
			t.Errorf("took %s, but the SDK took %q and said %s", got, taken, w.Body)
		}
	})
}
