package database

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/binary"
	"math"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/mcprt/mcprt/internal/audit"
	"github.com/mcprt/mcprt/internal/fault"
)

// defaultRetention is how long entries of the audit log are kept.
const defaultRetention = 90 * 24 * time.Hour

const (
	maxBatch = 256
	// outcomeDelay is how long outcomes wait for an entry whose statement they can share.
	outcomeDelay = 10 * time.Millisecond
	// maxOutcomes bounds the outcomes that wait out an outage. The entries of further ones stay pending.
	maxOutcomes = 50_000
	pruneBatch  = 5000
)

// A Log is the audit log. One statement at a time writes all the entries and outcomes that are waiting.
type Log struct {
	// Retention must be set before the first use.
	Retention time.Duration

	db       *DB
	mu       sync.Mutex
	entries  []waitingEntry
	outcomes []auditRow
	writing  bool          // the writer is running
	arrived  chan struct{} // tells the writer of an entry
	pruneAt  time.Time     // only the writer uses it
}

type waitingEntry struct {
	row     auditRow
	written chan error
}

// An auditRow is a row of mcprt_audit.
type auditRow struct {
	// ID is the time in nanoseconds, and then 8 more bytes. So the primary key is the index by time.
	ID []byte
	// Entry is the line as it was first recorded, without arguments or a script. Sealed is the whole line, if it has either.
	Entry   string
	Sealed  []byte
	Outcome string
	Micros  int64

	time              time.Time
	identity, session string
}

// Log returns the audit log.
func (db *DB) Log() *Log { return &db.log }

// idAt returns the start of the ids of a time.
func idAt(t time.Time) []byte {
	nanoseconds := max(t.Sub(time.Unix(0, 0)), 0) // Sub does not overflow
	return binary.BigEndian.AppendUint64(nil, uint64(nanoseconds))
}

// indexed returns as much of a name as an index can hold. Queries compare the whole name afterwards.
func indexed(name string) string {
	return fault.Excerpt(strings.Map(func(r rune) rune { return max(r, 1) }, name), 200)
}

func (l *Log) newRow(id []byte, e audit.Entry) auditRow {
	row := auditRow{ID: id, Outcome: indexed(e.Outcome), Micros: e.Duration.Microseconds(), time: e.Time, identity: indexed(audit.AccountOf(e.Identity)), session: indexed(e.Session)}
	line, _ := e.MarshalJSON() // it never fails
	if e.Arguments != "" || e.Source != "" {
		row.Sealed, e.Arguments, e.Source = l.db.keys.seal(auditTable, id, line), "", ""
		line, _ = e.MarshalJSON()
	}
	row.Entry = strings.ToValidUTF8(string(line), "\uFFFD")
	return row
}

// Record is an [audit.Sink]. It returns once the entry is committed. A request that was cancelled is recorded too.
func (l *Log) Record(_ context.Context, e audit.Entry) (finish func(audit.Entry), _ error) {
	id := append(idAt(e.Time), make([]byte, 8)...)
	_, _ = rand.Read(id[8:]) // it never fails
	row, written := l.newRow(id, e), make(chan error, 1)
	l.mu.Lock()
	l.entries = append(l.entries, waitingEntry{row, written})
	l.startWriter()
	select {
	case l.arrived <- struct{}{}:
	default:
	}
	l.mu.Unlock()
	if err := <-written; err != nil {
		return nil, audit.Refusal{Reason: fault.From(err, fault.Transport)}
	} else if e.Outcome != audit.Pending {
		return nil, nil
	}
	return func(e audit.Entry) {
		outcome := row
		outcome.Sealed, outcome.Outcome, outcome.Micros = nil, indexed(e.Outcome), e.Duration.Microseconds()
		l.mu.Lock()
		defer l.mu.Unlock()
		if len(l.outcomes) < maxOutcomes {
			l.outcomes = append(l.outcomes, outcome)
			l.startWriter()
		}
	}, nil
}

// startWriter needs l.mu.
func (l *Log) startWriter() {
	if l.arrived == nil {
		l.arrived = make(chan struct{}, 1)
	}
	l.writing = l.writing || l.db.spawn(l.writeAll)
	if !l.writing {
		l.refuseAll(fault.New(fault.Cancelled, "the database is closed"))
	}
}

// refuseAll needs l.mu.
func (l *Log) refuseAll(err error) {
	for _, e := range l.entries {
		e.written <- err
	}
	l.entries = nil
}

// writeAll is the writer. It runs until nothing is waiting.
func (l *Log) writeAll() {
	for pause := outcomeDelay; ; {
		l.mu.Lock()
		hasEntries := len(l.entries) > 0
		l.writing = hasEntries || len(l.outcomes) > 0 && l.db.ctx.Err() == nil
		goesOn := l.writing
		select {
		case <-l.arrived: // that entry has been seen
		default:
		}
		l.mu.Unlock()
		if !goesOn {
			return
		} else if !hasEntries {
			select {
			case <-l.arrived:
			case <-time.After(pause):
			case <-l.db.ctx.Done():
			}
		}
		pause = retryPause
		if l.writeBatch() == nil {
			pause = outcomeDelay
			l.pruneIfDue()
		}
	}
}

func (l *Log) writeBatch() error {
	l.mu.Lock()
	entries, outcomes := takeBatch(&l.entries), takeBatch(&l.outcomes)
	l.mu.Unlock()
	rows := slices.Clone(outcomes)
	for _, e := range entries {
		rows = append(rows, e.row)
	}
	_, err := l.put(context.Background(), rows)
	for _, e := range entries {
		e.written <- err
	}
	if err != nil {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.outcomes = append(l.outcomes, outcomes...)
		l.refuseAll(err) // or their callers would wait out a second timeout
	}
	return err
}

