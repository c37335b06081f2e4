package meter

import (
	"cmp"
	"strings"
	"testing"

	"github.com/tetratelabs/wazero"

	"github.com/mcprt/mcprt/internal/testbed/wasmtest"
)

var (
	i32   = wasmtest.I32
	ample = Options{Budget: 1 << 30}
)

const (
	arg, table       = "\x20\x00", "\x01\x70\x00\x01"
	fill, copyMemory = "\xFC\x0B\x00", "\xFC\x0A\x00\x00"
)

// moduleWithF is a module whose function 0 is an import, 1 is f and 2 adds one.
func moduleWithF(code string, sections map[byte]string) wasmtest.Module {
	return wasmtest.Module{
		Imports: []wasmtest.Import{{Module: "env", Name: "double", Type: wasmtest.I32ToI32}},
		Funcs: []wasmtest.Func{
			{Export: "f", Type: wasmtest.I32ToI32, Locals: 2, Code: code},
			{Type: wasmtest.I32ToI32, Code: arg + i32(1) + "\x6A"},
		},
		Pages: 1024, Sections: sections,
	}
}

func withF(code string, sections map[byte]string) []byte { return moduleWithF(code, sections).Bytes() }

func TestRewrittenModulesComputeTheSameAndTick(t *testing.T) {
	fill := i32(0) + i32(7) + arg + fill
	loads := func(n int) string { return i32(0) + strings.Repeat("\x28\x02\x00", n) }
	recurse := arg + i32(1) + "\x6B\x10\x01"
	for name, tc := range map[string]struct {
		code     string
		sections map[byte]string
		arg      uint64
		ticks    int    // at least
		leaf     string // a further function
	}{
		"calls":         {code: arg + "\x10\x00\x10\x02", arg: 20},
		"loop":          {code: "\x03\x40" + arg + i32(1) + "\x6B\x22\x00\x0D\x00\x0B" + i32(5), arg: 10 * Refill, ticks: 10},
		"recursion":     {code: arg + "\x04\x7F" + recurse + recurse + "\x6A\x05" + i32(1) + "\x0B", arg: 20, ticks: 8},
		"bulk memory":   {code: fill + fill + fill + i32(99) + "\x2D\x00\x00", arg: 32 << 20, ticks: 4},
		"vectors":       {code: arg + "\xFD\x11\xFD\x0C" + "\x10\x03\x0B\x10\x03\x0B\x10\x03\x0B\x10\x03\x0B\x10\x03\x0B\x10" + "\xFD\xAE\x01\xFD\x1B\x03", arg: 3},
		"straight code": {code: "\x03\x40" + loads(1000) + "\x1A" + arg + i32(1) + "\x6B\x22\x00\x0D\x00\x0B" + arg, arg: 10 * Refill / 1000, ticks: 10},
		"unwinding":     {code: arg + "\x04\x40" + recurse + "\x1A\x0B" + loads(50), arg: 8000, ticks: 12},
		"unwinding through leaves": {
			code: arg + "\x04\x40\x03\x40" + i32(0) + "\x0D\x00\x0B" + recurse + "\x10\x03\x1A\x0B" + arg, arg: 8000, ticks: 10,
			leaf: loads(60),
		},
		"a reference": {
			code: i32(0) + "\xD2\x01\x26\x00" + arg + "\x04\x7F" + i32(0) + i32(0) + "\x11\x00\x00\x05" + i32(7) + "\x0B", arg: 1,
			sections: map[byte]string{4: table},
		},
		"globals": {code: arg + "\x24\x00\x23\x00", sections: map[byte]string{6: "\x01\x7F\x01" + i32(0) + "\x0B"}, arg: 9},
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
			module := moduleWithF(tc.code, tc.sections)
			module.Funcs = append(module.Funcs, wasmtest.Func{Type: wasmtest.I32ToI32, Code: cmp.Or(tc.leaf, arg)})
			if got, ticks := same(t, module.Bytes(), tc.arg); !strings.HasPrefix(got, "[") || ticks < tc.ticks {
				t.Errorf("got %s after %d ticks, want %d or more", got, ticks, tc.ticks)
			}
		})
	}
}

func TestTheAdditionsAreOutOfReach(t *testing.T) {
	for name, wasm := range map[string][]byte{
		"setting the counter":     withF(i32(1<<30)+"\x24\x00"+i32(0), nil),
		"the added function":      withF("\x10\x03", nil),
		"the added type":          withF("\x02\x03"+i32(0)+"\x0B", nil),
		"importing the tick":      wasmtest.Module{Imports: []wasmtest.Import{{Module: TickModule, Name: TickName, Type: wasmtest.ToI32}}}.Bytes(),
		"an undeclared reference": withF("\xD2\x02\x1A"+arg, nil),
		"an added export":         wasmtest.Module{Funcs: []wasmtest.Func{{Export: Nothing, Type: wasmtest.Void}}}.Bytes(),
		"a tail call":             withF("\x20\x00\x12\x01", nil),
	} {
		if _, err := Rewrite(wasm, ample); err == nil {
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
		if _, err := Rewrite(wasmtest.Module{Sections: sections}.Bytes(), ample); err == nil {
			t.Errorf("four billion %s were accepted", name)
		}
	}
}

func TestTablesHaveABound(t *testing.T) {
	grow := withF("\xD0\x70"+arg+"\xFC\x0F\x00", map[byte]string{4: table})
	rewritten, err := Rewrite(grow, ample)
	if err != nil {
		t.Fatal(err)
	}
	for by, want := range map[uint64]string{maxEntries - 1: "[1]", maxEntries: "[4294967295]"} {
		if got, _, err := outcome(wazero.NewRuntimeConfig(), rewritten.Wasm, by, 1000); !strings.HasPrefix(got, want) {
			t.Errorf("growing by %d gave %s, %v", by, got, err)
		}
	}
}
