// Package statetest checks that a [state.Store] keeps the interface's promises.
package statetest

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/mcprt/mcprt/state"
)

// Run runs the checks as subtests. For each, setUp makes an empty store, and returns a
// function that opens that store as one more process would.
func Run(t *testing.T, setUp func(t *testing.T) (open func() state.Store)) {
	t.Run("RecordsComeBackExactly", func(t *testing.T) { recordsComeBackExactly(t, setUp(t)) })
	t.Run("OwnersAndAccountsAreApart", func(t *testing.T) { ownersAndAccountsAreApart(t, setUp(t)) })
	t.Run("AFailedUpdateStoresNothing", func(t *testing.T) { failedUpdateStoresNothing(t, setUp(t)) })
	t.Run("UpdatesAreAtomic", func(t *testing.T) { updatesAreAtomic(t, setUp(t)) })
	t.Run("RecordsAreThoseOfOneOwner", func(t *testing.T) { recordsAreThoseOfOneOwner(t, setUp(t)) })
	t.Run("RemoveTakesAllAccountsOfOneOwner", func(t *testing.T) { removeTakesAllAccounts(t, setUp(t)) })
}

func notes() state.Owner { return state.Owner{Integration: "notes", Source: "home"} }

func put(t *testing.T, store state.Store, owner state.Owner, account string, record []byte) {
	t.Helper()
	if err := store.Update(t.Context(), owner, account, func([]byte) ([]byte, error) { return record, nil }); err != nil {
		t.Fatalf("Update(%q, %q): %v", owner, account, err)
	}
}

func expect(t *testing.T, store state.Store, owner state.Owner, account string, want []byte) {
	t.Helper()
	got, err := store.Load(t.Context(), owner, account)
	if err != nil || !bytes.Equal(got, want) || (got == nil) != (want == nil) {
		t.Errorf("Load(%q, %q) = %.80q, %v; want %.80q", owner, account, got, err, want)
	}
}

func recordsComeBackExactly(t *testing.T, open func() state.Store) {
	writer, reader := open(), open()
	expect(t, reader, notes(), "", nil)
	for _, record := range [][]byte{
		nil,
		[]byte(`{"b": 1.0,"a":9007199254740993,"a":"\u0000é"}`),
		[]byte(`"` + strings.Repeat("x", 2<<20) + `"`),
		[]byte(`{}`),
		nil,
	} {
		put(t, writer, notes(), "", record)
		expect(t, reader, notes(), "", record)
	}
}

func ownersAndAccountsAreApart(t *testing.T, open func() state.Store) {
	store := open()
	owners := []state.Owner{
		notes(), {Integration: "notes", Source: "program"}, {Integration: "notes", Source: "/a/.mcprt"},
		{Integration: "notes", Source: "/A/.mcprt"}, {Integration: "note", Source: "shome"},
	}
	accounts := []string{"", "ada", "Ada", "ada ", "../ada", "%", "ada\x00", "\xff", strings.Repeat("é", 300)}
	each := func(do func(*testing.T, state.Store, state.Owner, string, []byte)) {
		for i, owner := range owners {
			for j, account := range accounts {
				do(t, store, owner, account, []byte(strconv.Itoa(100*i+j)))
			}
		}
	}
	each(put)
	each(expect)
}

func failedUpdateStoresNothing(t *testing.T, open func() state.Store) {
	store, refusal := open(), errors.New("refused")
	put(t, store, notes(), "", []byte("1"))
	err := store.Update(t.Context(), notes(), "", func(record []byte) ([]byte, error) {
		copy(record, "2")
		return record, refusal
	})
	if !errors.Is(err, refusal) {
		t.Errorf("Update returned %v, and not the error of its change", err)
	}
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	if store.Update(ended, notes(), "", func([]byte) ([]byte, error) { return []byte("3"), nil }) == nil {
		t.Error("Update succeeded after its context had ended")
	}
	expect(t, store, notes(), "", []byte("1"))
	put(t, open(), notes(), "", []byte("4")) // neither failure has kept a lock
}

// updatesAreAtomic starts with no record, since a database cannot lock a row that is not there.
func updatesAreAtomic(t *testing.T, open func() state.Store) {
	const stores, writers, rounds = 3, 3, 5
	var running sync.WaitGroup
	for range stores {
		store := open()
		for range writers {
			running.Go(func() {
				for range rounds {
					err := store.Update(t.Context(), notes(), "ada", func(record []byte) ([]byte, error) {
						n, _ := strconv.Atoi(string(record)) // no record counts as 0
						return []byte(strconv.Itoa(n + 1)), nil
					})
					if record, loadErr := store.Load(t.Context(), notes(), "ada"); err != nil || len(record) == 0 {
						t.Errorf("Update: %v; and then Load: %q, %v", err, record, loadErr)
					}
				}
			})
		}
	}
	running.Wait()
	expect(t, open(), notes(), "ada", []byte(strconv.Itoa(stores*writers*rounds)))
}

func recordsAreThoseOfOneOwner(t *testing.T, open func() state.Store) {
	store := open()
	if got, err := store.Records(t.Context(), notes()); err != nil || len(got) > 0 {
		t.Errorf("Records of an empty store = %q, %v", got, err)
	}
	put(t, store, state.Owner{Integration: "notes", Source: "program"}, "ada", []byte("0"))
	put(t, store, notes(), "", []byte("1"))
	put(t, store, notes(), "ada", []byte("2"))
	put(t, store, notes(), "grace", []byte("3"))
	put(t, store, notes(), "grace", nil)
	got, err := open().Records(t.Context(), notes())
	if slices.SortFunc(got, bytes.Compare); err != nil || string(bytes.Join(got, []byte(","))) != "1,2" {
		t.Errorf("Records = %q, %v; want 1 and 2", got, err)
	}
}

func removeTakesAllAccounts(t *testing.T, open func() state.Store) {
	store, record := open(), []byte("1")
	others := []state.Owner{{Integration: "notes", Source: "program"}, {Integration: "notes-2", Source: "home"}}
	for _, owner := range append(others, notes()) {
		put(t, store, owner, "", record)
		put(t, store, owner, "ada", record)
	}
	for range 2 {
		if err := open().Remove(t.Context(), notes()); err != nil {
			t.Fatalf("Remove: %v", err)
		}
	}
	for _, account := range []string{"", "ada"} {
		expect(t, store, notes(), account, nil)
		for _, owner := range others {
			expect(t, store, owner, account, record)
		}
	}
	put(t, store, notes(), "", record)
	expect(t, store, notes(), "", record)
}
