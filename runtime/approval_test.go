package runtime_test

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/mcprt/mcprt/auth"
	"github.com/mcprt/mcprt/internal/testbed/mcptest"
	"github.com/mcprt/mcprt/policies"
	"github.com/mcprt/mcprt/runtime"
)

var deletion = runtime.Request{Integration: "acme", Tool: "delete_issue", Arguments: json.RawMessage(`{"id":"7"}`)}

func confirming(t *testing.T, opts runtime.Options) (_ *runtime.Runtime, journal string) {
	server, journal := serving(t, "acme")
	server.Guard.Confirm = []string{"delete_*"}
	opts.Servers = append(opts.Servers, server)
	return embed(t, &opts), journal
}

func TestAPendingCallWaitsForItsOwnAccountsApproval(t *testing.T) {
	rt, journal := confirming(t, runtime.Options{Elicit: func(context.Context, runtime.Elicitation) (json.RawMessage, error) { return nil, nil }})
	ada, grace := rt.As(auth.Account{Key: "ada"}), rt.As(auth.Account{Key: "grace"})
	_, err := ada.Call(t.Context(), deletion)
	e, _ := errors.AsType[*runtime.Error](err)
	if !errors.Is(err, runtime.ErrPending) || !errors.Is(err, runtime.Denied) || e.Approval == "" || e.MayHaveRun {
		t.Fatalf("got %+v", err)
	}
	reads(t, ada.ToolSet(), "acme__delete_issue", `{"id":"7"}`, "denied: .*Tell the user of request "+e.Approval)

	waiting, err := ada.Approvals(t.Context())
	others, _ := grace.Approvals(t.Context())
	all, _ := rt.Approvals(t.Context())
	if err != nil || len(waiting) != 1 || len(others) != 0 || len(all) != 1 || waiting[0].Account != "ada" || string(waiting[0].Arguments) != `{"id":"7"}` {
		t.Fatalf("got %+v, %+v, %v", waiting, others, err)
	}
	wantError(t, grace.Approve(t.Context(), e.Approval), runtime.NotFound, "no request")
	check(t, ada.Approve(t.Context(), e.Approval))
	for i, caller := range []*runtime.Runtime{grace, rt, ada, ada} {
		if _, err := caller.Call(t.Context(), deletion); (err == nil) != (i == 2) {
			t.Errorf("call %d: %v", i, err)
		}
	}
	if calls := mcptest.Count(journal, "tools/call"); calls != 1 {
		t.Errorf("%d calls were sent", calls)
	}
}

func TestConfirmAgreesRefusesOrPutsOff(t *testing.T) {
	var answer error
	var asked policies.Confirmation
	rt, journal := confirming(t, runtime.Options{
		Limits: map[string]policies.Limits{"acme": {RunTimeout: time.Second}},
		Confirm: func(_ context.Context, question policies.Confirmation) error {
			if asked = question; answer == nil {
				time.Sleep(1200 * time.Millisecond)
			} else if answer.Error() == "panic" {
				panic(answer)
			}
			return answer
		},
	})
	_, err := rt.Call(t.Context(), deletion)
	if err != nil || asked.Tool != "delete_issue" || len(asked.Reasons) != 1 || !strings.Contains(asked.Message, `id: "7"`) {
		t.Fatalf("got %v, after %+v", err, asked)
	}
	for _, answer = range []error{runtime.Denied, runtime.ErrPending, errors.New("the pager is down"), errors.New("panic")} {
		_, err := rt.Call(t.Context(), deletion)
		if !errors.Is(err, runtime.Denied) || errors.Is(err, runtime.ErrPending) == errors.Is(answer, runtime.Denied) || strings.Contains(err.Error(), "pager") {
			t.Errorf("after %v: %v", answer, err)
		}
		if _, err = rt.ToolSet().Call(t.Context(), "acme__delete_issue", deletion.Arguments); (err != nil) != errors.Is(answer, runtime.ErrPending) {
			t.Errorf("in a tool set, after %v: %v", answer, err)
		}
	}
	if calls := mcptest.Count(journal, "tools/call"); calls != 1 {
		t.Errorf("%d calls were sent", calls)
	}
}

func TestBeforeRunDecidesBeforeAnOperationStarts(t *testing.T) {
	linear, journal := serving(t, "linear", "linear")
	var seen []policies.Run
	var entries []runtime.AuditEntry
	rt := embed(t, &runtime.Options{
		Servers: []runtime.Server{linear},
		BeforeRun: func(_ context.Context, run policies.Run) error {
			seen = append(seen, run)
			return runtime.ErrPending
		},
		Audit: func(_ context.Context, e runtime.AuditEntry) (func(runtime.AuditEntry), error) {
			entries = append(entries, e)
			return nil, nil
		},
	}).As(auth.Account{Key: "ada"})
	_, err := rt.Call(t.Context(), runtime.Request{Integration: "linear", Tool: "list_all_issues", Arguments: json.RawMessage(`{"max":5}`)})
	if !errors.Is(err, runtime.ErrPending) || mcptest.Count(journal, "tools/call") > 0 || len(entries) != 1 || entries[0].Rule != "Options.BeforeRun" {
		t.Errorf("got %v and %+v", err, entries)
	}
	_, err = rt.Call(t.Context(), runtime.Request{Integration: "linear", Tool: "list_issues"})
	if err != nil || len(seen) != 1 || seen[0].Account != "ada" || seen[0].Operation != "list_all_issues" || string(seen[0].Arguments) != `{"max":5}` {
		t.Errorf("got %v, and it saw %+v", err, seen)
	}
}

func TestAToolSetAndThoseMadeFromItAreOneSession(t *testing.T) {
	files, _ := serving(t, "files")
	web, journal := serving(t, "web")
	files.Guard = policies.Guard{Private: []string{"slow"}, Untrusted: []string{}, Outbound: []string{}}
	rt := embed(t, &runtime.Options{Servers: []runtime.Server{files, web}})
	set := rt.ToolSet()
	reads(t, set.Narrow(policies.Restriction{Allow: []string{"web__*"}}), "web__echo", `{}`, `"isError":false`)

	// The private call's progress is data too, so the label must not wait for its result.
	ctx, cancel := context.WithCancel(t.Context())
	reported, ended := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(ended)
		_, _ = set.Invoke(ctx, runtime.Request{
			Integration: "files", Tool: "slow", Arguments: json.RawMessage(`{"ms":60000}`), Progress: func(float64, float64, string) { close(reported) },
		})
	}()
	<-reported
	reads(t, set, "web__echo", `{}`, `denied: .*private data from files.slow`)
	cancel()
	<-ended
	reads(t, set.Lenient(time.Minute), "web__echo", `{}`, `denied: .*private data from files.slow`)
	reads(t, rt.ToolSet(), "web__echo", `{}`, `"isError":false`)
	if calls := mcptest.Count(journal, "tools/call"); calls != 2 {
		t.Errorf("%d calls were sent", calls)
	}
}
