package sandbox

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"

	extism "github.com/extism/go-sdk"
	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/sys"

	"github.com/mcprt/mcprt/internal/sandbox/meter"
)

// extismEngine runs a guest on the Extism SDK, in a new instance each time.
type extismEngine struct {
	compiled *extism.CompiledPlugin
	pages    uint32 // that the guest starts with
}

// kernelPages is what the kernel starts with.
const kernelPages = 16

func compileExtism(ctx context.Context, config wazero.RuntimeConfig, wasm []byte, facts *meter.Module) (engine, error) {
	var imports []extism.HostFunction
	for _, f := range hostFunctions(facts) {
		offered := extism.NewHostFunctionWithStack(f.name,
			func(ctx context.Context, _ *extism.CurrentPlugin, stack []uint64) { f.Call(ctx, stack) }, f.params, f.results)
		offered.SetNamespace(f.module)
		imports = append(imports, offered)
	}
	compiled, err := extism.NewCompiledPlugin(ctx,
		extism.Manifest{Wasm: []extism.Wasm{extism.WasmData{Data: wasm}}},
		// EnableWasi makes Extism run a guest's initializers. The WASI that it adds is
		// out of the guest's reach.
		extism.PluginConfig{RuntimeConfig: config, EnableWasi: true},
		imports)
	if err != nil {
		return nil, err
	}
	return &extismEngine{compiled, facts.Pages}, nil
}

// extismFunction is name(offset) -> offset, in the kernel's memory. It answers
// 0 where there is no reply.
func extismFunction(name string) hostFunc {
	return func(ctx context.Context, r *run, stack []uint64) {
		request := r.block(ctx, name, stack[0])
		r.checkMessage(uint64(len(request)))
		stack[0] = r.newBlock(ctx, bytes.Join(r.call(ctx, name, request), nil))
	}
}

func (e *extismEngine) run(ctx context.Context, r *run) (Return, error) {
	if (kernelPages+uint64(e.pages))*wasmPage > r.memory.left { // Extism would not clean up after a failure
		return Return{}, r.outOfMemory()
	}
	// Extism refuses a host call, even a tick, unless it finds a plugin in the
	// context, and there is none yet while a start function runs.
	starting := context.WithValue(ctx, extism.PluginCtxKey("plugin"), &extism.Plugin{})
	plugin, err := e.compiled.Instance(starting, extism.PluginInstanceConfig{})
	if err != nil {
		return Return{}, err
	}
	defer plugin.Close(ctx)
	plugin.SetLogger(func(extism.LogLevel, string) {}) // Extism's default logger depends on a process-wide switch

	// Extism initializes a guest as part of its first call. An empty first call keeps
	// initialization apart from the call that has permissions. A program initializes itself.
	if r.Entry != start {
		if _, _, err := plugin.CallWithContext(ctx, meter.Nothing, nil); err != nil {
			return Return{}, err
		}
	}
	// Extism starts a call by resetting the kernel. A reset cannot be stopped, takes as long as
	// the guest likes, and prints to stdout if it fails. So the kernel's header is cleared first.
	clear(r.kernelMemory()[:smallestPage])
	// Nor does it notice if the kernel has no room for the input: the guest would run with
	// none. A new kernel has one page, less its header, and grows by the rest.
	if growth := uint64(len(r.Input)+smallestPage) / wasmPage * wasmPage; growth > r.memory.left {
		return Return{}, r.outOfMemory()
	}
	r.initialized = true
	code, output, err := plugin.CallWithContext(ctx, r.Entry, r.Input)
	ret := Return{Code: code, Output: output}
	if err != nil {
		// A trap and the guest's own error_set both arrive as err.
		ret.Error = plugin.GetErrorWithContext(ctx)
		if _, exited := errors.AsType[*sys.ExitError](err); exited && r.Entry == start { // a program's status is its return value
			ret.Error = cmp.Or(ret.Error, r.withPrinted(fmt.Sprintf("the program exited with status %d", code)))
		} else if ret.Error != err.Error() {
			r.print([]byte(ret.Error))
			return Return{}, err
		}
	}
	if r.memory.exceeded && (code != 0 || len(output) == 0) {
		return Return{}, errNoMemory // the kernel's alloc fails quietly
	}
	return ret, errors.Join(r.checkSize(uint64(max(len(output), len(ret.Error)))), ctx.Err())
}

func (e *extismEngine) close() error { return e.compiled.Close(context.Background()) }
