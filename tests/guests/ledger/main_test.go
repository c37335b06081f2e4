//go:build unix

package main

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	guest "github.com/mcprt/mcprt/guest-sdk"
	"github.com/mcprt/mcprt/guest-sdk/guesttest"
	"github.com/mcprt/mcprt/tests/internal/harness"
)

func linear() guesttest.Server {
	return guesttest.Server{Name: "linear", Tools: []guest.Operation{guesttest.Returns("echo", "1"), guesttest.Returns("look", "2")}, ReadOnly: []string{"look"}}
}

func TestOnTheFakeHost(t *testing.T) { converse(t, guesttest.Fake(t, "ledger", linear())) }

func TestInTheSandbox(t *testing.T) {
	harness.Slow(t, "it builds mcprt and a guest")
	build, err := harness.New()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(build.Remove)
	t.Setenv("TMPDIR", t.TempDir())
	t.Setenv("PATH", filepath.Dir(build.Binary())+string(filepath.ListSeparator)+os.Getenv("PATH"))
	converse(t, guesttest.Sandbox(t, "ledger", linear()))
}

// converse checks what both hosts must answer alike.
func converse(t *testing.T, host *guesttest.Host) {
	expect := func(tool, arguments, want string) {
		t.Helper()
		out, err := host.Call(tool, arguments)
		got := out.Text + string(out.JSON)
		if failure, ok := errors.AsType[*guest.Error](err); ok {
			got = string(failure.Kind) + ": " + failure.Message
		}
		if kind, text, isError := strings.Cut(want, ": "); got != want && (!isError || !strings.HasPrefix(got, kind) || !strings.Contains(got, text)) {
			t.Errorf("%s %s: got %s, want %s", tool, arguments, got, want)
		}
	}
	expect("count", "", "config: settings.team: missing setting")
	host.Configure(`{"team":"a","teem":"b"}`)
	expect("count", "", "config: settings.teem: unknown setting")
	host.Configure(`{"team":"${HOME}","labels":["a\/b"]}`)
	for _, step := range [][3]string{
		{"settings", "", `{"team":"${HOME}","days":7,"labels":["a/b"]}`},
		{"count", `{"times":2}`, "2"},
		{"get", `{"key":"a"}`, "<>"},
		{"set", `{"key":"a","value":{"z": 9007199254740993, "a":1.10}}`, "stored"},
		{"get", `{"key":"a"}`, `<{"z":9007199254740993,"a":1.10}>`},
		{"swap", `{"key":"a","value":1}`, "false"},
		{"swap", `{"key":"a","old":{"z":9007199254740993, "a":1.10},"value":null}`, "true"},
		{"get", `{"key":"a"}`, "<null>"},
		{"swap", `{"key":"ab","old":null,"value":1}`, "false"},
		{"swap", `{"key":"ab","value":1}`, "true"},
		{"set", `{"key":"B","value":1,"fail":true}`, "tool_error: failing after the write"},
		{"keys", `{"key":""}`, `["B","a","ab","runs"]`},
		{"swap", `{"key":"ab","old":1}`, "true"},
		{"set", `{"key":"B"}`, "stored"},
		{"keys", `{"key":"a"}`, `["a"]`},
		{"set", `{"key":"","value":1}`, "invalid_arguments: 1 to 512 bytes"},
		{"set", `{"key":"` + strings.Repeat("k", 513) + `","value":1}`, "invalid_arguments: 1 to 512 bytes"},
		{"set", `{"key":"big","size":1048370}`, "limit: 1048577 bytes, over its max_state_size of 1MiB"},
		{"set", `{"key":"big","size":1048369}`, "stored"},
		{"peek", `{"tool":"look"}`, "called"},
		{"peek", `{"tool":"echo"}`, "denied: the operation peek is read-only"},
		{"poke", `{"tool":"echo"}`, "called"},
	} {
		expect(step[0], step[1], step[2])
	}
}
