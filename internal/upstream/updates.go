package upstream

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/text/rawjson"
)

// resourceSubscriptions are one session's subscriptions to resources. The server has one for
// each URI, however many callers share it.
type resourceSubscriptions struct {
	mu    sync.Mutex
	byURI map[string]*subscription
}

type subscription struct {
	callers map[*Caller]bool
	stop    context.CancelFunc
	// accept closes accepted.
	accept   func()
	accepted chan struct{}
	ended    chan struct{}
	failed   *failure // why it has ended; set before ended is closed
}

// Subscribe passes the server's notices on a resource to from.Updated. It returns nil when
// ctx ends, and an error if the subscription ends first, as it does with its connection.
func (c *Client) Subscribe(ctx context.Context, from *Caller, uri string) error {
	s, failed := c.acquire(ctx, nil)
	if failed != nil {
		return c.report(failed)
	}
	defer s.release()
	if offered := s.offers().Resources; offered == nil || !offered.Subscribe {
		return c.report(&failure{Error: fault.New(fault.Protocol, "%w", ErrNoSubscriptions)})
	}
	sub := s.inbox.resources.join(s, uri, from)
	defer s.inbox.resources.leave(sub, from)
	for accepted := sub.accepted; ; accepted = nil {
		select {
		case <-accepted:
			from.Subscribed()
		case <-sub.ended:
			return c.report(sub.failed)
		case <-ctx.Done():
			return nil
		}
	}
}

// ErrNoSubscriptions is the cause of the error from a server that offers no subscriptions.
var ErrNoSubscriptions = errors.New("the server does not report changes to its resources")

func (r *resourceSubscriptions) join(s *session, uri string, from *Caller) *subscription {
	r.mu.Lock()
	defer r.mu.Unlock()
	earlier := r.byURI[uri]
	if earlier != nil && len(earlier.callers) > 0 && !isClosed(earlier.ended) {
		earlier.callers[from] = true
		return earlier
	}
	ctx, stop := context.WithCancel(s.ctx)
	sub := &subscription{callers: map[*Caller]bool{from: true}, stop: stop, accepted: make(chan struct{}), ended: make(chan struct{})}
	sub.accept = sync.OnceFunc(func() { close(sub.accepted) })
	if r.byURI == nil {
		r.byURI = map[string]*subscription{}
	}
	r.byURI[uri] = sub
	s.users.Go(func() {
		if earlier != nil {
			<-earlier.ended // or its unsubscribe could overtake this subscribe
		}
		sub.failed = sub.hold(ctx, s, uri, from.viaMeta())
		r.mu.Lock()
		defer r.mu.Unlock()
		if r.byURI[uri] == sub {
			delete(r.byURI, uri)
		}
		close(sub.ended)
	})
	return sub
}

func (r *resourceSubscriptions) leave(sub *subscription, from *Caller) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(sub.callers, from)
	if len(sub.callers) == 0 {
		sub.stop()
	}
}

// hold keeps the subscription at the server until ctx ends or the connection is retired.
func (sub *subscription) hold(ctx context.Context, s *session, uri string, meta rawjson.Object) *failure {
	ended := &failure{Error: fault.New(fault.Transport, "the subscription has ended")}
	go func() {
		select {
		case <-s.retired:
			sub.stop()
		case <-ctx.Done():
		}
	}()
	defer sub.stop()
	if s.modern() {
		// A server that refuses the resource may not say so in a way that names it.
		defer time.AfterFunc(s.client.probeTimeout(), sub.accept).Stop()
		listen := listenRequest(mcp.NotificationSubscriptions{ResourceSubscriptions: []string{uri}})
		listen.params.Meta = meta
		if _, failed := s.send(ctx, listen); failed != nil && ctx.Err() == nil {
			return failed
		}
		return ended
	}

	req := request{method: "resources/subscribe", params: params{Meta: meta, URI: uri}, from: &Caller{}}
	subscribing := s.client.newDeadline(ctx, s.client.endpoint.DiscoveryTimeout, "discovery_timeout")
	defer subscribing.Stop()
	if _, failed := s.send(subscribing, req); failed != nil && ctx.Err() == nil {
		if failed.sessionLost {
			s.retire()
		}
		return failed
	}
	sub.accept()
	<-ctx.Done()
	leaving, cancel := context.WithTimeout(context.Background(), noticeTimeout)
	defer cancel()
	req.method = "resources/unsubscribe"
	_, _ = s.send(leaving, req) // at worst, the server sends notices that nobody reads
	return ended
}

// acknowledge takes a 2026-07-28 server's acknowledgement, and reports whether it is of resources.
func (r *resourceSubscriptions) acknowledge(params json.RawMessage) bool {
	var uris []string
	_ = json.Unmarshal(rawjson.At(params, "notifications", "resourceSubscriptions"), &uris) // it may be of lists
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, uri := range uris {
		if sub := r.byURI[uri]; sub != nil {
			sub.accept()
		}
	}
	return len(uris) > 0
}

// report tells the subscribers to a resource, and to any resource that it is a part of.
func (r *resourceSubscriptions) report(updated string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for uri, sub := range r.byURI {
		if rest, ok := strings.CutPrefix(updated, uri); ok && (rest == "" || strings.HasSuffix(uri, "/") || strings.ContainsAny(rest[:1], "/?#")) {
			for from := range sub.callers {
				from.Updated(updated)
			}
		}
	}
}
