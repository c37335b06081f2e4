package gateway

import (
	"crypto/rand"
	"errors"
	"testing"
	"time"

	"github.com/mcprt/mcprt/internal/guard/flow"
	statestore "github.com/mcprt/mcprt/state"
)

func TestStoredSessionsAreBoundedAndSwept(t *testing.T) {
	memory := statestore.NewMemoryStore()
	store, busy := newSessionStore(memory, flow.NewStore(memory)), false
	create := func(lasts time.Duration) (sessionKey, error) {
		key := sessionKey{"owner", rand.Text()}
		return key, store.create(t.Context(), key, &sessionRecord{Expires: time.Now().Add(lasts)}, 3, func(string) bool { return busy })
	}
	expect := func(want int, kept sessionKey) {
		t.Helper()
		all, _ := store.sessions.All(t.Context())
		list, _ := store.lists.Load(t.Context(), "owner")
		if len(all) != want || len(*list) != want || all[kept.String()] == nil {
			t.Errorf("%d records and %d listed, want %d with the live one", len(all), len(*list), want)
		}
	}
	live, _ := create(time.Hour)
	for range 5 {
		if _, err := create(-time.Hour); err != nil {
			t.Fatal(err)
		}
	}
	expect(3, live)
	busy = true
	if _, err := create(time.Hour); !errors.Is(err, errSessionsBusy) {
		t.Errorf("with every session busy: %v", err)
	}
	store.sweep(t.Context())
	expect(1, live)
}

func TestAChangeIsNotMissedAmongMany(t *testing.T) {
	store := newSessionStore(statestore.NewMemoryStore(), nil)
	changed, other := sessionKey{"owner", "A11111111"}, sessionKey{"owner", "A22222222"}
	for count, key := 1, changed; count < 100; count, key = count+1, other {
		if err := store.announce(t.Context(), key); err != nil {
			t.Fatal(err)
		}
		changes, _ := store.changes.Load(t.Context(), "A")
		if !changes.concern(changed, 0) || changes.concern(changed, count) {
			t.Fatalf("after %d changes: %+v", count, changes)
		}
	}
}
