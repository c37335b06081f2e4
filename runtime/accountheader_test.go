package runtime_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/mcprt/mcprt/auth"
	"github.com/mcprt/mcprt/internal/testbed/mcptest"
	"github.com/mcprt/mcprt/runtime"
)

// watching starts a server, and returns a function that gives the headers of its last request that was a POST or had a query.
func watching(t *testing.T, name string, next http.Handler) (_ runtime.Server, last func() http.Header) {
	var seen atomic.Value
	seen.Store(http.Header{})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost || r.URL.RawQuery != "" {
			seen.Store(r.Header.Clone())
		}
		next.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	return runtime.Server{Name: name, URL: server.URL, AllowInsecureHTTP: true}, func() http.Header { return seen.Load().(http.Header) }
}

func TestEachAccountSendsItsOwnHeaders(t *testing.T) {
	var serial atomic.Int32
	badge := func(user string) string { return fmt.Sprintf("%s-7f3a9c41d2e8-%d", user, serial.Load()) }
	server, last := watching(t, "acme", mcptest.Handler(nil))
	server.Header, server.NotSecrets = map[string]string{"X-Badge": "nobody"}, []string{"X-Org"}
	server.AccountHeader = func(_ context.Context, account auth.Account) (map[string]string, error) {
		return map[string]string{"x-badge": badge(account.Key), "X-Org": "org-5d1c77e0b9a2"}, nil
	}
	rt := embed(t, &runtime.Options{Servers: []runtime.Server{server}})
	for _, user := range []string{"ann", "bob", "ann"} {
		serial.Add(1)
		result, err := rt.As(auth.Account{Key: user}).Call(t.Context(), runtime.Request{Integration: "acme", Tool: "whoami"})
		check(t, err)
		if got := last().Values("X-Badge"); len(got) != 1 || got[0] != badge(user) {
			t.Errorf("%s sent %q", user, got)
		}
		if echoed := string(result.MCP()); strings.Contains(echoed, "7f3a9c41d2e8") || !strings.Contains(echoed, "org-5d1c77e0b9a2") {
			t.Errorf("%s got %s", user, echoed)
		}
	}
}

func TestARESTCallCannotSetOrRedirectAnAccountsHeaders(t *testing.T) {
	elsewhere, lastElsewhere := watching(t, "elsewhere", http.NotFoundHandler())
	server, last := watching(t, "api", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/away" {
			http.Redirect(w, r, elsewhere.URL+"/?a=1", http.StatusTemporaryRedirect)
		}
	}))
	server.Type = "rest"
	server.AccountHeader = func(_ context.Context, account auth.Account) (map[string]string, error) {
		return map[string]string{"X-User": account.Key, "X-Role": ""}, nil
	}
	ann := embed(t, &runtime.Options{Servers: []runtime.Server{server}}).As(auth.Account{Key: "ann"})
	_, err := ann.Call(t.Context(), runtime.Request{Integration: "api", Tool: "get",
		Arguments: json.RawMessage(`{"path":"away","query":{"a":1},"headers":{"X-User":"bob","X_User":"bob","X-Role":"admin"}}`)})
	check(t, err)
	if got := fmt.Sprint(last()); last().Get("X-User") != "ann" || strings.Contains(got, "bob") || strings.Contains(got, "X-Role") || len(lastElsewhere()) > 0 {
		t.Errorf("sent %s, and elsewhere %v", got, lastElsewhere())
	}
}

func TestAnAccountsBadHeadersAreNotSentAndReachNoModel(t *testing.T) {
	server, last := watching(t, "acme", mcptest.Handler(nil))
	var broken atomic.Bool
	server.AccountHeader = func(_ context.Context, account auth.Account) (map[string]string, error) {
		if broken.Load() {
			return nil, errors.New("the vault at 10.0.0.9 is sealed")
		}
		header, _ := account.Value.(map[string]string)
		return header, nil
	}
	rt := embed(t, &runtime.Options{Servers: []runtime.Server{server}})
	for hint, header := range map[string]map[string]string{
		"line break": {"X-A": "a\r\nX-B: b"}, "Host": {"host": "a"}, "Mcp-Session-Id": {"MCP-Session-ID": "a"},
		"Content-Type": {"Content-Type": "a"}, "does not allow": {"X A": "a"}, "twice": {"x-a": "a", "X-A": "b"},
	} {
		wantError(t, echo(t.Context(), rt.As(auth.Account{Key: hint, Value: header})), runtime.Config, hint)
	}
	if len(last()) > 0 {
		t.Errorf("sent %v", last())
	}
	set := rt.As(auth.Account{Key: "ann"}).ToolSet()
	_, err := set.Tools(t.Context())
	check(t, err)
	broken.Store(true)
	wantError(t, echo(t.Context(), rt.As(auth.Account{Key: "ann"})), runtime.Authorization, "sealed")
	response, err := set.Call(t.Context(), "acme__echo", nil)
	if check(t, err); strings.Contains(string(response), "sealed") || !strings.Contains(string(response), "headers are not available") {
		t.Errorf("the model read %s", response)
	}
}
