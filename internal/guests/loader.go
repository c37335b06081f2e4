// Package guests joins the sandbox to the host functions. It loads a guest's
// module, compiles it when it is first needed, learns its manifest, and runs it.
package guests

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"sync"

	"github.com/mcprt/mcprt/integrations"
	"github.com/mcprt/mcprt/internal/bytesize"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/sandbox"
)

// A Loader keeps one Guest for each module content. It is safe for concurrent use.
type Loader struct {
	// Builtin returns the guest that holds generic and the built-in services.
	Builtin func() *Guest

	cacheDir string
	log      *slog.Logger

	ctx       context.Context // ends with Close
	cancel    context.CancelFunc
	compiling sync.WaitGroup

	mu      sync.Mutex
	byHash  map[string]*Guest
	byPath  map[string]loadedFile
	byLabel map[string]*Guest
}

type loadedFile struct {
	info  fs.FileInfo
	guest *Guest
}

// NewLoader returns a Loader that keeps machine code and manifests in cacheDir,
// unless that is "".
func NewLoader(cacheDir string, log *slog.Logger) *Loader {
	l := &Loader{cacheDir: cacheDir, log: log, byHash: map[string]*Guest{}, byPath: map[string]loadedFile{}, byLabel: map[string]*Guest{}}
	l.ctx, l.cancel = context.WithCancel(context.Background())
	l.Builtin = sync.OnceValue(func() *Guest { return l.guest(integrations.Module(), true) })
	return l
}

// Close frees every module. No guest may be running.
func (l *Loader) Close() error {
	l.cancel()
	l.compiling.Wait()
	l.mu.Lock()
	defer l.mu.Unlock()
	var errs []error
	for _, g := range l.byHash {
		if g.attempt != nil && g.attempt.module != nil {
			errs = append(errs, g.attempt.module.Close())
		}
	}
	clear(l.byHash)
	return errors.Join(errs...)
}

// File returns the guest that is now at path. It calls read only if the file
// has changed since it was last asked for. The caller must release the guest.
func (l *Loader) File(path string, read func(string, bytesize.Size) ([]byte, error), limit bytesize.Size) (*Guest, error) {
	info, err := stat(path, limit)
	if err != nil {
		return nil, err
	}
	if g := l.unchanged(path, info); g != nil {
		return g, nil
	}
	wasm, err := read(path, limit)
	if err != nil {
		return nil, fault.From(err, fault.GuestFault)
	}
	g := l.guest(wasm, false)
	l.mu.Lock()
	defer l.mu.Unlock()
	replaced := l.byPath[path].guest
	l.byPath[path] = loadedFile{info, g}
	if g.users++; replaced != nil {
		replaced.release()
	}
	return g, nil
}

// Fixed returns the guest of a module that never changes, and is known by its
// label. It calls read until that has succeeded. The caller must release the guest.
func (l *Loader) Fixed(label string, read func(bytesize.Size) ([]byte, error), limit bytesize.Size) (*Guest, error) {
	l.mu.Lock()
	g := l.byLabel[label]
	if g != nil {
		g.users++
	}
	l.mu.Unlock()
	if g != nil {
		return g, nil
	}
	wasm, err := read(limit)
	if err != nil {
		return nil, fault.From(err, fault.GuestFault)
	}
	if len(wasm) > int(limit) {
		return nil, tooLarge(label, limit)
	}
	g = l.guest(wasm, false)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.byLabel[label] = g
	g.users++ // the Loader's own, until it is closed
	return g, nil
}

func tooLarge(module string, limit bytesize.Size) error {
	return fault.New(fault.Limit, "%s is over the max_module_size of %s", module, limit)
}

func (l *Loader) unchanged(path string, info fs.FileInfo) *Guest {
	l.mu.Lock()
	defer l.mu.Unlock()
	known, ok := l.byPath[path]
	if !ok || !os.SameFile(known.info, info) || known.info.Size() != info.Size() || !known.info.ModTime().Equal(info.ModTime()) {
		return nil
	}
	known.guest.users++
	return known.guest
}

// Glance returns the error that a module's size and first bytes give away.
func Glance(path string, limit bytesize.Size) error {
	if _, err := stat(path, limit); err != nil {
		return err
	}
	file, err := os.Open(path)
	if err != nil {
		return fault.From(err, fault.GuestFault)
	}
	defer file.Close()
	start, _ := io.ReadAll(io.LimitReader(file, 8)) // a failed read looks cut short
	return sandbox.CheckHeader(start)
}

func stat(path string, limit bytesize.Size) (fs.FileInfo, error) {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return nil, fault.From(err, fault.GuestFault).WithHint("restore the module, or remove the link to it")
	case !info.Mode().IsRegular():
		return nil, fault.New(fault.GuestFault, "%s is not a regular file", path).WithHint("put the module itself there")
	case info.Size() > int64(limit):
		return nil, tooLarge(path, limit)
	}
	return info, nil
}

func (l *Loader) guest(wasm []byte, builtin bool) *Guest {
	sum := sha256.Sum256(wasm)
	hash := hex.EncodeToString(sum[:])
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.byHash[hash] == nil {
		l.byHash[hash] = &Guest{SHA256: hash, Size: bytesize.Size(len(wasm)), loader: l, builtin: builtin, wasm: wasm}
	}
	l.byHash[hash].users++
	return l.byHash[hash]
}
