//go:build linux

package main

// This file is compiled into the gateway under test as well, so that the product
// needs no way to report these.

import (
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"syscall"
)

// vitalsVariable makes a process answer each SIGUSR1 with its vitals, on descriptor 3.
const vitalsVariable = "SOAK_VITALS"

func init() {
	if os.Getenv(vitalsVariable) == "" {
		return
	}
	syscall.CloseOnExec(3)
	asked, out := make(chan os.Signal, 1), os.NewFile(3, "vitals")
	signal.Notify(asked, syscall.SIGUSR1)
	go func() {
		for range asked {
			heap, goroutines := vitals()
			fmt.Fprintln(out, heap, goroutines)
		}
	}()
}

// vitals returns the bytes that are live on the heap, and the number of goroutines.
func vitals() (heap, goroutines int) {
	runtime.GC() // it takes two collections to empty a sync.Pool
	debug.FreeOSMemory()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc), runtime.NumGoroutine()
}
