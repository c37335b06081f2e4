package database

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/mcprt/mcprt/auth"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/quota/deadline"
	"github.com/mcprt/mcprt/internal/stores/keylock"
)

// A login's lock is a row, and not an advisory lock, so it outlasts a broken connection and a
// restart of the database. Otherwise another replica would then spend the same refresh token.
//
// A process that wants a taken lock marks the row as doubted. A living holder clears the mark.
// If the mark stays for lockGrace, the holder is taken to have ended. An outage may have kept the holder
// from clearing it, so no lock is taken over within lockGrace of a restart, or of a failure that this process has met.
const (
	lockGrace     = 10 * time.Second
	lockHeartbeat = 2 * time.Second
	maxLockPoll   = 250 * time.Millisecond
)

const takeLock = `insert into mcprt_locks as old values ($1, $2, now()) on conflict (id) do update set
	holder = case when old.doubted is null then old.holder else $2 end,
	taken = now(),
	doubted = case when old.doubted is null and old.holder <> $2 then now() end
where old.holder = $2 or old.doubted is null or $4 and greatest(old.doubted, pg_postmaster_start_time()) < now() - $3::interval
returning holder = $2`

// Logins returns the store of logins.
func (db *DB) Logins() auth.Store { return &db.logins }

type logins struct {
	db      *DB
	locks   keylock.Set  // so that only one goroutine polls for each lock
	held    sync.Map     // by key, the *lease of each lock that is held
	unsaved atomic.Int64 // how many leases have an entry that is not yet saved
}

// A lease is one holding of a lock.
type lease struct {
	id     []byte
	holder string
	// released is true if the unlock has removed the row.
	released bool

	mu sync.Mutex
	// stored is the entry as the holder last knew it. No other entry is ever replaced.
	stored []byte
	// unsaved is the entry that is to replace it once the database is back, or nil.
	unsaved []byte
}

func namedID(kind byte, name string) []byte {
	sum := sha256.Sum256([]byte(name))
	return append([]byte{kind}, sum[:]...)
}

// LocksUntilSaved tells package auth that a refresh needs no mark of its own.
func (*logins) LocksUntilSaved() {}

func (l *logins) Load(ctx context.Context, key string) ([]byte, error) {
	entry, _, err := l.db.load(ctx, namedID(loginKind, key))
	return entry, err
}

func (l *logins) Lock(ctx context.Context, key string) (func(), error) {
	unlock, err := l.locks.Lock(ctx, key)
	if err != nil {
		return nil, err
	}
	held := &lease{id: namedID(loginKind, key), holder: rand.Text()}
	if err := l.take(ctx, held); err != nil {
		unlock()
		l.db.spawn(func() { _ = l.release(held) }) // it may have been taken; if it stays, it lapses
		return nil, err
	}
	unlocked := make(chan struct{})
	l.held.Store(key, held)
	l.db.spawn(func() { l.keep(held, unlocked) })
	return func() {
		l.held.Delete(key)
		held.released = !held.hasUnsaved() && l.release(held) == nil
		close(unlocked)
		unlock()
	}, nil
}

func (l *logins) take(ctx context.Context, held *lease) error {
	for pause := 5 * time.Millisecond; ; pause = min(2*pause, maxLockPoll) {
		failed := l.db.failed.Load()
		taken, err := query(ctx, l.db, pgx.RowTo[bool], takeLock, held.id, held.holder, lockGrace, failed == nil || time.Since(*failed) > lockGrace)
		if err != nil {
			return err
		} else if len(taken) > 0 && taken[0] {
			held.stored, _, err = l.db.load(ctx, held.id)
			return err
		}
		deadline.Sleep(ctx, pause) // the next query notices the end of ctx
	}
}

func (l *logins) release(held *lease) error {
	_, err := l.db.exec(context.Background(), "delete from mcprt_locks where id = $1 and holder = $2", held.id, held.holder)
	return err
}

// keep shows that a lock's holder lives, and saves any entry that could not be saved. The row
// stays until that entry is saved, so that no process refreshes with the token that it replaces.
func (l *logins) keep(held *lease, unlocked <-chan struct{}) {
	ctx := l.db.ctx
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(lockHeartbeat):
			_, _ = l.db.exec(ctx, "update mcprt_locks set doubted = null where id = $1 and holder = $2 and doubted is not null", held.id, held.holder)
		case <-unlocked:
			if held.released {
				return
			}
			for held.hasUnsaved() && deadline.Sleep(ctx, retryPause) {
				_ = l.write(ctx, held, held.unsaved) // a lasting failure ends the tries
			}
			for fault.IsRetryable(l.release(held)) && deadline.Sleep(ctx, retryPause) { //nolint:revive // the condition does the work
			}
			return
		}
	}
}

func (held *lease) hasUnsaved() bool {
	held.mu.Lock()
	defer held.mu.Unlock()
	return held.unsaved != nil
}

var errOvertaken = fault.New(fault.Transport, "another process has changed the login meanwhile").WithHint("try again")

func (l *logins) Save(ctx context.Context, key string, entry []byte) error {
	held, ok := l.held.Load(key)
	if !ok {
		return fault.New(fault.Usage, "a login was saved without its lock").WithProgramHint("call Lock before Save")
	}
	return l.write(ctx, held.(*lease), bytes.Clone(entry))
}

func (l *logins) write(ctx context.Context, held *lease, entry []byte) error {
	held.mu.Lock()
	defer held.mu.Unlock()
	var overtaken bool
	err := l.db.update(ctx, held.id, func(current []byte) ([]byte, error) {
		// An earlier write may have been made, although its answer was lost.
		overtaken = !isSame(current, held.stored) && !isSame(current, entry) && (held.unsaved == nil || !isSame(current, held.unsaved))
		if overtaken {
			return current, nil
		}
		return entry, nil
	})
	if held.unsaved != nil {
		defer l.unsaved.Add(-1)
	}
	held.unsaved = nil
	switch {
	case err == nil && overtaken:
		return errOvertaken
	case err == nil:
		held.stored = entry
	case held.stored != nil && entry != nil && (fault.IsRetryable(err) || ctx.Err() != nil):
		// Only a replacement is saved later. A first login could not tell that a logout had come since.
		held.unsaved = entry
		l.unsaved.Add(1)
	}
	return err
}

func (l *logins) awaitUnsaved(wait time.Duration) error {
	ctx, cancel := context.WithTimeout(l.db.ctx, wait)
	defer cancel()
	for l.unsaved.Load() > 0 {
		if !deadline.Sleep(ctx, retryPause) {
			return fault.New(fault.Transport, "a refreshed login could not be saved, since the database is not available").
				WithHint("if its server then rejects the login, log in again")
		}
	}
	return nil
}
