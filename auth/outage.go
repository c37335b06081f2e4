package auth

import (
	"context"
	"time"

	"github.com/mcprt/mcprt/internal/quota/deadline"
)

// A database that restarts drops its locks, and may not take the token that a refresh has just
// got. Another process would then send the spent refresh token, which ends the login. So a refresh
// marks the entry first, its process saves until that works, and other processes wait for the mark to go.

const (
	// saveRetry is how long a refreshed token is saved again, with savePause between the tries.
	saveRetry = 5 * time.Minute
	savePause = time.Second
	// markGrace gives the process that marked an entry one whole try after the Store has come back.
	markGrace = saveTimeout + 2*savePause
	markPoll  = 250 * time.Millisecond
)

// mayLoseLocks reports whether the Store may fail and lose its locks while this process lives. The lock
// of a file ends only with its process. A lock in mcprt's own database outlasts a restart, and
// stays until the token is saved. A mark in either would only delay the next process.
func (s slot) mayLoseLocks() bool {
	switch s.store.(type) {
	case *fileStore, *memoryStore, interface{ LocksUntilSaved() }:
		return false
	}
	return true
}

// mark stores e with a mark, and returns what is then stored. If the Store fails, the refresh
// must not begin. The key must be locked.
func (o *OAuth) mark(ctx context.Context, state *loginState, e *entry) (storedEntry, error) {
	marked := *e
	marked.RefreshBegun = time.Now().UTC()
	data, err := marked.encode()
	if err != nil {
		return storedEntry{}, storeFailed(err)
	}
	now := storedEntry{NewSecret(string(data)), &marked}
	err = state.save(ctx, &marked)
	if err != nil && state.unsavedEntry() == nil {
		o.keep(ctx, state, now, e.unmarked()) // the Store may have taken the mark before it failed
	}
	return now, err
}

func (e *entry) unmarked() *entry {
	plain := *e
	plain.RefreshBegun = time.Time{}
	return &plain
}

// lockUnmarked takes the lock and reads the entry, at a time when no other refresh may be unsaved.
func (state *loginState) lockUnmarked(ctx context.Context) (_ storedEntry, unlock func(), _ error) {
	for began := time.Now(); time.Since(began) < lockTimeout; {
		unlock, err := state.lock(ctx)
		if err != nil {
			state.noteOutage(ctx)
			return storedEntry{}, nil, err
		}
		current, err := state.read(ctx)
		if err == nil && !state.mustWaitFor(current.entry) {
			return current, unlock, nil
		}
		unlock()
		if err != nil {
			return storedEntry{}, nil, err
		}
		if !deadline.Sleep(ctx, markPoll) {
			return storedEntry{}, nil, interrupted(ctx, errRefreshing)
		}
	}
	return storedEntry{}, nil, errRefreshing
}

// mustWaitFor reports whether e, which may be nil, has the mark of a process that may still save its refresh.
func (state *loginState) mustWaitFor(e *entry) bool {
	state.mu.Lock()
	defer state.mu.Unlock()
	if e == nil || e.RefreshBegun.IsZero() {
		return false
	}
	if state.watched.IsZero() || !state.watchedMark.Equal(e.RefreshBegun) {
		state.watched, state.watchedMark = time.Now(), e.RefreshBegun
	}
	age, watched := time.Since(e.RefreshBegun), time.Since(state.watched)
	mayBeAsking := max(age, watched) < renewTimeout
	mayBeSaving := age < renewTimeout+saveRetry && watched < markGrace
	return mayBeAsking || mayBeSaving
}

// noteOutage starts markGrace again, unless the Store failed only because ctx has ended.
func (state *loginState) noteOutage(ctx context.Context) {
	state.mu.Lock()
	defer state.mu.Unlock()
	if ctx.Err() == nil {
		state.watched = time.Time{}
	}
}

// keep holds e, which the Store has refused, in place of the stored entry over. If that entry
// has a mark, keep also saves e again in the background.
func (o *OAuth) keep(ctx context.Context, state *loginState, over storedEntry, e *entry) {
	state.mu.Lock()
	defer state.mu.Unlock()
	state.unsaved, state.unsavedMark = storedEntry{over.text, e}, time.Time{}
	if over.entry != nil {
		state.unsavedMark = over.entry.RefreshBegun
	}
	if state.unsavedMark.IsZero() {
		return
	}
	o.detach(state, func() {
		for began := time.Now(); time.Since(began) < saveRetry && state.unsavedEntry() == e; {
			time.Sleep(savePause)
			try, cancel := context.WithTimeout(context.WithoutCancel(ctx), saveTimeout)
			_ = state.flush(try) // OAuth.Wait reports a lasting failure
			cancel()
		}
	})
}
