package quota

import (
	"cmp"
	"slices"
	"sync"

	"github.com/KimMachineGun/automemlimit/memlimit"

	"github.com/mcprt/mcprt/internal/text/bytesize"
)

// This file decides which job gets memory. A job is one call or script, and a caller is one account.
//
// A job is charged for what it uses, since to reserve its 256 MiB limit would allow only
// eight calls in 2 GiB. So jobs can fill the budget and then all need more. To avoid that
// deadlock, one job at a time may go over the budget, and never waits: it is overdrawn.
// Other jobs stop short of the budget, which leaves room for the overdrawn job.

// MinMemory is the least budget, in which any job can begin.
const MinMemory = 16 * bytesize.MiB

const (
	// Jobs up to this size are granted until all jobs hold seven eighths of the budget. Larger
	// jobs stop at three quarters, so that a small call can always begin.
	smallJob = int64(8 * bytesize.MiB)
	// A large job reserves 1/steps of the budget at a time. With smaller steps, many jobs
	// would each get a part of what they need, and only the overdrawn job could go on.
	steps = 32
	// One caller may hold callerShare times the room that would remain below the ceiling. So some is always left.
	callerShare = 8
	// A caller that holds at most 1/modestShare of the budget gets a higher ceiling for
	// large jobs. So its results do not wait for the scripts of callers that hold the rest.
	modestShare = 16
)

// DefaultMemory returns 2 GiB, or a quarter of the machine's or the cgroup's memory if that is less.
func DefaultMemory() bytesize.Size { return defaultMemory() }

var defaultMemory = sync.OnceValue(func() bytesize.Size {
	system, _ := memlimit.FromSystem() // each is 0 if it is unknown
	cgroup, _ := memlimit.FromCgroup()
	return budgetWithin(system, cgroup)
})

func budgetWithin(bounds ...uint64) bytesize.Size {
	budget := uint64(2 * bytesize.GiB)
	for _, bound := range bounds {
		if bound > 0 {
			budget = min(budget, bound/4)
		}
	}
	return max(bytesize.Size(budget), MinMemory)
}

// SetMemory sets the budget. The caller gives 0 for the default, or at least [MinMemory].
func (q *Quota) SetMemory(budget bytesize.Size) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.memory.budget = int64(budget)
	q.memory.advance()
}

// memory is guarded by the quota's mutex.
type memory struct {
	budget    int64     // 0 for the default
	reserved  int64     // the sum over all jobs, without the overdraft
	overdrawn *job      // or nil
	overdraft int64     // the part of that job's reservation that did not fit
	queue     []*growth // the oldest job's first
}

// A growth is a lease's request for more.
type growth struct {
	lease     *Lease
	size      int64
	beginsJob bool
	granted   chan struct{} // nil unless it had to wait
}

func (m *memory) total() int64 {
	if m.budget == 0 {
		return int64(DefaultMemory())
	}
	return m.budget
}

// request grants g and returns true, or else queues it.
func (m *memory) request(g *growth) bool {
	if m.grant(g) {
		return true
	}
	g.granted = make(chan struct{})
	at, _ := slices.BinarySearchFunc(m.queue, g.lease.job.number+1, func(queued *growth, number uint64) int {
		return cmp.Compare(queued.lease.job.number, number)
	})
	m.queue = slices.Insert(m.queue, at, g)
	return false
}

func (m *memory) grant(g *growth) bool {
	if g.lease.released { // the request was cancelled, so it need not wait and gets nothing
		return true
	}
	j := g.lease.job
	size := j.size + g.size
	wanted := size
	if size > smallJob {
		step := m.total() / steps
		wanted = (size + step - 1) / step * step
	}
	if size > j.reserved && g.size <= size/steps && !m.fits(j.caller, wanted-j.reserved, size) {
		wanted = size // a job that has nearly all it needs does not wait for a whole step
	}
	switch {
	case size <= j.reserved:
	case m.fits(j.caller, wanted-j.reserved, size):
		m.reserve(j.caller, wanted-j.reserved)
		j.reserved = wanted
	case !g.beginsJob && (m.overdrawn == nil || m.overdrawn == j):
		m.overdrawn, m.overdraft = j, m.overdraft+size-j.reserved
		j.reserved = size
	default:
		return false
	}
	j.size, g.lease.size = size, g.lease.size+g.size
	return true
}

// fits reports whether a caller may reserve more for a job of the given size.
func (m *memory) fits(c *caller, more, jobSize int64) bool {
	if m.reserved+more <= int64(MinMemory)/2 { // this spares a single call the reading of the cgroup's files
		return true
	}
	var ceiling int64
	switch {
	case jobSize <= smallJob:
		ceiling = m.total() / 8 * 7
	case c.reserved+more <= m.total()/modestShare:
		ceiling = m.total() / 16 * 13
	default:
		ceiling = m.total() / 4 * 3
	}
	return (c.reserved+more)/callerShare <= ceiling-m.reserved-more
}

func (m *memory) reserve(c *caller, change int64) {
	m.reserved += change
	c.reserved += change
}

// trim gives back what a job has reserved beyond its size.
func (m *memory) trim(j *job) {
	spare := j.reserved - j.size
	if spare == 0 {
		return
	}
	j.reserved = j.size
	if m.overdrawn == j {
		repaid := min(spare, m.overdraft)
		m.overdraft, spare = m.overdraft-repaid, spare-repaid
	}
	m.reserve(j.caller, -spare)
	m.advance()
}

// advance ends the overdraft if it now fits below the ceiling, and grants what it can of the queue.
func (m *memory) advance() {
	if j := m.overdrawn; j != nil && (m.overdraft == 0 || m.fits(j.caller, m.overdraft, j.size)) {
		m.reserve(j.caller, m.overdraft)
		m.overdrawn, m.overdraft = nil, 0
	}
	m.queue = slices.DeleteFunc(m.queue, func(g *growth) bool {
		granted := m.grant(g)
		if granted {
			close(g.granted)
		}
		return granted
	})
}
