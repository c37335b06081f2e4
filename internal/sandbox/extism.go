package sandbox

import (
	"context"
	"errors"
	"io"

	extism "github.com/extism/go-sdk"
	"github.com/tetratelabs/wazero"

	"github.com/mcprt/mcprt/internal/meter"
)

// extismEngine runs a guest on the Extism SDK, with its HTTP and files off.
type extismEngine struct{ compiled *extism.CompiledPlugin }

func compileExtism(ctx context.Context, config wazero.RuntimeConfig, wasm []byte, functions []string) (engine, error) {
	ticker := extism.NewHostFunctionWithStack(meter.TickName,
		func(ctx context.Context, _ *extism.CurrentPlugin, stack []uint64) { tick(ctx, stack) },
		nil, []extism.ValueType{extism.ValueTypeI32})
	ticker.SetNamespace(meter.TickModule)
	imports := []extism.HostFunction{ticker}
	offset := []extism.ValueType{extism.ValueTypeI64}
	for _, name := range functions {
		imports = append(imports, extism.NewHostFunctionWithStack(name, extismFunction(name), offset, offset))
	}
	compiled, err := extism.NewCompiledPlugin(ctx,
		extism.Manifest{Wasm: []extism.Wasm{extism.WasmData{Data: wasm}}},
		// Extism's kernel is not metered, and a guest can write over its
		// bookkeeping to make it loop, so wazero's slower check is on too.
		extism.PluginConfig{RuntimeConfig: config.WithCloseOnContextDone(true), EnableWasi: true},
		imports)
	if err != nil {
		return nil, err
	}
	return &extismEngine{compiled}, nil
}

// extismFunction is name(offset) -> offset, in the kernel's memory. It answers
// 0 where there is no reply.
func extismFunction(name string) extism.HostFunctionStackCallback {
	return func(ctx context.Context, plugin *extism.CurrentPlugin, stack []uint64) {
		r := runOf(ctx)
		size, err := plugin.LengthWithContext(ctx, stack[0])
		if err != nil {
			r.abort(outOfBounds(name))
		}
		reply := r.call(ctx, name, size, func() ([]byte, bool) {
			view, ok := plugin.Memory().Read(uint32(stack[0]), uint32(size))
			return append([]byte(nil), view...), ok
		})
		if stack[0] = 0; len(reply) == 0 {
			return
		}
		stack[0], err = plugin.AllocWithContext(ctx, uint64(len(reply)))
		if err != nil || stack[0] == 0 || !plugin.Memory().Write(uint32(stack[0]), reply) {
			panic(errNoMemory)
		}
	}
}

// sealedConfig ignores the calls with which Extism redirects a guest's output
// to the process's own when EXTISM_ENABLE_WASI_OUTPUT is set. Extism calls
// WithName last, which yields the real configuration.
type sealedConfig struct{ wazero.ModuleConfig }

func (c sealedConfig) WithStartFunctions(...string) wazero.ModuleConfig { return c }
func (c sealedConfig) WithStdout(io.Writer) wazero.ModuleConfig         { return c }
func (c sealedConfig) WithStderr(io.Writer) wazero.ModuleConfig         { return c }

func (e *extismEngine) run(ctx context.Context, r *run) (Return, error) {
	// Extism refuses a host call, even a tick, unless it finds a plugin in the
	// context, and there is none yet while a start function runs.
	starting := context.WithValue(ctx, extism.PluginCtxKey("plugin"), &extism.Plugin{})
	plugin, err := e.compiled.Instance(starting, extism.PluginInstanceConfig{ModuleConfig: sealedConfig{r.moduleConfig(ctx)}})
	if err != nil {
		return Return{}, err
	}
	defer plugin.Close(ctx)
	plugin.SetLogger(func(_ extism.LogLevel, message string) { _, _ = io.WriteString(r.Log, message+"\n") })

	// Extism initializes a guest as part of its first call. Making that an empty
	// one keeps initialization apart from the call that has permissions.
	if _, _, err := plugin.CallWithContext(ctx, meter.Nothing, nil); err != nil {
		return Return{}, err
	}
	r.initialized = true
	code, output, err := plugin.CallWithContext(ctx, r.Entry, r.Input)
	ret := Return{Code: code, Output: output}
	if err != nil {
		// A trap and the guest's own error_set both arrive as err.
		if ret.Error = plugin.GetErrorWithContext(ctx); ret.Error != err.Error() {
			return Return{}, err
		}
	}
	if r.memory.exceeded && (code != 0 || len(output) == 0) {
		return Return{}, errNoMemory // the kernel's alloc fails quietly
	}
	return ret, errors.Join(r.checkSize(uint64(len(output))), ctx.Err())
}

func (e *extismEngine) close() error { return e.compiled.Close(context.Background()) }
