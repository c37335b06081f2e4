package sandbox

import (
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/quota"
	"github.com/mcprt/mcprt/internal/testbed/wasmtest"
	"github.com/mcprt/mcprt/internal/text/bytesize"
	"github.com/mcprt/mcprt/policies"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var (
	i32       = wasmtest.I32
	functions = []string{"ask"}
	limits    = policies.Limits{ComputeTimeout: time.Minute, Memory: 4 * bytesize.MiB, OutputSize: bytesize.KiB}
)

const (
	spin  = "\x03\x40\x0C\x00\x0B"
	drop  = "\x1A"
	read  = "\x10\x00" // in a native guest
	ask   = "\x10\x01"
	alloc = "\x10\x00" // in an Extism guest
)

// native is a guest whose handle runs code. Further functions start at 3.
func native(code string, more ...wasmtest.Func) wasmtest.Module {
	return wasmtest.Module{
		Imports: []wasmtest.Import{
			{Module: nativeModule, Name: readMessage, Type: wasmtest.FromI32},
			{Module: nativeModule, Name: "ask", Type: wasmtest.PairToI32},
		},
		Funcs: append([]wasmtest.Func{{Export: handle, Type: wasmtest.FromI32, Code: code}}, more...),
		Pages: 1,
	}
}

// plugin is an Extism guest whose entry "op" runs code and returns 0.
func plugin(code string, more ...wasmtest.Func) wasmtest.Module {
	return wasmtest.Module{
		Imports: []wasmtest.Import{
			{Module: extismKernel, Name: "alloc", Type: wasmtest.I64ToI64},
			{Module: extismUser, Name: "ask", Type: wasmtest.I64ToI64},
		},
		Funcs: append([]wasmtest.Func{{Export: "op", Type: wasmtest.ToI32, Code: code + i32(0)}}, more...),
		Pages: 1,
	}
}

var kinds = map[string]func(string, ...wasmtest.Func) wasmtest.Module{"native": native, "extism": plugin}

func compile(t *testing.T, guest wasmtest.Module) *Module {
	t.Helper()
	m, err := Compile(t.Context(), guest.Bytes(), Options{Functions: functions})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = m.Close() })
	return m
}

// record returns a Host that notes each request under a label.
func record(seen *[]string, label string) Host {
	return func(_ context.Context, _ string, request []byte, _ *quota.Clock) (Reply, error) {
		*seen = append(*seen, label+string(request))
		return Reply{[]byte("po"), []byte("ng")}, nil
	}
}

func invoke(ctx context.Context, m *Module, limits policies.Limits) (seen []string, err error) {
	_, err = m.Run(ctx, Invocation{
		Entry: "op", Input: []byte("ping"), Log: io.Discard, Limits: limits,
		Host: record(&seen, ""), Setup: record(&seen, "setup:"),
	})
	return seen, err
}

func TestMessagesCrossAndNothingSurvivesARun(t *testing.T) {
	m := compile(t, native(
		i32(0)+i32(4)+ask+drop+ // what an earlier run left at address 0
			i32(0)+read+i32(0)+i32(4)+ask+drop))
	for range 2 {
		if seen, err := invoke(t.Context(), m, limits); err != nil || !slices.Equal(seen, []string{"\x00\x00\x00\x00", "pong"}) {
			t.Errorf("got %q, %v", seen, err)
		}
	}
}

func TestInitializationGetsTheSetupHost(t *testing.T) {
	for kind, code := range map[string]string{"native": i32(0) + i32(0) + ask + drop, "extism": "\x42\x00" + ask + drop} {
		m := compile(t, kinds[kind](code, wasmtest.Func{Export: initialize, Type: wasmtest.Void, Code: code}))
		if seen, err := invoke(t.Context(), m, limits); err != nil || !slices.Equal(seen, []string{"setup:", ""}) {
			t.Errorf("%s: got %q, %v", kind, seen, err)
		}
	}
}

func TestAGuestThatNeverEndsIsStopped(t *testing.T) {
	recurse := "\x20\x00" + i32(1) + "\x6B\x10\x03"
	fork := wasmtest.Func{Type: wasmtest.FromI32, Code: "\x20\x00\x04\x40" + recurse + recurse + "\x0B"}
	for kind, guest := range kinds {
		inStart := guest("", wasmtest.Func{Type: wasmtest.Void, Code: spin})
		inStart.Sections = map[byte]string{8: "\x03"}
		for name, guest := range map[string]wasmtest.Module{
			"loop":           guest(spin),
			"recursion":      guest(i32(100)+"\x10\x03", fork),
			"start function": inStart,
			"initialization": guest("", wasmtest.Func{Export: initialize, Type: wasmtest.Void, Code: spin}),
		} {
			t.Run(kind+"/"+name, func(t *testing.T) {
				m, brief := compile(t, guest), limits
				brief.ComputeTimeout = 20 * time.Millisecond
				if _, err := invoke(t.Context(), m, brief); !errors.Is(err, fault.Limit) || !strings.Contains(err.Error(), "compute_timeout of 20ms") {
					t.Errorf("compute limit: %v", err)
				}
				ctx, cancel := context.WithCancel(t.Context())
				time.AfterFunc(20*time.Millisecond, cancel)
				if _, err := invoke(ctx, m, limits); !errors.Is(err, fault.Cancelled) {
					t.Errorf("cancellation: %v", err)
				}
			})
		}
	}
}

