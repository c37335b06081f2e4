package gateway

import (
	"context"
	"log/slog"
	"slices"

	"github.com/mcprt/mcprt/internal/audit"
	"github.com/mcprt/mcprt/internal/config"
	"github.com/mcprt/mcprt/internal/config/project"
	"github.com/mcprt/mcprt/internal/core"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/guard/flow"
	"github.com/mcprt/mcprt/internal/stores"
	statestore "github.com/mcprt/mcprt/state"
)

// storage is all that replicas share.
type storage struct {
	folder *folder
	// records holds the gateway's own tables of package records.
	records statestore.Store
	labels  *flow.Store

	stores   *stores.Stores
	target   project.Target
	storeLog *slog.Logger
	// outageAtStart says why the database could not be reached when it was opened, or is nil.
	outageAtStart error
}

// openStorage also gives the core's options their stores. It fails if a database's settings or
// keys are wrong, but not if the database is down. The caller must call closeStorage once the core is closed.
func openStorage(served *core.Options, settings *config.Gateway) (storage, error) {
	s := storage{stores: stores.With(served.Home, settings.Storage, served.LookupEnv), storeLog: served.Logger}
	shared, records := s.stores.Gateway(settings.Directory)
	s.folder, s.records, s.labels = &folder{shared}, records, flow.NewStore(records)
	s.target = project.Target{Places: project.Places{Home: served.Home}, ConfigFile: served.ConfigFile}
	if s.stores.DB != nil {
		served.Store, served.State, served.Audit = s.stores.ForCore()
	}
	err := s.checkStorage(context.Background())
	if err != nil && !fault.IsRetryable(err) {
		s.closeStorage()
		return storage{}, err
	}
	s.outageAtStart = err
	return s, nil
}

func (s *storage) warnOfStorage(err error, place string) {
	if err != nil && s.storeLog != nil {
		e := fault.Wrap(err, fault.Config, place)
		s.storeLog.Warn(e.Message, "hint", e.Hint())
	}
}

// warnOfOutage is for a gateway that begins to serve. Any other command fails with the outage as its error.
func (s *storage) warnOfOutage() {
	s.warnOfStorage(s.outageAtStart, "no call is served until the database is back")
}

func (s *storage) closeStorage() { s.warnOfStorage(s.stores.Close(), "not everything was stored") }

// checkStorage returns nil if calls can be served.
func (s *storage) checkStorage(ctx context.Context) error {
	if s.stores.DB == nil {
		return nil
	}
	return s.stores.DB.Check(ctx)
}

// recentCalls returns an identity's latest entries of the audit log, newest first, without listings.
func (s *storage) recentCalls(ctx context.Context, identity string, limit int) (entries []audit.Entry, _ error) {
	c, err := s.target.LoadHome()
	if err != nil {
		return nil, err
	}
	q := audit.Query{Accounts: []string{audit.AccountOf(identity)}, Keep: func(e audit.Entry) bool { return !e.IsListing() }, Last: limit}
	_, err = s.stores.Audit(c.Audit(s.target.Home)).Select(ctx, q, func(e audit.Entry) { entries = append(entries, e) })
	slices.Reverse(entries)
	return entries, err
}
