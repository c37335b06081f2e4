package upstream

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/mcprt/mcprt/internal/fault"
)

func rpcError(code int, message string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":<ID>,"error":{"code":%d,"message":%q}}`, code, message)
}

type response struct {
	status int
	body   string
}

// losing returns a server that answers so in its first session, from the second call on, and counts the calls that run.
func losing(t *testing.T, lost response) (f *fake, ran *int) {
	ran = new(int)
	return newFake(t, func(w http.ResponseWriter, r fakeRequest) bool {
		if *ran > 0 && r.Header.Get(sessionHeader) == "1" {
			return reply(w, r, lost.status, lost.body)
		}
		if r.Method == methodCallTool {
			*ran++
		}
		return false
	}), ran
}

func TestEveryWayToSayThatTheSessionIsLost(t *testing.T) {
	for _, lost := range []response{
		{404, ""}, {410, ""}, {400, ""}, {401, ""},
		{404, rpcError(-32600, "Not Found: Session has been terminated")},
		{400, "Invalid session ID"},
		{400, rpcError(-32000, "Bad Request: Server not initialized")},
		{401, "Unauthorized: Session not found"},
		{403, "unknown session"},
		{409, "stale Mcp-Session-Id"},
		{422, "Unexpected message, expect initialize request"},
		{400, "the session was closed"},
		{404, rpcError(-32000, "Not Found")},
		{200, rpcError(-32001, "Session not found")},
		{200, rpcError(-32002, "Server not initialized")},
		{200, rpcError(0, "method is invalid during session initialization")},
		{200, `{"jsonrpc":"2.0","id":null,"error":{"code":-32000,"message":"Session expired"}}`},
		{200, "data: " + rpcError(-32000, "SESSION_NOT_FOUND") + "\n\n"},
	} {
		f, ran := losing(t, lost)
		tokens := &provider{}
		f.endpoint.Tokens = tokens
		c := f.client()
		f.works(c)
		if _, err := call(t.Context(), c, "echo", `{}`); err != nil {
			t.Errorf("%v: %v", lost, err)
		}
		if f.got(2, methodInitialize); *ran != 2 || lost.body != "" && tokens.rejections.Load() != 0 {
			t.Errorf("%v: %d calls ran, and %d tokens were given up", lost, *ran, tokens.rejections.Load())
		}
	}
}

func TestASessionThatEndedDuringACallDoesNotRepeatIt(t *testing.T) {
	for _, lost := range []response{
		{200, rpcError(-32000, "Session terminated")},
		{200, rpcError(-32603, "saved 2 of 3, then: session expired")},
		{499, "session not found"},
		{500, "the session was closed"},
		{500, "<html>Session not found: 1</html>"},
		{504, "upstream session timed out"},
	} {
		f, _ := losing(t, lost)
		c := f.client()
		f.works(c)
		_, err := call(t.Context(), c, "echo", `{}`)
		f.fails(err, fault.OutcomeUnknown, true, "the session has expired")
		f.got(2, methodCallTool)
		f.works(c)
	}
}

func TestAToolsOwnSessionIsNotTheConnections(t *testing.T) {
	for failure, kind := range map[response]fault.Kind{
		{200, rpcError(-32001, "Session not found")}: fault.ToolError,
		{500, "Session not found"}:                   fault.OutcomeUnknown,
	} {
		f := newFake(t, func(w http.ResponseWriter, r fakeRequest) bool {
			return r.Params.Name == "browse" && reply(w, r, failure.status, failure.body)
		})
		c := f.client()
		_, err := call(t.Context(), c, "browse", `{}`)
		f.fails(err, kind, true, "Session not found")
		f.got(1, methodCallTool)
		f.works(c)
		f.got(1, methodInitialize)
	}
	child := fakeChild(t, "")
	_, err := child.say(child.client(), rpcError(-32001, "Session not found"), "")
	child.fails(err, fault.ToolError, true, "Session not found")
}

// onlyCookie makes a fake's response that of a server without sessions. The cookie may be "".
func onlyCookie(w http.ResponseWriter, cookie string) {
	w.Header().Del(sessionHeader)
	if cookie != "" {
		w.Header().Set("Set-Cookie", cookie)
	}
}

func TestAServerWithoutASessionHasNoneToRefuse(t *testing.T) {
	for _, tc := range []struct {
		response
		cookie string
	}{
		{response{200, rpcError(-32000, "the backend's session expired")}, ""},
		{response{200, rpcError(-32000, "the backend's session expired")}, "cdn=1"},
		{response{400, "the backend's session expired"}, ""},
	} {
		called := false
		f := newFake(t, func(w http.ResponseWriter, r fakeRequest) bool {
			onlyCookie(w, tc.cookie)
			called = r.Method == methodCallTool || called && r.Method != methodInitialize
			return called && reply(w, r, tc.status, tc.body)
		})
		_, err := call(t.Context(), f.client(), "echo", `{}`)
		f.fails(err, fault.OutcomeUnknown, true, "the backend's session")
		f.got(1, methodCallTool)
	}
}

