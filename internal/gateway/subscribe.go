package gateway

import (
	"context"
	"errors"
	"slices"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcprt/mcprt/internal/core"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/text/rawjson"
)

// subscribe serves an older client's resources/subscribe.
func (r *request) subscribe(uri string) error {
	p := r.client.peerOf(r.session)
	ctx, stop := context.WithCancel(p.ctx)
	// The client has been told that it may subscribe, so a server that never reports is no failure.
	if err := r.passUpdates(ctx, uri, nil); err != nil && !errors.Is(err, core.ErrNoSubscriptions) {
		stop()
		r.asked = core.Request{Method: core.Subscribe, Name: uri}
		return r.refusal(err)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if earlier := p.subscriptions[uri]; earlier != nil {
		earlier()
	}
	p.subscriptions[uri] = stop
	return nil
}

func (p *peer) unsubscribe(uri string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if stop := p.subscriptions[uri]; stop != nil {
		stop()
		delete(p.subscriptions, uri)
	}
}

// listen serves a 2026-07-28 subscription. The SDK acknowledges it, and reports changes to lists.
func (r *request) listen(ctx context.Context, req *mcp.SubscriptionsListenRequest, bySDK func(context.Context) (mcp.Result, error)) (mcp.Result, error) {
	c := r.client
	c.watch(core.AllChanged)
	if req.Extra != nil { // over HTTP, it may have had its list from another replica
		go c.list(c.ctx, r.view, r.caller(), r.via) //nolint:errcheck // this only takes note of the tools
	}
	ctx, end := context.WithCancel(ctx) // the subscription then ends with an answer, not a broken stream
	defer end()
	defer context.AfterFunc(c.ctx, end)()
	if wanted := req.Params.Notifications; wanted != nil {
		meta, _ := rawjson.Marshal(mcp.Meta{mcp.MetaKeySubscriptionID: req.ID.Raw()}) // a string or a number
		wanted.ResourceSubscriptions = slices.DeleteFunc(wanted.ResourceSubscriptions, func(uri string) bool {
			return r.passUpdates(ctx, uri, rawjson.Object{{Name: "_meta", Value: meta}}) != nil // the acknowledgement leaves it out
		})
	}
	return bySDK(ctx)
}

// passUpdates subscribes to a resource, and passes its server's notices on until ctx ends.
// Each notice has the params in more too.
func (r *request) passUpdates(ctx context.Context, uri string, more rawjson.Object) error {
	c := r.client
	limit := c.gateway.settings.Load().MaxSessions
	if !c.resources.enter(limit) {
		return fault.New(fault.Capacity, "this client has subscribed to as many resources as its max_sessions of %d", limit)
	}
	err := core.Subscription(ctx, r.caller, "", uri, func(updated string) {
		c.tell(ctx, r.session, "notifications/resources/updated", more.With("uri", rawjson.String(updated)))
	}, r.via...)
	if err != nil {
		c.resources.leave()
		return err
	}
	context.AfterFunc(ctx, c.resources.leave)
	return nil
}
