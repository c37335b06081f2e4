package database

import (
	"context"
	"crypto/rand"
	"encoding/binary"
	"io"
	"io/fs"
	"slices"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/mcprt/mcprt/internal/stores/folder"
	"github.com/mcprt/mcprt/internal/stores/statekey"
)

// Place is what messages call the database. Its address is for no message.
const Place = "the database"

// chunkSize is how much of a result is sealed as one value. It is part of the stored format.
const chunkSize = 64 << 10

// Folder returns the store that takes the place of the gateway's directory.
func (db *DB) Folder() folder.Store { return &gatewayFolder{db: db} }

type gatewayFolder struct {
	db  *DB
	key atomic.Pointer[string] // the text of folder.Key, so that a question can be asked and answered during an outage
}

func (f *gatewayFolder) Secret(ctx context.Context, name string) (text, place string, _ error) {
	if known := f.key.Load(); known != nil && name == folder.Key {
		return *known, Place, nil
	}
	err := f.db.update(ctx, namedID(secretKind, name), func(secret []byte) ([]byte, error) {
		if secret == nil {
			secret = []byte(folder.NewSecret())
		}
		text = string(secret)
		return secret, nil
	})
	if err != nil {
		return "", "", err
	} else if name == folder.Key {
		f.key.Store(&text)
	}
	return text, Place, nil
}

func (f *gatewayFolder) ReplaceToken(ctx context.Context) error {
	return f.db.update(ctx, namedID(secretKind, folder.Token), func([]byte) ([]byte, error) { return []byte(folder.NewSecret()), nil })
}

// Spend names its spender, so that a second try knows the first try's row.
func (f *gatewayFolder) Spend(ctx context.Context, nonce string) (bool, error) {
	changed, err := f.db.exec(ctx, `insert into mcprt_nonces as old values ($1, $2, now())
		on conflict (id) do update set spender = $2 where old.spender = $2`, []byte(nonce), rand.Text())
	return changed > 0, err
}

func resultID(shelf, id string) []byte { return append(statekey.Account(shelf), id...) }

// chunkID has the result's size in it, so that a result cannot be cut short unnoticed.
func chunkID(result []byte, size, index int64) []byte {
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(slices.Clone(result), uint64(size)), uint64(index))
}

func (f *gatewayFolder) Save(ctx context.Context, client, id string, content []byte, room int64) error {
	shelf := folder.Shelf(client)
	result, prefix := resultID(shelf, id), resultID(shelf, "")
	if _, err := f.db.putResult(ctx, result, content, 0); err != nil {
		_ = f.remove(ctx, [][]byte{result}) // otherwise what was written expires
		return err
	}
	oldest, err := query(ctx, f.db, pgx.RowTo[[]byte], `select id from (
		select id, sum(size) over newest as used, count(*) over newest as results from mcprt_results where id > $1 and id < $2
		window newest as (order by id = $3 desc, saved desc, id)) kept
		where id <> $3 and (used > $4::bigint or results > $5)`, prefix, endOf(prefix), result, room, folder.MaxResults)
	if err != nil {
		return err
	}
	return f.remove(ctx, oldest)
}

// putResult stores a result in many statements, so that calls can use the connection in between.
// Nobody has the result's id until it is whole. If the result is there, only missing chunks are added.
func (db *DB) putResult(ctx context.Context, result, content []byte, age time.Duration) (isNew bool, _ error) {
	size := int64(len(content))
	added, err := db.exec(ctx, "insert into mcprt_results values ($1, $2, now() - $3::interval) on conflict do nothing", result, size, age)
	for index := int64(0); index*chunkSize < size && err == nil; {
		var ids, sealed [][]byte
		for ; index*chunkSize < size && len(ids) < rowsAtOnce; index++ {
			id := chunkID(result, size, index)
			ids, sealed = append(ids, id), append(sealed, db.keys.seal(chunksTable, id, content[index*chunkSize:min((index+1)*chunkSize, size)]))
		}
		_, err = db.exec(ctx, "insert into mcprt_chunks select id, $1, sealed from unnest($2::bytea[], $3::bytea[]) chunk(id, sealed) on conflict do nothing", result, ids, sealed)
	}
	return added > 0, err
}

// remove takes a statement for each result, since each may be large.
func (f *gatewayFolder) remove(ctx context.Context, results [][]byte) error {
	for _, id := range results {
		if _, err := f.db.exec(ctx, "delete from mcprt_results where id = $1", id); err != nil {
			return err
		}
	}
	return nil
}

func (f *gatewayFolder) Open(ctx context.Context, client, id string, ttl time.Duration) (folder.Result, error) {
	result := resultID(folder.Shelf(client), id)
	size, err := query(ctx, f.db, pgx.RowTo[int64], "select size from mcprt_results where id = $1 and saved >= now() - $2::interval", result, ttl)
	if err != nil {
		return nil, err
	} else if len(size) == 0 {
		return nil, fs.ErrNotExist
	}
	return &openResult{ctx: ctx, db: f.db, id: result, size: size[0]}, nil
}

type openResult struct {
	ctx  context.Context
	db   *DB
	id   []byte
	size int64

	chunk []byte // the chunk that was read last, or nil
	index int64
}

func (r *openResult) Size() int64  { return r.size }
func (r *openResult) Close() error { return nil }

func (r *openResult) ReadAt(into []byte, offset int64) (n int, _ error) {
	for n < len(into) {
		at := offset + int64(n)
		if at >= r.size {
			return n, io.EOF
		} else if err := r.fetch(at / chunkSize); err != nil {
			return n, err
		}
		n += copy(into[n:], r.chunk[at%chunkSize:])
	}
	return n, nil
}

func (r *openResult) fetch(index int64) error {
	if r.chunk != nil && r.index == index {
		return nil
	}
	id := chunkID(r.id, r.size, index)
	sealed, err := query(r.ctx, r.db, pgx.RowTo[[]byte], "select sealed from mcprt_chunks where id = $1", id)
	if err != nil {
		return err
	} else if len(sealed) == 0 { // it has been removed since it was opened
		return fs.ErrNotExist
	}
	r.index = index
	r.chunk, err = r.db.keys.open(chunksTable, id, sealed[0])
	return err
}

// Sweep also removes the locks of processes that have ended, and old entries of the audit log.
func (f *gatewayFolder) Sweep(ctx context.Context, nonceTTL, resultTTL time.Duration) {
	// The next sweep makes up for any failure.
	_, _ = f.db.exec(ctx, "delete from mcprt_nonces where spent < now() - $1::interval", nonceTTL)
	_, _ = f.db.exec(ctx, "delete from mcprt_locks where taken < now() - interval '7 days'")
	for {
		expired, _ := query(ctx, f.db, pgx.RowTo[[]byte], "select id from mcprt_results where saved < now() - $1::interval limit 1000", resultTTL)
		if len(expired) == 0 || f.remove(ctx, expired) != nil {
			break
		}
	}
	for more := true; more; {
		more = f.db.log.prune(ctx)
	}
}
