// Package guests joins the sandbox to a host. It loads a guest's
// module, compiles it when it is first needed, learns its manifest, and runs it.
package guests

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/mcprt/mcprt/integrations"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/guests/skills"
	"github.com/mcprt/mcprt/internal/quota"
	"github.com/mcprt/mcprt/internal/sandbox"
	"github.com/mcprt/mcprt/internal/script"
	"github.com/mcprt/mcprt/internal/script/engine"
	"github.com/mcprt/mcprt/internal/text/bytesize"
	"github.com/mcprt/mcprt/policies"
)

// A Loader keeps one Guest for each module content. It is safe for concurrent use.
type Loader struct {
	// Generic returns the guest that passes calls through, and Operations the guest that
	// holds the built-in services' own operations.
	Generic, Operations func() *Guest
	// Quota is shared by all runs of the loader's modules.
	Quota *quota.Quota
	// Parsers is shared by all that has its types stripped.
	Parsers script.Parsers

	cacheDir string
	log      *slog.Logger

	ctx       context.Context // ends with Close
	cancel    context.CancelFunc
	compiling sync.WaitGroup

	mu      sync.Mutex
	byKey   map[string]*Guest
	bySkill map[string]*skillFile
	byLabel map[string]*Guest
	lent    map[*Guest]*time.Timer // each timer is a user of its guest
}

// NewLoader returns a Loader that keeps machine code and manifests in cacheDir,
// unless that is "".
func NewLoader(cacheDir string, log *slog.Logger) *Loader {
	l := &Loader{
		Quota: quota.New(), Parsers: script.NewParsers(), cacheDir: cacheDir, log: log,
		byKey: map[string]*Guest{}, bySkill: map[string]*skillFile{}, byLabel: map[string]*Guest{}, lent: map[*Guest]*time.Timer{},
	}
	l.ctx, l.cancel = context.WithCancel(context.Background())
	l.Generic = sync.OnceValue(func() *Guest { return l.guest(integrations.Generic(), true) })
	l.Operations = sync.OnceValue(func() *Guest { return l.guest(integrations.Operations(), true) })
	return l
}

// Close frees every module. No guest may be running.
func (l *Loader) Close() error {
	l.cancel()
	l.compiling.Wait()
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, timer := range l.lent {
		timer.Stop()
	}
	clear(l.lent)
	var errs []error
	for _, last := range []bool{false, true} { // skills may borrow from the engine
		for _, g := range l.byKey {
			if g.engine == last && g.attempt != nil && g.attempt.module != nil {
				errs = append(errs, g.attempt.module.Close())
			}
		}
	}
	clear(l.byKey)
	return errors.Join(errs...)
}

// Fixed returns the guest of a skill that is not on disk, and so never changes. It reads the
// skill only until a read succeeds. The caller must release the guest.
func (l *Loader) Fixed(skill *skills.Skill, limit bytesize.Size, engine EngineFunc) (*Guest, error) {
	label := skill.Path
	l.mu.Lock()
	g := l.byLabel[label]
	if g != nil {
		g.users++
	}
	l.mu.Unlock()
	if g != nil {
		return g, nil
	}
	g, err := l.read(skill, limit, engine)
	if err != nil {
		return nil, err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.byLabel[label] = g
	g.users++ // the Loader is a user until it is closed
	return g, nil
}

// read returns the guest of a skill that is not on disk. The caller must release the guest.
func (l *Loader) read(skill *skills.Skill, limit bytesize.Size, engine EngineFunc) (*Guest, error) {
	module, err := skill.Load(nil, limit)
	if err != nil {
		return nil, fault.From(err, fault.GuestFault)
	}
	if module.Size() > limit {
		return nil, tooLarge("the module", limit)
	}
	return l.guestOf(module, engine), nil
}

func tooLarge(module string, limit bytesize.Size) error {
	return fault.New(fault.Limit, "%s is over the max_module_size of %s", module, limit)
}

func (l *Loader) guest(wasm []byte, builtin bool) *Guest {
	hash := skills.Digest(wasm)
	return l.share(&Guest{SHA256: hash, Size: bytesize.Size(len(wasm)), key: hash, builtin: builtin, wasm: wasm})
}

func (l *Loader) guestOf(m *skills.Module, engine EngineFunc) *Guest {
	if m.Source == nil {
		return l.guest(m.Wasm, false)
	}
	hash := m.Digest() // which does not cover a lone file's name, and errors give that name
	return l.share(&Guest{SHA256: hash, Size: m.Size(), Source: m.Source, key: hash + m.Source.Entry, findEngine: engine})
}

// share returns the loader's guest that has the key of g, which is g if there was none. It adds a user.
func (l *Loader) share(g *Guest) *Guest {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.byKey[g.key] == nil {
		g.loader, l.byKey[g.key] = l, g
	}
	l.byKey[g.key].users++
	return l.byKey[g.key]
}

// engineKey stands in for the engine's digest, since a skill may have the same bytes.
const engineKey = "engine"

// Engine returns the compiled script engine, which lasts as long as the Loader. It
// calls read only if no earlier read has succeeded. read must verify what it returns.
func (l *Loader) Engine(ctx context.Context, read func() ([]byte, error)) (*sandbox.Module, error) {
	l.mu.Lock()
	g := l.byKey[engineKey]
	l.mu.Unlock()
	if g == nil {
		wasm, err := read()
		if err != nil {
			return nil, err
		}
		l.mu.Lock()
		if l.byKey[engineKey] == nil {
			l.byKey[engineKey] = &Guest{SHA256: engine.SHA256, Size: bytesize.Size(len(wasm)), loader: l, builtin: true, engine: true, wasm: wasm, users: 1}
		}
		g = l.byKey[engineKey]
		l.mu.Unlock()
	}
	return g.compile(ctx, policies.Limits{}.WithDefaults()) // a script's limits do not bind the compiler
}

// Warm compiles a module and the generic guest into cacheDir, and runs neither. The
// generic guest serves the tools that the module passes through.
func Warm(ctx context.Context, cacheDir string, wasm []byte, limits policies.Limits, log *slog.Logger) error {
	l := NewLoader(cacheDir, log)
	_, err := l.guest(wasm, false).compile(ctx, limits)
	if err == nil {
		_, err = l.Generic().compile(ctx, policies.Limits{}.WithDefaults())
	}
	return errors.Join(err, l.Close())
}
