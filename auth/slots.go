package auth

import (
	"maps"
	"slices"
	"sync"
)

// minSweep is how many slots a table may have before it forgets any.
const minSweep = 1024

// A slotTable has a slot for each key in use. Whenever it has doubled, it forgets
// those that nobody has asked for since the last time, which costs each a parse if
// it is wanted again.
type slotTable struct {
	mu    sync.Mutex
	slots map[string]*slot
	kept  int // by the last sweep
}

// hold returns the slot for key, which stays in the table until it is released.
func (t *slotTable) hold(store Store, key, name string) *slot {
	t.mu.Lock()
	defer t.mu.Unlock()
	sl := t.slots[key]
	if sl == nil {
		if t.slots == nil || len(t.slots) >= max(minSweep, 2*t.kept) {
			t.sweep()
		}
		sl = &slot{store: store, key: key, name: name}
		t.slots[key] = sl
	}
	sl.recent = true
	sl.users.Add(1)
	return sl
}

func (sl *slot) release() { sl.users.Add(-1) }

func (t *slotTable) sweep() {
	kept := map[string]*slot{}
	for key, sl := range t.slots {
		if sl.recent || sl.users.Load() > 0 || sl.hasUnsaved() {
			kept[key], sl.recent = sl, false
		}
	}
	t.slots, t.kept = kept, len(kept)
}

func (t *slotTable) all() []*slot {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Collect(maps.Values(t.slots))
}
