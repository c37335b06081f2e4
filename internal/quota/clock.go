package quota

import (
	"context"
	"runtime"
	"sync"
	"time"
)

const (
	// turn is how long a run keeps a core before other runs may have it.
	turn = 5 * time.Millisecond
	// maxTurn is how long a run may go without calling Yield before another run gets its
	// core. Extism's kernel can loop without ever calling the host.
	maxTurn = 100 * time.Millisecond
)

// A Clock counts down one run's compute time, and has the run take turns on the cores.
// Only the run's goroutine may use it. A nil *Clock counts nothing.
type Clock struct {
	ctx       context.Context // the run's
	lease     *Lease
	limit     time.Duration
	expired   func()
	turnBegan time.Time

	mu       sync.Mutex // guards the rest against the timer
	timer    *time.Timer
	computed time.Duration        // before the present stretch
	elapsed  func() time.Duration // in the present stretch, or nil while the clock is stopped
	hasCore  bool
	locked   bool // the goroutine is locked to its thread
}

// StartClock waits for a core in the name of the lease, and calls expired once the
// run has computed for as long as limit. The caller must call Stop.
func StartClock(ctx context.Context, lease *Lease, limit time.Duration, expired func()) *Clock {
	c := &Clock{ctx: ctx, lease: lease, limit: limit, expired: expired}
	c.resume()
	return c
}

// Yield lets others have the core if the run's turn is over. It must be called often.
func (c *Clock) Yield() {
	if time.Since(c.turnBegan) >= turn {
		c.Stop()
		runtime.Gosched() // the host's goroutines need the core too
		c.resume()
	}
}

// Idle gives up the core and stops the clock while wait runs.
func (c *Clock) Idle(wait func()) {
	if c != nil {
		c.Stop()
		defer c.resume()
	}
	wait()
}

// Await is Idle for a wait on the outside world, which may be long. So it also gives back
// the memory that the job has reserved and not used.
func (c *Clock) Await(wait func()) {
	if c != nil && c.lease != nil {
		c.lease.quota.mu.Lock()
		c.lease.quota.memory.trim(c.lease.job)
		c.lease.quota.mu.Unlock()
	}
	c.Idle(wait)
}

// Spend is Await for a wait that counts as the run's own time, such as a sleep.
func (c *Clock) Spend(wait func()) {
	c.Await(func() {
		if c != nil {
			c.count(wallTime(), false, false)
			defer c.Stop()
		}
		wait()
	})
}

func (c *Clock) resume() {
	hasCore := c.lease.takeTurn(c.ctx, c.computed)
	runtime.LockOSThread() // or the thread's time would not be this run's
	c.turnBegan = time.Now()
	c.count(threadTime(), hasCore, true)
}

func (c *Clock) count(elapsed func() time.Duration, hasCore, locked bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.elapsed, c.hasCore, c.locked = elapsed, hasCore, locked
	if next := min(c.limit-c.computed, maxTurn); c.timer == nil {
		c.timer = time.AfterFunc(next, c.check)
	} else {
		c.timer.Reset(next)
	}
}

// check is called when a stretch has been so long that it may have used up the limit.
func (c *Clock) check() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.elapsed == nil {
		return
	}
	c.lease.endTurn(0, c.hasCore)
	c.hasCore = false
	if left := c.limit - c.computed - c.elapsed(); left > 0 {
		c.timer.Reset(max(left, time.Millisecond))
	} else {
		c.expired()
	}
}

// Stop stops the clock, and gives up the core.
func (c *Clock) Stop() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.elapsed == nil {
		return
	}
	c.timer.Stop()
	stretch := c.elapsed()
	c.computed, c.elapsed = c.computed+stretch, nil
	if c.locked {
		runtime.UnlockOSThread()
	}
	c.lease.endTurn(stretch, c.hasCore)
	if c.computed >= c.limit {
		c.expired()
	}
}

// wallTime returns a function that gives the time since this call.
func wallTime() func() time.Duration {
	began := time.Now()
	return func() time.Duration { return time.Since(began) }
}
