// Package awake has a timeout that does not run while the process is suspended.
//
// An ordinary timer that falls due during Ctrl-Z fires as the process resumes, and
// so discards an answer that came in time and is waiting in the socket.
package awake

import (
	"context"
	"time"
)

const (
	// steps is how many parts a timeout is counted in. A suspension costs one part.
	steps = 30
	// grace is the least time that is left after a suspension, to read what came meanwhile.
	grace = 5 * time.Second
)

// WithTimeout returns a context that ends with cause once the process has run for
// timeout. The context reports no deadline, and its Err is then context.Canceled.
func WithTimeout(parent context.Context, timeout time.Duration, cause error) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(parent)
	go func() {
		step := max(timeout/steps, time.Millisecond)
		for left := timeout; left > 0; {
			began := time.Now().Round(0) // by the wall clock, since the monotonic one may stop while the machine sleeps
			select {
			case <-time.After(step):
			case <-ctx.Done():
				return
			}
			left -= step
			if time.Since(began) > step+max(step, time.Second) {
				left = max(left, min(grace, timeout))
			}
		}
		cancel(cause)
	}()
	return ctx, func() { cancel(nil) }
}
