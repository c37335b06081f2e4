// Package sandbox runs untrusted WebAssembly modules, native or Extism, and
// untrusted JavaScript in QuickJS, within limits of time and memory. It knows
// nothing of MCP or credentials: a guest sees a set of named host functions that
// take bytes and return bytes, and a WASI with a clock, randomness and an output,
// and nothing else.
//
// Nothing passes from one run to the next: each run has a new instance, or an instance
// that was put back to its state after initializing.
package sandbox

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/experimental"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/sandbox/meter"
	"github.com/mcprt/mcprt/internal/text/bytesize"
)

// Options says how to compile a module.
type Options struct {
	// Functions names the host functions that a guest may import.
	Functions []string
	// CacheDir, unless empty, keeps this one module's machine code. What it holds
	// is deleted if it is damaged or old.
	CacheDir string
	// Memory is the guest's memory limit, which also bounds what compiling may take.
	Memory bytesize.Size
	// Trusted compiles on every core. That multiplies the memory that it takes,
	// and a panic in the compiler would end the process.
	Trusted bool
	// Compiling, unless nil, is called if there is no cached code to use.
	Compiling func()
	// Prelude, unless empty, says that the module is the quickjs-wasi build of
	// QuickJS, and is the JavaScript that drives it. See [quickJS].
	Prelude string
}

// A Module is a compiled guest. It is safe for concurrent use.
type Module struct {
	// Extism is true for an Extism module, and false for a native one.
	Extism bool
	// Entries names the functions of an Extism module that can be run.
	Entries []string
	// Imports lists what the module imports, as "module.name".
	Imports []string

	engine  engine
	cache   wazero.CompilationCache  // or nil
	reserve func(size uint64) []byte // tests replace this to act like other systems
	// uncharged is how much of the memory that a run starts with is left out of the quota.
	uncharged uint64
}

// An engine is one kind of guest.
type engine interface {
	// run calls the guest once, from a clean state.
	run(ctx context.Context, r *run) (Return, error)
	close() error
}

// trustedStart covers the memory that a built-in guest starts with. Its runs share that
// memory, and write little. What a run adds to it is charged.
const trustedStart = uint64(4 * bytesize.MiB)

// compileBudget keeps a whole process under 150 MB for a memory limit of up to
// 16 MiB, and has room there for a Go guest that uses encoding/json.
func compileBudget(memory bytesize.Size) int64 {
	return int64(52*bytesize.MiB + 4*min(max(memory, 16*bytesize.MiB), maxMemory))
}

// Compile checks a module against the ABI, makes it stoppable and compiles it. It runs
// none of the module's code. ctx can interrupt only the compiling of a trusted module.
func Compile(ctx context.Context, wasm []byte, opts Options) (*Module, error) {
	m, err := compileOrLoad(ctx, wasm, opts)
	if err == nil && opts.Prelude != "" {
		m.engine.(*nativeEngine).driver = quickJS{prelude: opts.Prelude, functions: opts.Functions}
	} else if err == nil && opts.Trusted {
		m.uncharged = trustedStart
	}
	return m, err
}

func compileOrLoad(ctx context.Context, wasm []byte, opts Options) (*Module, error) {
	cache := cacheIn(opts.CacheDir)
	if m := cache.load(ctx, opts); m != nil {
		return m, nil
	}
	defer cache.lock(ctx)()
	if m := cache.load(ctx, opts); m != nil { // another process has compiled it meanwhile
		return m, nil
	}
	facts, err := meter.Rewrite(wasm, meter.Options{Budget: compileBudget(opts.Memory), Redirect: redirect})
	if errors.Is(err, meter.ErrBudget) {
		return nil, fault.New(fault.Limit, "the module is too large to compile within its memory limit of %s", opts.Memory)
	} else if err != nil {
		return nil, unusable(err)
	}
	if err := checkABI(facts, opts); err != nil {
		return nil, err
	}
	if opts.Compiling != nil {
		opts.Compiling()
	}
	collect := debug.FreeOSMemory // or all that follows would come on top of the compiler's garbage
	if opts.Trusted {
		ctx, collect = experimental.WithCompilationWorkers(ctx, runtime.GOMAXPROCS(0)), func() {}
	}
	m, err := cache.compile(ctx, facts, collect)
	switch {
	case err == nil:
		return m, nil
	case ctx.Err() != nil:
		return nil, fault.Interrupted(ctx)
	}
	return nil, unusable(err)
}

// compileIn compiles wasm with wazero's cache in dir, or with none if dir is "".
func compileIn(ctx context.Context, dir string, wasm []byte, facts *meter.Module) (_ *Module, err error) {
	m := &Module{Extism: isExtism(facts), reserve: reserve}
	config, compile := runtimeConfig(m.Extism), compileNative
	if m.Extism {
		m.Entries, compile = extismEntries(facts), compileExtism
	}
	for _, f := range facts.Imports {
		m.Imports = append(m.Imports, f.Module+"."+f.Name)
	}
	if dir != "" {
		m.cache, err = wazero.NewCompilationCacheWithDir(dir)
		if err != nil {
			return nil, err
		}
		config = config.WithCompilationCache(m.cache)
	}
	defer func() {
		if err != nil {
			_ = m.closeCache()
		}
	}()
	defer recoverCompiler(&err)
	m.engine, err = compile(ctx, config, wasm, facts)
	if err != nil {
		return nil, err
	}
	return m, nil
}

// runtimeConfig turns on wazero's own, slower check for Extism. Its kernel is not
// metered, and a guest can write over the kernel's bookkeeping to make it loop.
func runtimeConfig(extism bool) wazero.RuntimeConfig {
	return wazero.NewRuntimeConfig().WithCloseOnContextDone(extism)
}

func recoverCompiler(err *error) {
	if p := recover(); p != nil {
		*err = fmt.Errorf("the compiler failed on it: %v", p)
	}
}

// CheckHeader looks at a module's first bytes, and returns the error that
// Compile would give for them.
func CheckHeader(start []byte) error {
	if err := meter.CheckHeader(start); err != nil {
		return unusable(err)
	}
	return nil
}

func unusable(cause error) *fault.Error {
	err := fault.New(fault.GuestFault, "the module cannot be used: %s", fault.Excerpt(cause.Error(), maxQuoted))
	switch {
	case errors.Is(cause, meter.ErrComponent):
		return err.WithHint("build it for wasm32-wasip1 or wasm32-unknown-unknown, not wasip2")
	case errors.Is(cause, meter.ErrImportedMemory):
		return err.WithHint(`link it without --import-memory or threads, so that it exports its memory as "memory"`)
	case errors.Is(cause, meter.ErrTooMany):
		return err.WithHint("build it with optimization, or split it into several integrations")
	case errors.Is(cause, meter.ErrCostly):
		return err.WithHint("build it with optimization, and split its largest functions")
	}
	return err.WithHint("copy or build the module again")
}

// Close frees the module. No run may be under way.
func (m *Module) Close() error { return errors.Join(m.engine.close(), m.closeCache()) }

func (m *Module) closeCache() error {
	if m.cache == nil {
		return nil
	}
	return m.cache.Close(context.Background())
}