func TestARefusalThatOnlyTheCallGetsIsNotRepeated(t *testing.T) {
	for failure, cookie := range map[response]string{
		{400, "step 2: checkout session expired"}:  "",
		{401, "step 2: checkout session expired"}:  "",
		{403, "step 2: checkout session expired"}:  "",
		{404, rpcError(-32000, "label not found")}: "",
		{404, "label not found"}:                   "cdn=1",
		{410, ""}:                                  "cdn=1",
	} {
		f := newFake(t, func(w http.ResponseWriter, r fakeRequest) bool {
			if cookie != "" {
				onlyCookie(w, cookie)
			}
			return r.Method == methodCallTool && reply(w, r, failure.status, failure.body)
		})
		if _, err := call(t.Context(), f.client(), "echo", `{}`); err == nil {
			t.Errorf("%v: the call worked", failure)
		}
		f.got(1, methodCallTool)
		f.got(1, methodInitialize)
	}
}

func TestAListingThatFailsInAnotherWayRepeatsNoCall(t *testing.T) {
	called := false
	f := newFake(t, func(w http.ResponseWriter, r fakeRequest) bool {
		if r.Method == methodCallTool {
			called = true
			return reply(w, r, http.StatusForbidden, "session expired")
		}
		return called && r.Method == methodListTools && reply(w, r, http.StatusNotFound, "")
	})
	f.endpoint.Tokens = &provider{}
	_, err := call(t.Context(), f.client(), "echo", `{}`)
	f.fails(err, fault.OutcomeUnknown, true, "the session has expired")
	f.got(1, methodCallTool)
}

func TestABalancerThatForgetsItsCookie(t *testing.T) {
	route := 1
	f := newFake(t, func(w http.ResponseWriter, r fakeRequest) bool {
		cookie := fmt.Sprint("route=", route)
		if strings.HasPrefix(r.Method, "tools/") && r.Header.Get("Cookie") != cookie {
			return reply(w, r, http.StatusNotFound, "")
		}
		if onlyCookie(w, cookie); r.Method == methodCallTool {
			route++
		}
		return false
	})
	c := f.client()
	f.works(c)
	f.works(c)
	f.got(2, methodInitialize)
}

func TestALoginThatIsCalledASessionIsRefreshed(t *testing.T) {
	for challenge, handshakes := range map[string]int{"Bearer": 1, `Bearer resource_metadata="/metadata"`: 1, "": 2} {
		tokens, ran := &provider{}, 0
		f := newFake(t, func(w http.ResponseWriter, r fakeRequest) bool {
			if ran > 0 && tokens.rejections.Load() == 0 && strings.HasPrefix(r.Method, "tools/") {
				if challenge != "" {
					w.Header().Set("WWW-Authenticate", challenge)
				}
				return reply(w, r, http.StatusUnauthorized, "Your session has expired. Please sign in again.")
			}
			if r.Method == methodCallTool {
				ran++
			}
			return false
		})
		f.endpoint.Tokens = tokens
		c := f.client()
		f.works(c)
		f.works(c)
		if f.got(handshakes, methodInitialize); ran != 2 || tokens.rejections.Load() != 1 {
			t.Errorf("%q: %d calls ran, and %d tokens were given up", challenge, ran, tokens.rejections.Load())
		}
	}
}

func TestAKeyThatIsRefusedOnEverySessionIsNamed(t *testing.T) {
	f := newFake(t, func(w http.ResponseWriter, r fakeRequest) bool {
		return strings.HasPrefix(r.Method, "tools/") && reply(w, r, http.StatusUnauthorized, "bad key")
	})
	f.endpoint.Credentials = "the key in its url"
	_, err := call(t.Context(), f.client(), "echo", `{}`)
	f.fails(err, fault.Authorization, false, "check that the key in its url")
}

func TestTheSessionsIDMayChange(t *testing.T) {
	latest := "1"
	f := newFake(t, func(w http.ResponseWriter, r fakeRequest) bool {
		if !strings.HasPrefix(r.Method, "tools/") {
			return false
		}
		if r.Header.Get(sessionHeader) != latest {
			return reply(w, r, http.StatusTeapot, "")
		}
		latest += "1"
		w.Header().Set(sessionHeader, latest)
		return false
	})
	c := f.client()
	f.works(c)
	f.works(c)
	f.got(1, methodInitialize)
}
