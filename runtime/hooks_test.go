package runtime_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/mcprt/mcprt/auth"
	"github.com/mcprt/mcprt/internal/testbed/mcptest"
	"github.com/mcprt/mcprt/policies"
	"github.com/mcprt/mcprt/runtime"
)

func TestApproveSeesEachRequestBeforeItIsSent(t *testing.T) {
	linear, journal := serving(t, "linear", "linear")
	docs, _ := serving(t, "acme")
	var seen []string
	no := errors.New("Ada said no")
	rt := embed(t, &runtime.Options{Servers: []runtime.Server{linear, docs}, Approve: func(_ context.Context, call policies.Call) error {
		seen = append(seen, fmt.Sprint(call.Account, " ", call.Integration, " ", call.Server, " ", call.Tool, call.URI, " ", call.ReadOnly, " ", mcptest.Count(journal, "tools/call")))
		if clear(call.Arguments); !call.ReadOnly { // what is sent is not the hook's to change
			return no
		}
		return nil
	}}).As(auth.Account{Key: "ada"})

	_, err := rt.Call(t.Context(), runtime.Request{Integration: "linear", Tool: "list_all_issues"})
	check(t, err)
	reads(t, rt.ToolSetOf("linear"), "linear__save_issue", `{}`, `denied: .*Ada said no`)
	if _, err = rt.Read(t.Context(), "acme", "test://docs/guide"); !errors.Is(err, no) || !errors.Is(err, runtime.Denied) {
		t.Errorf("a read: %v", err)
	}
	want := []string{
		"ada linear linear list_issues true 0", "ada linear linear list_issues true 1", "ada linear linear list_issues true 2",
		"ada linear linear save_issue false 3", "ada acme acme test://docs/guide false 3",
	}
	if !slices.Equal(seen, want) {
		t.Errorf("it saw %q", seen)
	}
}

func TestApproveCannotBeMisledOrCrashedPast(t *testing.T) {
	server, journal := serving(t, "acme")
	set := embed(t, &runtime.Options{Servers: []runtime.Server{server}, Approve: func(_ context.Context, call policies.Call) error {
		if call.Tool == "whoami" {
			panic("a bug")
		}
		return nil
	}}).ToolSet()
	for _, arguments := range []string{`{"id":"prod","id":"scratch"}`, `{"id":"prod","\u0049D":"scratch"}`, `{"id":"1","a":[1e999,{"b":{},"b":2}]}`} {
		reads(t, set, "acme__delete_issue", arguments, `invalid_arguments: .*twice`)
	}
	reads(t, set, "acme__routed", `{"REGION":"eu"}`, `invalid_arguments: .*another case`)
	reads(t, set, "acme__whoami", `{}`, `denied: .*the hook failed`)
	reads(t, set, "acme__delete_issue", `{"id":"id","a":[{"id":1},{"id":"a"},"a","a"],"b":{"a":1}}`, `"isError":false`)
	if calls := mcptest.Count(journal, "tools/call"); calls != 1 {
		t.Errorf("%d calls were sent", calls)
	}
}

type failingProvider struct {
	auth.Provider
	err error
}

func (p failingProvider) Token(context.Context, auth.Server, auth.Account) (auth.Token, error) {
	return auth.Token{}, p.err
}

func TestAnApplicationsOwnErrorsReachNoModel(t *testing.T) {
	cause := fmt.Errorf("dial postgres://app:hunter2@db: %w", context.DeadlineExceeded)
	plain, _ := serving(t, "acme")
	guarded := plain
	guarded.Tokens = failingProvider{err: cause}
	for _, opts := range []*runtime.Options{
		{Servers: []runtime.Server{guarded}},
		{Servers: []runtime.Server{plain}, Audit: func(context.Context, runtime.AuditEntry) (func(runtime.AuditEntry), error) { return nil, cause }},
	} {
		rt := embed(t, opts)
		failure := echo(t.Context(), rt)
		response, err := rt.Render(t.Context(), "acme", nil, failure)
		if check(t, err); !errors.Is(failure, cause) || errors.Is(failure, runtime.Timeout) || strings.Contains(string(response), "hunter2") {
			t.Errorf("%v is rendered as %s", failure, response)
		}
	}
}

func TestAnAccountNeedsAKeyAndClosesNothing(t *testing.T) {
	server, _ := serving(t, "acme")
	rt := embed(t, &runtime.Options{Servers: []runtime.Server{server}})
	wantError(t, echo(t.Context(), rt.As(auth.Account{Value: "ada"})), runtime.Usage, "no key")
	check(t, rt.As(auth.Account{Key: "ada"}).Close(), echo(t.Context(), rt))
}

func TestAProgramsServiceIsRequiredAndNamesNoCommand(t *testing.T) {
	_, err := embed(t, &runtime.Options{Servers: []runtime.Server{{Name: "linear"}}}).ToolSet().Tools(t.Context())
	wantError(t, err, runtime.NotEnabled, "/ log in to linear (Runtime.Login)")
}
