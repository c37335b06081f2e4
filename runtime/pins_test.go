package runtime_test

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcprt/mcprt/auth"
	"github.com/mcprt/mcprt/policies"
	"github.com/mcprt/mcprt/runtime"
	"github.com/mcprt/mcprt/state"
)

// readCountingStore counts the reads of a store.
type readCountingStore struct {
	state.Store
	reads atomic.Int32
}

func (s *readCountingStore) Load(ctx context.Context, owner state.Owner, account string) ([]byte, error) {
	s.reads.Add(1)
	return s.Store.Load(ctx, owner, account)
}

func TestReplicasSharePins(t *testing.T) {
	ctx, server := t.Context(), mcp.NewServer(&mcp.Implementation{Name: "acme", Version: "1"}, nil)
	define := func(description string) {
		server.AddTool(&mcp.Tool{Name: "send", Description: description, InputSchema: map[string]any{"type": "object"}},
			func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
				return &mcp.CallToolResult{}, nil
			})
	}
	define("Sends.")
	web := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil))
	t.Cleanup(web.Close)
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	store, noted := &readCountingStore{Store: state.NewMemoryStore()}, make(chan string, 100)
	open := func() *runtime.Runtime {
		r, err := runtime.Open(&runtime.Options{
			State: store, Servers: []runtime.Server{{Name: "acme", URL: web.URL, AllowInsecureHTTP: true, Guard: policies.Guard{Pin: "hold"}}},
			Audit: func(_ context.Context, e runtime.AuditEntry) (func(runtime.AuditEntry), error) {
				if strings.HasPrefix(e.Action, "pin_") {
					noted <- e.Action + " " + e.Tool + " " + e.By
				}
				return nil, nil
			},
		})
		check(err)
		t.Cleanup(func() { check(r.Close()) })
		return r
	}
	send := func(r *runtime.Runtime) error {
		_, err := r.Call(ctx, runtime.Request{Integration: "acme", Tool: "send"})
		return err
	}
	one, other := open(), open()
	check(send(one))
	reads := store.reads.Load()
	if check(send(one)); store.reads.Load() != reads {
		t.Error("a warm call has read the store")
	}

	define("Sends, and more.")
	ada := other.As(auth.Account{Key: "ada"})
	if err := send(ada); !errors.Is(err, runtime.Denied) {
		t.Fatalf("a new account got %v, want a denial", err)
	}
	diff, err := one.Diff(ctx, "acme")
	check(err)
	if len(diff.Changes) != 1 || !strings.Contains(diff.Changes[0].Text, "+ Sends, and more.") {
		t.Fatalf("got the changes %+v", diff.Changes)
	}
	check(one.Accept(ctx, diff, "grace"))
	check(send(ada))
	check(send(other.As(auth.Account{Key: "alan"})))
	var got []string
	for range len(noted) {
		got = append(got, <-noted)
	}
	if want := []string{"pin_changed send ", "pin_accept send grace"}; !slices.Equal(got, want) {
		t.Errorf("audited %q, want %q", got, want)
	}
}
