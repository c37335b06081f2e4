// Package gateway serves a runtime's tools as one MCP server, over stdio or HTTP, in
// both eras of the protocol. docs/gateway.md is its manual.
//
// The SDK supplies the protocol, but holds no tool: listings and calls are answered
// ahead of it, as raw JSON, since its types would round numbers and drop fields.
package gateway

import (
	"cmp"
	"context"
	"encoding/json"
	"log/slog"
	"maps"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcprt/mcprt/auth"
	"github.com/mcprt/mcprt/internal/config"
	"github.com/mcprt/mcprt/internal/config/project"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/files"
	"github.com/mcprt/mcprt/internal/upstream"
	"github.com/mcprt/mcprt/policies"
	"github.com/mcprt/mcprt/runtime"
)

// Options configures a [Gateway].
type Options struct {
	// Runtime is for the runtime that is served, which always has a home. The gateway
	// sets its Elicit, its Keep and its Pool.MaxConnections.
	Runtime runtime.Options
	// Restriction applies to every client.
	Restriction policies.Restriction
	// Code offers search and run in place of the integrations' own tools.
	Code bool
}

// A Gateway serves one runtime, by one call of [Gateway.ServeStdio] or [Gateway.Serve].
type Gateway struct {
	opts    Options
	runtime *runtime.Runtime
	log     *slog.Logger
	id      string // the same for every process with this home and config
	folder  *folder
	user    *client // whom stdio and the default token act as

	// signature is the _meta by which a 2026-07-28 result names its server.
	signature json.RawMessage

	ctx        context.Context // ends with Close
	cancel     context.CancelFunc
	background sync.WaitGroup
	crew       crew // runs the calls
	// busy counts the calls and the HTTP requests that a graceful stop waits for.
	busy atomic.Int64

	watch      *files.Watch                   // of the settings
	settings   atomic.Pointer[config.Gateway] // the last that could be read
	unreadable atomic.Bool                    // those in the files cannot
	roster     atomic.Pointer[roster]         // nil over stdio

	mu    sync.Mutex // guards named, and is held to change the settings or the roster
	named map[string]*client
}

// Open reads the configuration. It connects to nothing and compiles nothing. The
// caller must call [Gateway.Close].
func Open(opts Options) (*Gateway, error) {
	if _, err := (policies.Restrictions{}).With(opts.Restriction); err != nil {
		return nil, err
	}
	rt := &opts.Runtime
	places, err := project.Locate(rt.Home, rt.WorkDir)
	if err != nil {
		return nil, err
	}
	watch := watchSettings(places.Home, rt.ConfigFile)
	settings, err := config.LoadGateway(places.Home, rt.ConfigFile)
	if err != nil {
		return nil, err
	}
	rt.Home, rt.Elicit, rt.Pool.MaxConnections = places.Home, elicit, settings.MaxConnections
	if rt.LookupEnv == nil {
		rt.LookupEnv = os.LookupEnv
	}
	g := &Gateway{
		log: cmp.Or(rt.Logger, slog.New(slog.DiscardHandler)), id: identify(places, rt.ConfigFile),
		watch: watch, folder: &folder{dir: settings.Directory}, named: map[string]*client{}, crew: make(crew),
	}
	g.signature, _ = json.Marshal(mcp.Meta{mcp.MetaKeyServerInfo: implementation()}) // it is only text
	g.settings.Store(settings)
	rt.Keep = g.isPresent
	g.ctx, g.cancel = context.WithCancel(context.Background())
	if rt.Transport == nil {
		// With fewer idle connections than calls at once, most calls would dial.
		transport := upstream.NewTransport()
		transport.MaxIdleConnsPerHost, rt.Transport = settings.MaxRequests, transport
		context.AfterFunc(g.ctx, transport.CloseIdleConnections)
	}
	if g.runtime, err = runtime.Open(rt); err != nil {
		g.cancel()
		return nil, err
	}
	g.opts = opts
	g.user = g.newClient("", policies.Restriction{})
	g.background.Go(g.tend)
	return g, nil
}

// Close cancels what is under way, and returns once every child process is gone.
func (g *Gateway) Close() error {
	g.cancel()
	err := g.runtime.Close()
	g.background.Wait()
	return err
}

// isPresent reports whether an account's client is still there, so that its servers should
// keep their state. Over HTTP, a client has left once it has been silent for session_timeout.
func (g *Gateway) isPresent(account string) bool {
	r := g.roster.Load()
	if r == nil {
		return true // over stdio, the gateway ends with its client
	}
	name := config.ClientOf(auth.Account{Key: account})
	return slices.ContainsFunc(r.members, func(m member) bool {
		return m.client.name == name && m.client.presence.within(g.settings.Load().SessionTimeout)
	})
}

// toolSet returns what an account is offered, before its own restriction.
func (g *Gateway) toolSet(rt *runtime.Runtime) *runtime.ToolSet {
	set := rt.ToolSet().Narrow(g.opts.Restriction)
	if g.opts.Code {
		return set.Code()
	}
	return set
}

// tend follows the settings, and removes what has expired.
func (g *Gateway) tend() {
	often, seldom := time.NewTicker(time.Second), time.NewTicker(10*time.Minute)
	defer often.Stop()
	defer seldom.Stop()
	g.folder.sweep(g.settings.Load().SavedTTL)
	for {
		select {
		case <-g.ctx.Done():
			return
		case <-often.C:
			g.refresh()
			for _, c := range g.clients() {
				c.sessions.expire(g.settings.Load().SessionTimeout)
			}
		case <-seldom.C:
			g.folder.sweep(g.settings.Load().SavedTTL)
		}
	}
}

func (g *Gateway) clients() []*client {
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.AppendSeq([]*client{g.user}, maps.Values(g.named))
}

func (g *Gateway) warn(err error) {
	e := fault.From(err, fault.Config)
	g.log.Warn(e.Message, "hint", e.Hint)
}
