package sandbox

import (
	"context"
	"crypto/rand"
	"errors"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"

	"github.com/mcprt/mcprt/internal/sandbox/meter"
	"github.com/mcprt/mcprt/internal/text/bytesize"
)

// nativeEngine runs a guest on wazero directly. Messages cross by bulk copy.
type nativeEngine struct {
	runtime  wazero.Runtime
	compiled wazero.CompiledModule
	facts    *meter.Module
	driver   driver
	pool     pool
	borrowed bool // runtime is another engine's
}

// A driver knows which of a module's exports to call.
type driver interface {
	// setUp brings a new instance to the state that a snapshot keeps.
	setUp(ctx context.Context, r *run, in *instance) error
	// enter does one run's work.
	enter(ctx context.Context, r *run, in *instance) error
}

// nativeABI drives a guest as docs/guest-abi.md specifies.
type nativeABI struct{}

func (nativeABI) setUp(ctx context.Context, _ *run, in *instance) error {
	if setUp := in.module.ExportedFunction(initialize); setUp != nil {
		_, err := setUp.Call(ctx)
		return err
	}
	return nil
}

func (nativeABI) enter(ctx context.Context, r *run, in *instance) error {
	r.pending = Reply{r.Input}
	return in.export(handle).CallWithStack(ctx, []uint64{uint64(len(r.Input))})
}

func compileNative(ctx context.Context, config wazero.RuntimeConfig, wasm []byte, facts *meter.Module) (engine, error) {
	e := &nativeEngine{runtime: wazero.NewRuntimeWithConfig(ctx, config), facts: facts, driver: nativeABI{}}
	hosts := map[string]wazero.HostModuleBuilder{}
	for _, f := range hostFunctions(facts) {
		if hosts[f.module] == nil {
			hosts[f.module] = e.runtime.NewHostModuleBuilder(f.module)
		}
		hosts[f.module].NewFunctionBuilder().WithGoFunction(f, f.params, f.results).Export(f.name)
	}
	var err error
	for _, host := range hosts {
		_, hostErr := host.Instantiate(ctx)
		err = errors.Join(err, hostErr)
	}
	if err == nil {
		e.compiled, err = e.runtime.CompileModule(ctx, wasm)
	}
	if err != nil {
		return nil, errors.Join(err, e.close())
	}
	return e, nil
}

// nativeFunction is name(ptr, len) -> reply_len, or else read_message(ptr).
func nativeFunction(name string) hostFunc {
	if name == readMessage {
		return func(_ context.Context, r *run, stack []uint64) {
			into := r.view(name, stack[0], sizeOf(r.pending))
			for _, piece := range r.pending {
				into = into[copy(into, piece):]
			}
			r.pending = nil
		}
	}
	return func(ctx context.Context, r *run, stack []uint64) {
		size := uint64(api.DecodeU32(stack[1]))
		r.checkMessage(size)
		r.pending = r.call(ctx, name, r.view(name, stack[0], size))
		stack[0] = sizeOf(r.pending)
	}
}

func sizeOf(reply Reply) (size uint64) {
	for _, piece := range reply {
		size += uint64(len(piece))
	}
	return size
}

// view returns part of the guest's memory, or ends the run.
func (r *run) view(function string, ptr, size uint64) []byte {
	part, ok := r.guestMemory().at(ptr, size)
	if !ok {
		r.abort(outOfBounds(function))
	}
	return part
}

func (e *nativeEngine) run(ctx context.Context, r *run) (Return, error) {
	in, snapshot := e.pool.take(r.memory.left)
	if in == nil {
		fresh, err := e.instantiate(ctx, r)
		if err != nil {
			return Return{}, err
		}
		in = fresh
	} else {
		r.memory.adopt(in.memory)
	}
	kept := false
	defer func() {
		if kept {
			r.memory.memories = nil
		} else {
			in.discard()
		}
	}()
	if err := e.prepare(ctx, r, in, snapshot); err != nil {
		return Return{}, err
	}

	r.initialized, r.memory.uncharged = true, 0
	err := e.driver.enter(ctx, r, in)
	// An instance keeps its stack, so an instance with a large stack is not worth keeping.
	kept = err == nil && r.stack < 256*bytesize.KiB && e.pool.put(in)
	return Return{}, err
}

// anonymous lets a module have many instances. Its WASI is not wazero's, so the rest of the
// configuration does not matter. Without a source of randomness, wazero seeds 5 kB for each instance.
var anonymous = wazero.NewModuleConfig().WithName("").WithStartFunctions().WithRandSource(rand.Reader)

func (e *nativeEngine) instantiate(ctx context.Context, r *run) (*instance, error) {
	module, err := e.runtime.InstantiateModule(ctx, e.compiled, anonymous)
	if err != nil {
		return nil, err
	}
	in := &instance{module: module, exports: map[string]api.Function{}, memory: r.memory.memories[0]}
	for _, name := range e.facts.Globals {
		in.globals = append(in.globals, module.ExportedGlobal(name).(api.MutableGlobal))
	}
	return in, nil
}

// prepare brings an instance to the state in which a run starts.
func (e *nativeEngine) prepare(ctx context.Context, r *run, in *instance, s *snapshot) error {
	switch {
	case in.origin != nil && r.memory.exceeded:
		return errNoMemory
	case in.origin != nil:
		return nil
	case s != nil:
		return in.loadSnapshot(s)
	}
	if err := e.driver.setUp(ctx, r, in); err != nil {
		return err
	}
	// A guest that was refused memory might have done otherwise under another limit.
	if e.facts.Restorable && !r.memory.exceeded {
		if s := e.pool.offer(in); s != nil {
			return in.loadSnapshot(s)
		}
	}
	return nil
}

func (e *nativeEngine) close() error {
	e.pool.close()
	if e.borrowed {
		return nil
	}
	return e.runtime.Close(context.Background())
}
