package upstream

import (
	"context"
	"sync"
	"time"
)

// A deadline is a context with a timeout that can be paused, or started again.
type deadline struct {
	context.Context
	cancel  context.CancelCauseFunc
	timeout time.Duration

	mu     sync.Mutex
	timer  *time.Timer
	at     time.Time
	left   time.Duration // while it is paused
	pauses int
}

// newDeadline starts the timeout that the config key names. The caller must stop it.
func newDeadline(ctx context.Context, timeout time.Duration, key string) *deadline {
	d := &deadline{timeout: timeout, at: time.Now().Add(timeout)}
	d.Context, d.cancel = context.WithCancelCause(ctx)
	d.timer = time.AfterFunc(timeout, func() { d.cancel(timedOut(key, timeout)) })
	return d
}

func (d *deadline) stop() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.timer.Stop()
	d.cancel(nil)
}

func (d *deadline) restart() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.at, d.left = time.Now().Add(d.timeout), d.timeout
	if d.pauses == 0 && d.Err() == nil {
		d.timer.Reset(d.timeout)
	}
}

func (d *deadline) pause() (resume func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.pauses++
	if d.pauses == 1 {
		d.timer.Stop()
		d.left = time.Until(d.at)
	}
	return func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		d.pauses--
		if d.pauses == 0 && d.Err() == nil {
			d.at = time.Now().Add(d.left)
			d.timer.Reset(d.left)
		}
	}
}

func (d *deadline) isPaused() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.pauses > 0
}
