//go:build wasip1 && extism

package main

//go:wasmimport extism:host/user log
func log(offset uint64) uint64

func mark() { log(0) }

//go:wasmexport work
func exportWork() int32 {
	work()
	return 0
}

//go:wasmexport nothing
func nothing() int32 { return 0 }
