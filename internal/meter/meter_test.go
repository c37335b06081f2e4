package meter

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/tetratelabs/wazero"

	"github.com/mcprt/mcprt/internal/wasmtest"
)

var i32 = wasmtest.I32

// call runs the export f(arg), and counts the ticks.
func call(t *testing.T, wasm []byte, arg uint64) (result uint64, ticks int) {
	t.Helper()
	ctx := t.Context()
	runtime := wazero.NewRuntime(ctx)
	defer runtime.Close(ctx)
	_, tickErr := runtime.NewHostModuleBuilder(TickModule).NewFunctionBuilder().
		WithFunc(func() int32 { ticks++; return Refill }).Export(TickName).Instantiate(ctx)
	_, envErr := runtime.NewHostModuleBuilder("env").NewFunctionBuilder().
		WithFunc(func(n int32) int32 { return 2 * n }).Export("double").Instantiate(ctx)
	module, err := runtime.Instantiate(ctx, wasm)
	if err := errors.Join(tickErr, envErr, err); err != nil {
		t.Fatal(err)
	}
	results, err := module.ExportedFunction("f").Call(ctx, arg)
	if err != nil {
		t.Fatal(err)
	}
	return results[0], ticks
}

// withF is a module whose function 0 is an import, 1 is f and 2 adds one.
func withF(code string, sections map[byte]string) []byte {
	return wasmtest.Module{
		Imports: []wasmtest.Import{{Module: "env", Name: "double", Type: wasmtest.I32ToI32}},
		Funcs: []wasmtest.Func{
			{Export: "f", Type: wasmtest.I32ToI32, Code: code},
			{Type: wasmtest.I32ToI32, Code: "\x20\x00" + i32(1) + "\x6A"},
		},
		Pages: 1024, Sections: sections,
	}.Bytes()
}

func TestRewrittenModulesComputeTheSameAndTick(t *testing.T) {
	const arg, table = "\x20\x00", "\x01\x70\x00\x01"
	fill := i32(0) + i32(7) + arg + "\xFC\x0B\x00"
	recurse := arg + i32(1) + "\x6B\x10\x01"
	for name, tc := range map[string]struct {
		code     string
		sections map[byte]string
		arg      uint64
		ticks    int // at least
	}{
		"calls":       {code: arg + "\x10\x00\x10\x02", arg: 20},
		"loop":        {code: "\x03\x40" + arg + i32(1) + "\x6B\x22\x00\x0D\x00\x0B" + i32(5), arg: 10 * Refill, ticks: 10},
		"recursion":   {code: arg + "\x04\x7F" + recurse + recurse + "\x6A\x05" + i32(1) + "\x0B", arg: 20, ticks: 8},
		"bulk memory": {code: fill + fill + fill + i32(99) + "\x2D\x00\x00", arg: 32 << 20, ticks: 4},
		"vectors":     {code: arg + "\xFD\x11\xFD\x0C" + "\x10\x03\x0B\x10\x03\x0B\x10\x03\x0B\x10\x03\x0B\x10\x03\x0B\x10" + "\xFD\xAE\x01\xFD\x1B\x03", arg: 3},
		"globals":     {code: arg + "\x24\x00\x23\x00", sections: map[byte]string{6: "\x01\x7F\x01" + i32(0) + "\x0B"}, arg: 9},
		"table of indexes": {
			code: arg + i32(0) + "\x11\x00\x00", arg: 1,
			sections: map[byte]string{4: table, 9: "\x01\x00" + i32(0) + "\x0B\x01\x02"},
		},
		"table of references": {
			code: arg + i32(0) + "\x11\x00\x00", arg: 1,
			sections: map[byte]string{4: table, 9: "\x01\x04" + i32(0) + "\x0B\x01\xD2\x02\x0B"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			original := withF(tc.code, tc.sections)
			rewritten, err := Rewrite(original)
			if err != nil {
				t.Fatal(err)
			}
			want, _ := call(t, original, tc.arg)
			if got, ticks := call(t, rewritten.Wasm, tc.arg); got != want || ticks < max(1, tc.ticks) {
				t.Errorf("got %d after %d ticks, want %d after %d or more", got, ticks, want, tc.ticks)
			}
		})
	}
}

func TestTheAdditionsAreOutOfReach(t *testing.T) {
	for name, wasm := range map[string][]byte{
		"setting the counter": withF(i32(1<<30)+"\x24\x00"+i32(0), nil),
		"the added function":  withF("\x10\x03", nil),
		"the added type":      withF("\x02\x03"+i32(0)+"\x0B", nil),
		"importing the tick":  wasmtest.Module{Imports: []wasmtest.Import{{Module: TickModule, Name: TickName, Type: wasmtest.ToI32}}}.Bytes(),
		"a tail call":         withF("\x20\x00\x12\x01", nil),
	} {
		if _, err := Rewrite(wasm); err == nil {
			t.Errorf("%s was accepted", name)
		}
	}
}

func TestCountsAreCheckedBeforeTheCompilerAllocatesByThem(t *testing.T) {
	const huge = "\xFF\xFF\xFF\xFF\x0F"
	for name, sections := range map[string]map[byte]string{
		"tables":        {4: huge},
		"data segments": {11: huge},
		"data":          {11: "\x01\x01" + huge},
		"locals":        {1: "\x01" + wasmtest.Void, 3: "\x01\x00", 10: "\x01\x08\x01" + huge + "\x7F\x0B"},
	} {
		if _, err := Rewrite(wasmtest.Module{Sections: sections}.Bytes()); err == nil {
			t.Errorf("four billion %s were accepted", name)
		}
	}
}

// FuzzRewrite checks that the rewrite never panics, and never makes an invalid
// module valid. Its seeds are every way to cut a module short.
func FuzzRewrite(f *testing.F) {
	wasm := withF("\x03\x40\x0B\x20\x00\x10\x02", map[byte]string{4: "\x01\x70\x00\x01", 9: "\x01\x00" + i32(0) + "\x0B\x01\x02"})
	for n := range len(wasm) + 1 {
		f.Add(wasm[:n])
	}
	ctx := context.Background()
	f.Fuzz(func(t *testing.T, wasm []byte) {
		rewritten, err := Rewrite(wasm)
		if err != nil {
			return
		}
		runtime := wazero.NewRuntimeWithConfig(ctx, wazero.NewRuntimeConfigInterpreter())
		defer runtime.Close(ctx)
		if _, err := runtime.CompileModule(ctx, rewritten.Wasm); err != nil {
			return
		}
		// wazero refuses some custom sections, though their content cannot make a module invalid.
		if _, err := runtime.CompileModule(ctx, wasm); err != nil && !strings.Contains(err.Error(), "custom") {
			t.Errorf("the original is invalid: %v", err)
		}
	})
}
