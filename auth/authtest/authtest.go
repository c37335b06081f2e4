// Package authtest checks that an [auth.Store] keeps the interface's promises.
package authtest

import (
	"bytes"
	"context"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/mcprt/mcprt/auth"
)

// Run runs the checks as subtests. For each, setUp makes an empty store, and returns a
// function that opens that store as one more process would.
func Run(t *testing.T, setUp func(t *testing.T) (open func() auth.Store)) {
	t.Run("EntriesComeBack", func(t *testing.T) { entriesComeBack(t, setUp(t)) })
	t.Run("KeysAreApart", func(t *testing.T) { keysAreApart(t, setUp(t)) })
	t.Run("ALockHasOneHolder", func(t *testing.T) { lockHasOneHolder(t, setUp(t)) })
	t.Run("ALockOutlastsItsContext", func(t *testing.T) { lockOutlastsItsContext(t, setUp(t)) })
	t.Run("ManyLocksAreHeldAtOnce", func(t *testing.T) { manyLocksAreHeldAtOnce(t, setUp(t)) })
}

func entry(n int) []byte { return []byte(`{"n":` + strconv.Itoa(n) + `}`) }

// load drops white space, which a store may add.
func load(t *testing.T, store auth.Store, key string) []byte {
	t.Helper()
	found, err := store.Load(t.Context(), key)
	if err != nil {
		t.Errorf("Load(%q): %v", key, err)
	}
	return bytes.Join(bytes.Fields(found), nil)
}

func expect(t *testing.T, store auth.Store, key string, want []byte) {
	t.Helper()
	if got := load(t, store, key); !bytes.Equal(got, want) {
		t.Errorf("Load(%q) = %q; want %q", key, got, want)
	}
}

// change saves what next returns, under the key's lock.
func change(t *testing.T, store auth.Store, key string, next func() []byte) {
	t.Helper()
	unlock, err := store.Lock(t.Context(), key)
	if err == nil {
		defer unlock()
		err = store.Save(t.Context(), key, next())
	}
	if err != nil {
		t.Errorf("Lock and Save(%q): %v", key, err)
	}
}

func entriesComeBack(t *testing.T, open func() auth.Store) {
	writer, reader := open(), open()
	for _, saved := range [][]byte{nil, entry(1), entry(9007199), nil, nil, entry(2)} {
		change(t, writer, "mcp:acme", func() []byte { return saved })
		expect(t, reader, "mcp:acme", saved)
	}
}

func keysAreApart(t *testing.T, open func() auth.Store) {
	store := open()
	keys := []string{"mcp:a", "mcp:A", "mcp:a ", "mcp:a#client", "mcp:a:%", "mcp:a:_", "mcp:a\x00", "mcp:a\x00b", "mcp:a:" + strings.Repeat("é", 5000)}
	for i, key := range keys {
		change(t, store, key, func() []byte { return entry(i) })
	}
	for i, key := range keys {
		expect(t, store, key, entry(i))
	}
}

func lockHasOneHolder(t *testing.T, open func() auth.Store) {
	const stores, writers, rounds = 3, 3, 3
	var running sync.WaitGroup
	for range stores {
		store := open()
		for range writers {
			running.Go(func() {
				for range rounds {
					change(t, store, "mcp:acme", func() []byte {
						n, _ := strconv.Atoi(strings.Trim(string(load(t, store, "mcp:acme")), `{"n:}`)) // no entry counts as 0
						return entry(n + 1)
					})
				}
			})
		}
	}
	running.Wait()
	expect(t, open(), "mcp:acme", entry(stores*writers*rounds))
}

func lockOutlastsItsContext(t *testing.T, open func() auth.Store) {
	holder, other := open(), open()
	ctx, cancel := context.WithCancel(t.Context())
	unlock, err := holder.Lock(ctx, "mcp:acme")
	cancel()
	if err != nil {
		t.Fatalf("Lock: %v", err)
	}
	for _, store := range []auth.Store{holder, other} {
		ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
		if _, err := store.Lock(ctx, "mcp:acme"); err == nil {
			t.Error("a lock was taken twice")
		}
		cancel()
	}
	go unlock()
	change(t, other, "mcp:acme", func() []byte { return entry(1) })
}

// manyLocksAreHeldAtOnce fails for a store that takes a pooled connection for each lock.
func manyLocksAreHeldAtOnce(t *testing.T, open func() auth.Store) {
	store := open()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	const users = 50
	for i := range users {
		unlock, err := store.Lock(ctx, "mcp:acme:"+strconv.Itoa(i))
		if err != nil {
			t.Fatalf("Lock, while %d other keys are locked: %v", i, err)
		}
		defer unlock()
	}
	var running sync.WaitGroup
	for i := range users {
		running.Go(func() {
			key := "mcp:acme:" + strconv.Itoa(i)
			if err := store.Save(ctx, key, entry(i)); err != nil {
				t.Errorf("Save(%q): %v", key, err)
			}
			expect(t, store, key, entry(i))
		})
	}
	running.Wait()
}
