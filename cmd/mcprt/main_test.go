//go:build unix

package main

import (
	"os"
	"syscall"
	"testing"
	"time"
)

// If the repeat were not ignored, it would end the test's process.
func TestASignalThatComesTwiceCountsOnce(t *testing.T) {
	ctx, stop := notifyContext(10 * time.Second)
	defer stop()
	for range 2 {
		if err := syscall.Kill(os.Getpid(), syscall.SIGTERM); err != nil {
			t.Fatal(err)
		}
		<-ctx.Done()
		time.Sleep(20 * time.Millisecond) // for the signal, and the handler, to take effect
	}
}
