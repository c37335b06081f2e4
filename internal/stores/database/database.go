// Package database keeps mcprt's data in PostgreSQL.
//
// No connection is held between statements, except to set a new connection up. So a pool of any
// size serves any number of callers, and no lock is lost with a connection.
package database

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/stores/keylock"
)

const (
	// timeout bounds each statement, with its wait for a connection.
	timeout = 5 * time.Second
	// retryPause is the time between the tries of work that no caller waits for.
	retryPause = 200 * time.Millisecond
	// closeWait is how long Close waits for the database to return, if a refreshed login is unsaved.
	closeWait = 30 * time.Second
	// defaultConnections replaces pgx's default, which follows the number of this machine's processors.
	defaultConnections = 10
)

// A DB is one process's use of a database. It is safe for concurrent use.
type DB struct {
	pool    *pgxpool.Pool
	ownPool bool
	keys    keyRing
	// unusable, unless nil, is the answer to everything.
	unusable error
	// silent is set from a timeout until the database answers again. Meanwhile, no caller waits for it.
	silent atomic.Bool
	// failed is when the database was last seen to be unavailable, or nil.
	failed atomic.Pointer[time.Time]

	updating keylock.Set
	logins   logins
	log      Log

	ctx        context.Context // ends when Close gives up on the work in the background
	cancel     context.CancelFunc
	mu         sync.Mutex // keeps work from starting once Close waits for it
	background sync.WaitGroup
}

// Open checks an address and the keys. It connects only when something needs the database.
func Open(address string, keys []string) (*DB, error) {
	settings, err := pgxpool.ParseConfig(address)
	if err != nil || strings.TrimSpace(address) == "" || hasStrayAt(address) { // err may quote the password
		return nil, fault.New(fault.Config, "the database's address cannot be read, or names a file that cannot").
			WithHint("write it as postgres://USER:PASSWORD@HOST:5432/NAME?sslmode=verify-full, with any @ / ? # or %% in the password percent-escaped")
	}
	if !strings.Contains(address, "pool_max_conns") {
		settings.MaxConns = defaultConnections
	}
	settings.ShouldPing = func(context.Context, pgxpool.ShouldPingParams) bool { return false } // [DB.run] tries again instead
	settings.ConnConfig.ConnectTimeout = cmp.Or(settings.ConnConfig.ConnectTimeout, timeout)
	parameters := settings.ConnConfig.RuntimeParams
	parameters["application_name"] = cmp.Or(parameters["application_name"], "mcprt")
	pool, err := pgxpool.NewWithConfig(context.Background(), settings)
	if err != nil {
		return nil, fault.New(fault.Config, "the database's pool cannot be made: %w", err).WithHint("correct the pool_ parameters in its address")
	}
	db, err := New(pool, keys)
	if err != nil {
		pool.Close()
		return nil, err
	}
	db.ownPool = true
	return db, nil
}

// hasStrayAt reports whether a URL has an @ after its host. Part of a password would then be taken
// for a host or a database's name, which errors show.
func hasStrayAt(address string) bool {
	_, rest, _ := strings.Cut(address, "://")
	end := strings.IndexAny(rest, "/?#")
	return end >= 0 && strings.Contains(rest[end:], "@") || strings.Count(rest, "@") > 1
}

// New is [Open] for a pool that the caller closes.
func New(pool *pgxpool.Pool, keys []string) (*DB, error) {
	ring, err := parseKeys(keys)
	if err != nil {
		return nil, err
	}
	db := newDB()
	db.pool, db.keys = pool, ring
	return db, nil
}

// Unusable returns a DB that answers everything with err. With it, a mistake in the settings
// stops only the work that needs the database, and that work never falls back on the home.
func Unusable(err error) *DB {
	db := newDB()
	db.unusable, db.keys = err, keyRing{{}} // what this key seals is never sent
	return db
}

func newDB() *DB {
	db := &DB{}
	db.logins.db, db.log.db, db.log.Retention = db, db, defaultRetention
	db.ctx, db.cancel = context.WithCancel(context.Background())
	return db
}

// Check returns nil if the database can be used now. If the error's kind is not retryable, the settings are wrong.
func (db *DB) Check(ctx context.Context) error {
	_, err := db.exec(ctx, "select")
	return err
}

// Close writes what is still waiting to be written, and frees the connections.
func (db *DB) Close() error {
	err := db.logins.awaitUnsaved(closeWait)
	db.mu.Lock()
	db.cancel()
	db.mu.Unlock()
	db.background.Wait()
	err = errors.Join(err, db.log.drain())
	if db.ownPool {
		db.pool.Close()
	}
	return err
}

