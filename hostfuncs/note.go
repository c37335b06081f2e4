package hostfuncs

import (
	"context"

	"github.com/mcprt/mcprt/internal/audit"
	"github.com/mcprt/mcprt/internal/guests/host"
)

// Note records something that is no request, such as a change to a tool's definition.
// decision is audit.Allowed or audit.Denied. tool and by may be "".
func (g *Gate) Note(ctx context.Context, action, tool, decision, rule, by string) error {
	e := g.entry(host.Request{Method: host.Method(action), Server: g.Rights.Integration, Name: tool})
	e.Decision, e.Outcome, e.Rule, e.By = decision, audit.OK, rule, by
	finish, err := g.record(ctx, e)
	if err == nil {
		finish(e)
	}
	return err
}
