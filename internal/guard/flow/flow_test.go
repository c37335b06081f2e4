package flow

import (
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mcprt/mcprt/state"
)

func TestASharedSessionLastsWhileItIsUsed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store, want := NewStore(state.NewMemoryStore()), Labels{Private: "files.read"}
		if _, err := store.SharedSession("ada", time.Hour).Add(t.Context(), want); err != nil {
			t.Fatal(err)
		}
		for _, idle := range []time.Duration{59 * time.Minute, time.Minute, 59 * time.Minute, 59 * time.Minute, 2 * time.Hour} {
			time.Sleep(idle)
			if got, err := store.SharedSession("ada", time.Hour).Labels(t.Context()); err != nil || (got == want) != (idle < time.Hour) {
				t.Errorf("after %s: %+v, %v", idle, got, err)
			}
		}
	})
}

func TestASavedResultWithoutLabelsHasBoth(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store, ctx := NewStore(state.NewMemoryStore()), t.Context()
		hasBoth := func(name string) bool {
			reader := store.NewSession()
			if err := reader.Load(ctx, name); err != nil {
				t.Fatal(err)
			}
			labels, _ := reader.Labels(ctx)
			return labels.HasBoth()
		}
		for i := range 3 {
			if err := store.NewSession().Saved(ctx, strconv.Itoa(i)); err != nil {
				t.Fatal(err)
			}
		}
		if hasBoth("1") || !hasBoth("unknown") {
			t.Error("only a result whose labels are not known has both")
		}
		time.Sleep(2 * Retention)
		store.sweep(ctx)
		if left, _ := store.table.All(ctx); len(left) > 0 || !hasBoth("1") {
			t.Errorf("%d records outlasted their time", len(left))
		}
	})
}
