package upstream

import (
	"log/slog"
	"maps"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mcprt/mcprt/auth"
	"github.com/mcprt/mcprt/internal/config"
	"github.com/mcprt/mcprt/internal/secret"
)

func TestATenantHasOneShareWhileItIsActive(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := NewPool(Options{Log: slog.New(slog.DiscardHandler)})
		defer p.Close()
		wantShares := func(want ...string) {
			t.Helper()
			p.mu.Lock()
			defer p.mu.Unlock()
			if got := slices.Sorted(maps.Keys(p.shares)); !slices.Equal(got, want) {
				t.Errorf("got the shares %q, want %q", got, want)
			}
		}
		p.Expect("one")
		for _, tenant := range []string{"@a", "@b"} {
			for _, name := range []string{"one", "two"} {
				p.Client(&config.Endpoint{Name: name, Tenant: tenant, Digest: tenant + name, Redactor: secret.NewRedactor(nil)}, User{Account: auth.Account{Key: tenant}})
			}
		}
		wantShares("@a", "@b", "one")
		time.Sleep(time.Hour)
		wantShares("one")
	})
}
