package runtime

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

// An AuditEntry is one decision on a request to a server. It holds no argument
// values, and it encodes to JSON as a line of audit.jsonl. It has these fields:
//
//	Time        time.Time     when the request was made
//	Identity    string        the account's key, or else [Options.Identity]
//	Integration string
//	SHA256      string        the digest of the guest that asked, or "" if none ran
//	Script      string        the digest of the script that called the integration, or ""
//	Server      string
//	Action      string        "call", "list" or "read"
//	Tool        string        its name, or ""
//	Decision    string        "denied" if a rule or a tool set refused it, or else "allowed"
//	Outcome     string        "pending", "ok", or the Kind of its error
//	Duration    time.Duration
type AuditEntry = audit.Entry

// auditing is where a runtime's decisions are recorded.
type auditing struct {
	given audit.Sink // or nil

	mu   sync.Mutex
	logs map[audit.Settings]*audit.Log
}

// sink returns the one for a config. home is "" if there is none.
func (a *auditing) sink(c *config.Config, home string) audit.Sink {
	if a.given != nil {
		return a.given
	} else if home == "" {
		return func(context.Context, AuditEntry) (func(AuditEntry), error) { return nil, nil }
	}
	settings := c.Audit(home)
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.logs == nil {
		a.logs = map[audit.Settings]*audit.Log{}
	}
	if a.logs[settings] == nil {
		a.logs[settings] = &audit.Log{Settings: settings}
	}
	return fileSink(a.logs[settings])
}

func (a *auditing) close() {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, log := range a.logs {
		log.Close()
	}
}

// fileSink records in log, and says how to mend it if that fails.
func fileSink(log *audit.Log) audit.Sink {
	return func(ctx context.Context, e AuditEntry) (func(AuditEntry), error) {
		finish, err := log.Record(ctx, e)
		if err != nil {
			return nil, fmt.Errorf("make %s writable, or set path under [audit] in the home's config (%w)", log.Path, err)
		}
		return finish, nil
	}
}

// userName returns the name of the user who runs the process.
func userName() string {
	if account, err := user.Current(); err == nil {
		return cmp.Or(account.Username, account.Uid)
	}
	return strconv.Itoa(os.Getuid())
}
