//go:build unix

package main

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"slices"
	"time"

	extism "github.com/extism/go-sdk"
	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/imports/wasi_snapshot_preview1"

	"github.com/mcprt/mcprt/internal/guests/abi"
	"github.com/mcprt/mcprt/internal/quota"
	"github.com/mcprt/mcprt/internal/sandbox"
	"github.com/mcprt/mcprt/internal/testbed/wasmtest"
	"github.com/mcprt/mcprt/policies"
)

// A runner runs one tool of the scan guest, and calls mark when the guest does.
type runner func(tool string, mark func())

func request(tool string) []byte {
	return []byte(`{"type":"call","integration":"scan","tool":"` + tool + `","arguments":{}}`)
}

func (b *bench) scanGuest(tag string) []byte {
	path := filepath.Join(b.build.Dir, tag+".wasm")
	check(wasmtest.Build("github.com/mcprt/mcprt/tests/guests/scan", path, "-buildmode=c-shared", "-tags="+tag))
	return must(os.ReadFile(path))
}

func (b *bench) sandbox() {
	native, plugin := b.scanGuest("native"), b.scanGuest("extism")
	ours, bareExtism := b.sandboxed(native), onExtism(plugin)
	nothing := func(run runner) func() time.Duration { return timed(func() { run("nothing", func() {}) }) }
	a, c := medians(201, nothing(ours), nothing(bareExtism))
	faster(20, "Clean state for one call", a, "a new Extism instance", c)

	const scan, validate = "scanning 1 MiB", "validating 1 MiB of JSON"
	stoppable("Stoppable Go guest", ours, onWazero(native), scan, validate)
	stoppable("Stoppable Go guest on Extism", b.sandboxed(plugin), bareExtism, scan, validate)
	stoppable("Stoppable guest", b.sandboxed(tightLoop()), onWazero(tightLoop()), "scanning 1 MiB in a loop as tight as C's")
}

// tightLoop counts the quotes in its first MiB, between two marks.
func tightLoop() []byte {
	const at, count = "\x01", "\x02"
	const get, set, tee, loadByte, equal, add, below = "\x20", "\x21", "\x22", "\x2D\x00\x00", "\x46", "\x6A", "\x49"
	i32 := wasmtest.I32
	mark := i32(0) + i32(0) + "\x10\x00\x1A"
	return wasmtest.Module{
		Imports: []wasmtest.Import{{Module: "mcprt.v1", Name: "log", Type: wasmtest.PairToI32}},
		Pages:   16,
		Funcs: []wasmtest.Func{{Export: "handle", Type: wasmtest.FromI32, Locals: 2, Code: i32(0) + i32('"') + i32(1<<20) + "\xFC\x0B\x00" +
			mark + "\x03\x40" +
			get + at + loadByte + i32('"') + equal + get + count + add + set + count +
			get + at + i32(1) + add + tee + at + i32(1<<20) + below + "\x0D\x00\x0B" +
			i32(0) + get + count + "\x36\x02\x00" + mark}},
	}.Bytes()
}

// stoppable compares the time between the guest's marks.
func stoppable(guest string, ours, unchecked runner, works ...string) {
	marks := func(run runner) func() []time.Time {
		return func() (marks []time.Time) {
			run("work", func() { marks = append(marks, time.Now()) })
			return marks
		}
	}
	one, other := alternate(61, marks(ours), marks(unchecked))
	for i, work := range works {
		took := func(runs [][]time.Time) duration {
			var times []duration
			for _, marks := range runs {
				times = append(times, duration(marks[i+1].Sub(marks[i])))
			}
			return slices.Min(times) // the work is the same each time, and noise only adds
		}
		atMost(1.15, guest+", "+work, took(one), "unchecked", took(other))
	}
}

func (b *bench) sandboxed(wasm []byte) runner {
	limits := policies.Limits{}.WithDefaults()
	cache := filepath.Join(must(os.MkdirTemp(b.build.Dir, "cache-")), "code")
	module := must(sandbox.Compile(ctx, wasm, sandbox.Options{Functions: abi.Functions(), CacheDir: cache, Memory: limits.Memory}))
	return func(tool string, mark func()) {
		host := func(_ context.Context, function string, _ []byte, _ *quota.Clock) (sandbox.Reply, error) {
			if function == "log" {
				mark()
			} else if function != "output_text" {
				panic("the guest called " + function)
			}
			return nil, nil
		}
		must(module.Run(ctx, sandbox.Invocation{Entry: tool, Input: request(tool), Host: host, Setup: host, Log: io.Discard, Limits: limits}))
	}
}

// onWazero runs the module as it was built, with no check of any kind.
func onWazero(wasm []byte) runner {
	var message []byte
	var marked func()
	runtime := wazero.NewRuntime(ctx)
	wasi_snapshot_preview1.MustInstantiate(ctx, runtime)
	host := runtime.NewHostModuleBuilder("mcprt.v1")
	host.NewFunctionBuilder().WithFunc(func(_ context.Context, m api.Module, ptr uint32) { m.Memory().Write(ptr, message) }).Export("read_message")
	for _, name := range abi.Functions() {
		host.NewFunctionBuilder().WithFunc(func(_, _ uint32) uint32 {
			if name == "log" {
				marked()
			}
			return 0
		}).Export(name)
	}
	must(host.Instantiate(ctx))
	compiled := must(runtime.CompileModule(ctx, wasm))
	return func(tool string, mark func()) {
		message, marked = request(tool), mark
		module := must(runtime.InstantiateModule(ctx, compiled, wazero.NewModuleConfig().WithStartFunctions("_initialize")))
		must(module.ExportedFunction("handle").Call(ctx, uint64(len(message))))
		check(module.Close(ctx))
	}
}

// onExtism compiles the module once on the Extism SDK, with no timeout, and makes
// a new instance for each run.
func onExtism(wasm []byte) runner {
	var marked func()
	offset := []extism.ValueType{extism.ValueTypeI64}
	log := extism.NewHostFunctionWithStack("log", func(context.Context, *extism.CurrentPlugin, []uint64) { marked() }, offset, offset)
	manifest := extism.Manifest{Wasm: []extism.Wasm{extism.WasmData{Data: wasm}}}
	compiled := must(extism.NewCompiledPlugin(ctx, manifest, extism.PluginConfig{EnableWasi: true}, []extism.HostFunction{log}))
	return func(tool string, mark func()) {
		marked = mark
		plugin := must(compiled.Instance(ctx, extism.PluginInstanceConfig{}))
		_, _, err := plugin.Call(tool, nil)
		check(err, plugin.Close(ctx))
	}
}
