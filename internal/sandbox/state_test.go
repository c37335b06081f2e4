package sandbox

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/quota"
	"github.com/mcprt/mcprt/internal/testbed/wasmtest"
	"github.com/mcprt/mcprt/internal/text/bytesize"
)

const (
	load, store = "\x28\x02\x00", "\x36\x02\x00"
	memorySize  = "\x3F\x00"
	grow        = "\x40\x00\x1A"
)

// report sends the number that code yields to the host.
func report(code string) string { return i32(0) + code + store + i32(0) + i32(4) + ask + drop }

// onEachSystem runs test with this system's memory, and with the portable kind.
func onEachSystem(t *testing.T, guest wasmtest.Module, test func(*testing.T, *Module)) {
	t.Run("mapped", func(t *testing.T) { test(t, compile(t, guest)) })
	t.Run("heap", func(t *testing.T) {
		m := compile(t, guest)
		m.reserve = func(uint64) []byte { return nil }
		test(t, m)
	})
}

func TestARunSeesNothingOfAnEarlierOne(t *testing.T) {
	const runs = 6
	initialize := wasmtest.Func{Export: initialize, Type: wasmtest.Void, Code: i32(2) + grow + i32(70_000) + i32(7) + store + i32(0) + i32(0) + ask + drop}
	table := "\x01\x70\x00\x01"
	for name, tc := range map[string]struct {
		look, change string
		sections     map[byte]string
		want         uint32
		reused       bool
	}{
		"initialized memory": {look: i32(70_000) + load, change: i32(70_000) + i32(9) + store, want: 7, reused: true},
		"untouched memory":   {look: i32(190_000) + load, change: i32(190_000) + i32(9) + store, reused: true},
		"the memory's size":  {look: memorySize, change: i32(1) + grow, want: 3, reused: true},
		"grown pages":        {look: i32(1) + grow + i32(200_000) + load, change: i32(200_000) + i32(9) + store, reused: true},
		"a global":           {look: "\x23\x00", change: i32(9) + "\x24\x00", sections: map[byte]string{6: "\x01\x7F\x01" + i32(5) + "\x0B"}, want: 5, reused: true},
		"a vector global": {
			look: "\x23\x00\xFD\x1B\x03", change: i32(9) + "\xFD\x11\x24\x00",
			sections: map[byte]string{6: "\x01\x7B\x01\xFD\x0C" + strings.Repeat("\x00", 16) + "\x0B"},
		},
		"a table's entry": {look: i32(0) + "\x25\x00\xD1", change: i32(0) + "\xD2\x02\x26\x00", sections: map[byte]string{4: table}, want: 1},
		"a table's size":  {look: "\xFC\x10\x00", change: "\xD0\x70" + i32(1) + "\xFC\x0F\x00" + drop, sections: map[byte]string{4: table}, want: 1},
		"a dropped segment": {
			look: i32(8) + i32(0) + i32(1) + "\xFC\x08\x00\x00" + i32(8) + load, change: "\xFC\x09\x00",
			sections: map[byte]string{11: "\x01\x01\x01\x2A", 12: "\x01"}, want: 42,
		},
	} {
		t.Run(name, func(t *testing.T) {
			guest := native(report(tc.look)+tc.change, initialize)
			guest.Sections = tc.sections
			onEachSystem(t, guest, func(t *testing.T, m *Module) {
				initialized := 0
				for range runs {
					seen, err := invoke(t.Context(), m, limits)
					if err != nil || seen[len(seen)-1] != string(binary.LittleEndian.AppendUint32(nil, tc.want)) {
						t.Fatalf("got %q, %v", seen, err)
					}
					initialized += len(seen) - 1
				}
				if (initialized < runs) != tc.reused {
					t.Errorf("it initialized %d times in %d runs", initialized, runs)
				}
			})
		})
	}
}

