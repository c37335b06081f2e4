package hostfuncs

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/guard/pins"
	"github.com/mcprt/mcprt/internal/guests/host"
	"github.com/mcprt/mcprt/internal/rules"
	"github.com/mcprt/mcprt/internal/text/spell"
	"github.com/mcprt/mcprt/internal/upstream"
	"github.com/mcprt/mcprt/policies"
)

// decide applies the guest's rights, the server's filters and the caller's restrictions.
// It returns the tool that the request names, if it names one.
func (g *Gate) decide(ctx context.Context, req host.Request) (*upstream.Tool, error) {
	if req.Method != host.CallTool && req.Method != host.DescribeTool {
		refusal := g.decideByName(ctx, req)
		if refusal != nil && g.readsAllowedApp(ctx, req) {
			return nil, nil
		}
		return nil, refusal
	}
	tool, err := g.decideTool(ctx, req)
	if err == nil && req.Method == host.CallTool && !tool.ReadOnly {
		err = g.Rights.CheckEffect(req.Server, tool.Name, tool.Destructive, func() bool { return g.calledToolIsServers(ctx, req) })
	}
	return tool, err
}

// decideByName decides a request that needs nothing from the catalogue. A listing is allowed
// if the server is, and each item in it is then decided as a request of its own.
func (g *Gate) decideByName(ctx context.Context, req host.Request) error {
	if req.Method.NamesResource() {
		filters, err := g.filters(ctx, req, g.Rights.CheckResource(req.Server, req.Name))
		if err != nil {
			return err
		}
		if g.Rights.Called != "" && g.Restrictions.ReadOnly() { // a grant may reach servers that the caller cannot
			return fault.New(fault.Denied, "the caller is read-only, so an operation may not read the resources of %s for it", req.Server)
		}
		return cmp.Or(filters.CheckResource(req.Name), g.Restrictions.CheckResources(req.Server))
	}
	filters, err := g.filters(ctx, req, g.Rights.CheckServer(req.Server))
	if err == nil && (req.Method == host.GetPrompt || req.Method == host.CompletePrompt) {
		return cmp.Or(filters.CheckPrompt(req.Name), g.Restrictions.CheckResources(req.Server))
	}
	return err
}

// readsAllowedApp reports whether the caller itself reads the page of a tool that it may call. To narrow
// the tools does not close that page, but a list of resources that lacks it does.
func (g *Gate) readsAllowedApp(ctx context.Context, req host.Request) bool {
	if req.Method != host.ReadResource || g.Rights.Called != "" || !strings.HasPrefix(req.Name, upstream.AppScheme) {
		return false
	}
	filters, err := g.filters(ctx, req, g.Rights.CheckResource(req.Server, req.Name))
	if err != nil || filters.Named().CheckResource(req.Name) != nil {
		return false
	}
	tools, _ := g.allowedTools(ctx, req) // a failure lists none
	return slices.ContainsFunc(tools, func(tool host.Tool) bool { return slices.Contains(upstream.AppsOf(tool.Definition), req.Name) })
}

// allowedItems returns those items of a page that may be used.
func (g *Gate) allowedItems(ctx context.Context, req host.Request, list upstream.List) (upstream.Page, error) {
	page, err := g.Upstream.List(ctx, req, list)
	use := host.Request{Method: host.ReadResource, Server: req.Server}
	if list == upstream.Prompts {
		use.Method = host.GetPrompt
	}
	page.Items = slices.DeleteFunc(slices.Clone(page.Items), func(item upstream.Item) bool {
		use.Name = item.Key
		return g.decideByName(ctx, use) != nil
	})
	return page, err
}

// filters returns a server's filters, unless the guest's rights gave a denial. Rights come
// first, so that a guest learns nothing about a server that it may not use.
func (g *Gate) filters(ctx context.Context, req host.Request, denial error) (rules.Filters, error) {
	if denial != nil {
		return nil, denial
	}
	return g.Upstream.Filters(ctx, req)
}

