package core

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/rules"
	"github.com/mcprt/mcprt/internal/upstream"
)

// ErrNoSubscriptions is the cause of the error from a server that offers no subscriptions.
var ErrNoSubscriptions = upstream.ErrNoSubscriptions

// Subscription returns once a server has agreed to report changes to a resource. integration may be ""
// for a URI of the whole set. Until ctx ends, updated then gets the URI of the resource, or of a part
// of it, spelled as uri is. If updated is slow, it misses some notices.
//
// session returns the subscriber's session as it now is. A notice passes only if that may read the notice's URI.
// If the connection ends, the subscription is decided and made again. updated is then called,
// since a change may have been missed. via names any gateways that wait for the subscription.
func Subscription(ctx context.Context, session func() *Session, integration, uri string, updated func(uri string), via ...string) error {
	const backlog = 256
	ctx, c, end, err := session().begin(ctx)
	if err != nil {
		return err
	}
	req, err := c.route(ctx, Request{Method: Subscribe, Integration: integration, Name: uri, Via: via})
	if err != nil {
		end()
		return err
	}
	first, notices := make(chan error, 1), make(chan string, backlog)
	notice := func(changed string) { // the connection must not wait for the decision
		select {
		case notices <- changed:
		default:
		}
	}
	go func() {
		for {
			select {
			case changed := <-notices:
				if session().newCall().mayRead(req.Integration, changed) {
					updated(uri + strings.TrimPrefix(changed, req.Name))
				}
			case <-ctx.Done():
				return
			}
		}
	}()
	go func() {
		defer end()
		const shortest, longest = 250 * time.Millisecond, 30 * time.Second
		accepted := false
		for pause := shortest; ; pause = min(2*pause, longest) {
			c.replyTo.Via = via
			c.replyTo.Updated = notice
			c.replyTo.Subscribed = func() {
				if accepted {
					notice(req.Name)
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
				c = session().newCall()
			case <-ctx.Done():
				return
			}
		}
	}()
	return <-first
}

// mayRead reports whether the restrictions, the filters and the grant let the session read a server's URI.
func (c *Call) mayRead(integration, uri string) bool {
	in := c.find(integration)
	if in == nil || in.server == nil || in.server.Disabled || !c.session.restrictions.AllowWhole(integration) {
		return false
	}
	rights := rules.Rights{Integration: integration, Granted: in.entry.Grant.Access}
	return in.server.Filters.CheckResource(uri) == nil && rights.CheckResource(integration, uri) == nil
}
