//go:build wasip1

package main

import "encoding/binary"

// An Extism PDK does for you what this file does. Messages are blocks in the memory
// of Extism's kernel, which a guest knows by their offsets, and copies a word at a time.

//go:wasmimport extism:host/env input_length
func inputLength() uint64

//go:wasmimport extism:host/env input_load_u8
func inputLoadByte(index uint64) uint32

//go:wasmimport extism:host/env input_load_u64
func inputLoadWord(index uint64) uint64

//go:wasmimport extism:host/env alloc
func alloc(length uint64) (block uint64)

//go:wasmimport extism:host/env length
func length(block uint64) uint64

//go:wasmimport extism:host/env load_u8
func loadByte(offset uint64) uint32

//go:wasmimport extism:host/env load_u64
func loadWord(offset uint64) uint64

//go:wasmimport extism:host/env store_u8
func storeByte(offset uint64, value uint32)

//go:wasmimport extism:host/env store_u64
func storeWord(offset, value uint64)

//go:wasmimport extism:host/env output_set
func outputSet(block, length uint64)

//go:wasmimport extism:host/user call_tool
func callTool(request uint64) (reply uint64)

//go:wasmimport extism:host/user output_error
func outputError(request uint64) uint64

//go:wasmimport extism:host/user output_result
func outputResult(request uint64) uint64

func input() []byte { return copyOut(0, inputLength(), inputLoadWord, inputLoadByte) }

func output(data []byte) { outputSet(store(data), uint64(len(data))) }

// load returns the bytes of a block.
func load(block uint64) []byte { return copyOut(block, length(block), loadWord, loadByte) }

func copyOut(offset, size uint64, wordAt func(uint64) uint64, byteAt func(uint64) uint32) []byte {
	data := make([]byte, 0, size)
	end := offset + size
	for ; offset+8 <= end; offset += 8 {
		data = binary.LittleEndian.AppendUint64(data, wordAt(offset))
	}
	for ; offset < end; offset++ {
		data = append(data, byte(byteAt(offset)))
	}
	return data
}

// store copies data to a new block.
func store(data []byte) (block uint64) {
	block = alloc(uint64(len(data)))
	offset := block
	for ; len(data) >= 8; data, offset = data[8:], offset+8 {
		storeWord(offset, binary.LittleEndian.Uint64(data))
	}
	for i, b := range data {
		storeByte(offset+uint64(i), uint32(b))
	}
	return block
}
