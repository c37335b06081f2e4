package quota

import (
	"cmp"
	"context"
	"slices"
	"time"
)

// cores hands out turns, one for each core. It is guarded by the quota's mutex.
//
// The next turn goes to the caller that has computed least, and to that caller's run
// that has computed least. So a short call overtakes any number of endless calls.
type cores struct {
	free  int
	queue []*waitingRun
	// floor is what the caller that was last served had computed. A caller that has been
	// idle starts from floor. Otherwise it would get every turn until it had caught up.
	floor time.Duration
}

type waitingRun struct {
	caller   *caller
	computed time.Duration
	granted  chan struct{}
}

// takeTurn waits for a core, and reports whether it got one before ctx ended. computed
// is the run's compute time so far.
func (l *Lease) takeTurn(ctx context.Context, computed time.Duration) bool {
	if l == nil {
		return false
	}
	q, c := l.quota, l.job.caller
	q.mu.Lock()
	defer q.mu.Unlock()
	c.computed = max(c.computed, q.cores.floor)
	if q.cores.free > 0 {
		q.cores.free, q.cores.floor = q.cores.free-1, c.computed
		return true
	}
	w := &waitingRun{c, computed, make(chan struct{})}
	q.cores.queue = append(q.cores.queue, w)
	q.mu.Unlock()
	select {
	case <-w.granted:
	case <-ctx.Done():
	}
	q.mu.Lock()
	return !remove(&q.cores.queue, w)
}

// remove takes item out of a queue, and reports whether it was there.
func remove[T comparable](queue *[]T, item T) bool {
	at := slices.Index(*queue, item)
	if at >= 0 {
		*queue = slices.Delete(*queue, at, at+1)
	}
	return at >= 0
}

// endTurn charges the caller for time computed, and passes the core on if hadCore.
func (l *Lease) endTurn(computed time.Duration, hadCore bool) {
	if l == nil {
		return
	}
	l.quota.mu.Lock()
	defer l.quota.mu.Unlock()
	l.job.caller.computed += computed
	switch cs := &l.quota.cores; {
	case !hadCore:
	case len(cs.queue) == 0:
		cs.free++
	default:
		next := slices.MinFunc(cs.queue, func(a, b *waitingRun) int {
			return cmp.Or(cmp.Compare(a.caller.computed, b.caller.computed), cmp.Compare(a.computed, b.computed))
		})
		remove(&cs.queue, next)
		cs.floor = max(cs.floor, next.caller.computed)
		close(next.granted)
	}
}
