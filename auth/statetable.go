package auth

import (
	"maps"
	"slices"
	"sync"
	"time"
)

const (
	// minSweep is how many states a table may have before their number makes it forget any.
	minSweep   = 1024
	sweepEvery = 5 * time.Minute
	// trimEvery is how often the parsed entries are dropped. They are most of a state, and cost only a parse to get back.
	trimEvery = 10 * time.Second
)

// A stateTable has a loginState for each key in use. Whenever it has doubled, and at its first
// use after sweepEvery, it forgets the states that have gone unused since the last sweep.
type stateTable struct {
	mu      sync.Mutex
	states  map[string]*loginState
	kept    int // how many states the last sweep left
	swept   time.Time
	trimmed time.Time
}

// hold returns the state for key, which stays in the table until it is released.
func (t *stateTable) hold(store Store, key, name string) *loginState {
	t.mu.Lock()
	defer t.mu.Unlock()
	state := t.states[key]
	if state != nil {
		state.recent = true
	}
	if state == nil && len(t.states) >= max(minSweep, 2*t.kept) || time.Since(t.swept) > sweepEvery {
		t.sweep()
	}
	if time.Since(t.trimmed) > trimEvery {
		t.trim()
	}
	if state == nil {
		state = &loginState{slot: slot{store, key}, name: name}
		t.states[key] = state
	}
	state.recent = true
	state.users.Add(1)
	return state
}

func (state *loginState) release() { state.users.Add(-1) }

func (t *stateTable) sweep() {
	kept := map[string]*loginState{}
	for key, state := range t.states {
		if state.recent || state.users.Load() > 0 || state.unsavedEntry() != nil {
			kept[key], state.recent = state, false
		}
	}
	t.states, t.kept, t.swept = kept, len(kept), time.Now()
}

func (t *stateTable) trim() {
	for _, state := range t.states {
		state.mu.Lock()
		state.parsed = storedEntry{}
		state.mu.Unlock()
	}
	t.trimmed = time.Now()
}

func (t *stateTable) all() []*loginState {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Collect(maps.Values(t.states))
}
