package gateway

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/mcprt/mcprt/internal/core"
	"github.com/mcprt/mcprt/internal/text/rawjson"
)

// An MCP App is a page that a server sends for a client to show. The page calls its server's
// tools through the client, and knows them only by the server's own names.

// hasApp reports whether a tool's result is shown in an app.
func hasApp(tool core.Tool) bool {
	return rawjson.At(tool.Definition, "_meta", "ui", "resourceUri") != nil || rawjson.At(tool.Definition, "_meta", "ui/resourceUri") != nil
}

// isFor reports whether a tool may be called by an "app" or a "model". By default it is for both.
func isFor(tool core.Tool, caller string) bool {
	var callers []string
	_ = json.Unmarshal(rawjson.At(tool.Definition, "_meta", "ui", "visibility"), &callers) // most tools do not say
	return callers == nil || slices.Contains(callers, caller)
}

// findTool sets the tool that the request calls.
func (r *request) findTool(ctx context.Context) (err error) {
	session, name, hasApps := r.view.session(), r.asked.Name, r.view.abilities.Apps
	if hasApps && !strings.Contains(name, "__") && session.Peek(ctx, name, r.via...).Name == "" {
		tools, _ := session.Offer(ctx, r.via...) // Find reports any failure
		if named := appTools(tools, name); len(named) == 1 {
			r.tool, r.fromApp = named[0], true
			return nil
		}
	}
	r.tool, err = session.Find(ctx, name, r.via...)
	r.fromApp = hasApps && !isFor(r.tool, "model")
	return err
}

// appTools returns the tools that an app could mean by a server's own name.
func appTools(all []core.Tool, name string) (named []core.Tool) {
	for _, tool := range all {
		if tool.OwnName == name && isFor(tool, "app") &&
			slices.ContainsFunc(all, func(other core.Tool) bool { return other.Integration == tool.Integration && hasApp(other) }) {
			named = append(named, tool)
		}
	}
	return named
}
