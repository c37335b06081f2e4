package database

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/mcprt/mcprt/internal/fault"
)

// This file tracks which keys the database needs, and replaces old keys.
//
// Each connection holds shared advisory locks that say which key it seals with, and which keys it
// has. So a new key is refused while a running process could not read it, and an old key is
// retired only while no process seals with it.

// The states of a key in mcprt_keys.
const (
	keyActive   = "active"   // processes may seal with it
	keyRetiring = "retiring" // no process may seal with it, but rows may need it
	keyRetired  = "retired"  // no row needs it
)

type knownKey struct {
	ID    keyID
	State string
}

const selectKeys = "select id, state from mcprt_keys order by id"

// admit lets a connection use the ring, or says why the ring does not fit the database.
func (r keyRing) admit(ctx context.Context, conn *pgx.Conn) error {
	var tags []int32
	for _, k := range r {
		tags = append(tags, k.tag())
	}
	_, err := conn.Exec(ctx, `select pg_advisory_lock_shared($1::bigint), pg_advisory_lock_shared('mcprt_keys'::regclass::oid::integer, tag) from unnest($2::integer[]) tag`,
		pgx.QueryExecModeExec, int64(r[0].id), tags)
	if err != nil {
		return err
	}
	if _, isKnown, err := r.check(ctx, conn); err != nil || isKnown {
		return err
	}
	return exclusively(ctx, conn, r.register)
}

// tag is as much of the key's id as fits in an advisory lock, beside the table's id.
func (k *key) tag() int32 { return int32(k.id & (1<<31 - 1)) }

// check returns the number of keys that the database knows, and whether the first key is among them.
func (r keyRing) check(ctx context.Context, conn *pgx.Conn) (count int, isKnown bool, _ error) {
	rows, _ := conn.Query(ctx, selectKeys, pgx.QueryExecModeExec) // the rows hold the error
	known, err := pgx.CollectRows(rows, pgx.RowToStructByPos[knownKey])
	for _, k := range known {
		switch at := r.index(k.ID); {
		case at < 0 && k.State != keyRetired:
			return 0, false, missingKey(k.ID)
		case at == 0 && k.State != keyActive:
			return 0, false, fault.New(fault.Config, "the first encryption key has been replaced (its id is %s)", k.ID).WithHint("put the key that replaced it first")
		case at == 0:
			isKnown = true
		}
	}
	return len(known), isKnown, err
}

func (r keyRing) register(ctx context.Context, conn *pgx.Conn) error {
	count, isKnown, err := r.check(ctx, conn)
	if err != nil || isKnown {
		return err
	}
	var isLacking bool
	err = conn.QueryRow(ctx, `select exists(
		select from pg_locks where locktype = 'advisory' and objsubid = 2 and classid = 'mcprt_keys'::regclass
			and database = (select oid from pg_database where datname = current_database())
		group by pid having not bool_or(objid::bigint = $1))`, int64(r[0].tag())).Scan(&isLacking)
	if err != nil {
		return err
	} else if isLacking && count > 0 {
		return fault.New(fault.Config, "the first encryption key is new, and a running process does not have it").
			WithHint("restart every replica and daemon with the new key last; only then put it first")
	}
	_, err = conn.Exec(ctx, "insert into mcprt_keys values ($1, $2)", int64(r[0].id), keyActive)
	return err
}

// A KeyUse says what one of the process's keys is for.
type KeyUse struct {
	ID string `json:"id"`
	// Use is "encrypts" for the first key, "needed" if rows may need the key, "retired" if they
	// no longer do, and "unused" if the key has never encrypted.
	Use string `json:"use"`
}

// Keys describes the process's keys, in their order.
func (db *DB) Keys(ctx context.Context) ([]KeyUse, error) {
	known, err := query(ctx, db, pgx.RowToStructByPos[knownKey], selectKeys)
	if err != nil {
		return nil, err
	}
	states := map[keyID]string{}
	for _, k := range known {
		states[k.ID] = k.State
	}
	var uses []KeyUse
	for _, k := range db.keys {
		use := map[string]string{"": "unused", keyActive: "needed", keyRetiring: "needed", keyRetired: "retired"}[states[k.id]]
		if k.id == db.keys[0].id {
			use = "encrypts"
		}
		uses = append(uses, KeyUse{k.id.String(), use})
	}
	return uses, nil
}

