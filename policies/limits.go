package policies

import (
	"cmp"
	"strconv"
	"time"
)

// A Size is a number of bytes.
type Size int64

// String prints s in the largest unit that holds it exactly, such as "32MiB" or "5kB".
func (s Size) String() string {
	for i, unit := range []Size{1 << 30, 1 << 20, 1 << 10, 1e9, 1e6, 1e3} {
		if s >= unit && s%unit == 0 {
			return strconv.FormatInt(int64(s/unit), 10) + []string{"GiB", "MiB", "KiB", "GB", "MB", "kB"}[i]
		}
	}
	return strconv.FormatInt(max(int64(s), 0), 10) + "B"
}

// Limits bounds a guest. A zero field means its default.
type Limits struct {
	// ComputeTimeout bounds the guest's own time in one run. Waiting for
	// servers is not counted. The default is 10 seconds.
	ComputeTimeout time.Duration
	// RunTimeout bounds one run, waiting included. The default is 10 minutes.
	RunTimeout time.Duration
	// Memory bounds the guest's linear memory. The default is 256 MiB.
	Memory Size
	// OutputSize bounds each message from the guest. The default is 32 MiB.
	OutputSize Size
	// ModuleSize bounds the .wasm file. The default is 64 MiB.
	ModuleSize Size
	// Calls bounds the requests to servers in one run. The default is 1,000.
	Calls int
	// ConcurrentCalls bounds those under way at once. The default is 16.
	ConcurrentCalls int
	// StateSize bounds one account's state: its keys and values, and 64 bytes more for
	// each key. The default is 1 MiB.
	StateSize Size
}

// WithDefaults fills in the zero fields.
func (l Limits) WithDefaults() Limits {
	return Limits{
		ComputeTimeout:  cmp.Or(l.ComputeTimeout, 10*time.Second),
		RunTimeout:      cmp.Or(l.RunTimeout, 10*time.Minute),
		Memory:          cmp.Or(l.Memory, 256<<20),
		OutputSize:      cmp.Or(l.OutputSize, 32<<20),
		ModuleSize:      cmp.Or(l.ModuleSize, 64<<20),
		Calls:           cmp.Or(l.Calls, 1000),
		ConcurrentCalls: cmp.Or(l.ConcurrentCalls, 16),
		StateSize:       cmp.Or(l.StateSize, 1<<20),
	}
}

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
