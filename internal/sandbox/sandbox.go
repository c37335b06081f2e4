// Package sandbox runs untrusted WebAssembly modules, native or Extism, within
// limits of time and memory. It knows nothing of MCP or credentials: a guest
// sees a set of named host functions that take bytes and return bytes, and a
// WASI with a clock, randomness and an output, and nothing else.
//
// Every run has a new instance, so nothing passes from one to the next.
package sandbox

import (
	"context"
	"errors"
	"os"
	"runtime"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/experimental"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/meter"
)

// Options says how to compile a module.
type Options struct {
	// Functions names the host functions that a guest may import.
	Functions []string
	// CacheDir, unless empty, keeps this one module's machine code. The folder
	// is deleted and made again if what it holds is damaged.
	CacheDir string
}

// A Module is a compiled guest. It is safe for concurrent use.
type Module struct {
	// Extism is true for an Extism module, and false for a native one.
	Extism bool
	// Entries names the functions of an Extism module that can be run.
	Entries []string

	engine engine
	cache  wazero.CompilationCache // or nil
}

// An engine is one kind of guest.
type engine interface {
	// run instantiates the guest, calls it once, and discards the instance.
	run(ctx context.Context, r *run) (Return, error)
	close() error
}

// Compile checks a module against the ABI, makes it stoppable and compiles it.
// It runs none of the module's code.
func Compile(ctx context.Context, wasm []byte, opts Options) (*Module, error) {
	metered, err := meter.Rewrite(wasm)
	if err != nil {
		return nil, unusable(err)
	}
	m := &Module{Extism: isExtism(metered)}
	compile := compileNative
	if m.Extism {
		compile, m.Entries = compileExtism, extismEntries(metered)
	}
	if err := checkABI(metered, m.Extism, opts.Functions); err != nil {
		return nil, err
	}

	// The cache must never be the reason for a failure: after one, start it
	// afresh, and after another, do without it.
	dirs := []string{""}
	if opts.CacheDir != "" {
		dirs = []string{opts.CacheDir, opts.CacheDir, ""}
	}
	ctx = experimental.WithCompilationWorkers(ctx, runtime.GOMAXPROCS(0))
	for _, dir := range dirs {
		config := wazero.NewRuntimeConfig()
		if dir != "" {
			if m.cache, err = wazero.NewCompilationCacheWithDir(dir); err != nil {
				m.cache = nil
				continue
			}
			config = config.WithCompilationCache(m.cache)
		}
		if m.engine, err = compile(ctx, config, metered.Wasm, opts.Functions); err == nil {
			return m, nil
		}
		_ = m.closeCache()
		if ctx.Err() != nil {
			return nil, fault.Interrupted(ctx)
		}
		_ = os.RemoveAll(dir)
	}
	return nil, unusable(err)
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
	if errors.Is(cause, meter.ErrComponent) {
		return err.WithHint("build it for wasm32-wasip1 or wasm32-unknown-unknown, not wasip2")
	}
	return err.WithHint("copy or build the module again")
}

// Close frees the module. No run may be under way.
func (m *Module) Close() error { return errors.Join(m.engine.close(), m.closeCache()) }

func (m *Module) closeCache() error {
	cache := m.cache
	if m.cache = nil; cache == nil {
		return nil
	}
	return cache.Close(context.Background())
}
