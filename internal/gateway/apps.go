package gateway

import (
	"context"
	"slices"
	"strings"

	"github.com/mcprt/mcprt/internal/core"
	"github.com/mcprt/mcprt/internal/fault"
)

// An MCP App is a page that a server sends for a client to show. The page calls its server's
// tools through the client, and knows them only by the server's own names.

// findTool sets the tool that the request calls.
func (r *request) findTool(ctx context.Context) (err error) {
	session, name, hasApps := r.caller(), r.asked.Name, r.view.abilities.Apps
	if hasApps && !strings.Contains(name, "__") && session.Peek(ctx, name, r.via...).Name == "" {
		tools, _ := session.Offer(ctx, r.via...) // Find reports any failure
		if named := appTools(tools, name); len(named) == 1 {
			r.tool, r.fromApp = named[0], true
			return nil
		} else if len(named) > 1 {
			return fault.New(fault.NotFound, "the tool name %q is ambiguous: %s and %s both have apps, and a tool of that name", name, named[0].Integration, named[1].Integration).
				WithHint("call %s or %s, exclude one of them, or give each server a gateway of its own", named[0].Name, named[1].Name)
		}
	}
	r.tool, err = session.Find(ctx, name, r.via...)
	r.fromApp = hasApps && !core.IsFor(r.tool, "model")
	return err
}

// appTools returns the tools that an app could mean by a server's own name.
func appTools(all []core.Tool, name string) (named []core.Tool) {
	for _, tool := range all {
		if tool.OwnName == name && core.IsFor(tool, "app") &&
			slices.ContainsFunc(all, func(other core.Tool) bool { return other.Integration == tool.Integration && core.HasApp(other) }) {
			named = append(named, tool)
		}
	}
	return named
}