func TestRunsAtOnceShareNothing(t *testing.T) {
	// It reports what is at an address, reads its input to there, and reports again.
	guest := native(i32(8192) + read + i32(4096) + i32(4) + ask + drop + i32(4096) + i32(8192) + load + store + i32(4096) + i32(4) + ask + drop)
	onEachSystem(t, guest, func(t *testing.T, m *Module) {
		var all sync.WaitGroup
		for caller := range byte(8) {
			all.Go(func() {
				for round := range byte(50) {
					var seen []string
					input := []byte{1, 1, caller, round}
					_, err := m.Run(t.Context(), Invocation{Input: input, Log: io.Discard, Limits: limits, Host: record(&seen, "")})
					if err != nil || !slices.Equal(seen, []string{"\x00\x00\x00\x00", string(input)}) {
						t.Errorf("got %q, %v", seen, err)
					}
				}
			})
		}
		all.Wait()
	})
}

func TestAReusedInstanceHasEachRunsOwnLimit(t *testing.T) {
	guest := native(i32(0) + read + i32(0) + load + "\x40\x00" + i32(-1) + "\x46\x04\x40\x00\x0B") // grow by the input, or trap
	guest.Pages = 8
	onEachSystem(t, guest, func(t *testing.T, m *Module) {
		for _, tc := range []struct {
			pages, limit byte
			fits         bool
		}{{0, 9, true}, {0, 9, true}, {0, 7, false}, {0, 9, true}, {20, 64, true}, {0, 64, true}, {20, 9, false}} {
			in := Invocation{Input: []byte{tc.pages, 0, 0, 0}, Log: io.Discard, Limits: limits}
			in.Limits.Memory = bytesize.Size(tc.limit) * wasmPage
			if _, err := m.Run(t.Context(), in); (err == nil) != tc.fits || err != nil && !errors.Is(err, fault.Limit) {
				t.Errorf("%+v: %v", tc, err)
			}
		}
	})
}

func TestExtismVariablesLastForOneRun(t *testing.T) {
	const varGet, varSet = "\x10\x02", "\x10\x03"
	block := func(size int32) string { return wasmtest.I64(size) + alloc }
	look := block(1) + varGet + ask + drop
	withVariables := func(code string) *Module {
		guest := plugin(code)
		guest.Imports = append(guest.Imports,
			wasmtest.Import{Module: extismKernel, Name: "var_get", Type: wasmtest.I64ToI64},
			wasmtest.Import{Module: extismKernel, Name: "var_set", Type: wasmtest.FromI64Pair})
		return compile(t, guest)
	}
	m := withVariables(look + block(1) + block(3) + varSet + look + block(1) + wasmtest.I64(0) + varSet + look)
	for range 3 {
		var sizes []int
		_, err := m.Run(t.Context(), Invocation{Entry: "op", Log: io.Discard, Limits: limits,
			Host: func(_ context.Context, _ string, request []byte, _ *quota.Clock) (Reply, error) {
				sizes = append(sizes, len(request))
				return nil, nil
			}})
		if err != nil || !slices.Equal(sizes, []int{0, 3, 0}) {
			t.Errorf("got %v, %v", sizes, err)
		}
	}
	if _, err := invoke(t.Context(), withVariables(block(1)+block(1<<20)+varSet), limits); !errors.Is(err, errVariables) {
		t.Errorf("a large variable: %v", err)
	}
}

func TestWhatInitializationDoesToTheKernelDoesNotReachTheCall(t *testing.T) {
	const storeU64, position = "\x10\x02", 9
	guest := plugin(wasmtest.I64(3)+alloc+ask+drop, wasmtest.Func{
		Export: initialize, Type: wasmtest.Void, Code: wasmtest.I64(8) + alloc + drop + wasmtest.I64(position) + wasmtest.I64(1<<30) + storeU64,
	})
	guest.Imports = append(guest.Imports, wasmtest.Import{Module: extismKernel, Name: "store_u64", Type: wasmtest.FromI64Pair})
	if seen, err := invoke(t.Context(), compile(t, guest), limits); err != nil || !slices.Equal(seen, []string{"\x00\x00\x00"}) {
		t.Errorf("got %q, %v", seen, err)
	}
}
