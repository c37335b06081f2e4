package meter

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/tetratelabs/wazero"

	"github.com/mcprt/mcprt/internal/testbed/wasmtest"
)

var errTooLong = errors.New("it runs for too long")

// outcome is all that can be seen of running f(arg): its result and its memory, or its trap.
func outcome(config wazero.RuntimeConfig, wasm []byte, arg uint64, mostTicks int) (_ string, ticks int, _ error) {
	ctx := context.Background()
	runtime := wazero.NewRuntimeWithConfig(ctx, config.WithMemoryLimitPages(1024))
	defer runtime.Close(ctx)
	_, tickErr := runtime.NewHostModuleBuilder(TickModule).NewFunctionBuilder().WithFunc(func() int32 {
		if ticks++; ticks > mostTicks {
			panic(errTooLong)
		}
		return Refill
	}).Export(TickName).Instantiate(ctx)
	_, envErr := runtime.NewHostModuleBuilder("env").NewFunctionBuilder().
		WithFunc(func(n int32) int32 { return 2 * n }).Export("double").Instantiate(ctx)
	compiled, err := runtime.CompileModule(ctx, wasm)
	if err := errors.Join(tickErr, envErr, err); err != nil {
		return "", 0, err
	}
	module, err := runtime.InstantiateModule(ctx, compiled, wazero.NewModuleConfig().WithStartFunctions())
	if err != nil || module.ExportedFunction("f") == nil || module.ExportedMemory("memory") == nil {
		return "it cannot be called", ticks, longOrNil(err)
	}
	results, err := module.ExportedFunction("f").Call(ctx, arg)
	if err != nil {
		trap, _, _ := strings.Cut(err.Error(), "\n")
		return trap, ticks, longOrNil(err)
	}
	memory, _ := module.Memory().Read(0, module.Memory().Size())
	return fmt.Sprint(results, crc32.ChecksumIEEE(memory)), ticks, nil
}

func longOrNil(err error) error {
	if errors.Is(err, errTooLong) {
		return errTooLong
	}
	return nil
}

// same checks that a module computes the same once rewritten, and returns what
// that is and how often it ticked.
func same(t *testing.T, original []byte, arg uint64) (string, int) {
	t.Helper()
	rewritten, err := Rewrite(original, ample)
	if err != nil {
		t.Fatal(err)
	}
	want, _, wantErr := outcome(wazero.NewRuntimeConfig(), original, arg, 1000)
	got, ticks, err := outcome(wazero.NewRuntimeConfig(), rewritten.Wasm, arg, 1000)
	if got != want || err != nil || wantErr != nil {
		t.Errorf("got %q, %v; want %q, %v", got, err, want, wantErr)
	}
	return got, ticks
}

// A generator writes random code that ends. Local 0 is mixed on every path, 1
// steers dispatches, and 2 counts the backward jumps.
type generator struct{ *rand.Rand }

func (g generator) mix() string { return arg + i32(31) + "\x6C" + i32(g.Int32()) + "\x6A\x21\x00" }
func (g generator) coin() string {
	return arg + i32(g.Int32N(24)) + "\x76" + i32(1) + "\x71"
}
func (g generator) address() string { return arg + i32(g.Int32N(20)) + "\x76" + i32(0xFFF) + "\x71" }

// code is inside that many labels that it may leave forwards.
func (g generator) code(depth, labels int) string {
	code := g.mix()
	for range g.IntN(5) {
		switch choice := g.IntN(11); {
		case choice == 0:
			code += g.address() + arg + "\x36\x00\x00"
		case choice == 1:
			code += strings.Repeat(g.address()+"\x28\x00\x00"+arg+"\x73\x21\x00", 1+g.IntN(80))
		case choice == 2:
			code += g.address() + g.address() + []string{g.address(), i32(g.Int32N(2000))}[g.IntN(2)] + []string{fill, copyMemory}[g.IntN(2)]
		case choice == 3:
			code += arg + "\x10" + []string{"\x00", "\x02"}[g.IntN(2)] + "\x21\x00"
		case choice == 4 && labels > 0:
			code += g.coin() + "\x0D" + wasmtest.Uint(g.IntN(labels))
		case depth == 0:
		case choice == 5:
			code += "\x02\x40" + g.code(depth-1, labels+1) + "\x0B"
		case choice == 6:
			code += g.coin() + "\x04\x40" + g.code(depth-1, labels+1) + "\x05" + g.code(depth-1, labels+1) + "\x0B"
		case choice == 7:
			code += "\x03\x40" + g.code(depth-1, 0) + again + "\x0D\x00\x0B"
		case choice == 8:
			code += g.dispatch(depth - 1)
		}
	}
	return code
}

// again is true the first 50 times.
var again = "\x20\x02" + i32(1) + "\x6A\x22\x02" + i32(50) + "\x48"

// dispatch is a loop much like Go's, whose cases jump to each other.
func (g generator) dispatch(depth int) string {
	cases := 1 + g.IntN(5)
	code := "\x03\x40" + strings.Repeat("\x02\x40", cases) + "\x20\x01\x0E" + wasmtest.Uint(cases+1)
	for range cases + 2 {
		code += wasmtest.Uint(g.IntN(cases))
	}
	for open := cases - 1; open >= 0; open-- {
		local := []string{"\x01", "\x01", "\x01", "\x00"}[g.IntN(4)]
		code += "\x0B" + g.code(depth, 0) + again + g.coin() + "\x71\x04\x40" + i32(g.Int32N(int32(cases+3))) + "\x21" + local + "\x0C" + wasmtest.Uint(open+1) + "\x0B"
	}
	return code + "\x0B"
}

