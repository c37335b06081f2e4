package sandbox

import "time"

// A computeClock counts down a guest's own time. Only the run's goroutine uses it.
type computeClock struct {
	timer    *time.Timer
	deadline time.Time
}

func startClock(budget time.Duration, expired func()) *computeClock {
	return &computeClock{time.AfterFunc(budget, expired), time.Now().Add(budget)}
}

// idle stops the clock while wait runs.
func (c *computeClock) idle(wait func()) {
	c.timer.Stop()
	left := time.Until(c.deadline)
	wait()
	c.deadline = time.Now().Add(left)
	c.timer.Reset(left)
}

func (c *computeClock) stop() { c.timer.Stop() }
