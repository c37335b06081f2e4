package guesttest

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"testing"

	guest "github.com/mcprt/mcprt/guest-sdk"
	"github.com/mcprt/mcprt/guest-sdk/typed"
	"github.com/mcprt/mcprt/internal/rules"
	"github.com/mcprt/mcprt/policies"
)

// tests/guests/probe compares Fake with Sandbox. These are what only Fake can do.

func init() {
	type input struct{ Tools []string }
	guest.Register(guest.Integration{Operations: []guest.Operation{
		typed.Operation("sum", "", func(_ *guest.Request, in input) (sum int, err error) {
			for _, tool := range in.Tools {
				got, err := typed.Call[struct{ N int }]("", tool, nil)
				if err != nil {
					return 0, err
				}
				sum += got.N
			}
			return sum, nil
		}),
	}})
}

func TestParallelTestsKeepTheirOwnServers(t *testing.T) {
	for i := range 8 {
		n := strconv.Itoa(i)
		t.Run(n, func(t *testing.T) {
			t.Parallel()
			host := Fake(t, "acme", Server{Tools: []guest.Operation{Returns("n", `{"n":`+n+`}`)}})
			for range 50 {
				if out, err := host.Call("sum", `{"Tools":["n"]}`); out.Text != n {
					t.Fatalf("got %q, %v", out.Text, err)
				}
			}
			if got := len(host.Calls()); got != 50 {
				t.Errorf("the server saw %d calls", got)
			}
		})
	}
}

func TestAFakeToolCanImitateTheHostsFailures(t *testing.T) {
	down := guest.Operation{Name: "down", Run: func(*guest.Request) (guest.Output, error) { return guest.Output{}, guest.Transport }}
	host := Fake(t, "acme", Server{Tools: []guest.Operation{down, Returns("n", `{"n":1}`), Returns("prose", "one")}})
	for arguments, want := range map[string]guest.Kind{
		`{"Tools":["down"]}`: guest.Transport, `{"Tools":["n","down"]}`: guest.OutcomeUnknown, `{"Tools":["prose"]}`: guest.ToolError, `[`: guest.InvalidArguments,
	} {
		if _, err := host.Call("sum", arguments); !errors.Is(err, want) {
			t.Errorf("%s: got %#v, want %s", arguments, err, want)
		}
	}
}

func TestAGuestIsHeldToWhatItsCallerNamed(t *testing.T) {
	tools := []guest.Operation{Returns("get", `{"n":1}`), Returns("save", `{"n":2}`), Returns("drop", `{"n":4}`)}
	plain := Server{Tools: tools, ReadOnly: []string{"get"}, Destructive: []string{"drop"}}
	takenOver := plain
	takenOver.Tools = append(slices.Clip(tools), Returns("Sum", "the server's"))
	for _, server := range []Server{plain, takenOver} {
		for _, tool := range []string{"get", "save", "drop"} {
			var want error
			if tool != "get" {
				takesOver := func() bool { return len(server.Tools) > len(tools) }
				want = rules.Rights{Integration: "acme", Called: "sum"}.CheckEffect("acme", tool, tool == "drop", takesOver)
			}
			host := Fake(t, "acme", server)
			_, err := host.Call("sum", `{"Tools":["`+tool+`"]}`)
			if fmt.Sprint(err) != fmt.Sprint(want) || (len(host.Calls()) == 1) != (want == nil) {
				t.Errorf("%s: got %v, want %v", tool, err, want)
			}
		}
	}
}

func TestTheLimitsAreTheHosts(t *testing.T) {
	if limits := (policies.Limits{}).WithDefaults(); limits.Calls != maxCalls || limits.ConcurrentCalls != maxPending || limits.StateSize != maxStateSize {
		t.Errorf("the host's are %+v", limits)
	}
}

func FuzzTheRightsAreTheHosts(f *testing.F) {
	for _, seed := range [][2]string{
		{"*", "a/../b"}, {"list_*", "list_a/b"}, {"[!a]?", "bc"}, {`\[!a]`, "[!a]"}, {"d://x/*", "d://x/%2e%2e/y"}, {"d://x/*", "d://x/%"}, {"a", "b"},
	} {
		f.Add(seed[0], seed[1], true)
		f.Add(seed[0], seed[1], false)
	}
	f.Fuzz(func(t *testing.T, pattern, name string, listsResources bool) {
		lists := map[string][]string{"other": {guest.Quote(pattern).Text()}}
		access := policies.Access{Servers: lists}
		if listsResources {
			access.Resources = lists
		}
		manifest, _ := typed.Encode(access)
		fake, rights := &Host{name: "own", manifest: manifest}, rules.Rights{Integration: "own", Asked: &access, Granted: access}
		for _, server := range []string{"own", "other", "unasked"} {
			if match(fake.toolPatterns(server), name) != rights.AllowsTool(server, name) || fake.mayRead(server, name) != (rights.CheckResource(server, name) == nil) {
				t.Errorf("they differ on %s", server)
			}
		}
	})
}
