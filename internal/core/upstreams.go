package core

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/mcprt/mcprt/hostfuncs"
	"github.com/mcprt/mcprt/internal/guard/pins"
	"github.com/mcprt/mcprt/internal/guests/host"
	"github.com/mcprt/mcprt/internal/rules"
	"github.com/mcprt/mcprt/internal/text/rawjson"
	"github.com/mcprt/mcprt/internal/upstream"
)

// upstreams gives a gate the servers of one call.
type upstreams struct{ call *Call }

// upstream returns the call's servers, or the recording that takes their place.
func (c *Call) upstream() hostfuncs.Upstream {
	switch s := c.session; {
	case s.player != nil:
		return s.player.Upstream(upstreams{c})
	case s.recorder != nil:
		return s.recorder.Upstream(upstreams{c})
	}
	return upstreams{c}
}

func (u upstreams) Filters(ctx context.Context, req host.Request) (rules.Filters, error) {
	s := u.call.server(ctx, req.Server)
	return s.filters, s.err
}

// Catalog leaves out what the pins withhold. It heeds the server's ttlMs only in a listing. A call finds out by itself that its tool has changed.
func (u upstreams) Catalog(ctx context.Context, req host.Request) (*upstream.Catalog, error) {
	s := u.call.server(ctx, req.Server)
	if s.err != nil {
		return nil, s.err
	}
	if req.LastKnown {
		return u.call.judged(ctx, req, s.client, cmp.Or(s.client.LastCatalog(), &upstream.Catalog{}))
	}
	var notBefore time.Time
	if req.Fresh {
		notBefore = u.call.began
	}
	catalog, err := s.client.Catalog(ctx, u.caller(s, req), notBefore)
	if err == nil && req.Method != CallTool && catalog.HasExpired() {
		catalog, err = s.client.Catalog(ctx, u.caller(s, req), u.call.began)
	}
	if err != nil {
		return nil, err
	}
	catalog, err = u.call.judged(ctx, req, s.client, catalog)
	if errors.Is(err, pins.ErrOutdated) {
		req.Fresh = true
		return u.Catalog(ctx, req)
	}
	return catalog, err
}

func (u upstreams) List(ctx context.Context, req host.Request, list upstream.List) (upstream.Page, error) {
	switch s := u.call.server(ctx, req.Server); {
	case s.err != nil:
		return upstream.Page{}, s.err
	case req.LastKnown:
		return s.client.LastPage(list), nil
	default:
		return s.client.List(ctx, u.caller(s, req), list, req.Cursor)
	}
}

func (u upstreams) Send(ctx context.Context, req host.Request, tool *upstream.Tool) (upstream.Result, error) {
	s := u.call.server(ctx, req.Server)
	if s.err != nil {
		return upstream.Result{}, s.err
	}
	switch from := u.caller(s, req); req.Method {
	case ReadResource:
		return s.client.ReadResource(ctx, from, req.Name)
	case Subscribe:
		return upstream.Result{}, s.client.Subscribe(ctx, from, req.Name)
	case GetPrompt:
		return s.client.GetPrompt(ctx, from, req.Name, req.Arguments)
	case CompletePrompt:
		return s.client.Complete(ctx, from, completion(req, "ref/prompt", "name"))
	case CompleteTemplate:
		return s.client.Complete(ctx, from, completion(req, "ref/resource", "uri"))
	default:
		return s.client.CallTool(ctx, from, tool, req.Arguments)
	}
}

// completion returns the params of completion/complete.
func completion(req host.Request, refType, nameKey string) rawjson.Object {
	ref := rawjson.Object{{Name: "type", Value: rawjson.String(refType)}, {Name: nameKey, Value: rawjson.String(req.Name)}}
	params, _ := rawjson.Parse(req.Arguments)
	return params.With("ref", ref.JSON())
}

func (u upstreams) caller(s *server, req host.Request) *upstream.Caller {
	caller := u.call.replyTo
	caller.Token, caller.TokenRead, caller.Lease = s.token, s.tokenRead, req.Lease
	if u.call.session.abilities.Sampling {
		caller.MaySample = func(ctx context.Context) error {
			_, err := u.call.gate.Do(ctx, host.Request{Method: host.Sample, Server: req.Server})
			return err
		}
	}
	return &caller
}
