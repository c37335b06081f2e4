//go:build !linux

package quota

import "time"

// threadTime uses the wall clock here, so it also counts time that other processes get.
func threadTime() func() time.Duration { return wallTime() }
