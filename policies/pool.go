package policies

import (
	"cmp"
	"time"
)

// Pool bounds the connections of one runtime. A connection is one account's
// session with one server; for a stdio server, that is a process. A zero field
// means its default.
type Pool struct {
	// MaxConnections bounds those that are opening, open or closing. At the bound,
	// the one that has been idle longest makes room. The default is 64.
	MaxConnections int
	// MaxWait is how long a new connection waits for room while all are busy,
	// before its calls fail with the kind capacity. The default is 5 seconds.
	MaxWait time.Duration
	// IdleTimeout is how long an unused connection stays open. The default is
	// 300 seconds.
	IdleTimeout time.Duration
	// ShutdownTimeout bounds each call of Close. The default is 10 seconds.
	ShutdownTimeout time.Duration
}

// WithDefaults fills in the zero fields.
func (p Pool) WithDefaults() Pool {
	return Pool{
		MaxConnections:  cmp.Or(p.MaxConnections, 64),
		MaxWait:         cmp.Or(p.MaxWait, 5*time.Second),
		IdleTimeout:     cmp.Or(p.IdleTimeout, 300*time.Second),
		ShutdownTimeout: cmp.Or(p.ShutdownTimeout, 10*time.Second),
	}
}
