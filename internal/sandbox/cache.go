package sandbox

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/gofrs/flock"
	"github.com/tetratelabs/wazero"

	"github.com/mcprt/mcprt/internal/files"
	"github.com/mcprt/mcprt/internal/files/diskcache"
	"github.com/mcprt/mcprt/internal/sandbox/meter"
)

// wazero's cache avoids compiling, but wazero still decodes and validates every
// function, and we would still rewrite them. That is nine tenths of a warm start. So
// our cache holds the module's outline, which has no code. The whole module's machine
// code is stored under the outline's name, and wazero loads it as the outline's.
//
// On another processor wazero does not find that code. It then compiles the outline,
// and adds a file to the folder. Comparing the folder with its index shows this.

// cacheFormat changes with the index, and with what [redirect] does.
const cacheFormat = 1

const outlineFile = "outline.wasm"

// A codeCache is the folder for one module. The empty codeCache keeps nothing.
type codeCache string

// cacheIn returns this build's folder in dir. Programs built with other releases of mcprt
// or wazero may share a home, and in one folder each would replace the other's code.
func cacheIn(dir string) codeCache {
	if dir == "" {
		return ""
	}
	build, _ := debug.ReadBuildInfo()
	return codeCache(filepath.Join(dir, compilerOf(build)))
}

// compilerOf names what decides a module's machine code, but for the processor's features.
func compilerOf(build *debug.BuildInfo) string {
	version := "dev"
	for _, module := range cmp.Or(build, &debug.BuildInfo{}).Deps {
		if module.Path == "github.com/tetratelabs/wazero" {
			version = module.Version
		}
	}
	return fmt.Sprintf("%d.%d-%s-%s-%s", cacheFormat, meter.Version, version, runtime.GOOS, runtime.GOARCH)
}

type cacheIndex struct {
	Facts *meter.Module
	Code  map[string]int64 // the size of each of wazero's files
	// Sum covers Facts, the outline and wazero's files. wazero's own checksum leaves out
	// where each function starts.
	Sum uint32
}

func (c codeCache) describe(facts *meter.Module, outline []byte) cacheIndex {
	index, sum := cacheIndex{Facts: facts, Code: c.code()}, crc32.NewIEEE()
	_ = json.NewEncoder(sum).Encode(facts) // a failure here only makes the sum differ
	_, _ = sum.Write(outline)
	for _, name := range slices.Sorted(maps.Keys(index.Code)) {
		if file, err := os.Open(filepath.Join(string(c), name)); err == nil {
			_, _ = io.Copy(sum, file)
			_ = file.Close()
		}
	}
	index.Sum = sum.Sum32()
	return index
}

func (c codeCache) index() diskcache.Entry[cacheIndex] {
	return diskcache.At[cacheIndex](string(c), "index")
}

// code lists wazero's files.
func (c codeCache) code() map[string]int64 {
	sizes := map[string]int64{}
	folders, _ := os.ReadDir(string(c))
	for _, folder := range folders {
		files, _ := os.ReadDir(filepath.Join(string(c), folder.Name()))
		for _, file := range files {
			if info, err := file.Info(); err == nil {
				sizes[filepath.Join(folder.Name(), file.Name())] = info.Size()
			}
		}
	}
	return sizes
}

// load returns the cached module, or nil. It deletes a folder that is of no use.
func (c codeCache) load(ctx context.Context, opts Options) *Module {
	if _, err := os.Stat(string(c)); err != nil {
		return nil
	}
	index, ok := c.index().Load()
	outline, _ := os.ReadFile(filepath.Join(string(c), outlineFile))
	if ok && reflect.DeepEqual(index, c.describe(index.Facts, outline)) && checkABI(index.Facts, opts) == nil {
		m, err := compileIn(ctx, string(c), outline, index.Facts)
		if err == nil && maps.Equal(c.code(), index.Code) {
			return m
		} else if err == nil {
			_ = m.Close()
		}
	}
	_ = os.RemoveAll(string(c))
	return nil
}