// Rekey seals every row with the first key, and returns how many it changed. Once it has succeeded,
// no other key is needed. Other processes may be at work, and it may be stopped and run again.
func (db *DB) Rekey(ctx context.Context) (changed int, _ error) {
	known, err := query(ctx, db, pgx.RowToStructByPos[knownKey], selectKeys)
	if err != nil {
		return 0, err
	}
	var old []int64
	for _, k := range known {
		if k.ID == db.keys[0].id || k.State == keyRetired {
			continue
		}
		free, err := db.exec(ctx, "update mcprt_keys set state = $2 where id = $1 and pg_try_advisory_xact_lock($1)", int64(k.ID), keyRetiring)
		if err != nil {
			return 0, err
		} else if free == 0 {
			return 0, fault.New(fault.Config, "a running process still encrypts with another key (its id is %s)", k.ID).
				WithHint("restart every replica and daemon with the new key first, and try again")
		}
		old = append(old, int64(k.ID))
	}
	var damage error
	for _, table := range []string{recordsTable, chunksTable, auditTable} {
		for after := []byte{}; after != nil; {
			var stale [][]byte
			stale, after, err = db.findStale(ctx, table, after)
			for len(stale) > 0 && err == nil {
				some := stale[:min(len(stale), rowsAtOnce)]
				stale = stale[len(some):]
				var n int
				n, err = db.reseal(ctx, table, some, &damage)
				changed += n
			}
			if err != nil {
				return changed, err
			}
		}
	}
	if damage != nil {
		return changed, damage
	}
	_, err = db.exec(ctx, "update mcprt_keys set state = $2 where id = any($1)", old, keyRetired)
	return changed, err
}

// rowsAtOnce bounds the sealed values in one statement, since each may be large.
const rowsAtOnce = 32

// findStale looks at some rows after an id, and returns those that another key has sealed. last is nil at the table's end.
func (db *DB) findStale(ctx context.Context, table string, after []byte) (stale [][]byte, last []byte, _ error) {
	type row struct {
		ID      []byte
		IsStale bool
	}
	rows, err := query(ctx, db, pgx.RowToStructByPos[row],
		"select id, coalesce(substring(sealed for $2) <> $3, false) from "+table+" where id > $1 order by id limit 2000", after, prefixSize, db.keys[0].prefix())
	for _, r := range rows {
		last = r.ID
		if r.IsStale {
			stale = append(stale, r.ID)
		}
	}
	return stale, last, err
}

// A sealedRow is a row of a table with sealed values.
type sealedRow struct{ ID, Sealed []byte }

// reseal leaves a row that is written meanwhile, which then has the first key already. It notes the first row that it cannot open.
func (db *DB) reseal(ctx context.Context, table string, ids [][]byte, damage *error) (changed int, _ error) {
	rows, err := query(ctx, db, pgx.RowToStructByPos[sealedRow], "select id, sealed from "+table+" where id = any($1) order by id", ids)
	if err != nil {
		return 0, err
	}
	var updates [][]any
	for _, row := range rows {
		if value, err := db.keys.open(table, row.ID, row.Sealed); err == nil {
			updates = append(updates, []any{row.ID, db.keys.seal(table, row.ID, value), row.Sealed[:headerSize]})
		} else if *damage == nil {
			*damage = err
		}
	}
	return len(updates), db.run(ctx, func(ctx context.Context, conn *pgx.Conn) error {
		var batch pgx.Batch
		for _, args := range updates {
			batch.Queue("update "+table+" set sealed = $2 where id = $1 and "+headerIs+"$3", args...)
		}
		return conn.SendBatch(ctx, &batch).Close()
	})
}
