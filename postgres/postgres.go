// Package postgres keeps a runtime's logins, state, approvals and audit log in PostgreSQL, where
// any number of processes may share them. Logins, state and recorded arguments are encrypted.
// Only a program that imports this package links a driver.
package postgres

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/mcprt/mcprt/auth"
	"github.com/mcprt/mcprt/internal/audit"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/stores/database"
	"github.com/mcprt/mcprt/runtime"
	"github.com/mcprt/mcprt/state"
)

// Options configures a [DB]. It needs Keys, and either URL or Pool.
type Options struct {
	// URL is a connection string, as package pgxpool reads it.
	URL string
	// Pool is the program's own pool. Close leaves it open. When one of its connections is found
	// dead, the pool is reset. Its connections keep shared advisory locks that name the keys.
	Pool *pgxpool.Pool
	// Keys are 32 bytes each, in base64. The first encrypts, and all decrypt.
	Keys []string
	// AuditRetention is how long entries of the audit log are kept. The default is 90 days.
	AuditRetention time.Duration
}

// A DB is safe for concurrent use, by any number of runtimes. Its errors are those of package runtime.
type DB struct{ db *database.DB }

// Open checks the options. It connects, and makes or upgrades its tables, only on first use or
// in [DB.Check]. The caller must call [DB.Close].
func Open(opts Options) (*DB, error) {
	var db *database.DB
	var err error
	switch {
	case (opts.URL == "") == (opts.Pool == nil):
		return nil, fault.New(fault.Config, "postgres.Options needs either URL or Pool").WithHint("set one of the two")
	case opts.AuditRetention < 0:
		return nil, fault.New(fault.Config, "postgres.Options.AuditRetention is negative").WithHint("give a time above zero, or zero for the default")
	case len(opts.Keys) == 0:
		return nil, fault.New(fault.Config, "postgres.Options.Keys is empty").WithHint("make a key with: openssl rand -base64 32")
	case opts.Pool != nil:
		db, err = database.New(opts.Pool, opts.Keys)
	default:
		db, err = database.Open(opts.URL, opts.Keys)
	}
	if err != nil {
		return nil, err
	}
	if opts.AuditRetention > 0 {
		db.Log().Retention = opts.AuditRetention
	}
	return &DB{db}, nil
}

// Configure sets Store, State and Audit in opts, and returns opts.
func (db *DB) Configure(opts *runtime.Options) *runtime.Options {
	opts.Store, opts.State = db.Logins(), db.State()
	opts.Audit = func(ctx context.Context, e runtime.AuditEntry) (func(runtime.AuditEntry), error) {
		finish, err := db.db.Log().Record(ctx, audit.Entry(e))
		if finish == nil {
			return nil, err
		}
		return func(e runtime.AuditEntry) { finish(audit.Entry(e)) }, nil
	}
	return opts
}

// Logins returns the store of logins. If a process ends while it holds a lock, the next process
// that wants the lock waits 10 seconds for it.
func (db *DB) Logins() auth.Store { return db.db.Logins() }

// State returns the store of guests' state and the guard's records.
func (db *DB) State() state.Store { return db.db.State() }

// Check returns nil if the database can be used now. If the error's kind is not retryable, the
// options or the keys are wrong, or the database is of a later version.
func (db *DB) Check(ctx context.Context) error { return db.db.Check(ctx) }

// Rekey encrypts everything with the first key, and returns how many rows it changed. Once it has
// succeeded, the other keys can be removed. It fails while a process has another key first.
func (db *DB) Rekey(ctx context.Context) (rows int, err error) { return db.db.Rekey(ctx) }

// Close writes the last outcomes to the audit log, and frees the connections. Close the runtimes
// first. If the database is down and a refreshed login is unsaved, Close waits up to 30 seconds.
func (db *DB) Close() error { return db.db.Close() }
