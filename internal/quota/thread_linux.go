package quota

import (
	"time"

	"golang.org/x/sys/unix"
)

// threadTime returns a function that gives the calling thread's CPU time since this
// call. Any thread may call that function.
func threadTime() func() time.Duration {
	const ofOneThread = 6 // the low bits of a clock's id, as pthread_getcpuclockid sets them
	clock := int32(^unix.Gettid()<<3 | ofOneThread)
	var began unix.Timespec
	if unix.ClockGettime(clock, &began) != nil { // an emulated kernel may lack it
		return wallTime()
	}
	return func() time.Duration {
		now := began
		_ = unix.ClockGettime(clock, &now) // it has worked, and the thread is still there
		return time.Duration(now.Nano() - began.Nano())
	}
}
