// Package flow remembers whether a session has read private data and strangers' text.
package flow

import (
	"cmp"
	"context"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/mcprt/mcprt/internal/guard/records"
	"github.com/mcprt/mcprt/state"
)

// Labels say what some data may hold. Each names the first call that brought in such data, or is "".
type Labels struct {
	Private   string `json:"private,omitempty"`
	Untrusted string `json:"untrusted,omitempty"`
}

// With returns the labels of data that is made from both.
func (l Labels) With(more Labels) Labels {
	return Labels{cmp.Or(l.Private, more.Private), cmp.Or(l.Untrusted, more.Untrusted)}
}

// HasBoth reports whether a stranger's text may have asked for private data to be sent out.
func (l Labels) HasBoth() bool { return l.Private != "" && l.Untrusted != "" }

// Retention is how long the labels of a named session or a saved result outlast their last use.
const Retention = 30 * 24 * time.Hour

// A Store keeps the labels that outlast a process.
type Store struct{ table records.Table[record] }

type record struct {
	Labels
	Expires time.Time `json:"expires"`
}

// labels returns none for a record that is nil or has expired.
func (r *record) labels() (_ Labels, ok bool) {
	if r == nil || time.Now().After(r.Expires) {
		return Labels{}, false
	}
	return r.Labels, true
}

// NewStore returns the labels that are kept in a store.
func NewStore(in state.Store) *Store {
	return &Store{records.Table[record]{Store: in, Name: "labels", Version: 1}}
}

// add adds to a record's labels, and keeps the record for at least lifetime.
func (s *Store) add(ctx context.Context, key string, labels Labels, lifetime time.Duration) error {
	var isNew bool
	err := s.table.Update(ctx, key, func(old *record) (*record, error) {
		isNew = old == nil
		had, _ := old.labels()
		return &record{had.With(labels), time.Now().Add(lifetime + lifetime/10)}, nil // so that not every use is a write
	})
	const sweepEvery = 64 // by chance, since most processes make one record
	if err == nil && isNew && rand.IntN(sweepEvery) == 0 {
		s.sweep(ctx)
	}
	return err
}

// sweep removes the records that have expired. A later sweep removes any that this one fails to.
func (s *Store) sweep(ctx context.Context) {
	all, _ := s.table.All(ctx)
	for key, found := range all {
		if _, ok := found.labels(); !ok {
			_ = s.table.Update(ctx, key, func(now *record) (*record, error) {
				if _, ok := now.labels(); ok {
					return now, nil
				}
				return nil, nil
			})
		}
	}
}

// A Session holds the labels of all that one conversation has read. It is safe for concurrent use.
type Session struct {
	store *Store
	key   string // "" unless other processes share the session
	idle  time.Duration

	mu     sync.Mutex
	labels Labels
}

// NewSession returns a session that has read nothing, and that only this process has.
func (s *Store) NewSession() *Session { return &Session{store: s} }

// SharedSession returns the session that every process has under the key. It starts afresh once it has been idle for that long.
func (s *Store) SharedSession(key string, idle time.Duration) *Session {
	return &Session{store: s, key: "session " + key, idle: idle}
}

// Add notes that the session is about to read data with these labels, which may be none. It
// returns the labels that the session had before. If it fails, the data must not be read.
func (s *Session) Add(ctx context.Context, labels Labels) (before Labels, _ error) {
	var found *record
	if s.key != "" {
		var err error
		if found, err = s.store.table.Load(ctx, s.key); err != nil {
			return before, err
		}
	}
	shared, _ := found.labels()
	s.mu.Lock()
	before = s.labels.With(shared)
	s.labels = before.With(labels)
	now := s.labels
	s.mu.Unlock()
	if s.key == "" || now == (Labels{}) || shared.With(now) == shared && time.Until(found.Expires) >= s.idle {
		return before, nil
	}
	return before, s.store.add(ctx, s.key, now, s.idle)
}

// Labels returns the labels of all that the session has read.
func (s *Session) Labels(ctx context.Context) (Labels, error) { return s.Add(ctx, Labels{}) }

// Saved gives a saved result the labels of the session, any of whose data it may hold.
func (s *Session) Saved(ctx context.Context, name string) error {
	labels, err := s.Labels(ctx)
	if err != nil {
		return err
	}
	return s.store.add(ctx, "result "+name, labels, Retention)
}

// Load notes that the session is about to read a saved result. A result whose labels are not known has both.
func (s *Session) Load(ctx context.Context, name string) error {
	found, err := s.store.table.Load(ctx, "result "+name)
	if err != nil {
		return err
	}
	labels, ok := found.labels()
	if !ok {
		const unknown = "a saved result whose origin is not known"
		labels = Labels{unknown, unknown}
	}
	_, err = s.Add(ctx, labels)
	return err
}
