package sandbox

import (
	"bytes"
	"context"
	"errors"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/imports/wasi_snapshot_preview1"

	"github.com/mcprt/mcprt/internal/meter"
)

// nativeEngine runs a guest on wazero directly. Messages cross by bulk copy.
type nativeEngine struct {
	runtime  wazero.Runtime
	compiled wazero.CompiledModule
}

func compileNative(ctx context.Context, config wazero.RuntimeConfig, wasm []byte, functions []string) (engine, error) {
	e := &nativeEngine{runtime: wazero.NewRuntimeWithConfig(ctx, config)}
	i32, i32Pair := []api.ValueType{api.ValueTypeI32}, []api.ValueType{api.ValueTypeI32, api.ValueTypeI32}

	host := e.runtime.NewHostModuleBuilder(nativeModule)
	host.NewFunctionBuilder().WithGoModuleFunction(api.GoModuleFunc(nativeRead), i32, nil).Export(readMessage)
	for _, name := range functions {
		host.NewFunctionBuilder().WithGoModuleFunction(nativeFunction(name), i32Pair, i32).Export(name)
	}
	_, hostErr := host.Instantiate(ctx)
	_, tickErr := e.runtime.NewHostModuleBuilder(meter.TickModule).
		NewFunctionBuilder().WithGoFunction(api.GoFunc(tick), nil, i32).Export(meter.TickName).Instantiate(ctx)
	_, wasiErr := wasi_snapshot_preview1.Instantiate(ctx, e.runtime)

	var err error
	e.compiled, err = e.runtime.CompileModule(ctx, wasm)
	if err = errors.Join(hostErr, tickErr, wasiErr, err); err != nil {
		return nil, errors.Join(err, e.close())
	}
	return e, nil
}

// nativeFunction is name(ptr, len) -> reply_len.
func nativeFunction(name string) api.GoModuleFunc {
	return func(ctx context.Context, guest api.Module, stack []uint64) {
		r, ptr, size := runOf(ctx), api.DecodeU32(stack[0]), api.DecodeU32(stack[1])
		r.pending = r.call(ctx, name, uint64(size), func() ([]byte, bool) {
			view, ok := guest.Memory().Read(ptr, size)
			return bytes.Clone(view), ok
		})
		stack[0] = uint64(len(r.pending))
	}
}

// nativeRead is read_message(ptr).
func nativeRead(ctx context.Context, guest api.Module, stack []uint64) {
	r := runOf(ctx)
	if !guest.Memory().Write(api.DecodeU32(stack[0]), r.pending) {
		r.abort(outOfBounds(readMessage))
	}
	r.pending = nil
}

func (e *nativeEngine) run(ctx context.Context, r *run) (Return, error) {
	guest, err := e.runtime.InstantiateModule(ctx, e.compiled, r.moduleConfig(ctx))
	if err != nil {
		return Return{}, err
	}
	defer guest.Close(ctx)
	if setUp := guest.ExportedFunction(initialize); setUp != nil {
		if _, err := setUp.Call(ctx); err != nil {
			return Return{}, err
		}
	}
	r.initialized, r.pending = true, r.Input
	_, err = guest.ExportedFunction(handle).Call(ctx, uint64(len(r.Input)))
	return Return{}, err
}

func (e *nativeEngine) close() error { return e.runtime.Close(context.Background()) }
