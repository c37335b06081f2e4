package auth

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/oauth"
)

const (
	// lockTimeout is below a server's default timeouts, so that a caller's error names the lock.
	lockTimeout = 20 * time.Second
	saveTimeout = 15 * time.Second
)

var (
	errDamagedEntry = errors.New("its stored login is damaged")
	errLocked       = errors.New("its login is locked")
	errRefreshing   = fault.New(fault.Timeout, "the time ran out while its login was being refreshed").WithHint("try again")
	errStoreSilent  = fault.New(fault.Timeout, "the credential store did not answer within %s", saveTimeout).WithHint("check the store, and try again")
)

// lockedBy returns the error for a lock that holder has kept for too long.
func lockedBy(holder string) error {
	return fault.New(fault.Timeout, "%w by %s, which has not finished with it", errLocked, holder).
		WithHint("if that process is suspended, resume it with fg or kill -CONT, since ending it can lose the login; then try again")
}

// A loginState is one key of a Store, and what only this process knows about its login.
type loginState struct {
	slot
	name   string
	users  atomic.Int32 // callers that hold it; while there are any, it stays in its table
	recent bool         // it has been held since the last sweep; the table's mutex guards this

	nonce oauth.Nonce // the server's

	mu      sync.Mutex
	parsed  storedEntry // spares each call a parse
	unsaved storedEntry // an entry that could not be saved, and the stored text that it overrides
	// unsavedMark is the mark in that text, or zero. While that mark is stored, unsaved overrides any text.
	unsavedMark time.Time
	// watched is since when the Store has shown watchedMark without failing, or zero.
	watched, watchedMark time.Time
	// rejected is the access token that the server turned away.
	rejected Secret
	// failure is how the last renewal ended, and tried is when it ended.
	failure error
	tried   time.Time
}

// A storedEntry is a text from the Store, and the entry to use for that text.
type storedEntry struct {
	text  Secret
	entry *entry
}

// load returns the entry, or nil.
func (state *loginState) load(ctx context.Context) (*entry, error) {
	v, err := state.read(ctx)
	return v.entry, err
}

func (state *loginState) read(ctx context.Context) (storedEntry, error) {
	data, err := state.store.Load(ctx, state.key)
	if err != nil {
		state.noteOutage(ctx)
		return storedEntry{}, storeFailed(err)
	}
	state.mu.Lock()
	defer state.mu.Unlock()
	switch {
	case state.unsaved.entry != nil && state.unsaved.text.Reveal() == string(data):
		return state.unsaved, nil
	case len(data) == 0:
		state.parsed = storedEntry{}
	case state.parsed.text.Reveal() != string(data):
		e, ok := parseEntry(data)
		if !ok {
			return storedEntry{}, fault.New(fault.Config, "%w, and was left as it is", errDamagedEntry).
				WithCommand("to remove it, ", "logout", state.name)
		}
		state.parsed = storedEntry{NewSecret(string(data)), e}
	}
	if e := state.parsed.entry; e != nil && state.unsaved.entry != nil && !e.RefreshBegun.IsZero() && e.RefreshBegun.Equal(state.unsavedMark) {
		return state.unsaved, nil // another process has changed only a detail, such as a step-up's scopes
	}
	return state.parsed, nil
}

// save stores e, or removes the entry if e is nil, even if ctx has ended. The key
// must be locked.
func (state *loginState) save(ctx context.Context, e *entry) error {
	var data []byte
	var err error
	if e != nil {
		data, err = e.encode()
	}
	if err != nil {
		return storeFailed(err)
	}
	if err := state.write(ctx, data, e.secrets(Server{})); err != nil {
		return err
	}
	state.setUnsaved(storedEntry{})
	return nil
}

func (state *loginState) setUnsaved(unsaved storedEntry) {
	state.mu.Lock()
	defer state.mu.Unlock()
	state.unsaved = unsaved
}

func (state *loginState) unsavedEntry() *entry {
	state.mu.Lock()
	defer state.mu.Unlock()
	return state.unsaved.entry
}

// update calls change on a copy of any entry, and saves the copy if change returns true.
func (state *loginState) update(ctx context.Context, change func(*entry) bool) error {
	unlock, err := state.lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	e, err := state.load(ctx)
	if e == nil {
		return err
	}
	if changed := *e; change(&changed) {
		return state.save(ctx, &changed)
	}
	return nil
}

// flush saves the unsaved entry, unless a login or a logout has overtaken it.
func (state *loginState) flush(ctx context.Context) error {
	if state.unsavedEntry() == nil {
		return nil
	}
	unlock, err := state.lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	e, err := state.load(ctx)
	if err != nil {
		return err
	}
	if e == nil || e != state.unsavedEntry() {
		state.setUnsaved(storedEntry{})
		return nil
	}
	return state.save(ctx, e)
}
