// Package wasmtest makes real WebAssembly modules for tests with nothing but
// the Go toolchain: Go guests, and tiny modules spelled out in bytes.
package wasmtest

import (
	"encoding/binary"
	"fmt"
	"os"
	"os/exec"
	"strings"
)

// BuildGuest compiles the Go package pkg into the guest module out.
func BuildGuest(pkg, out string) error { return Build(pkg, out, "-buildmode=c-shared") }

// Build compiles the Go package pkg for WASI, with the given flags.
func Build(pkg, out string, flags ...string) error {
	args := append([]string{"build", "-trimpath", "-buildvcs=false", "-ldflags=-s -w", "-o", out}, flags...)
	cmd := exec.Command("go", append(args, pkg)...)
	cmd.Env = append(os.Environ(), "GOOS=wasip1", "GOARCH=wasm", "CGO_ENABLED=0")
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("building %s: %w\n%s", pkg, err, output)
	}
	return nil
}

// Function types, as the binary format spells them.
const (
	Void        = "\x60\x00\x00"
	ToI32       = "\x60\x00\x01\x7F"
	FromI32     = "\x60\x01\x7F\x00"
	I32ToI32    = "\x60\x01\x7F\x01\x7F"
	PairToI32   = "\x60\x02\x7F\x7F\x01\x7F"
	I64ToI64    = "\x60\x01\x7E\x01\x7E"
	FromI64Pair = "\x60\x02\x7E\x7E\x00"
)

// An Import is an imported function.
type Import struct{ Module, Name, Type string }

// A Func is a defined function. Code holds its instructions, without the last "end".
type Func struct {
	Export, Type, Code string
	Locals             int // of type i32
}

// A Module is a small module with one memory, exported as "memory". Function
// i, counting imports first, has type i.
type Module struct {
	Imports []Import
	Funcs   []Func
	Pages   uint32
	Data    string // placed at address 0
	// Exports holds further entries of the export section.
	Exports []string
	// Sections holds further sections' contents, by id.
	Sections map[byte]string
}

// Uint encodes an unsigned number.
func Uint(n int) string { return string(binary.AppendUvarint(nil, uint64(n))) }

// I32 is the instruction i32.const n.
func I32(n int32) string {
	code := []byte{0x41}
	for ; n > 63 || n < -64; n >>= 7 {
		code = append(code, byte(n)|0x80)
	}
	return string(append(code, byte(n)&0x7F))
}

// I64 is the instruction i64.const n.
func I64(n int32) string { return "\x42" + I32(n)[1:] }

// List encodes a list, such as the contents of a section.
func List(items ...string) string { return Uint(len(items)) + strings.Join(items, "") }

func sized(s string) string { return Uint(len(s)) + s }

// Bytes encodes the module.
func (m Module) Bytes() []byte {
	lists := map[byte][]string{5: {"\x00" + Uint(int(m.Pages))}, 7: append([]string{sized("memory") + "\x02\x00"}, m.Exports...)}
	for i, f := range m.Imports {
		lists[1] = append(lists[1], f.Type)
		lists[2] = append(lists[2], sized(f.Module)+sized(f.Name)+"\x00"+Uint(i))
	}
	for _, f := range m.Funcs {
		index := Uint(len(lists[1]))
		lists[1] = append(lists[1], f.Type)
		lists[3] = append(lists[3], index)
		lists[10] = append(lists[10], sized("\x01"+Uint(f.Locals)+"\x7F"+f.Code+"\x0B"))
		if f.Export != "" {
			lists[7] = append(lists[7], sized(f.Export)+"\x00"+index)
		}
	}
	if m.Data != "" {
		lists[11] = []string{"\x00" + I32(0) + "\x0B" + sized(m.Data)}
	}
	wasm := []byte("\x00asm\x01\x00\x00\x00")
	for _, id := range []byte{1, 2, 3, 4, 5, 6, 7, 8, 9, 12, 10, 11} {
		content := m.Sections[id]
		if len(lists[id]) > 0 {
			content = List(lists[id]...)
		}
		if content != "" {
			wasm = append(append(wasm, id), sized(content)...)
		}
	}
	return wasm
}
