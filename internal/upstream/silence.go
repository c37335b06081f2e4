package upstream

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
)

// A silence records how long a stdio server has sent nothing, to tell a hung server from a busy one.
//
// Many servers handle one request at a time and answer nothing meanwhile, not even a ping.
// A server need not answer a cancelled request at all. Replacing a server loses its state. So a
// server is replaced only after it has been silent for as long as a request may take. If its
// state is meant to last, a second request must have gone unanswered for as long too.
type silence struct {
	mu    sync.Mutex
	heard time.Time // when the server last sent anything
	// due[0] is when the first unanswered request should have ended, or zero.
	// due[1] is the same for a request that was sent after due[0].
	due [2]time.Time
}

func (s *silence) noteMessage() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.heard, s.due = time.Now(), [2]time.Time{}
}

// noteUnanswered notes that a request which had the given timeout was left unanswered.
func (s *silence) noteUnanswered(sent time.Time, timeout time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.heard.After(sent) {
		sent = s.heard
	}
	earliest := &s.due[0]
	if !earliest.IsZero() && sent.After(*earliest) {
		earliest = &s.due[1]
	}
	// The request's own timer began a little before it was sent.
	if due := sent.Add(timeout - timeout/10); earliest.IsZero() || due.Before(*earliest) {
		*earliest = due
	}
}

func (s *silence) isDue(expectsState bool) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	due := s.due[0]
	if expectsState {
		due = s.due[1]
	}
	return !due.IsZero() && time.Now().After(due)
}

// isHung reports whether a stdio server has long been silent, and does not answer a ping.
func (c *Client) isHung(ctx context.Context, s *session) bool {
	if s.child == nil || !s.silence.isDue(c.expectsState()) {
		return false
	}
	// While a call waits for the user or for memory, the server has reason to be silent.
	if slices.ContainsFunc(s.calls(), (*operation).IsPaused) {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, c.probeTimeout())
	defer cancel()
	var err error
	if s.modern() {
		_, err = s.sdk.Discover(ctx, nil)
	} else {
		err = s.sdk.Ping(ctx, nil)
	}
	_, answered := errors.AsType[*jsonrpc.Error](err)
	return err != nil && !answered && s.silence.isDue(c.expectsState())
}
