package gateway

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/mcprt/mcprt/internal/config"
	"github.com/mcprt/mcprt/internal/core"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/policies"
)

// rights are what a caller's groups give under one version of the settings.
type rights struct {
	policies.Restriction
	rate config.Rate
}

// applyGroups gives an active caller's client the rights that the settings now give its groups.
func (c *client) applyGroups() {
	caller, settings := c.caller.Load(), c.gateway.settings.Load()
	restriction, rate := caller.Rights(&settings.Team)
	c.rights.Store(&rights{restriction, rate})
	c.session.Store(c.gateway.sessionOf(caller.Account()).Narrow(restriction).Lenient(settings.ListTimeout))
}

// hasNothing is true of a caller whose groups allow nothing. Such a caller does not get the gateway's own tools either.
func (c *client) hasNothing() bool {
	r := c.rights.Load()
	return r != nil && r.Allow != nil && len(r.Allow) == 0
}

// takeFromRate counts one call against the caller's rate.
func (c *client) takeFromRate(ctx context.Context) error {
	if c.active == nil {
		return nil
	}
	return c.active.meter.Take(ctx, c.rights.Load().rate)
}

// includes reports whether r has all that earlier had, going by how the patterns are written.
func (r *rights) includes(earlier *rights) bool {
	hasAll := func(patterns, wanted []string) bool {
		return !slices.ContainsFunc(wanted, func(pattern string) bool { return !slices.Contains(patterns, pattern) })
	}
	return hasAll(earlier.Deny, r.Deny) && (r.Allow == nil || earlier.Allow != nil && hasAll(r.Allow, earlier.Allow))
}

var errNarrowed = fault.New(fault.Denied, "your rights have changed while this call waited for an answer")

// askWithinRights returns the call's way to ask. It ends a call whose caller has lost a right by the time of the answer.
func (c *client) askWithinRights(k *call) core.Ask {
	earlier := c.rights.Load()
	if earlier == nil {
		return k.answer
	}
	return func(ctx context.Context, q core.Question) (json.RawMessage, error) {
		answer, err := k.answer(ctx, q)
		if !c.rights.Load().includes(earlier) {
			k.cancel(errNarrowed)
			return nil, errNarrowed
		}
		return answer, err
	}
}
