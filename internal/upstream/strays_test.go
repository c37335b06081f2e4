package upstream

import (
	"context"
	"net/http"
	"testing"
	"time"

	"github.com/mcprt/mcprt/internal/fault"
)

const (
	strayError = `{"jsonrpc":"2.0","id":null,"error":{"code":-32600,"message":"too odd"}}`
	goodAnswer = `{"jsonrpc":"2.0","id":<ID>,"result":{"content":[]}}`
)

func (f *fixture) awaitSent(c *Client, calls int) {
	f.Helper()
	f.eventually("the calls are sent", func() bool {
		sent := 0
		for _, x := range c.current.session.underWay() {
			if x.wasSent() {
				sent++
			}
		}
		return sent == calls
	})
}

func TestAnErrorWithoutAnIDFailsTheOneCall(t *testing.T) {
	f := fakeChild(t, "")
	c := f.client()
	for _, line := range []string{
		strayError,
		`{"jsonrpc":"2.0","error":{"code":-32700,"message":"too odd"}}`,
		`{"id":null,"error":{"code":"-32600","message":"too odd"},"jsonrpc":2}`,
	} {
		f.works(c)
		_, err := f.say(c, line, "")
		f.fails(err, fault.Protocol, false, "too odd")
	}
	_, err := f.say(c, `{"jsonrpc":"2.0","id":null,"error":"it broke"}`, "")
	f.fails(err, fault.ToolError, true, "it broke")

	s := scripted(t)
	s.onCall = func(http.ResponseWriter, *http.Request, string) { s.emit("data: " + strayError + "\n\n") }
	c = s.client()
	if _, err := c.ReadResource(t.Context(), &Caller{}, "test://a"); err != nil {
		t.Fatal(err)
	}
	s.fails(s.call(c), fault.Protocol, false, "too odd")
}

func TestAnErrorWithAnOddIDDoesNotClaimARefusal(t *testing.T) {
	t.Parallel()
	for _, id := range []string{`"server-error"`, `0`, `{}`} {
		t.Run(id, func(t *testing.T) {
			t.Parallel()
			f := fakeChild(t, "")
			c := f.client()
			f.works(c)
			line := `{"jsonrpc":"2.0","id":` + id + `,"error":{"code":-32600,"message":"too odd"}}`
			if _, err := f.say(c, line+"\n"+goodAnswer, ""); err != nil {
				t.Errorf("the call that was answered: %v", err)
			}
			_, err := f.say(c, line, "")
			f.fails(err, fault.OutcomeUnknown, true, "too odd")
		})
	}
}

func TestALoggedErrorFailsNoCall(t *testing.T) {
	const logged = `{"error":{"code":429,"message":"Quota exceeded, retrying"}}`
	f := fakeChild(t, "")
	c := f.client()
	f.works(c)
	for _, line := range []string{logged, "[" + logged + "]"} {
		if _, err := f.say(c, line+"\n"+goodAnswer, ""); err != nil {
			t.Errorf("%s: %v", line, err)
		}
	}
}

func TestAnErrorThatMayBeANotificationsDoesNotClaimARefusal(t *testing.T) {
	t.Parallel()
	f := fakeChild(t, "")
	_, err := f.say(f.client(), strayError, "")
	f.fails(err, fault.OutcomeUnknown, true, "too odd")
}

func TestAnErrorForANotificationFailsNoCall(t *testing.T) {
	for _, line := range []string{
		`{"jsonrpc":"2.0","id":null,"error":{"code":-32601,"message":"Method not found"}}`,
		`{"jsonrpc":"2.0","error":{"code":-32603,"message":"Unknown method: notifications/initialized"}}`,
		`{"jsonrpc":"2.0","id":null,"error":{"code":-32700,"message":"missing field id"}}`,
		`{"jsonrpc":"2.0","id":null,"result":{}}`,
		strayError,
	} {
		f := fakeChild(t, line)
		if _, err := f.say(f.client(), goodAnswer, ""); err != nil {
			t.Errorf("%s: %v", line, err)
		}
	}
}

func TestAnErrorWithoutAnIDAmongSeveralCalls(t *testing.T) {
	t.Parallel()
	f := fakeChild(t, "")
	c := f.client()
	f.works(c)
	start := func(now, later string) chan error {
		ended := make(chan error, 1)
		go func() { _, err := f.say(c, now, later); ended <- err }()
		return ended
	}
	slow := start("", goodAnswer)
	f.awaitSent(c, 1)
	rejected := start(strayError, "")
	f.awaitSent(c, 2)
	f.works(c) // its answer shows that the error has come, and has failed neither call
	if _, err := call(t.Context(), c, "release", `{}`); err != nil {
		t.Fatal(err)
	}
	if err := <-slow; err != nil {
		t.Errorf("the call that was answered: %v", err)
	}
	f.fails(<-rejected, fault.OutcomeUnknown, true, "too odd")

	// A call that is given up first is told what the server said.
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	silent := make(chan error, 1)
	go func() { _, err := call(ctx, c, "echo", `{"say":" "}`); silent <- err }()
	f.awaitSent(c, 1)
	start(strayError, "")
	f.awaitSent(c, 2)
	f.works(c)
	cancel()
	f.fails(<-silent, fault.Cancelled, true, "names no request: too odd")
}

func TestAnswersThatAreALittleOff(t *testing.T) {
	const result = `{"content":[],"n":1.10}`
	child := fakeChild(t, "")
	c := child.client()
	for _, body := range []string{
		`{"jsonrpc":"2.0","id":"<ID>","result":` + result + `}`,
		`{"id":<ID>,"result":` + result + `}`,
		`{"jsonrpc":2.0,"id":<ID>.0,"result":` + result + `,"error":null}`,
		`[{"jsonrpc":"2.0","method":"notifications/message"}, {"jsonrpc":"2.0","id":<ID>,"result":` + result + `}]`,
		byteOrderMark + `{"jsonrpc":"2.0","id":<ID>,"result":` + result + `}`,
	} {
		const logs = `{"level":"info","id":<ID>,"result":{}}` + "\n" + `{"error":"disk is slow"}` + "\n" + `{"level":"warn","error":{"code":5}}` + "\n"
		if got, err := child.say(c, logs+body, ""); got != result {
			t.Errorf("stdio, %s: got %s, %v", body, got, err)
		}
		for _, framed := range []string{body, "\n " + body, "data: ping\n\ndata: " + body + "\n\n", ": hello\n\nevent: message\ndata: " + body + "\n\n"} {
			for _, contentType := range [][]string{nil, {"text/plain"}, {"Application/JSON; charset=utf-8"}, {eventStreamType}} {
				f := newFake(t, func(w http.ResponseWriter, r fakeRequest) bool {
					w.Header()["Content-Type"] = contentType
					return r.Method == methodCallTool && reply(w, r, http.StatusOK, framed)
				})
				if got, err := call(t.Context(), f.client(), "echo", `{}`); got != result {
					t.Errorf("%q as %q: got %s, %v", framed, contentType, got, err)
				}
			}
		}
	}
}

func TestANotificationMayBeAnsweredInAnyWay(t *testing.T) {
	for status, body := range map[int]string{200: "null", 204: "", 400: "id is required", 404: `{"error":{"code":-32601,"message":"Method not found"}}`, 500: "oops"} {
		f := newFake(t, func(w http.ResponseWriter, r fakeRequest) bool { return r.ID == nil && reply(w, r, status, body) })
		f.works(f.client())
		f.got(1, "tools/call "+olderProtocol)
	}
}
