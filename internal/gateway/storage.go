package gateway

import (
	"context"

	"github.com/mcprt/mcprt/internal/audit"
	"github.com/mcprt/mcprt/internal/config"
	"github.com/mcprt/mcprt/internal/config/project"
	"github.com/mcprt/mcprt/internal/core"
	"github.com/mcprt/mcprt/internal/guard/flow"
	statestore "github.com/mcprt/mcprt/state"
)

// storage is all that replicas share.
type storage struct {
	folder *folder
	// records holds the gateway's own tables of package records.
	records statestore.Store
	labels  *flow.Store

	target project.Target
}

// openStorage also gives the core's options their stores. The caller must call closeStorage once the core is closed.
func openStorage(served *core.Options, settings *config.Gateway) (storage, error) {
	s := storage{folder: &folder{dir: settings.Directory}, records: statestore.NewFileStore(settings.Directory)}
	s.labels, s.target = flow.NewStore(s.records), project.Target{Places: project.Places{Home: served.Home}, ConfigFile: served.ConfigFile}
	return s, nil
}

func (s *storage) closeStorage() {}

// checkStorage returns nil if calls can be served.
func (s *storage) checkStorage(context.Context) error { return nil }

// recentCalls returns an identity's latest entries of the audit log, newest first, without listings.
func (s *storage) recentCalls(ctx context.Context, identity string, limit int) (entries []audit.Entry, _ error) {
	c, err := s.target.LoadHome()
	if err != nil {
		return nil, err
	}
	_, err = c.Audit(s.target.Home).Each(ctx, func(e audit.Entry) {
		if e.Identity == identity && e.Action != "list" {
			entries = append([]audit.Entry{e}, entries[:min(len(entries), limit-1)]...)
		}
	})
	return entries, err
}