// spawn runs work in the background, unless the DB is closed.
func (db *DB) spawn(work func()) (started bool) {
	db.mu.Lock()
	defer db.mu.Unlock()
	if db.ctx.Err() != nil {
		return false
	}
	db.background.Go(work)
	return true
}

// A statement is what is done with a connection.
type statement func(context.Context, *pgx.Conn) error

// exec runs SQL that may be run twice, and returns the number of rows that it changed.
func (db *DB) exec(ctx context.Context, sql string, args ...any) (changed int64, _ error) {
	err := db.run(ctx, execution(&changed, sql, args...))
	return changed, err
}

func execution(changed *int64, sql string, args ...any) statement {
	return func(ctx context.Context, conn *pgx.Conn) error {
		tag, err := conn.Exec(ctx, sql, args...)
		*changed = tag.RowsAffected()
		return err
	}
}

// query returns the rows of SQL that may be run twice.
func query[T any](ctx context.Context, db *DB, scan pgx.RowToFunc[T], sql string, args ...any) (found []T, _ error) {
	err := db.run(ctx, func(ctx context.Context, conn *pgx.Conn) (err error) {
		rows, _ := conn.Query(ctx, sql, args...) // the rows hold the error
		found, err = pgx.CollectRows(rows, scan)
		return err
	})
	return found, err
}

// run runs a statement, and runs it again if its connection was dead, as after a restart.
func (db *DB) run(ctx context.Context, do statement) error {
	again, err := db.runOnce(ctx, do)
	if again {
		_, err = db.runOnce(ctx, do)
	}
	return err
}

var errSilent = unavailable(errors.New("it did not answer within " + timeout.String()))

// runOnce runs a statement at most once. again is true if another try might succeed at once.
func (db *DB) runOnce(ctx context.Context, do statement) (again bool, _ error) {
	switch {
	case db.unusable != nil:
		return false, db.unusable
	case ctx.Err() != nil:
		return false, fault.Interrupted(ctx)
	case db.silent.Load():
		return false, errSilent
	}
	again, err := db.attempt(ctx, do)
	if fault.IsRetryable(err) && ctx.Err() == nil {
		db.failed.Store(new(time.Now()))
	}
	if errors.Is(err, errSilent) && db.silent.CompareAndSwap(false, true) {
		db.spawn(db.awaitAnswer)
	}
	return again, err
}

func (db *DB) awaitAnswer() {
	defer db.silent.Store(false)
	for db.ctx.Err() == nil {
		if _, err := db.attempt(db.ctx, execution(new(int64), "select")); !errors.Is(err, errSilent) {
			db.failed.Store(new(time.Now()))
			return
		}
	}
}

func (db *DB) attempt(caller context.Context, do statement) (again bool, _ error) {
	ctx, cancel := context.WithTimeout(caller, timeout)
	defer cancel()
	conn, err := db.pool.Acquire(ctx)
	if err == nil {
		err = db.setUp(ctx, conn.Conn())
		refused := err != nil
		if !refused {
			err = do(ctx, conn.Conn())
		}
		// A server that only reads was the primary until a failover.
		dead := conn.Conn().IsClosed() || hasCode(err, "25006")
		again = dead || hasCode(err, "40") // a deadlock, or a conflict under a stricter isolation level
		if dead || refused {
			discard(conn)
		} else {
			conn.Release()
		}
		if dead && caller.Err() == nil {
			db.pool.Reset() // the other connections have most likely ended too
		}
	}
	switch _, known := errors.AsType[*fault.Error](err); {
	case err == nil || known:
		return false, err
	case caller.Err() != nil:
		return false, fault.Interrupted(caller)
	case ctx.Err() != nil || errors.Is(err, context.DeadlineExceeded):
		return false, errSilent
	case hasCode(err, "28", "3D", "3F", "42"): // the user, the database, the schema or the rights are wrong
		return false, fault.Withhold(fault.Config, "the database has refused mcprt", errors.New("check its address and its user's rights: "+err.Error()))
	}
	return again, unavailable(err)
}

// discard frees a connection's place in the pool at once. The pool would first wait for a silent server's goodbye.
func discard(pooled *pgxpool.Conn) {
	conn := pooled.Hijack()
	_ = conn.PgConn().Conn().Close()
	_ = conn.Close(context.Background()) // this only frees its memory now
}

func hasCode(err error, prefixes ...string) bool {
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
		for _, prefix := range prefixes {
			if strings.HasPrefix(refusal.Code, prefix) {
				return true
			}
		}
	}
	return false
}

// unavailable keeps the address from models. It keeps only the cause's text, since pgx's errors hold the password.
func unavailable(cause error) error {
	return fault.New(fault.Transport, "the database is not available").
		WithFix(fault.Fix{Advice: "try again shortly", ForProgram: "check the database, and try again: " + cause.Error()})
}
