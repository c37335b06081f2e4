package gateway

import (
	"github.com/mcprt/mcprt/internal/config"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/files"
	"github.com/mcprt/mcprt/policies"
)

// watchSettings follows the files that [gateway] comes from. extra may be "".
func watchSettings(home, extra string) *files.Watch {
	paths := config.GatewayFiles(home, extra)
	return files.NewWatch(func() []string { return paths })
}

// refresh applies any change to [gateway], and reports whether the table can be read.
// Each HTTP request calls it, so that a removed right takes effect at once.
func (g *Gateway) refresh() (readable bool) {
	g.watch.Refresh(g.reload)
	return !g.unreadable.Load()
}

// reload reads the settings again, and returns a function that applies them.
func (g *Gateway) reload() (apply func()) {
	settings, err := config.LoadGateway(g.opts.Core.Home, g.opts.Core.ConfigFile)
	return func() {
		defer g.unreadable.Store(err != nil) // last, so that no client is served on the old settings
		if err != nil {
			g.warn(fault.Wrap(err, fault.Config, "named clients are refused until this is mended"))
			return
		}
		g.mu.Lock()
		defer g.mu.Unlock()
		g.settings.Store(settings)
		g.user.restrict(policies.Restriction{})
		g.updateActive(g.configureIssuer())
		if g.allowed.Load() != nil {
			g.updateClients()
		}
	}
}
