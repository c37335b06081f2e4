//go:build unix

package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	guest "github.com/mcprt/mcprt/guest-sdk"
	"github.com/mcprt/mcprt/guest-sdk/guesttest"
	"github.com/mcprt/mcprt/tests/internal/harness"
)

var servers = []guesttest.Server{
	{Tools: []guest.Operation{
		guesttest.Returns("routed", "the server's"), guesttest.Returns("crash", "hidden"),
		{Name: "echo", Run: func(req *guest.Request) (guest.Output, error) { return guest.Output{JSON: req.Arguments}, nil }},
		{Name: "fail", Run: func(*guest.Request) (guest.Output, error) { return guest.Output{}, errors.New("busy") }},
	}},
	{
		Name:      "demo",
		Tools:     []guest.Operation{guesttest.Returns("search", `["found"]`), guesttest.Returns("get", "unasked")},
		Resources: map[string]string{"demo://meetings/1": "minutes", "demo://payroll": "unasked"},
	},
}

// Authors rely on the fake host to say what the real one would.
func TestTheFakeHostAgreesWithTheSandbox(t *testing.T) {
	harness.Slow(t, "it builds mcprt and a guest")
	build, err := harness.New()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(build.Remove)
	home := t.TempDir()
	t.Setenv("MCPRT_HOME", home)
	t.Setenv("TMPDIR", t.TempDir())
	t.Setenv("PATH", filepath.Dir(build.Binary())+string(filepath.ListSeparator)+os.Getenv("PATH"))
	hosts := map[string]*guesttest.Host{"fake": guesttest.Fake(t, "probe", servers...), "sandbox": guesttest.Sandbox(t, "probe", servers...)}

	many := strings.Repeat(`{"tool":"crash"},`, 19) + `{"tool":"fail"}`
	for _, tc := range [][3]string{
		{"hello", `{"name":"Ada"}`, "Hello, Ada!"},
		{"echo", `{"z":9007199254740993,"a":1.10}`, `{"z":9007199254740993,"a":1.10}`},
		{"routed", "", "the guest handled routed"},
		{"fail", "", "tool_error, ran: busy"},
		{"crash", "", `not_found: probe has no tool named "crash"`},
		{"in_turn", `{"calls":[{"tool":"crash"},{"server":"demo","tool":"search"}]}`, `["hidden",["found"]]`},
		{"in_turn", `{"calls":[{"tool":"echo"},{"server":"demo","tool":"get"}]}`, `denied, ran: probe may not call get on server "demo"`},
		{"in_turn", `{"calls":[{"server":"linear","tool":"get"}]}`, `denied: probe may not call get on server "linear"`},
		{"in_turn", `{"calls":[{"server":"other","tool":"get"}]}`, `not_found: other has no tool named "get"`},
		{"in_turn", `{"calls":[{"tool":"echo","arguments":7}]}`, `invalid_arguments: call_tool needs a "tool", and "arguments" that are an object`},
		{"at_once", `{"calls":[` + many + `]}`, "[" + strings.Repeat(`"hidden",`, 19) + `"busy"]`},
		{"tools_of", `{"server":"demo"}`, `["search"]`},
		{"tools_of", `{"server":"linear"}`, `denied: probe may not list the tools of server "linear"`},
		{"read", `{"server":"demo","uri":"demo://meetings/1"}`, `[{"uri":"demo://meetings/1","text":"minutes"}]`},
		{"read", `{"server":"demo","uri":"demo://meetings/2"}`, `not_found: demo`},
		{"read", `{"server":"demo","uri":"demo://payroll"}`, `denied: probe may not read demo://payroll from server "demo"`},
		{"claim", `{"kind":"not_found"}`, "not_found: so it says"},
		{"claim", `{"kind":"not_enabled"}`, "tool_error: so it says"},
		{"panic", "", "guest_fault: the guest panicked: oh no"},
		{"malformed", "", "guest_fault: the guest gave output_json malformed JSON"},
	} {
		for name, host := range hosts {
			if got := describe(host.Call(tc[0], tc[1])); !strings.HasPrefix(got, tc[2]) {
				t.Errorf("%s: %s %s\n got %s\nwant %s", name, tc[0], tc[1], got, tc[2])
			}
		}
	}
	for name, host := range hosts {
		if calls := host.Calls(); len(calls) != 25 || calls[3].Server != "demo" || string(calls[3].Arguments) != "{}" {
			t.Errorf("%s: the servers saw %s", name, calls)
		}
	}
	if left, _ := os.ReadDir(home); len(left) > 0 {
		t.Errorf("the user's home holds %v", left)
	}
}

func describe(out guest.Output, err error) string {
	failure, failed := errors.AsType[*guest.Error](err)
	switch {
	case !failed:
		return string(out.JSON) + out.Text
	case failure.MayHaveRun:
		return fmt.Sprintf("%s, ran: %s", failure.Kind, failure.Message)
	}
	return fmt.Sprintf("%s: %s", failure.Kind, failure.Message)
}
