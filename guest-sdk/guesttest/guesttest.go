// Package guesttest runs an integration in tests, against fake servers.
//
// [Fake] runs it in the test's own process, where it is quick and where coverage and
// debuggers work. [Sandbox] builds it and runs it in mcprt itself. Both take the same
// servers and return the same [Host], so one test can use either:
//
//	host := guesttest.Fake(t, "acme", guesttest.Server{
//		Tools: []guest.Operation{guesttest.Returns("search", `{"results":[]}`)},
//	})
//	out, err := host.Call("first_title", `{"query":"launch"}`)
//
// Under both, the guest is granted what its manifest asks for and no more, and what it
// logs goes to the test's log. Each Host starts with an empty [guest.State], which lasts
// from call to call, and with no settings until [Host.Configure]. Tests may be parallel.
package guesttest

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"

	guest "github.com/mcprt/mcprt/guest-sdk"
	"github.com/mcprt/mcprt/guest-sdk/internal/bridge"
)

// A Host has one integration installed. It is safe for concurrent use.
type Host struct {
	t        testing.TB
	name     string
	manifest guest.JSON
	servers  map[string]Server
	// call returns the whole MCP result, or {"error":…}, as "mcprt call --json" does.
	call func(tool string, arguments guest.JSON) guest.JSON

	running  sync.Mutex // held while a server's tool runs
	mu       sync.Mutex
	calls    []guest.Call
	settings guest.JSON
	state    map[string]guest.JSON // under Fake
}

// newHost learns the manifest of the integration that the package has registered.
func newHost(t testing.TB, name string, given []Server) *Host {
	t.Helper()
	h := &Host{t: t, name: name, servers: map[string]Server{}, state: map[string]guest.JSON{}}
	for _, server := range given {
		server.Name = cmp.Or(server.Name, name)
		if _, twice := h.servers[server.Name]; twice {
			t.Fatalf("guesttest: two servers are named %s", server.Name)
		}
		h.servers[server.Name] = server
	}
	described := h.run("describe")
	if described.failure != nil {
		t.Fatalf("guesttest: %s", described.failure.Get("message").Text())
	}
	h.manifest = described.value
	if !h.manifest.Valid() {
		t.Fatalf("guesttest: the schema of an operation or a setting is not valid JSON: %s", h.manifest)
	}
	return h
}

// Call calls one of the integration's tools with a JSON object, or "" for none.
//
// It returns what an agent would get: the whole MCP result, read as
// [guest.Result.Output] reads a server's. Its error is a [*guest.Error].
func (h *Host) Call(tool, arguments string) (guest.Output, error) {
	h.t.Helper()
	object := guest.JSON(cmp.Or(strings.TrimSpace(arguments), "{}"))
	if !isObject(object) {
		return guest.Output{}, &guest.Error{Kind: guest.InvalidArguments, Message: "the arguments are not a JSON object: " + arguments}
	}
	answer := h.call(tool, object)
	if answer.Get("error", "kind") == nil {
		answer = only("result", answer)
	}
	// That is now a reply to call_tool, which the SDK knows how to read.
	var result *guest.Result
	var err error
	asHost(func(string, []byte) []byte { return answer }, func() { result, err = guest.CallTool(guest.Call{}) })
	if failure, ok := errors.AsType[*guest.Error](err); ok {
		failure.Message = strings.TrimPrefix(failure.Message, h.name+": ")
		return guest.Output{}, failure
	}
	return result.Output(), nil
}

// Calls returns the tool calls that have reached the servers, in order.
func (h *Host) Calls() []guest.Call {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Clone(h.calls)
}

// turn guards the bridge. A guest has one thread and one host, so parallel tests
// take turns with it.
var turn sync.Mutex

func asHost(host func(function string, request []byte) []byte, use func()) {
	turn.Lock()
	defer turn.Unlock()
	bridge.Host = host
	defer func() { bridge.Host = nil }()
	use()
}

func member(name string, value guest.JSON) guest.Member {
	return guest.Member{Name: name, Value: value}
}

func only(name string, value guest.JSON) guest.JSON { return guest.Object(member(name, value)) }
