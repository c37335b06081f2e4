package runtime_test

import (
	"context"
	"encoding/json"
	"testing"

	"github.com/mcprt/mcprt/internal/testbed/mcptest"
	"github.com/mcprt/mcprt/policies"
	"github.com/mcprt/mcprt/runtime"
)

func TestAToolSetRepairsArgumentsAndRefusesOnlyPlainMistakes(t *testing.T) {
	server, journal := serving(t, "acme")
	rt := embed(t, &runtime.Options{Servers: []runtime.Server{server}})
	set := rt.ToolSet()
	reads(t, set, "acme__echo", `{"id":"ten"}`, `invalid_arguments: .*must be integer`)
	reads(t, set, "acme__echo", `{"titel":"a"}`, `invalid_arguments: .*did you mean`)
	_, err := rt.Call(t.Context(), runtime.Request{Integration: "acme", Tool: "echo", Arguments: json.RawMessage(`{"id":"1"}`)})
	wantError(t, err, runtime.InvalidArguments, "must be integer")
	if calls := mcptest.Count(journal, "tools/call"); calls != 0 {
		t.Errorf("%d calls were sent", calls)
	}
	reads(t, set, "acme__echo", `{"id":"9007199254740993","tags":"[\"a\"]","limit":"251","reason":1}`, `{"id":9007199254740993,"tags":\["a"\],"limit":251,"reason":1}`)
}

func TestApproveSeesTheRepairedArgumentsAndNoneThatBreakARule(t *testing.T) {
	server, _ := serving(t, "acme")
	var seen string
	set := embed(t, &runtime.Options{Servers: []runtime.Server{server}, Approve: func(_ context.Context, call policies.Call) error {
		seen += string(call.Arguments)
		return nil
	}}).ToolSet()
	reads(t, set, "acme__echo", `{"limit":"10"}`, `"isError":false`)
	reads(t, set, "acme__echo", `{"limit":"251"}`, `invalid_arguments: .*greater than 250`)
	if seen != `{"limit":10}` {
		t.Errorf("the hook saw %s", seen)
	}
}

func TestAnOperationsArgumentsAreRepairedByTheToolThatItExtends(t *testing.T) {
	linear, _ := serving(t, "linear", "linear")
	set := embed(t, &runtime.Options{Servers: []runtime.Server{linear}}).ToolSetOf("linear")
	reads(t, set, "linear__list_all_issues", `{"max":"2","priority":"1"}`, `"isError":false.*"count":2,`)
}
