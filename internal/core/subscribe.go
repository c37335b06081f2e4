package core

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/upstream"
)

// ErrNoSubscriptions is the cause of the error from a server that offers no subscriptions.
var ErrNoSubscriptions = upstream.ErrNoSubscriptions

// Subscribe returns once a server has agreed to report changes to a resource. integration may be ""
// for a URI of the whole set. Until ctx ends, updated then gets the URI of the resource, or of a part
// of it, spelled as uri is. It must not block.
//
// If the connection ends, the subscription is decided and made again. updated is then called,
// since a change may have been missed. via names any gateways that wait for the subscription.
func (s *Session) Subscribe(ctx context.Context, integration, uri string, updated func(uri string), via ...string) error {
	ctx, c, end, err := s.begin(ctx)
	if err != nil {
		return err
	}
	req, err := c.route(ctx, Request{Method: Subscribe, Integration: integration, Name: uri, Via: via})
	if err != nil {
		end()
		return err
	}
	first := make(chan error, 1)
	go func() {
		defer end()
		const shortest, longest = 250 * time.Millisecond, 30 * time.Second
		accepted := false
		for pause := shortest; ; pause = min(2*pause, longest) {
			c.replyTo.Via = via
			c.replyTo.Updated = func(changed string) { updated(uri + strings.TrimPrefix(changed, req.Name)) }
			c.replyTo.Subscribed = func() {
				if accepted {
					updated(uri)
				} else {
					first <- nil
				}
				accepted = true
			}
			began := time.Now()
			_, err := c.useIntegration(ctx, req)
			if !accepted {
				first <- cmp.Or(err, ctx.Err())
				return
			}
			if time.Since(began) > longest {
				pause = shortest
			}
			if errors.Is(err, fault.Denied) || errors.Is(err, fault.NotFound) {
				return
			}
			select {
			case <-time.After(pause):
				c = s.newCall()
			case <-ctx.Done():
				return
			}
		}
	}()
	return <-first
}
