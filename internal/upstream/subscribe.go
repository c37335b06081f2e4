package upstream

import (
	"context"
	"encoding/json"
	"time"

	"github.com/mcprt/mcprt/internal/fault"
)

// subscribe has a 2026-07-28 server report changes to its tools, once the client is
// watched. Older servers do so unasked. No call depends on the subscription.
func (c *Client) subscribe(s *session) (stop func()) {
	defer s.inbox.inUse.Store(true)
	offers := s.sdk.InitializeResult().Capabilities
	if !s.modern() || offers == nil || offers.Tools == nil || !offers.Tools.ListChanged {
		return func() {}
	}
	ctx, cancel := context.WithCancel(c.pool.ctx)
	listen := request{
		method: methodListen, params: params{Notifications: json.RawMessage(`{"toolsListChanged":true}`)},
		from: &Caller{}, keepsToken: true,
	}
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		select {
		case <-c.watched:
		case <-ctx.Done():
			return
		}
		keepOpen(ctx, &position{}, func() bool {
			_, failed := s.send(ctx, listen)
			if failed != nil && failed.sessionLost && s.child != nil {
				return false // the next call starts the child again
			}
			return failed == nil || failed.Kind == fault.Transport || failed.Kind == fault.Capacity || failed.Kind == fault.Timeout || failed.unauthorized
		})
	}()
	if isClosed(c.watched) { // wait, so that no change falls between the first listing and the subscription
		select {
		case <-s.inbox.subscribed:
		case <-ended:
		case <-time.After(c.probeTimeout() / 2):
		}
	}
	return func() {
		cancel()
		<-ended
	}
}
