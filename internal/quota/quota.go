// Package quota shares the CPU cores and memory among the calls of one core.Core.
//
// A job is one call or one script, with all the calls that it makes. It holds memory
// through leases, and each of its guests takes turns on the cores through a [Clock].
// A nil *Lease belongs to no quota, and never waits.
package quota

import (
	"context"
	"runtime"
	"sync"
	"time"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/text/bytesize"
)

const (
	// runCost is what a run holds beside the memory that it asks for: its stacks, and
	// the pages that it writes in a shared snapshot.
	runCost = int64(1280 * bytesize.KiB)
	// admissionWait is how long a new job waits for memory. Clients commonly give up
	// after a minute, and should get the reason before that.
	admissionWait = 30 * time.Second
)

// A Quota is safe for concurrent use.
type Quota struct {
	mu      sync.Mutex
	callers map[string]*caller // the callers that have a job
	jobs    uint64             // how many there have been
	memory  memory
	cores   cores
}

// A caller is one account. Cores and memory are shared fairly between callers, however
// many jobs each has.
type caller struct {
	name     string
	jobs     int
	reserved int64         // the sum over its jobs, without any overdraft
	computed time.Duration // it orders the callers that wait for a core
}

type job struct {
	caller   *caller
	number   uint64 // an older job has a lower number
	size     int64  // the sum of its leases
	reserved int64  // its size, and room to grow
}

// A Lease is memory that is held for one part of a job. It is safe for concurrent use.
type Lease struct {
	quota  *Quota
	job    *job
	parent *Lease // nil in a job's first lease

	size     int64
	released bool
}

// New returns a quota of all the cores, and the default amount of memory.
func New() *Quota {
	return &Quota{callers: map[string]*caller{}, cores: cores{free: runtime.GOMAXPROCS(0)}}
}

// Admit waits until there is memory for one run of a guest, and returns its lease. The
// run is part of the parent's job. If parent is nil, it begins a job of the named caller.
// The caller must release the lease.
func (q *Quota) Admit(ctx context.Context, name string, parent *Lease) (*Lease, error) {
	l := parent.Part()
	if l == nil {
		l = q.begin(name)
	}
	if err := l.grow(ctx, &growth{lease: l, size: runCost, beginsJob: l.parent == nil}, nil); err != nil {
		l.Release()
		return nil, err
	}
	return l, nil
}

func (q *Quota) begin(name string) *Lease {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.callers[name] == nil {
		q.callers[name] = &caller{name: name}
	}
	q.jobs++
	q.callers[name].jobs++
	return &Lease{quota: q, job: &job{caller: q.callers[name], number: q.jobs}}
}

// Part returns an empty lease of the same job, which must be released before l is.
func (l *Lease) Part() *Lease {
	if l == nil {
		return nil
	}
	return &Lease{quota: l.quota, job: l.job, parent: l}
}

// Grow adds size bytes to the lease, and waits until they are free. If pause is not nil,
// the wait runs inside pause, which can stop a clock. The only error is the end of ctx.
func (l *Lease) Grow(ctx context.Context, size int64, pause func(wait func())) error {
	if l == nil || size <= 0 {
		return nil
	}
	return l.grow(ctx, &growth{lease: l, size: size}, pause)
}

func (l *Lease) grow(ctx context.Context, g *growth, pause func(wait func())) error {
	q := l.quota
	q.mu.Lock()
	granted := q.memory.request(g)
	q.mu.Unlock()
	if granted {
		return nil
	}

	var tooLate <-chan time.Time
	if g.beginsJob {
		tooLate = time.After(admissionWait)
	}
	wait := func() {
		select {
		case <-g.granted:
		case <-tooLate:
		case <-ctx.Done():
		}
	}
	if pause != nil {
		pause(wait)
	} else {
		wait()
	}

	q.mu.Lock()
	defer q.mu.Unlock()
	switch {
	case !remove(&q.memory.queue, g): // it was granted
		return nil
	case ctx.Err() != nil:
		return fault.Interrupted(ctx)
	}
	return fault.New(fault.Capacity, "other calls have kept the max_memory of %s in use for %s", bytesize.Size(q.memory.total()), admissionWait).
		WithHint("try again, run fewer calls at once, or raise max_memory under [limits] in the config")
}

// Hand gives the lease's parent up to size of its bytes, for a result that outlasts
// the part of the job that made it.
func (l *Lease) Hand(size int64) {
	if l == nil || l.parent == nil {
		return
	}
	l.quota.mu.Lock()
	defer l.quota.mu.Unlock()
	if !l.parent.released {
		size = min(size, l.size)
		l.size, l.parent.size = l.size-size, l.parent.size+size
	}
}

// Release gives the lease's memory back. The lease then takes no more.
func (l *Lease) Release() {
	if l == nil {
		return
	}
	q, j := l.quota, l.job
	q.mu.Lock()
	defer q.mu.Unlock()
	if l.released {
		return
	}
	j.size -= l.size
	l.size, l.released = 0, true
	q.memory.trim(j)
	if l.parent != nil {
		return
	}
	j.caller.jobs--
	if j.caller.jobs == 0 {
		delete(q.callers, j.caller.name)
	}
}

// IsWanted reports whether any job is waiting for memory.
func (l *Lease) IsWanted() bool {
	if l == nil {
		return false
	}
	l.quota.mu.Lock()
	defer l.quota.mu.Unlock()
	return len(l.quota.memory.queue) > 0
}

// Overdrawn reports whether the lease's job is the one that never waits for memory.
// Other jobs may be waiting for that job to end, so it must never wait for them.
func (l *Lease) Overdrawn() bool {
	if l == nil {
		return false
	}
	l.quota.mu.Lock()
	defer l.quota.mu.Unlock()
	return l.quota.memory.overdrawn == l.job
}
