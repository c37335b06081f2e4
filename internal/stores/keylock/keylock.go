// Package keylock has a lock for each key, within one process.
package keylock

import (
	"context"
	"sync"

	"github.com/mcprt/mcprt/internal/fault"
)

// A Set holds the locks. The zero Set is ready to use, and keeps nothing for a key that is free.
type Set struct {
	held sync.Map // by key, a channel that is closed on release
}

// Lock waits until no other goroutine holds the key, or until ctx ends.
func (s *Set) Lock(ctx context.Context, key string) (unlock func(), _ error) {
	for released := make(chan struct{}); ctx.Err() == nil; {
		holder, taken := s.held.LoadOrStore(key, released)
		if !taken {
			return func() {
				s.held.Delete(key)
				close(released)
			}, nil
		}
		select {
		case <-holder.(chan struct{}):
		case <-ctx.Done():
		}
	}
	return nil, fault.Interrupted(ctx)
}
