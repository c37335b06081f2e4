// Package deadline has a timeout that does not count the time for which a person is asked.
package deadline

import (
	"context"
	"sync"
	"time"
)

// A Context has a timeout that can be paused, or started again.
type Context struct {
	context.Context
	cancel context.CancelCauseFunc
	// Timeout is the whole time that was given. It must not be changed.
	Timeout time.Duration

	mu     sync.Mutex
	timer  *time.Timer
	due    time.Time
	left   time.Duration // while it is paused
	pauses int
}

// New starts a timeout, which ends the context with the error that cause returns. The caller must call Stop.
func New(ctx context.Context, timeout time.Duration, cause func() error) *Context {
	d := &Context{Timeout: timeout, due: time.Now().Add(timeout)}
	d.Context, d.cancel = context.WithCancelCause(ctx)
	d.timer = time.AfterFunc(timeout, func() { d.cancel(cause()) })
	return d
}

// Stop cancels the context.
func (d *Context) Stop() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.timer.Stop()
	d.cancel(nil)
}

// Restart gives the whole timeout again.
func (d *Context) Restart() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.due, d.left = time.Now().Add(d.Timeout), d.Timeout
	if d.pauses == 0 && d.Err() == nil {
		d.timer.Reset(d.Timeout)
	}
}

// Pause stops the clock until every pause has been resumed.
func (d *Context) Pause() (resume func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.pauses++
	if d.pauses == 1 {
		d.timer.Stop()
		d.left = time.Until(d.due)
	}
	return func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		d.pauses--
		if d.pauses == 0 && d.Err() == nil {
			d.due = time.Now().Add(d.left)
			d.timer.Reset(d.left)
		}
	}
}

// IsPaused reports whether the clock is stopped.
func (d *Context) IsPaused() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.pauses > 0
}

// Due returns when the timeout ends, unless it is paused or started again.
func (d *Context) Due() time.Time {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.due
}

type nearest struct{}

// Value lets [PauseAll] find d from the contexts that are derived from it.
func (d *Context) Value(key any) any {
	if key == (nearest{}) {
		return d
	}
	return d.Context.Value(key)
}

// PauseAll pauses each timeout that ctx is derived from, such as an operation's and that of the script which called it.
func PauseAll(ctx context.Context) (resume func()) {
	d, ok := ctx.Value(nearest{}).(*Context)
	if !ok {
		return func() {}
	}
	resumeOwn, resumeOuter := d.Pause(), PauseAll(d.Context)
	return func() {
		resumeOwn()
		resumeOuter()
	}
}
