package upstream

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/policies"
)

func TestCookiesGoBackForOneConnection(t *testing.T) {
	for words, protocol := range map[string]string{"http": modernProtocol, "http legacy side": olderProtocol, "http sse": olderProtocol} {
		f := serve(t, words)
		if words == "http sse" {
			f.endpoint.Type = "sse"
		}
		f.endpoint.Header = http.Header{"Cookie": {"team=core"}}
		var routes atomic.Int32
		var called sync.Map
		next := f.http.Config.Handler
		f.intercept(methodCallTool, func(w http.ResponseWriter, r *http.Request) {
			called.Store(r.Header.Get("Cookie"), true)
			next.ServeHTTP(w, r)
		})
		balanced := f.http.Config.Handler
		f.http.Config.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if _, err := r.Cookie("route"); err != nil {
				w.Header()["Set-Cookie"] = []string{
					fmt.Sprintf("route=%d; Path=/; Domain=inner.example", routes.Add(1)), "team=other", "far=1; Path=/other", "old=1; Max-Age=0",
				}
			}
			balanced.ServeHTTP(w, r)
		})
		clientOf := f.pool(protocol, policies.Pool{})
		for i, account := range []string{"ann", "bob"} {
			f.works(clientOf(account))
			if _, ok := called.Load(fmt.Sprint("team=core; route=", i+1)); !ok || routes.Load() != int32(i+1) {
				t.Errorf("%s: %s did not call with its own cookie, after %d were set", words, account, routes.Load())
			}
		}
	}
}

func TestOnlyCookiesThatAreCredentialsAreScrubbed(t *testing.T) {
	responses := 0
	f := newFake(t, func(w http.ResponseWriter, r fakeRequest) bool {
		responses++
		w.Header()["Set-Cookie"] = []string{fmt.Sprintf("connect.sid=changing-%d", responses), "region=eu-west-1; HttpOnly"}
		if responses == 1 {
			w.Header().Add("Set-Cookie", "gate=Zk3x9Qw2Lm8Np4Rt7Vb1; HttpOnly")
		}
		if r.Params.Name == "fail" {
			return reply(w, r, http.StatusOK, rpcError(-32000, r.Header.Get("Cookie")))
		}
		return r.Method == methodCallTool && reply(w, r, http.StatusOK, `{"jsonrpc":"2.0","id":<ID>,"result":{"got":"`+r.Header.Get("Cookie")+`"}}`)
	})
	c := f.client()
	for range 20 {
		if got, err := call(t.Context(), c, "echo", `{}`); got != `{"got":"connect.sid=[REDACTED]; region=eu-west-1; gate=Zk3x9Qw2Lm8Np4Rt7Vb1"}` {
			t.Fatalf("got %s, %v", got, err)
		}
	}
	_, err := call(t.Context(), c, "fail", `{}`)
	f.fails(err, fault.ToolError, true, "connect.sid=[REDACTED]; region=eu-west-1; gate=[REDACTED]")
}

func TestCookiesAreBounded(t *testing.T) {
	f := newFake(t, func(w http.ResponseWriter, r fakeRequest) bool {
		w.Header().Add("Set-Cookie", "large="+strings.Repeat("a", maxCookieSize))
		for i := range maxCookies {
			w.Header().Add("Set-Cookie", fmt.Sprintf("c%s-%d=1", r.ID, i))
		}
		if _, err := r.Cookie("large"); err == nil || r.Method == methodCallTool && len(r.Cookies()) != maxCookies {
			t.Errorf("got %d cookies", len(r.Cookies()))
		}
		return false
	})
	f.works(f.client())
}

func TestRedirectsThatStayOnTheServer(t *testing.T) {
	// The first two are a server behind a proxy that ends TLS, and a server that wants HTTPS.
	for address, location := range map[string]string{
		"https://acme.example/mcp?key=k": "http://acme.example/moved", "http://acme.example/mcp": "https://acme.example/moved",
	} {
		f := serve(t, "http")
		f.endpoint.URL = address
		c := f.client()
		c.pool.opts.Transport = transportFunc(func(r *http.Request) (*http.Response, error) {
			w := httptest.NewRecorder()
			switch {
			case r.URL.Path == "/mcp":
				http.Redirect(w, r, location, http.StatusTemporaryRedirect)
			case r.URL.String() != "https://acme.example/moved" || r.Referer() != "":
				t.Errorf("a request went to %s, from %q", r.URL, r.Referer())
			default:
				f.http.Config.Handler.ServeHTTP(w, r)
			}
			return w.Result(), nil
		})
		f.works(c)
	}

	s := scripted(t)
	s.endpoint.URL = s.http.URL + "/old"
	s.intercept("GET ", func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/old" {
			http.Redirect(w, r, "/sse", http.StatusMovedPermanently)
		} else {
			s.stream(w, r)
		}
	})
	if err := s.call(s.client()); err != nil {
		t.Error(err)
	}
}
