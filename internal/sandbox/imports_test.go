package sandbox

import (
	"encoding/binary"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tetratelabs/wazero/api"

	"github.com/mcprt/mcprt/internal/testbed/wasmtest"
)

// calling returns a guest that calls f with the given arguments, and then
// runs after, which takes the result if there is one.
func calling(kind, module, name, typ string, argument func() int32, after string) wasmtest.Module {
	params, results, _ := strings.Cut(typ, "->")
	code := ""
	for _, param := range valueTypes(params) {
		if param == api.ValueTypeI64 {
			code += wasmtest.I64(argument())
		} else {
			code += i32(argument())
		}
	}
	if code += "\x10\x02"; len(valueTypes(results)) > 0 {
		code += after
	}
	encoded := func(list string) string { return wasmtest.Uint(len(valueTypes(list))) + string(valueTypes(list)) }
	guest := kinds[kind](code)
	guest.Imports = append(guest.Imports, wasmtest.Import{Module: module, Name: name, Type: "\x60" + encoded(params) + encoded(results)})
	return guest
}

// wazero would turn a panic into an error, so this looks for one in the message. A
// failure to instantiate means that a function's type is not the one that Extism gives it.
func TestNoPointerOrLengthPanicsTheHost(t *testing.T) {
	type function struct{ kind, module, name, typ string }
	all := []function{
		{"native", nativeModule, readMessage, "(i32) -> ()"}, {"native", nativeModule, "ask", twoArguments},
		{"extism", extismUser, "ask", "(i64) -> (i64)"},
	}
	for _, name := range slices.Sorted(maps.Keys(wasi)) {
		all = append(all, function{"native", wasiModule, name, wasi[name].typ})
	}
	for _, name := range slices.Sorted(maps.Keys(kernelFunctions)) {
		all = append(all, function{"extism", extismKernel, name, kernelFunctions[name].typ})
	}
	random, edges := rand.New(rand.NewPCG(1, 2)), []int32{0, 0, 1, 1, 2, 8, 1024, 65528, 65535, 65536, 1 << 29, 1<<31 - 1, -1 << 31, -8, -1}
	brief := limits
	brief.ComputeTimeout = 10 * time.Millisecond
	for _, f := range all {
		for range 8 << strings.Count(f.typ, ",") {
			guest := calling(f.kind, f.module, f.name, f.typ, func() int32 { return edges[random.IntN(len(edges))] }, drop)
			for range 32 {
				guest.Data += string(binary.LittleEndian.AppendUint32(nil, uint32(edges[random.IntN(len(edges))])))
			}
			m, err := Compile(t.Context(), guest.Bytes(), Options{Functions: functions, Trusted: true})
			if err != nil {
				t.Fatal(err)
			}
			_, err = invoke(t.Context(), m, brief)
			if err != nil && (strings.Contains(err.Error(), "runtime error") || strings.Contains(err.Error(), "instantiating")) {
				t.Errorf("%s: %v", f.name, err)
			}
			_ = m.Close()
		}
	}
}

func TestWASIHasNoFileOrSocket(t *testing.T) {
	for name, typ := range map[string]string{
		"fd_prestat_get": twoArguments, "fd_read": fourArguments, "fd_write": fourArguments, "fd_close": "(i32) -> (i32)",
		"path_open": "(i32, i32, i32, i32, i32, i64, i64, i32, i32) -> (i32)", "sock_accept": "(i32, i32, i32) -> (i32)",
	} {
		const keep = "\x21\x00"
		guest := calling("native", wasiModule, name, typ, func() int32 { return 3 }, keep+report("\x20\x00"))
		if seen, err := invoke(t.Context(), compile(t, guest), limits); err != nil || seen[0] != "\x08\x00\x00\x00" {
			t.Errorf("%s: got %q, %v", name, seen, err)
		}
	}
}
