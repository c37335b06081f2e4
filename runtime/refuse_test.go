package runtime_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/mcprt/mcprt/auth"
	"github.com/mcprt/mcprt/policies"
	"github.com/mcprt/mcprt/runtime"
)

func TestWhatASetRefusesByNameIsRecorded(t *testing.T) {
	var mu sync.Mutex
	var denials []string
	var failure error
	rt := embed(t, &runtime.Options{
		Servers: []runtime.Server{listing(t, "notes", "get", "drop"), listing(t, "other", "get")},
		Audit: func(_ context.Context, e runtime.AuditEntry) (func(runtime.AuditEntry), error) {
			mu.Lock()
			defer mu.Unlock()
			if e.Decision == "denied" {
				denials = append(denials, fmt.Sprintf("%s %s %s %s.%s %s", e.Identity, e.Action, e.Integration, e.Server, e.Tool, e.Outcome))
			}
			return nil, failure
		},
	})
	set := rt.As(auth.Account{Key: "ada"}).ToolSetOf("notes").Narrow(policies.Restriction{Deny: []string{"*__drop"}})
	invoke := func(set *runtime.ToolSet, integration, tool string) error {
		_, err := set.Invoke(t.Context(), runtime.Request{Integration: integration, Tool: tool})
		return err
	}
	recorded := func(want ...string) {
		t.Helper()
		if !slices.Equal(denials, want) {
			t.Errorf("got %q, want %q", denials, want)
		}
		denials = nil
	}

	check(t, invoke(set, "notes", "get"))
	recorded()
	wantError(t, invoke(set, "notes", "drop"), runtime.Denied, "notes__drop")
	recorded("ada call notes notes.drop denied")
	wantError(t, invoke(set, "other", "get"), runtime.NotFound, "other")
	recorded("ada call other other.get not_found")
	wantError(t, invoke(set.Code(), "notes", "get"), runtime.NotFound, "the only tools")
	recorded("ada call notes notes.get not_found")
	_, err := set.Find(t.Context(), "notes__drop")
	wantError(t, err, runtime.NotFound, "notes__drop")
	recorded("ada call notes notes.drop not_found")
	reads(t, set.Narrow(policies.Restriction{ReadOnly: true}), "notes__get", "{}", "not_found")
	recorded("ada call notes notes.get not_found")
	reads(t, set, "drop", "{}", "not_found")
	recorded("ada call  .drop not_found")
	long := strings.Repeat("x", 256)
	wantError(t, invoke(set, long+"x", long+"x"), runtime.NotFound, "")
	recorded(fmt.Sprintf("ada call %s… %[1]s….%[1]s… not_found", long))

	failure = errors.New("the sink is full")
	wantError(t, invoke(set, "other", "get"), runtime.Denied, "cannot be recorded")
	denials = nil
	check(t, rt.Close())
	wantError(t, invoke(set, "notes", "drop"), runtime.Cancelled, "closed")
	recorded()
}
