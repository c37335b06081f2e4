package guests

import (
	"context"
	"errors"
	"path/filepath"
	"sync"
	"time"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/guests/abi"
	"github.com/mcprt/mcprt/internal/guests/skills/sources"
	"github.com/mcprt/mcprt/internal/sandbox"
	"github.com/mcprt/mcprt/internal/script"
	"github.com/mcprt/mcprt/internal/text/bytesize"
	"github.com/mcprt/mcprt/policies"
)

// A Guest is one module. It is safe for concurrent use.
type Guest struct {
	// SHA256 is what a pin records of the module, in lower-case hex.
	SHA256 string
	Size   bytesize.Size

	// Source is nil for WebAssembly. Nobody may change it.
	Source *sources.Set

	loader     *Loader
	key        string     // in the loader
	findEngine EngineFunc // for a Source
	builtin    bool
	engine     bool     // it is QuickJS
	manifests  sync.Map // *Manifest, by integration name
	failures   sync.Map // a recentFailure for each manifestKey

	// The loader's lock guards these.
	wasm    []byte // until it has been compiled
	attempt *attempt
	skill   *script.Skill // set once, before a Source first runs
	users   int           // each path that names it, and each caller that has yet to release it
}

// An attempt is one effort to compile a module, which any number of calls wait for.
type attempt struct {
	memory bytesize.Size // the limit that it was made under
	done   chan struct{}
	skill  *script.Skill // of a Source, whose module is made later
	module *sandbox.Module
	err    error
}

// Release says that the caller of [Loader.File] is done with the guest. A guest whose
// file has been replaced is freed when its last caller releases it.
func (g *Guest) Release() {
	g.loader.mu.Lock()
	defer g.loader.mu.Unlock()
	g.release()
}

func (g *Guest) release() {
	g.users--
	if g.users > 0 {
		return
	}
	delete(g.loader.byKey, g.key)
	if g.attempt != nil && g.attempt.module != nil {
		_ = g.attempt.module.Close() // nobody is left to tell
	}
}

// cacheDir returns a folder of the guest's cache, or "" if there is none.
func (g *Guest) cacheDir(folder string) string {
	if g.loader.cacheDir == "" {
		return ""
	}
	return filepath.Join(g.loader.cacheDir, g.SHA256, folder)
}

// StartLoading starts to load the module, so that other work can go on meanwhile. It
// reports whether a run would still have to wait for that.
func (g *Guest) StartLoading(limits policies.Limits) (loading bool) {
	select {
	case <-g.begin(limits.Memory).done:
		return false
	default:
		return true
	}
}

// compile waits for the module, which is compiled once however many ask.
func (g *Guest) compile(ctx context.Context, limits policies.Limits) (*sandbox.Module, error) {
	for {
		a := g.begin(limits.Memory)
		select {
		case <-a.done:
			if a.skill != nil {
				return g.inEngine(ctx, a)
			} else if !a.worthRepeating(limits.Memory) {
				return a.module, a.err
			}
		case <-ctx.Done():
			return nil, fault.Interrupted(ctx)
		}
	}
}

// worthRepeating reports whether a failed for lack of memory, under a lower limit than memory.
func (a *attempt) worthRepeating(memory bytesize.Size) bool {
	return errors.Is(a.err, fault.Limit) && memory > a.memory
}

func (g *Guest) begin(memory bytesize.Size) *attempt {
	l := g.loader
	l.mu.Lock()
	defer l.mu.Unlock()
	if g.attempt != nil && !g.attempt.worthRepeating(memory) {
		return g.attempt
	}
	a, wasm := &attempt{memory: memory, done: make(chan struct{})}, g.wasm
	g.attempt = a
	// Compiling an untrusted module cannot be interrupted, so Close does not wait for it.
	switch {
	case g.builtin:
		l.compiling.Go(func() { g.load(a, wasm) })
	case g.Source != nil:
		go g.bundle(a)
	default:
		go g.load(a, wasm)
	}
	return a
}

func (g *Guest) bundle(a *attempt) {
	skill, err := script.Bundle(g.loader.ctx, g.loader.Parsers, g.Source)
	g.loader.mu.Lock()
	defer g.loader.mu.Unlock()
	a.skill, a.err = skill, err
	close(a.done)
}

func (g *Guest) load(a *attempt, wasm []byte) {
	l, began := g.loader, time.Now()
	opts := sandbox.Options{
		Functions: abi.Functions(), CacheDir: g.cacheDir("code"), Memory: a.memory, Trusted: g.builtin,
		Compiling: func() { l.log.Info("compiling an integration, just this once") },
	}
	if g.engine {
		opts.Functions, opts.Prelude, opts.CacheDir = script.Functions(), script.Prelude, g.cacheDir("engine")
	}
	module, err := sandbox.Compile(l.ctx, wasm, opts)
	l.log.Debug("loaded a module", "sha256", g.SHA256[:12], "took", time.Since(began))

	l.mu.Lock()
	defer l.mu.Unlock()
	if err == nil && (l.ctx.Err() != nil || g.users == 0) {
		module, err = nil, errors.Join(fault.New(fault.Cancelled, "cancelled"), module.Close())
	}
	if !errors.Is(err, fault.Limit) {
		g.wasm = nil
	}
	a.module, a.err = module, err
	close(a.done)
}
