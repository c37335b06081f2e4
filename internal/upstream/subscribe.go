package upstream

import (
	"context"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/text/rawjson"
)

const methodAcknowledged = "notifications/subscriptions/acknowledged"

// listenRequest returns the request that opens a 2026-07-28 subscription.
func listenRequest(wanted mcp.NotificationSubscriptions) request {
	notifications, _ := rawjson.Marshal(wanted) // plain fields always encode
	return request{method: methodListen, params: params{Others: rawjson.Object{{Name: "notifications", Value: notifications}}}, from: &Caller{}, keepsToken: true}
}

// subscribe has a 2026-07-28 server report changes to its lists, once the client is
// watched. Older servers do so unasked. No call depends on the subscription.
func (c *Client) subscribe(s *session) (stop func()) {
	defer s.inbox.inUse.Store(true)
	offers := s.offers()
	wanted := mcp.NotificationSubscriptions{
		ToolsListChanged:     offers.Tools != nil && offers.Tools.ListChanged,
		PromptsListChanged:   offers.Prompts != nil && offers.Prompts.ListChanged,
		ResourcesListChanged: offers.Resources != nil && offers.Resources.ListChanged,
	}
	if !s.modern() || !wanted.ToolsListChanged && !wanted.PromptsListChanged && !wanted.ResourcesListChanged {
		return func() {}
	}
	ctx, cancel := context.WithCancel(c.pool.ctx)
	listen := listenRequest(wanted)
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
