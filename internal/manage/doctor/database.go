package doctor

import (
	"context"
	"slices"
	"strings"

	"github.com/mcprt/mcprt/internal/config"
)

// checkStores checks the database, or else the files that it would replace.
func (s *setup) checkStores(ctx context.Context) {
	db := s.stores.DB
	if db == nil {
		s.checkAudit()
		s.checkLogins(ctx)
		return
	} else if s.configErr != nil { // it is not known where the data is
		return
	}
	keys, err := db.Keys(ctx)
	if err != nil {
		s.auditErr, s.loginsErr = err, err
		s.fail("database", err, "check database and encryption_keys under [gateway]")
		return
	}
	s.pass("database", "it answers, and the encryption keys fit it")
	for _, key := range keys {
		if key.Use == "needed" {
			s.warn("database", "rows may still be encrypted with the old key "+key.ID, "run: mcprt database rekey")
		}
	}
	settings, _ := config.LoadStorage(s.places.Home, s.opts.ConfigFile) // it has just been read
	if slices.ContainsFunc(settings.EncryptionKeys, func(key string) bool { return !strings.Contains(key, "${") }) {
		s.warn("database", "an encryption key is written out in the config", `keep it in a variable, and write "${MCPRT_KEY}"`)
	}
}
