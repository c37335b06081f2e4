package core

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/user"
	"strconv"
	"sync"

	"github.com/mcprt/mcprt/internal/audit"
	"github.com/mcprt/mcprt/internal/config"
)

// auditLogs holds the open audit files. A reload may name another file.
type auditLogs struct {
	mu   sync.Mutex
	open map[audit.Settings]*audit.Log
}

// auditSink returns where decisions are recorded under a config. home may be "".
func (c *Core) auditSink(under *config.Config, home string) audit.Sink {
	if c.opts.Audit != nil {
		return c.opts.Audit
	} else if home == "" {
		return audit.Discard
	}
	log := c.auditLogs.get(under.Audit(home))
	return func(ctx context.Context, e audit.Entry) (func(audit.Entry), error) {
		finish, err := log.Record(ctx, e)
		if err != nil {
			return nil, fmt.Errorf("make %s writable, or set path under [audit] in the home's config (%w)", log.Path, err)
		}
		return finish, nil
	}
}

func (a *auditLogs) get(settings audit.Settings) *audit.Log {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.open == nil {
		a.open = map[audit.Settings]*audit.Log{}
	}
	if a.open[settings] == nil {
		a.open[settings] = &audit.Log{Settings: settings}
	}
	return a.open[settings]
}

func (a *auditLogs) close() {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, log := range a.open {
		log.Close()
	}
}

// userName returns the name of the user who runs the process.
func userName() string {
	if account, err := user.Current(); err == nil {
		return cmp.Or(account.Username, account.Uid)
	}
	return strconv.Itoa(os.Getuid())
}
