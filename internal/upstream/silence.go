package upstream

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
)

// A silence tells a stdio server that has hung from one that is busy. Many serve one request
// at a time and answer nothing meanwhile, not even a ping, and a server need not answer
// a request that was cancelled. To replace a server loses its state, so that is done only
// after it has said nothing for as long as a request may take. If its state is meant to
// last, a later request must have gone unanswered for as long too.
type silence struct {
	mu    sync.Mutex
	heard time.Time // when the server last sent anything
	// due is when to check on it if it stays silent, or zero. The second is that time for
	// a request that was sent after the first.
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

func (s *silence) isDue(lasting bool) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	due := s.due[0]
	if lasting {
		due = s.due[1]
	}
	return !due.IsZero() && time.Now().After(due)
}

// isHung reports whether a stdio server has long been silent, and does not answer a ping.
func (c *Client) isHung(ctx context.Context, s *session) bool {
	if s.child == nil || !s.silence.isDue(c.promisesState()) {
		return false
	}
	// While a call waits for the user or for memory, the server has reason to be silent.
	if slices.ContainsFunc(s.calls(), (*operation).isPaused) {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, c.patience())
	defer cancel()
	var err error
	if s.modern() {
		_, err = s.sdk.Discover(ctx, nil)
	} else {
		err = s.sdk.Ping(ctx, nil)
	}
	_, answered := errors.AsType[*jsonrpc.Error](err)
	return err != nil && !answered && s.silence.isDue(c.promisesState())
}