// lock waits until no other process is compiling the module. That process may have been
// suspended, so after a minute the caller goes on without the lock.
func (c codeCache) lock(ctx context.Context) (unlock func()) {
	if c == "" || files.MkdirAll(filepath.Dir(string(c)), files.Private) != nil {
		return func() {}
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	lock := flock.New(string(c) + ".lock")
	_, _ = lock.TryLockContext(ctx, 20*time.Millisecond) // the cache is never the reason for a failure
	return func() {
		_ = os.Remove(lock.Path()) // waiting processes then find the code
		_ = lock.Close()
	}
}

// compile compiles a module and keeps its code. The cache is never the reason
// for a failure. collect is called when the compiler's memory has become garbage.
func (c codeCache) compile(ctx context.Context, facts *meter.Module, collect func()) (*Module, error) {
	wasm, outline := facts.Wasm, facts.Outline()
	facts.Wasm = nil
	m, err := c.fill(ctx, wasm, outline, facts, collect)
	if errors.Is(err, errUnwritable) {
		defer collect()
		return compileIn(ctx, "", wasm, facts)
	}
	return m, err
}

var errUnwritable = errors.New("the cache cannot be written")

func (c codeCache) fill(ctx context.Context, wasm, outline []byte, facts *meter.Module, collect func()) (*Module, error) {
	staging, err := c.stage()
	if err != nil {
		return nil, errUnwritable
	}
	defer os.RemoveAll(staging)
	whole, fresh := codeCache(filepath.Join(staging, "whole")), codeCache(filepath.Join(staging, "outline"))

	// An Extism module is loaded with wazero's own cancellation check, but its code is
	// compiled without the check. So only the kernel pays for the check.
	code, err := whole.machineCode(ctx, wasm, runtimeConfig(false))
	if err != nil {
		return nil, err
	}
	collect()
	place, err := fresh.machineCode(ctx, outline, runtimeConfig(isExtism(facts)))
	if err != nil || os.Rename(code, place) != nil || os.WriteFile(filepath.Join(string(fresh), outlineFile), outline, 0o600) != nil {
		return nil, errUnwritable
	}
	m, err := compileIn(ctx, string(fresh), outline, facts)
	if err != nil {
		return nil, errUnwritable
	}
	fresh.index().Store(fresh.describe(facts, outline))
	_ = os.Rename(string(fresh), string(c)) // another process may have been first
	return m, nil
}

// machineCode compiles wasm into an empty folder, and returns the file that holds it.
func (c codeCache) machineCode(ctx context.Context, wasm []byte, config wazero.RuntimeConfig) (_ string, err error) {
	cache, err := wazero.NewCompilationCacheWithDir(string(c))
	if err != nil {
		return "", errUnwritable
	}
	defer cache.Close(ctx)
	defer recoverCompiler(&err)
	compiler := wazero.NewRuntimeWithConfig(ctx, config.WithCompilationCache(cache))
	defer compiler.Close(ctx)
	_, err = compiler.CompileModule(ctx, wasm)
	if _, system := errors.AsType[syscall.Errno](err); err != nil && !system {
		return "", err
	}
	files := slices.Collect(maps.Keys(c.code()))
	if err != nil || len(files) != 1 { // there is none where wazero only interprets
		return "", errUnwritable
	}
	return filepath.Join(string(c), files[0]), nil
}

// stage makes a folder to work in, and removes old folders of killed processes and other builds.
func (c codeCache) stage() (string, error) {
	const prefix = "staging-"
	if c == "" {
		return "", os.ErrNotExist
	}
	parent := filepath.Dir(string(c))
	siblings, _ := os.ReadDir(parent)
	for _, sibling := range siblings {
		maxAge := 30 * 24 * time.Hour
		if strings.HasPrefix(sibling.Name(), prefix) {
			maxAge = time.Hour
		}
		if info, err := sibling.Info(); err == nil && time.Since(info.ModTime()) > maxAge {
			_ = os.RemoveAll(filepath.Join(parent, sibling.Name()))
		}
	}
	if err := files.MkdirAll(parent, files.Private); err != nil {
		return "", err
	}
	return os.MkdirTemp(parent, prefix)
}
