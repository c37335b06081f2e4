package database

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/mcprt/mcprt/internal/fault"
)

// migrations take the schema from one version to the next. One that has been released is never
// changed. Those that are due run in one transaction, which must end within the timeout.
var migrations = []string{`
create table mcprt_version (version integer not null);
insert into mcprt_version values (0);

create table mcprt_keys (id bigint primary key, state text not null);

create table mcprt_records (id bytea primary key, sealed bytea not null);
create table mcprt_imported (id bytea primary key);
create table mcprt_locks (id bytea primary key, holder text not null, taken timestamptz not null, doubted timestamptz);
create table mcprt_nonces (id bytea primary key, spender text not null, spent timestamptz not null);

create table mcprt_results (id bytea primary key, size bigint not null, saved timestamptz not null);
create index on mcprt_results (saved);
create table mcprt_chunks (id bytea primary key, result bytea not null references mcprt_results on delete cascade, sealed bytea not null);
create index on mcprt_chunks (result);
alter table mcprt_chunks alter sealed set storage external;

create table mcprt_audit (
	id bytea primary key, time timestamptz not null, identity text not null, session text not null,
	entry text not null, sealed bytea, outcome text not null, duration_us bigint not null
) with (fillfactor = 85);
create index on mcprt_audit (identity, id);
create index on mcprt_audit (session, id);
`}

// setUpLock is the advisory lock of a change to the schema or to the keys.
const setUpLock = "469819421300"

// setUp migrates the database and checks the keys, once for each connection. So a database
// that has been restored or upgraded since the process started is checked too.
func (db *DB) setUp(ctx context.Context, conn *pgx.Conn) error {
	const marker = "mcprt"
	if conn.PgConn().CustomData()[marker] == db {
		return nil
	}
	version, err := versionOf(ctx, conn)
	if err == nil && version < len(migrations) {
		err = exclusively(ctx, conn, migrate)
	}
	if err == nil {
		err = db.keys.admit(ctx, conn)
	}
	if err == nil {
		conn.PgConn().CustomData()[marker] = db
	}
	return err
}

// exclusively runs a statement in a transaction, while no other process does.
func exclusively(ctx context.Context, conn *pgx.Conn, do statement) error {
	return pgx.BeginTxFunc(ctx, conn, pgx.TxOptions{IsoLevel: pgx.ReadCommitted}, func(pgx.Tx) error {
		// The timeout frees the lock of a process that has been cut off.
		_, err := conn.Exec(ctx, "set local idle_in_transaction_session_timeout = '10s'; select pg_advisory_xact_lock("+setUpLock+")")
		if err != nil {
			return err
		}
		return do(ctx, conn)
	})
}

// versionOf returns 0 for an empty database, and refuses a later version.
func versionOf(ctx context.Context, conn *pgx.Conn) (version int, _ error) {
	var exists bool
	// to_regclass would not do, since its cache can miss a table that was made during the wait for the lock.
	err := conn.QueryRow(ctx, `select exists(select from pg_tables where tablename = 'mcprt_version' and schemaname = any(current_schemas(false)))`,
		pgx.QueryExecModeExec).Scan(&exists)
	if err == nil && exists {
		err = conn.QueryRow(ctx, "select version from mcprt_version", pgx.QueryExecModeExec).Scan(&version)
	}
	if version > len(migrations) {
		return version, fault.New(fault.Config, "the database has schema version %d, and this mcprt knows only %d", version, len(migrations)).WithHint("upgrade mcprt")
	}
	return version, err
}

func migrate(ctx context.Context, conn *pgx.Conn) error {
	version, err := versionOf(ctx, conn)
	if err != nil {
		return err
	}
	for _, sql := range migrations[version:] {
		if _, err := conn.Exec(ctx, sql+"update mcprt_version set version = version + 1"); err != nil {
			return err
		}
	}
	return nil
}
