package database

import (
	"bytes"
	"context"
	"slices"
	"strconv"

	"github.com/jackc/pgx/v5"

	"github.com/mcprt/mcprt/internal/stores/statekey"
	"github.com/mcprt/mcprt/state"
)

// A record's id starts with its kind, and goes on with digests of its names. So a name may have any bytes and any length.
const (
	loginKind   = 'l'
	stateKind   = 's'
	gatewayKind = 'g'
	secretKind  = 'k'
)

// headerIs starts a condition that holds only until the row is written again, since each header has its own salt.
var headerIs = "substring(sealed for " + strconv.Itoa(headerSize) + ") = "

// load returns a record, and the header that it is sealed under. Both are nil if there is no record.
func (db *DB) load(ctx context.Context, id []byte) (record, header []byte, _ error) {
	found, err := query(ctx, db, pgx.RowTo[[]byte], "select sealed from mcprt_records where id = $1", id)
	if err != nil || len(found) == 0 {
		return nil, nil, err
	}
	record, err = db.keys.open(recordsTable, id, found[0])
	if err != nil {
		return nil, nil, err
	}
	return record, found[0][:headerSize], nil
}

// update is [state.Store.Update]. It writes only if the row is still as it was read, and otherwise starts again.
func (db *DB) update(ctx context.Context, id []byte, change func([]byte) ([]byte, error)) error {
	unlock, err := db.updating.Lock(ctx, string(id))
	if err != nil {
		return err
	}
	defer unlock()
	for written := int64(0); written == 0; {
		old, header, err := db.load(ctx, id)
		if err != nil {
			return err
		}
		record, err := change(bytes.Clone(old))
		if err != nil || isSame(record, old) {
			return err
		}
		var write statement
		switch {
		case record == nil:
			write = execution(&written, "delete from mcprt_records where id = $1 and "+headerIs+"$2", id, header)
		case old == nil:
			write = execution(&written, "insert into mcprt_records values ($1, $2) on conflict do nothing", id, db.keys.seal(recordsTable, id, record))
		default:
			write = execution(&written, "update mcprt_records set sealed = $2 where id = $1 and "+headerIs+"$3", id, db.keys.seal(recordsTable, id, record), header)
		}
		// A write whose answer is lost may have been made. To try again could make the change twice.
		if _, err := db.runOnce(ctx, write); err != nil {
			return err
		}
	}
	return nil
}

func isSame(a, b []byte) bool { return bytes.Equal(a, b) && (a == nil) == (b == nil) }

// endOf returns a bound above every id that starts with prefix, and below every later id.
func endOf(prefix []byte) []byte { return slices.Concat(prefix, bytes.Repeat([]byte{0xff}, 32)) }

// Records is a [state.Store].
type Records struct {
	db   *DB
	kind byte
}

// State returns the store that takes the place of a home's.
func (db *DB) State() Records { return Records{db, stateKind} }

// GatewayRecords returns the store that takes the place of the one in the gateway's directory.
func (db *DB) GatewayRecords() Records { return Records{db, gatewayKind} }

func (r Records) prefix(owner state.Owner) []byte {
	return append([]byte{r.kind}, statekey.Owner(owner.Integration, owner.Source)...)
}

func (r Records) id(owner state.Owner, account string) []byte {
	return append(r.prefix(owner), statekey.Account(account)...)
}

// Load implements [state.Store].
func (r Records) Load(ctx context.Context, owner state.Owner, account string) ([]byte, error) {
	record, _, err := r.db.load(ctx, r.id(owner, account))
	return record, err
}

// Update implements [state.Store].
func (r Records) Update(ctx context.Context, owner state.Owner, account string, change func([]byte) ([]byte, error)) error {
	return r.db.update(ctx, r.id(owner, account), change)
}

// Records implements [state.Store].
func (r Records) Records(ctx context.Context, owner state.Owner) (records [][]byte, _ error) {
	const page = 500
	for after, end := r.prefix(owner), endOf(r.prefix(owner)); ; {
		rows, err := query(ctx, r.db, pgx.RowToStructByPos[sealedRow], "select id, sealed from mcprt_records where id > $1 and id < $2 order by id limit $3", after, end, page)
		if err != nil {
			return nil, err
		}
		for _, row := range rows {
			record, err := r.db.keys.open(recordsTable, row.ID, row.Sealed)
			if err != nil {
				return nil, err
			}
			records, after = append(records, record), row.ID
		}
		if len(rows) < page {
			return records, nil
		}
	}
}

// Has reports whether any account has a record of the owner's.
func (r Records) Has(ctx context.Context, owner state.Owner) (bool, error) {
	found, err := r.db.exec(ctx, "select from mcprt_records where id > $1 and id < $2 limit 1", r.prefix(owner), endOf(r.prefix(owner)))
	return found > 0, err
}

// Remove implements [state.Store].
func (r Records) Remove(ctx context.Context, owner state.Owner) error {
	_, err := r.db.exec(ctx, "delete from mcprt_records where id > $1 and id < $2", r.prefix(owner), endOf(r.prefix(owner)))
	return err
}
