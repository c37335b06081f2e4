// Package stores opens where a home keeps its data: in its own files, or in the database that its config names.
package stores

import (
	"context"
	"os"

	"github.com/mcprt/mcprt/auth"
	"github.com/mcprt/mcprt/internal/audit"
	"github.com/mcprt/mcprt/internal/config"
	"github.com/mcprt/mcprt/internal/stores/database"
	"github.com/mcprt/mcprt/internal/stores/folder"
	"github.com/mcprt/mcprt/state"
)

// Stores are all of one home's stores.
type Stores struct {
	// DB is nil if the data is in files.
	DB     *database.DB
	Logins auth.Store
	State  state.Store

	home string
}

// Open reads the home's config and then the extra file, which may be "". It connects to nothing.
// A mistake in the database's settings is reported by each use of a store. The caller must call Close.
func Open(home, extra string) *Stores {
	settings, err := config.LoadStorage(home, extra)
	if err != nil {
		return inDatabase(database.Unusable(err))
	}
	return With(home, settings, os.LookupEnv)
}

// With is [Open] for settings that have been read.
func With(home string, settings config.Storage, lookupEnv func(string) (string, bool)) *Stores {
	if settings.Database == "" {
		return &Stores{Logins: auth.NewFileStore(home), State: state.NewFileStore(home), home: home}
	}
	settings, err := settings.Resolve(lookupEnv)
	var db *database.DB
	if err == nil {
		db, err = database.Open(settings.Database, settings.EncryptionKeys)
	}
	if err != nil {
		return inDatabase(database.Unusable(err))
	}
	if settings.AuditRetention > 0 {
		db.Log().Retention = settings.AuditRetention
	}
	return inDatabase(db)
}

func inDatabase(db *database.DB) *Stores {
	return &Stores{DB: db, Logins: db.Logins(), State: db.State()}
}

// Close must come after the end of every core that uses the stores.
func (s *Stores) Close() error {
	if s.DB == nil {
		return nil
	}
	return s.DB.Close()
}

// ForCore returns a core's options Store, State and Audit. All are nil for files, which a core opens itself.
func (s *Stores) ForCore() (auth.Store, state.Store, audit.Sink) {
	if s.DB == nil {
		return nil, nil, nil
	}
	return s.Logins, s.State, s.DB.Log().Record
}

// Gateway returns the gateway's own stores. dir is its directory.
func (s *Stores) Gateway(dir string) (folder.Store, state.Store) {
	if s.DB == nil {
		return &folder.Files{Dir: dir}, state.NewFileStore(dir)
	}
	return s.DB.Folder(), s.DB.GatewayRecords()
}

// Audit returns the audit log, given the settings of the home's files.
func (s *Stores) Audit(files audit.Settings) audit.Reader {
	if s.DB == nil {
		return files
	}
	return s.DB.Log()
}

// HasState reports whether any account has a record of the owner's.
func (s *Stores) HasState(ctx context.Context, owner state.Owner) (bool, error) {
	if s.DB == nil {
		return state.NewFileStore(s.home).Has(owner), nil
	}
	return s.DB.State().Has(ctx, owner)
}