func TestWaitingIsNotComputeTime(t *testing.T) {
	m, brief := compile(t, native(i32(0)+i32(0)+ask+drop)), limits
	brief.ComputeTimeout = 300 * time.Millisecond
	_, err := m.Run(t.Context(), Invocation{
		Log: io.Discard, Limits: brief,
		Host: func(_ context.Context, _ string, _ []byte, clock *quota.Clock) (Reply, error) {
			clock.Await(func() { time.Sleep(2 * brief.ComputeTimeout) })
			return nil, nil
		},
	})
	if err != nil {
		t.Error(err)
	}
}

func TestFaultsAndLimits(t *testing.T) {
	growOrTrap := func(pages int32) string { return i32(pages) + "\x40\x00" + i32(-1) + "\x46\x04\x40\x00\x0B" }
	bigNative, bigPlugin := native(""), plugin("")
	bigNative.Pages, bigPlugin.Pages = 65, 65
	for name, tc := range map[string]struct {
		guest wasmtest.Module
		kind  fault.Kind
		want  string
	}{
		"memory within the limit": {guest: native(growOrTrap(63))},
		"memory grown too far":    {native(growOrTrap(64)), fault.Limit, "memory limit of 4MiB"},
		"memory declared too big": {bigNative, fault.Limit, "memory limit"},
		"the same, Extism":        {bigPlugin, fault.Limit, "memory limit"},
		"kernel memory counts":    {plugin(growOrTrap(30) + "\x42\x80\x80\xA0\x01" + alloc + drop), fault.Limit, "memory limit"},
		"message too big":         {native(i32(0) + i32(1025) + ask + drop), fault.Limit, "max_output_size of 1KiB"},
		"request out of bounds":   {native(i32(-4) + i32(8) + ask + drop), fault.GuestFault, "outside its memory"},
		"read out of bounds":      {native(i32(65535) + read), fault.GuestFault, "outside its memory"},
		"trap":                    {native("\x00"), fault.GuestFault, "unreachable"},
		"trap, Extism":            {plugin("\x00"), fault.GuestFault, "unreachable"},
		"endless recursion":       {native(i32(0) + "\x10\x02"), fault.Limit, "stack overflowed its limit of 8MiB"},
	} {
		_, err := invoke(t.Context(), compile(t, tc.guest), limits)
		if tc.kind == "" && err != nil || tc.kind != "" && (!errors.Is(err, tc.kind) || !strings.Contains(err.Error(), tc.want)) {
			t.Errorf("%s: got %v, want %s: %s", name, err, tc.kind, tc.want)
		}
	}
}

func TestAWrongBuildNamesTheCauseAndTheFix(t *testing.T) {
	importing := func(module, name, typ string) []byte {
		return wasmtest.Module{Imports: []wasmtest.Import{{Module: module, Name: name, Type: typ}}}.Bytes()
	}
	good := native("").Bytes()
	for want, wasm := range map[string][]byte{
		"not a WebAssembly module":  []byte("<html>"),
		"cut short":                 good[:len(good)-2],
		"not wasip2":                []byte("\x00asm\x0D\x00\x01\x00"),
		"-buildmode=c-shared":       native("", wasmtest.Func{Export: "_start", Type: wasmtest.Void}).Bytes(),
		"built for a browser":       importing("gojs", "debug", wasmtest.FromI32),
		"can import from mcprt.v1":  importing("env", "system", wasmtest.FromI32),
		`did you mean "ask"?`:       importing(nativeModule, "aks", wasmtest.PairToI32),
		"declare it as (i32, i32)":  importing(nativeModule, "ask", wasmtest.Void),
		"not part of WASI":          importing(wasiModule, "system", wasmtest.I32ToI32),
		"declare it as (i64) -> ()": importing(extismKernel, "log_info", wasmtest.Void),
		"as (i64) -> (i64)":         importing(extismKernel, "alloc", wasmtest.I32ToI32),
		`did you mean "length"?`:    importing(extismKernel, "lengths", wasmtest.I64ToI64),
		"--import-memory":           wasmtest.Module{Sections: map[byte]string{2: wasmtest.List("\x03env\x06memory\x02\x00\x01")}}.Bytes(),
		"declare it as () -> ()":    native("", wasmtest.Func{Export: initialize, Type: wasmtest.FromI32}).Bytes(),
		"split its largest":         wasmtest.Costly()["locals in nested loops"](1000).Bytes(),
		"several integrations":      wasmtest.Module{Sections: map[byte]string{4: wasmtest.List(slices.Repeat([]string{"\x70\x00\x00"}, 17)...)}}.Bytes(),
		"does not export handle":    wasmtest.Module{}.Bytes(),
		"copy or build the module ": native(drop).Bytes(),
	} {
		_, err := Compile(t.Context(), wasm, Options{Functions: functions, CacheDir: t.TempDir()})
		if !errors.Is(err, fault.GuestFault) || !strings.Contains(err.Error()+fault.From(err, "").Hint(), want) {
			t.Errorf("got %#v, want %q", err, want)
		}
	}
}
