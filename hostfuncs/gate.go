// Package hostfuncs is what a guest may ask of the host, and the one gate where
// that is decided. Requests and replies are bytes, so it serves every kind of
// guest alike. docs/guest-abi.md specifies them.
//
// The package is part of mcprt's inside: its API may change in any release.
package hostfuncs

import (
	"context"
	"encoding/json"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/spell"
	"github.com/mcprt/mcprt/internal/upstream"
	"github.com/mcprt/mcprt/policies"
)

// A Server is a connection, and the filters that apply to all who use it.
type Server struct {
	Client  *upstream.Client
	Filters policies.Filters
}

// A Gate stands between one call to an integration and the servers. Nothing
// reaches a server but through it.
type Gate struct {
	Rights policies.Rights
	// Servers returns the named server, or why it cannot be used.
	Servers func(name string) (Server, error)
	// Began is when the call began. A catalogue from before then is listed
	// again if it lacks a tool.
	Began time.Time
	// Progress, unless nil, receives the servers' reports. It must not block.
	Progress func(upstream.Progress)
	Log      *slog.Logger

	sent atomic.Bool // a tool call has reached a server, or may have
}

// authorize returns the server if the guest's rights, and then the server's
// filters, allow the action. Rights come first, so that a guest learns nothing
// about a server that it may not use.
func (g *Gate) authorize(server, action string, denial error, filter func(Server) error) (Server, error) {
	var s Server
	err := denial
	if err == nil {
		s, err = g.Servers(server)
	}
	if err == nil {
		err = filter(s)
	}
	decision := "allowed"
	if err != nil {
		decision = string(fault.From(err, fault.Denied).Kind)
	}
	g.Log.Debug("gate", "server", server, "action", action, "decision", decision)
	return s, err
}

// Tools returns those of a server's tools that may be called.
func (g *Gate) Tools(ctx context.Context, server string, notBefore time.Time) ([]*upstream.Tool, error) {
	var tools []*upstream.Tool
	_, err := g.authorize(server, "list", g.Rights.CheckServer(server), func(s Server) error {
		catalog, err := s.Client.Catalog(ctx, notBefore)
		if err == nil {
			tools = g.allowed(server, s, catalog)
		}
		return err
	})
	return tools, err
}

func (g *Gate) allowed(server string, s Server, catalog *upstream.Catalog) []*upstream.Tool {
	var tools []*upstream.Tool
	for _, tool := range catalog.Tools {
		if g.Rights.CheckTool(server, tool.Name) == nil && s.Filters.CheckTool(tool.Name, tool.ReadOnly) == nil {
			tools = append(tools, tool)
		}
	}
	return tools
}

// Tool returns a tool's definition if it may be called.
func (g *Gate) Tool(ctx context.Context, server, name string, notBefore time.Time) (*upstream.Tool, error) {
	_, tool, err := g.authorizeTool(ctx, server, name, notBefore)
	return tool, err
}

func (g *Gate) authorizeTool(ctx context.Context, server, name string, notBefore time.Time) (Server, *upstream.Tool, error) {
	var tool *upstream.Tool
	s, err := g.authorize(server, "call "+name, g.Rights.CheckTool(server, name), func(s Server) error {
		// A refusal by name needs no connection.
		err := s.Filters.CheckTool(name, true)
		if err == nil {
			tool, err = g.find(ctx, server, s, name, notBefore)
		}
		if err == nil {
			err = s.Filters.CheckTool(name, tool.ReadOnly)
		}
		return err
	})
	return s, tool, err
}

func (g *Gate) find(ctx context.Context, server string, s Server, name string, notBefore time.Time) (*upstream.Tool, error) {
	catalog, err := s.Client.Catalog(ctx, notBefore)
	if err == nil && catalog.Find(name) == nil {
		catalog, err = s.Client.Catalog(ctx, g.Began)
	}
	if err != nil {
		return nil, err
	}
	if tool := catalog.Find(name); tool != nil {
		return tool, nil
	}
	var names []string
	for _, tool := range g.allowed(server, s, catalog) {
		names = append(names, tool.Name)
	}
	return nil, fault.New(fault.NotFound, "%s has no tool named %q", server, name).
		WithHint("%s", spell.Hint(name, names, "to see its tools, run: mcprt tools "+server))
}

func (g *Gate) callTool(ctx context.Context, server, name string, arguments json.RawMessage) (json.RawMessage, error) {
	s, tool, err := g.authorizeTool(ctx, server, name, time.Time{})
	if err != nil {
		return nil, err
	}
	result, err := s.Client.CallTool(ctx, tool, arguments, g.Progress)
	if err == nil || fault.From(err, fault.Transport).MayHaveRun {
		g.sent.Store(true)
	}
	return result, err
}

func (g *Gate) readResource(ctx context.Context, server, uri string) (json.RawMessage, error) {
	s, err := g.authorize(server, "read", g.Rights.CheckResource(server, uri), func(s Server) error {
		return s.Filters.CheckResource(uri)
	})
	if err != nil {
		return nil, err
	}
	return s.Client.ReadResource(ctx, uri)
}
