package gateway

import (
	"path/filepath"
	"time"

	"github.com/mcprt/mcprt/internal/config"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/files"
	"github.com/mcprt/mcprt/policies"
)

// A source is the files that [gateway] comes from.
type source struct {
	home, extra string
	loaded      stamps // from before the last load
	broken      bool   // that load failed
}

type stamps struct{ home, extra files.Stamp }

func (s stamps) equal(t stamps) bool { return s.home.Equal(t.home) && s.extra.Equal(t.extra) }

func (s *source) look() stamps {
	now := stamps{home: files.StampOf(filepath.Join(s.home, config.TOMLFile))}
	if s.extra != "" {
		now.extra = files.StampOf(s.extra)
	}
	return now
}

// load reads the files once they have stopped changing, after a pause. One that is
// being saved in place may lack a client, or the end of its entry.
func (s *source) load(pause time.Duration) (settings *config.Gateway, err error) {
	for range 10 {
		s.loaded = s.look()
		time.Sleep(pause)
		if settings, err = config.LoadGateway(s.home, s.extra); s.loaded.equal(s.look()) {
			break
		}
	}
	s.broken = err != nil
	return settings, err
}

// reload applies any change to [gateway], and reports whether the table can be read.
// Each HTTP request calls it, so that none is served on a right that has been removed.
func (g *Gateway) reload() (readable bool) {
	s, seen := g.source, g.source.look()
	g.mu.Lock()
	defer g.mu.Unlock()
	if s.loaded.equal(seen) || s.loaded.equal(s.look()) { // another request may have been first
		return !s.broken
	}
	settings, err := s.load(40 * time.Millisecond)
	if err != nil {
		g.warn(fault.Wrap(err, fault.Config, "named clients are refused until this is mended"))
		return false
	}
	g.settings.Store(settings)
	g.user.restrict(policies.Restriction{})
	if r := g.roster.Load(); r != nil {
		g.enrol(r.user)
	}
	return true
}