// module is f and some data. With an even chance, f has the shape that Go gives it.
func (g generator) module() []byte {
	var segments []string
	for range g.IntN(8) { // they may overlap, and come in any order
		size := g.IntN(100)
		segments = append(segments, "\x00"+i32(g.Int32N(1000))+"\x0B"+wasmtest.Uint(size)+strings.Repeat(string(rune('a'+g.IntN(26))), size))
	}
	code := g.code(3, 0) + g.dispatch(1) + arg
	if g.IntN(2) == 0 {
		code = g.goFunction()
	}
	m := moduleWithF(code, map[byte]string{11: wasmtest.List(segments...)})
	m.Pages = 1
	return m.Bytes()
}

func TestRandomProgramsComputeTheSame(t *testing.T) {
	for seed := range uint64(200) {
		if got, _ := same(t, generator{rand.New(rand.NewPCG(seed, 0))}.module(), seed); !strings.HasPrefix(got, "[") {
			t.Errorf("seed %d: %s", seed, got)
		}
	}
}

func TestVersionChangesWithTheRewrite(t *testing.T) {
	const want = "2 71e7471f7c3218c6"
	sum := sha256.New()
	for seed := range uint64(20) {
		m, err := Rewrite(generator{rand.New(rand.NewPCG(seed, 0))}.module(), ample)
		if err != nil {
			t.Fatal(err)
		}
		sum.Write(m.Wasm)
	}
	if got := fmt.Sprintf("%d %.8x", Version, sum.Sum(nil)); got != want {
		t.Errorf("got %q; if the rewrite has changed, raise Version before you record that", got)
	}
}

func TestLongBulkOperationsComputeTheSameInPieces(t *testing.T) {
	const long = 3*piece + 12345
	pattern := "\x03\x40" + arg + arg + "\x36\x02\x00" + arg + i32(52) + "\x6A\x22\x00" + i32(2*long) + "\x49\x0D\x00\x0B"
	for name, tc := range map[string]struct {
		to, from, length int32
		op               string
		traps            bool
	}{
		"a fill":              {7, 9, long, fill, false},
		"a copy down":         {7, 1000, long, copyMemory, false},
		"a copy up":           {1000, 7, long, copyMemory, false},
		"a fill past the end": {63 << 20, 9, long, fill, true},
		"a source past it":    {0, 63 << 20, long, copyMemory, true},
		"a range that wraps":  {-piece, 0, long, copyMemory, true},
		"a source that wraps": {-1, -piece, long, copyMemory, true},
	} {
		t.Run(name, func(t *testing.T) {
			got, ticks := same(t, withF(pattern+i32(tc.to)+i32(tc.from)+i32(tc.length)+tc.op+arg, nil), 0)
			_, before := same(t, withF(pattern+arg, nil), 0)
			if strings.Contains(got, "out of bounds") != tc.traps || !tc.traps && ticks < before+3 {
				t.Errorf("got %q after %d ticks", got, ticks-before)
			}
		})
	}
}

// FuzzRewrite checks that the rewrite never panics, that what it accepts is as
// valid as it was, and that it computes the same. Its seeds are random programs,
// and every way to cut a module short.
func FuzzRewrite(f *testing.F) {
	wasm := withF("\x03\x40\x0B\xD2\x02\x1A\x20\x00\x10\x02", map[byte]string{4: table, 9: "\x01\x00" + i32(0) + "\x0B\x01\x02"})
	for n := range len(wasm) + 1 {
		f.Add(wasm[:n])
	}
	for seed := range uint64(10) {
		f.Add(generator{rand.New(rand.NewPCG(seed, 0))}.module())
	}
	// An endless loop with a long body, which the interpreter must give up on before the fuzzer does.
	const mostTicks = 50
	f.Add(withF("\x03\x40"+strings.Repeat("\x41\x00\x28\x00\x00\x1A", 100)+"\x0C\x00\x0B\x20\x00", nil))
	f.Fuzz(func(t *testing.T, wasm []byte) {
		rewritten, err := Rewrite(wasm, ample)
		// The original of one that grows a table has no bound to keep the fuzzer alive.
		if err != nil || strings.Contains(string(wasm), "\xFC\x0F") {
			return
		}
		interpreter := wazero.NewRuntimeConfigInterpreter()
		got, _, err := outcome(interpreter, rewritten.Wasm, 5, mostTicks)
		if errors.Is(err, errTooLong) || strings.Contains(got, "stack overflow") {
			return
		}
		// wazero refuses some custom sections, though their content cannot make a module invalid.
		want, _, wantErr := outcome(interpreter, wasm, 5, mostTicks)
		if (got != want || (err == nil) != (wantErr == nil)) && !strings.Contains(fmt.Sprint(wantErr), "custom") {
			t.Errorf("got %q, %v; want %q, %v", got, err, want, wantErr)
		}
	})
}
