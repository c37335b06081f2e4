// Package guests joins the sandbox to a host. It loads a guest's
// module, compiles it when it is first needed, learns its manifest, and runs it.
package guests

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"log/slog"
	"sync"

	"github.com/mcprt/mcprt/integrations"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/quota"
	"github.com/mcprt/mcprt/internal/text/bytesize"
)

// A Loader keeps one Guest for each module content. It is safe for concurrent use.
type Loader struct {
	// Builtin returns the guest that holds generic and the built-in services.
	Builtin func() *Guest
	// Quota is shared by all runs of the loader's modules.
	Quota *quota.Quota

	cacheDir string
	log      *slog.Logger

	ctx       context.Context // ends with Close
	cancel    context.CancelFunc
	compiling sync.WaitGroup

	mu      sync.Mutex
	byHash  map[string]*Guest
	bySkill map[string]*skillFile
	byLabel map[string]*Guest
}

// NewLoader returns a Loader that keeps machine code and manifests in cacheDir,
// unless that is "".
func NewLoader(cacheDir string, log *slog.Logger) *Loader {
	l := &Loader{Quota: quota.New(), cacheDir: cacheDir, log: log, byHash: map[string]*Guest{}, bySkill: map[string]*skillFile{}, byLabel: map[string]*Guest{}}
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
		return nil, tooLarge("the module", limit)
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
