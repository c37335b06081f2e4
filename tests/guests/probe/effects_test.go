//go:build unix

package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/mcprt/mcprt/guest-sdk/guesttest"
	"github.com/mcprt/mcprt/tests/internal/harness"
)

func TestBothHostsHoldAGuestToWhatItsCallerNamed(t *testing.T) {
	harness.Slow(t, "it builds mcprt and a guest")
	build, err := harness.New()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(build.Remove)
	t.Setenv("TMPDIR", t.TempDir())
	t.Setenv("PATH", filepath.Dir(build.Binary())+string(filepath.ListSeparator)+os.Getenv("PATH"))
	own := guesttest.Server{ReadOnly: []string{"get"}, Destructive: []string{"drop"}}
	for _, tool := range []string{"get", "save", "drop", "at_once"} { // the guest takes the last one over
		own.Tools = append(own.Tools, guesttest.Returns(tool, "ran"))
	}
	granted := own
	granted.Granted = true
	for name, open := range map[string]func(testing.TB, string, ...guesttest.Server) *guesttest.Host{"fake": guesttest.Fake, "sandbox": guesttest.Sandbox} {
		host := open(t, "probe", own)
		for _, tc := range []struct {
			host                  *guesttest.Host
			operation, tool, want string
		}{
			{host, "in_turn", "save", `["ran"]`},
			{host, "in_turn", "drop", "since it is marked destructive"},
			{host, "at_once", "get", `["ran"]`},
			{host, "at_once", "save", "since it is not marked read-only"},
			{open(t, "probe", granted), "in_turn", "drop", `["ran"]`},
		} {
			if got := describe(tc.host.Call(tc.operation, `{"calls":[{"tool":"`+tc.tool+`"}]}`)); !strings.Contains(got, tc.want) {
				t.Errorf("%s: %s of %s: got %s, want %s", name, tc.operation, tc.tool, got, tc.want)
			}
		}
	}
}
