package gateway

import (
	"path/filepath"

	"github.com/mcprt/mcprt/internal/config"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/files"
	"github.com/mcprt/mcprt/policies"
)

// watchSettings follows the files that [gateway] comes from. extra may be "".
func watchSettings(home, extra string) *files.Watch {
	paths := []string{filepath.Join(home, config.TOMLFile)}
	if extra != "" {
		paths = append(paths, extra)
	}
	return files.NewWatch(func() []string { return paths })
}

// refresh applies any change to [gateway], and reports whether the table can be read.
// Each HTTP request calls it, so that none is served on a right that has been removed.
func (g *Gateway) refresh() (readable bool) {
	g.watch.Refresh(g.reload)
	return !g.unreadable.Load()
}

// reload reads the settings again, and returns what puts them in place.
func (g *Gateway) reload() (apply func()) {
	settings, err := config.LoadGateway(g.opts.Core.Home, g.opts.Core.ConfigFile)
	return func() {
		if err != nil {
			g.warn(fault.Wrap(err, fault.Config, "named clients are refused until this is mended"))
		} else {
			g.adopt(settings)
		}
		g.unreadable.Store(err != nil)
	}
}

func (g *Gateway) adopt(settings *config.Gateway) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.settings.Store(settings)
	g.user.restrict(policies.Restriction{})
	if r := g.roster.Load(); r != nil {
		g.enrol(r.user)
	}
}
