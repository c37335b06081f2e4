package gateway

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcprt/mcprt/internal/core"
)

// sessions holds a client's HTTP sessions, which only revisions before 2026-07-28 have. The
// SDK does not bound their number, and would expire a session while its client listens.
type sessions struct {
	mu   sync.Mutex
	byID map[string]*session
}

type session struct {
	mcp    *mcp.ServerSession
	ctx    context.Context // ends with the session
	cancel context.CancelFunc
	open   int // HTTP requests, its GET stream among them
	used   time.Time

	conversation *core.Conversation
	copy         *sessionCopy // nil without a database
}

// add counts a new session. At the limit, the session that has been idle longest is
// ended, since many clients never end theirs.
func (t *sessions) add(ctx context.Context, s *mcp.ServerSession, conversation *core.Conversation, held *sessionCopy, limit int) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.byID[s.ID()] != nil {
		return nil // the SDK refuses a second initialize
	}
	if len(t.byID) >= limit {
		var idlest *session
		for _, other := range t.byID {
			if other.open == 0 && (idlest == nil || other.used.Before(idlest.used)) {
				idlest = other
			}
		}
		if idlest == nil {
			return &jsonrpc.Error{Code: jsonrpc.CodeInternalError, Message: fmt.Sprintf("this client has its max_sessions of %d in use", limit)}
		}
		t.remove(idlest)
	}
	added := &session{mcp: s, used: time.Now(), conversation: conversation, copy: held}
	added.ctx, added.cancel = context.WithCancel(ctx)
	t.byID[s.ID()] = added
	return nil
}

// remove ends a session and its calls. t.mu is held.
func (t *sessions) remove(s *session) {
	delete(t.byID, s.mcp.ID())
	s.cancel()
	go s.mcp.Close() // it waits for those calls
}

// use keeps a session from expiring until release is called. It returns nil for an unknown id.
func (t *sessions) use(id string) (release func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	s := t.byID[id]
	if s == nil {
		return nil
	}
	s.open++
	return func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		s.open, s.used = s.open-1, time.Now()
	}
}

func (t *sessions) end(id string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if s := t.byID[id]; s != nil {
		t.remove(s)
	}
}

func (t *sessions) isBusy(id string) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.byID[id] != nil && t.byID[id].open > 0
}

// copyOf returns nil for an unknown id, and without a database.
func (t *sessions) copyOf(id string) *sessionCopy {
	t.mu.Lock()
	defer t.mu.Unlock()
	if s := t.byID[id]; s != nil {
		return s.copy
	}
	return nil
}

func (t *sessions) count() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.byID)
}

func (t *sessions) expire(idle time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, s := range t.byID {
		if s.open == 0 && time.Since(s.used) > idle {
			t.remove(s)
		}
	}
}

// lifetime returns a context that ends with the session, or fallback if there is no session.
func (t *sessions) lifetime(fallback context.Context, of *mcp.ServerSession) context.Context {
	if s := t.find(of); s != nil {
		return s.ctx
	}
	return fallback
}

// find returns nil for nil, and for a session that only serves one request.
func (t *sessions) find(of *mcp.ServerSession) *session {
	if of == nil {
		return nil
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.byID[of.ID()]
}
