package sandbox

import (
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/quota"
	"github.com/mcprt/mcprt/internal/sandbox/meter"
	"github.com/mcprt/mcprt/internal/testbed/wasmtest"
)

func TestAnExtismGuestGetsItsWholeInputOrDoesNotRun(t *testing.T) {
	const inputLength, outputSet, trapIfEmpty = "\x10\x02", "\x10\x03", "\x50\x04\x40\x00\x0B"
	guest := plugin(wasmtest.I64(0) + ask + drop + inputLength + trapIfEmpty + wasmtest.I64(1) + wasmtest.I64(1) + outputSet)
	guest.Imports = append(guest.Imports,
		wasmtest.Import{Module: extismKernel, Name: "input_length", Type: "\x60\x00\x01\x7E"},
		wasmtest.Import{Module: extismKernel, Name: "output_set", Type: wasmtest.FromI64Pair})
	m, free := compile(t, guest), int(limits.Memory)-(kernelPages+1)*wasmPage
	for size := free - wasmPage; size <= free+2*wasmPage; size += smallestPage / 2 {
		ran := false
		_, err := m.Run(t.Context(), Invocation{Entry: "op", Input: make([]byte, size), Log: io.Discard, Limits: limits,
			Host: func(context.Context, string, []byte, *quota.Clock) (Reply, error) { ran = true; return nil, nil }})
		if ran != (err == nil) || err != nil && (size <= free || !errors.Is(err, fault.Limit)) {
			t.Fatalf("with %d bytes of input and %d free, it ran: %t, and ended with: %v", size, free, ran, err)
		}
	}
}

func TestATrapKeepsAnExtismGuestsError(t *testing.T) {
	const store, errorSet, trap = "\x10\x02", "\x10\x03", "\x00"
	const tee, get = "\xA7\x22\x00\xAD", "\x20\x00\xAD" // an offset, in a local of 32 bits
	guest := plugin(wasmtest.I64(1) + alloc + tee + i32('?') + store + get + errorSet + trap)
	guest.Funcs[0].Locals = 1
	guest.Imports = append(guest.Imports,
		wasmtest.Import{Module: extismKernel, Name: "store_u8", Type: "\x60\x02\x7E\x7F\x00"},
		wasmtest.Import{Module: extismKernel, Name: "error_set", Type: "\x60\x01\x7E\x00"})
	if _, err := invoke(t.Context(), compile(t, guest), limits); !errors.Is(err, fault.GuestFault) || !strings.HasSuffix(err.Error(), ": ?") {
		t.Errorf("got %v", err)
	}
}

func TestAnExtismModulesEntriesAreItsAuthorsFunctions(t *testing.T) {
	const void, status, helper = "() -> ()", "() -> (i32)", "(i32) -> (i32)"
	tinyGo := []meter.Func{
		{Name: "malloc", Type: helper}, {Name: "_start", Type: void}, {Name: "_initialize", Type: void}, {Name: "__wasm_call_ctors", Type: void},
		{Name: "asyncify_stop_unwind", Type: void}, {Name: "asyncify_get_state", Type: status},
	}
	for _, tc := range []struct {
		own  []meter.Func
		want string
	}{
		{[]meter.Func{{Name: "a", Type: void}, {Name: "resume", Type: status}, {Name: "b", Type: helper}}, "a resume"},
		{[]meter.Func{{Name: "a", Type: void}, {Name: "resume", Type: void}, {Name: "go_scheduler", Type: void}}, "a"},
		{nil, "_start"},
		{[]meter.Func{{Name: "b", Type: helper}}, ""},
	} {
		m := &meter.Module{Exports: slices.Concat(tinyGo, tc.own)}
		if got := strings.Join(extismEntries(m), " "); got != tc.want || isExtism(m) != (got != "") {
			t.Errorf("%v: got %q, and Extism is %t", tc.own, got, isExtism(m))
		}
	}
}