func takeBatch[T any](queue *[]T) []T {
	n := min(len(*queue), maxBatch)
	batch := (*queue)[:n:n]
	*queue = (*queue)[n:]
	return batch
}

// put inserts rows, or gives their outcomes to the pending rows that have their ids. It returns how many it changed.
func (l *Log) put(ctx context.Context, rows []auditRow) (int64, error) {
	slices.SortFunc(rows, func(a, b auditRow) int { return bytes.Compare(a.ID, b.ID) }) // the order in which Rekey locks them
	var ids, sealed [][]byte
	var times []time.Time
	var identities, sessions, entries, outcomes []string
	var durations []int64
	for _, r := range rows {
		ids, times, identities, sessions = append(ids, r.ID), append(times, r.time), append(identities, r.identity), append(sessions, r.session)
		entries, sealed, outcomes, durations = append(entries, r.Entry), append(sealed, r.Sealed), append(outcomes, r.Outcome), append(durations, r.Micros)
	}
	return l.db.exec(ctx, `insert into mcprt_audit as old
		select * from unnest($1::bytea[], $2::timestamptz[], $3::text[], $4::text[], $5::text[], $6::bytea[], $7::text[], $8::bigint[])
		on conflict (id) do update set outcome = excluded.outcome, duration_us = excluded.duration_us
		where old.outcome = 'pending' and excluded.outcome <> 'pending'`,
		ids, times, identities, sessions, entries, sealed, outcomes, durations)
}

// drain writes the last outcomes, once the writer has ended.
func (l *Log) drain() error {
	for {
		l.mu.Lock()
		left := len(l.outcomes)
		l.mu.Unlock()
		if left == 0 {
			return nil
		} else if err := l.writeBatch(); err != nil {
			return fault.Wrap(err, fault.Transport, "some entries of the audit log stay pending")
		}
	}
}

// pruneIfDue lets every process that writes keep the log within its retention, a little at a time.
func (l *Log) pruneIfDue() {
	if time.Now().Before(l.pruneAt) {
		return
	}
	l.pruneAt = time.Now().Add(time.Minute)
	if l.prune(context.Background()) {
		l.pruneAt = time.Now().Add(time.Second)
	}
}

// prune removes some of the entries that are too old, and reports whether there may be more. It
// goes by the database's clock, so that a machine whose clock is wrong cannot empty the log.
func (l *Log) prune(ctx context.Context) (more bool) {
	removed, _ := l.db.exec(ctx, `delete from mcprt_audit where id = any(array(
		select id from mcprt_audit where id < int8send(greatest(extract(epoch from now() - $1::interval) * 1e9, 0)::bigint)
		order by id limit $2 for update skip locked))`, pgx.QueryExecModeDescribeExec, l.Retention, pruneBatch) // a later prune tries again
	return removed == pruneBatch
}

// Select implements [audit.Reader].
func (l *Log) Select(ctx context.Context, q audit.Query, visit func(audit.Entry)) (skipped int, _ error) {
	const page = 500
	low, high := idAt(q.Since), idAt(time.Unix(0, math.MaxInt64))
	if !q.Before.IsZero() {
		high = idAt(q.Before.Add(time.Millisecond)) // an entry's own time is rounded down
	}
	var last []audit.Entry
	for more := true; more; {
		sql, args := selection(q, low, high, page)
		rows, err := query(ctx, l.db, pgx.RowToStructByPos[auditRow], sql, args...)
		if err != nil {
			return skipped, err
		}
		more = len(rows) == page
		for _, row := range rows {
			if q.Last > 0 {
				high = row.ID
			} else {
				low = row.ID
			}
			switch e, err := l.entryOf(row); {
			case err != nil:
				skipped++
			case !q.Selects(e):
			case q.Last == 0:
				visit(e)
			default:
				last = append(last, e)
			}
			if q.Last > 0 && len(last) == q.Last {
				more = false
				break
			}
		}
	}
	for _, e := range slices.Backward(last) {
		visit(e)
	}
	return skipped, nil
}

// selection returns the SQL for one page of a query. It is planned afresh, since the best index depends on the values.
func selection(q audit.Query, low, high []byte, page int) (sql string, args []any) {
	sql, args = "select id, entry, sealed, outcome, duration_us from mcprt_audit where id > $1 and id < $2", []any{pgx.QueryExecModeDescribeExec, low, high}
	for column, names := range map[string][]string{"identity": q.Accounts, "session": q.Sessions} {
		var places []string
		for _, name := range names {
			places, args = append(places, "$"+strconv.Itoa(len(args))), append(args, indexed(name))
		}
		if places != nil {
			sql += " and " + column + " in (" + strings.Join(places, ", ") + ")"
		}
	}
	sql += " order by id"
	if q.Last > 0 {
		sql += " desc"
	}
	return sql + " limit " + strconv.Itoa(page), args
}

func (l *Log) entryOf(row auditRow) (e audit.Entry, err error) {
	line := []byte(row.Entry)
	if row.Sealed != nil {
		line, err = l.db.keys.open(auditTable, row.ID, row.Sealed)
	}
	if err == nil {
		e, err = audit.Parse(line)
	}
	e.Outcome, e.Duration = row.Outcome, time.Duration(row.Micros)*time.Microsecond
	return e, err
}
