package auth

import (
	"context"
	"sync"

	"github.com/mcprt/mcprt/internal/stores/keylock"
)

// A Store keeps logins. An entry is a JSON object that holds tokens in the clear.
// Its key is "mcp:NAME", or "mcp:NAME:KEY" for an [Account] with a key; both parts
// are query-escaped, and "#client" follows for a token that needs no login. Keys that
// begin with "pending:" and "registration:" are those of [OAuth.BeginLogin]. A Store
// should not parse keys or entries, since later versions may add to both. The
// methods are called from many goroutines.
type Store interface {
	// Load returns an entry, or nil if there is none. It is called for every
	// request. While the key is locked, it must return what was last saved by anyone.
	Load(ctx context.Context, key string) ([]byte, error)
	// Save replaces an entry whole and durably; nil removes it. It is called only
	// while the key is locked.
	Save(ctx context.Context, key string, entry []byte) error
	// Lock waits until no other goroutine or process holds key, or until ctx ends.
	// It is held across a refresh, since a refresh token that is used twice can end
	// the login. It must last until unlock is called, from any goroutine, even if ctx
	// ends first. If its process ends, it must come free within about 10 seconds, as a
	// lease does: a caller waits 20 seconds for it. Other keys stay free.
	// No caller takes a lock while it holds another, or holds one while it waits for a person.
	Lock(ctx context.Context, key string) (unlock func(), err error)
}

// A memoryStore is the Store of an OAuth that was given none.
type memoryStore struct {
	keylock.Set
	entries sync.Map // of Secret
}

func (m *memoryStore) Load(_ context.Context, key string) ([]byte, error) {
	if entry, ok := m.entries.Load(key); ok {
		return []byte(entry.(Secret).Reveal()), nil
	}
	return nil, nil
}

func (m *memoryStore) Save(_ context.Context, key string, entry []byte) error {
	if entry == nil {
		m.entries.Delete(key)
	} else {
		m.entries.Store(key, NewSecret(string(entry)))
	}
	return nil
}