// checkTool applies the server's filters and the caller's restrictions to a tool.
func (g *Gate) checkTool(filters rules.Filters, server, tool string, readOnly bool) error {
	if err := filters.CheckTool(tool, readOnly); err != nil {
		return err
	}
	return g.Restrictions.CheckTool(server, tool, readOnly)
}

// decideTool finds the tool that a request names, if that tool may be called.
func (g *Gate) decideTool(ctx context.Context, req host.Request) (*upstream.Tool, error) {
	if g.resolved != nil && req.Server == g.Rights.Integration && req.Name == g.resolved.Name {
		return g.resolved, nil // nothing that the decision rests on changes during a call
	}
	filters, err := g.filters(ctx, req, g.Rights.CheckTool(req.Server, req.Name))
	if err == nil {
		err = g.checkTool(filters, req.Server, req.Name, true) // a refusal by name needs no connection
	}
	if err != nil {
		return nil, err
	}
	catalog, err := g.Upstream.Catalog(ctx, req)
	if err == nil && catalog.Find(req.Name) == nil {
		req.Fresh = true
		catalog, err = g.Upstream.Catalog(ctx, req)
	}
	if err != nil {
		return nil, err
	}
	tool := catalog.Find(req.Name)
	if tool == nil && slices.Contains(catalog.Withheld, req.Name) {
		return nil, pins.Refusal(req.Server, req.Name)
	} else if tool == nil {
		return nil, fault.New(fault.NotFound, "%s has no tool named %q", req.Server, req.Name).WithFix(spell.Fix(req.Name, g.Suggestions(ctx, req),
			fault.Fix{Command: fault.Command{Lead: "to see its tools, ", Verb: "tools", Name: req.Server}}))
	}
	if tool.AppOnly && g.RefusesAppTools {
		return nil, fault.New(fault.Denied, "tool %q of %s is only for that server's app to call", req.Name, req.Server)
	}
	return tool, g.checkTool(filters, req.Server, req.Name, tool.ReadOnly)
}

// calledToolIsServers reports whether the tool that the guest's caller named is one of the
// server's own, or may be. A guest must not pass another write off as that tool.
func (g *Gate) calledToolIsServers(ctx context.Context, req host.Request) bool {
	catalog, err := g.Upstream.Catalog(ctx, req)
	called := policies.ModelName(req.Server, g.Rights.Called) // a model cannot tell Echo from echo
	isCalled := func(name string) bool { return policies.ModelName(req.Server, name) == called }
	return err != nil || slices.ContainsFunc(catalog.Withheld, isCalled) || slices.ContainsFunc(catalog.Tools, func(t *upstream.Tool) bool { return isCalled(t.Name) })
}

// allowedTools returns those of a server's tools that may be called.
func (g *Gate) allowedTools(ctx context.Context, req host.Request) (tools []host.Tool, _ error) {
	filters, err := g.filters(ctx, req, g.Rights.CheckServer(req.Server))
	if err != nil {
		return nil, err
	}
	catalog, err := g.Upstream.Catalog(ctx, req)
	if err != nil {
		return nil, err
	}
	for _, tool := range catalog.Tools {
		isUsable := (!tool.AppOnly || g.ListsAppTools) && (tool.ReadOnly || !g.Rights.ReadOnly)
		if isUsable && g.Rights.AllowsTool(req.Server, tool.Name) && g.checkTool(filters, req.Server, tool.Name, tool.ReadOnly) == nil {
			tools = append(tools, describe(req.Server, tool))
		}
	}
	return tools, nil
}

// Suggestions returns the names of the server's tools that may be called, for the hint to
// a name that was not found. It returns none if the server cannot be listed.
func (g *Gate) Suggestions(ctx context.Context, req host.Request) (names []string) {
	req.Fresh = false
	tools, _ := g.allowedTools(ctx, req)
	for _, tool := range tools {
		names = append(names, tool.Name)
	}
	return names
}
