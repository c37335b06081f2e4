//go:build wasip1

// Command extism is an Extism guest for tests, written against the kernel's
// imports as a PDK would be. It has no manifest.
package main

import "os"

//go:wasmimport extism:host/env input_length
func inputLength() uint64

//go:wasmimport extism:host/env input_load_u8
func inputLoad(offset uint64) uint32

//go:wasmimport extism:host/env alloc
func alloc(size uint64) uint64

//go:wasmimport extism:host/env length
func length(offset uint64) uint64

//go:wasmimport extism:host/env store_u8
func store(offset uint64, b uint32)

//go:wasmimport extism:host/env output_set
func outputSet(offset, size uint64)

//go:wasmimport extism:host/env error_set
func errorSet(offset uint64)

//go:wasmimport extism:host/env http_request
func httpRequest(request, body uint64) uint64

//go:wasmimport extism:host/user call_tool
func callTool(request uint64) uint64

//go:wasmimport extism:host/env config_get
func configGet(key uint64) uint64

//go:wasmimport extism:host/user state_swap
func stateSwap(request uint64) uint64

func input() string {
	data := make([]byte, inputLength())
	for i := range data {
		data[i] = byte(inputLoad(uint64(i)))
	}
	return string(data)
}

func put(text string) uint64 {
	offset := alloc(uint64(len(text)))
	for i := range len(text) {
		store(offset+uint64(i), uint32(text[i]))
	}
	return offset
}

func output(offset uint64) int32 {
	outputSet(offset, length(offset))
	return 0
}

//go:wasmexport mirror
func mirror() int32 { return output(put(input())) }

//go:wasmexport greet
func greet() int32 {
	_, _ = os.Stdout.WriteString("guest noise\n")
	return output(put("plain text"))
}

//go:wasmexport relay
func relay() int32 { return output(callTool(put(input()))) }

//go:wasmexport fetch
func fetch() int32 { return output(httpRequest(put(input()), 0)) }

//go:wasmexport setting
func setting() int32 {
	if value := configGet(put(input())); value != 0 {
		return output(value)
	}
	return 1
}

//go:wasmexport swap
func swap() int32 { return output(stateSwap(put(input()))) }

//go:wasmexport refuse
func refuse() int32 {
	errorSet(put("not today"))
	return 1
}

func main() {}
