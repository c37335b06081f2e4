// Package gateway serves mcprt's integrations as one MCP server, over stdio or HTTP, in
// both eras of the protocol.
//
// The SDK supplies the protocol, but holds no tool, resource or prompt: those requests are answered
// ahead of it, as raw JSON, since its types would round numbers and drop fields.
package gateway

import (
	"cmp"
	"context"
	"encoding/json"
	"log/slog"
	"maps"
	"net/http"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcprt/mcprt/auth"
	"github.com/mcprt/mcprt/internal/config"
	"github.com/mcprt/mcprt/internal/config/project"
	"github.com/mcprt/mcprt/internal/core"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/files"
	"github.com/mcprt/mcprt/internal/gateway/identity"
	"github.com/mcprt/mcprt/internal/gateway/web"
	"github.com/mcprt/mcprt/internal/rules"
	"github.com/mcprt/mcprt/internal/upstream/network"
	"github.com/mcprt/mcprt/policies"
)

// Options configures a [Gateway].
type Options struct {
	// Core is for the core that is served, which always has a home. The gateway sets its
	// Keep, its Yields, its LoginLink, its IdleConnections and its Pool.MaxConnections.
	Core core.Options
	// Restriction applies to every client.
	Restriction policies.Restriction
	// Code offers search and run in place of the integrations' own tools.
	Code bool
}

// A Gateway serves one core, by one call of [Gateway.ServeStdio] or [Gateway.Serve].
type Gateway struct {
	storage
	opts Options
	core *core.Core
	log  *slog.Logger
	id   string // the same for every process with this home and config

	// signature is the _meta by which a 2026-07-28 result names its server.
	signature json.RawMessage

	ctx        context.Context // ends with Close
	cancel     context.CancelFunc
	background sync.WaitGroup
	// busy counts the calls and the HTTP requests that a graceful stop waits for.
	busy atomic.Int64

	watch      *files.Watch                            // of the settings
	settings   atomic.Pointer[config.Gateway]          // the last settings that could be read
	unreadable atomic.Bool                             // the settings now in the files have a mistake
	allowed    atomic.Pointer[map[tokenDigest]*client] // the user and the config's clients, by token; nil over stdio
	hasToken   atomic.Bool                             // the default token has been read

	callers *identity.Directory
	site    *web.Site
	active  active
	roaming *roaming     // nil without a database
	warned  atomic.Int64 // when warnSeldom last warned, in Unix seconds

	mu    sync.Mutex // guards user and named, and is held to change settings or allowed
	user  *client    // the client of stdio or of the default token; only over HTTP is it ever replaced
	named map[string]*client
}

// Open reads the configuration. It connects to nothing and compiles nothing. The
// caller must call [Gateway.Close].
func Open(opts Options) (*Gateway, error) {
	if _, err := (rules.Restrictions{}).With(opts.Restriction); err != nil {
		return nil, err
	}
	served := &opts.Core
	places, err := project.Locate(served.Home, served.WorkDir)
	if err != nil {
		return nil, err
	}
	watch := watchSettings(places.Home, served.ConfigFile)
	settings, err := config.LoadGateway(places.Home, served.ConfigFile)
	if err != nil {
		return nil, err
	}
	served.Home, served.Pool.MaxConnections = places.Home, settings.MaxConnections
	served.IdleConnections = settings.MaxRequests // with fewer, most concurrent calls would have to dial
	if served.LookupEnv == nil {
		served.LookupEnv = os.LookupEnv
	}
	g := &Gateway{
		log: cmp.Or(served.Logger, slog.New(slog.DiscardHandler)), id: identify(places, served.ConfigFile),
		watch: watch, named: map[string]*client{},
	}
	g.signature, _ = json.Marshal(mcp.Meta{mcp.MetaKeyServerInfo: implementation()}) // it is only text
	g.settings.Store(settings)
	served.Keep, served.LoginLink = g.isPresent, g.loginLink
	served.Yields = func(account string) bool { return len(g.active.of(account)) > 0 } // they may be far more than the connections
	g.active.byKey, g.active.byAccount = map[string]*client{}, map[string]*activeAccount{}
	g.storage, err = openStorage(served, settings)
	if err != nil {
		return nil, err
	}
	g.core, err = core.Open(*served)
	if err != nil {
		g.closeStorage()
		return nil, err
	}
	g.ctx, g.cancel = context.WithCancel(context.Background())
	g.opts = opts
	toIssuer := cmp.Or[http.RoundTripper](served.Transport, network.NewTransport())
	g.callers = identity.New(g.records, toIssuer, g.warn)
	g.site = g.newSite(toIssuer)
	g.configureIssuer()
	g.startRoaming()
	g.user = g.newUser()
	g.background.Go(g.followRevocations)
	g.background.Go(g.maintain)
	return g, nil
}

// Close cancels what is under way, and returns once every child process is gone.
func (g *Gateway) Close() error {
	g.cancel()
	err := g.core.Close()
	g.background.Wait()
	g.closeStorage()
	return err
}

// isPresent reports whether an account's client is still there, so that its servers should
// keep their state. Over HTTP, a client has left once it has been silent for session_timeout.
// A server that was started for certain roots lasts only as long as a session has them.
func (g *Gateway) isPresent(account, roots string) bool {
	if g.allowed.Load() == nil {
		return true // over stdio, the gateway ends with its client
	}
	clients := g.active.of(account)
	if name := config.ClientOf(auth.Account{Key: account}); account == "" || name != "" {
		g.mu.Lock()
		if account == "" {
			clients = []*client{g.user}
		} else if c := g.named[name]; c != nil {
			clients = []*client{c}
		}
		g.mu.Unlock()
	}
	return slices.ContainsFunc(clients, func(c *client) bool {
		return c.activity.within(g.settings.Load().SessionTimeout) && (roots == "" || c.peers.have(roots))
	})
}

// maintain applies changes to the settings, and removes expired sessions and saved results.
func (g *Gateway) maintain() {
	often, seldom := time.NewTicker(time.Second), time.NewTicker(10*time.Minute)
	defer often.Stop()
	defer seldom.Stop()
	g.sweep()
	for {
		select {
		case <-g.ctx.Done():
			return
		case <-often.C:
			g.refresh()
			for _, c := range g.fixedClients() {
				c.sessions.expire(g.settings.Load().SessionTimeout)
			}
		case <-seldom.C:
			g.sweep()
		}
	}
}

// sweep removes what has expired. A nonce outlasts its requestState, since the replicas' clocks may differ.
func (g *Gateway) sweep() {
	g.folder.Sweep(g.ctx, 2*answerTimeout, g.settings.Load().SavedTTL)
	g.callers.SweepRates(g.ctx)
}

func (g *Gateway) clients() []*client { return append(g.fixedClients(), g.active.all()...) }

// fixedClients returns the user, and the clients of the config.
func (g *Gateway) fixedClients() []*client {
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.AppendSeq([]*client{g.user}, maps.Values(g.named))
}

func (g *Gateway) warn(err error) {
	e := fault.From(err, fault.Config)
	g.log.Warn(e.Message, "hint", e.Hint())
}

// warnSeldom is warn for a failure that each request may meet. It warns once in ten seconds.
func (g *Gateway) warnSeldom(err error) {
	if last, now := g.warned.Load(), time.Now().Unix(); now > last+10 && g.warned.CompareAndSwap(last, now) {
		g.warn(err)
	}
}
