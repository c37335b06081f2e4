// Package state says where integrations keep their state between calls, and where the guard
// keeps approvals, pins and sessions' labels. A program that has a database gives the runtime a
// [Store] of its own, and checks it with package statetest.
package state

import (
	"bytes"
	"context"
	"sync"
)

// An Owner is one installed integration, or one kind of the guard's records. Two skills of one
// name are different owners if they come from different places.
type Owner struct {
	Integration string
	// Source is "home", "program", the path of a project's .mcprt folder, or [Guard].
	Source string
}

// Guard is the Source of the guard's records. Their account is any text that names the record.
const Guard = "guard"

// A Store keeps one record for each owner and account. A record holds all of that state's
// keys, and the version of its format. It is JSON, but must be given back byte for byte, so a
// Store should not parse it. The runtime bounds its size.
//
// The account is the key of an auth.Account, or "" for the process's own user. Names are
// compared exactly. The methods are called from many goroutines, and must return when ctx ends.
type Store interface {
	// Load returns the record as the last Update left it, or nil if there is none.
	Load(ctx context.Context, owner Owner, account string) ([]byte, error)
	// Update replaces a record with what change makes of it, whole and durably. No other
	// Update of that record, in any process, comes between the read and the write. nil stands
	// for no record, both ways. If change fails, Update stores nothing and returns that
	// error. A Store may call change again, as when a transaction is retried.
	Update(ctx context.Context, owner Owner, account string, change func(record []byte) ([]byte, error)) error
	// Records returns the owner's records, for all accounts, in any order.
	Records(ctx context.Context, owner Owner) ([][]byte, error)
	// Remove deletes the owner's records, for all accounts. It is no error if there are none.
	Remove(ctx context.Context, owner Owner) error
}

// NewMemoryStore returns an empty Store that lasts as long as the process.
func NewMemoryStore() Store { return &memoryStore{records: map[Owner]map[string][]byte{}} }

type memoryStore struct {
	mu      sync.Mutex
	records map[Owner]map[string][]byte // by account
}

func (m *memoryStore) Load(_ context.Context, owner Owner, account string) ([]byte, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return bytes.Clone(m.records[owner][account]), nil
}

func (m *memoryStore) Update(ctx context.Context, owner Owner, account string, change func([]byte) ([]byte, error)) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if err := ctx.Err(); err != nil {
		return err
	}
	record, err := change(bytes.Clone(m.records[owner][account]))
	switch {
	case err != nil:
		return err
	case record == nil:
		delete(m.records[owner], account)
	case m.records[owner] == nil:
		m.records[owner] = map[string][]byte{account: bytes.Clone(record)}
	default:
		m.records[owner][account] = bytes.Clone(record)
	}
	return nil
}

func (m *memoryStore) Records(_ context.Context, owner Owner) (records [][]byte, _ error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, record := range m.records[owner] {
		records = append(records, bytes.Clone(record))
	}
	return records, nil
}

func (m *memoryStore) Remove(_ context.Context, owner Owner) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.records, owner)
	return nil
}
