package guests

import (
	"context"

	"github.com/mcprt/mcprt/internal/sandbox"
	"github.com/mcprt/mcprt/internal/script/engine"
	"github.com/mcprt/mcprt/internal/text/bytesize"
	"github.com/mcprt/mcprt/policies"
)

// engineKey stands in for the engine's digest, since a skill may have the same bytes.
const engineKey = "engine"

// Engine returns the compiled script engine, which lasts as long as the Loader. It
// calls read, which must verify what it returns, until that has succeeded.
func (l *Loader) Engine(ctx context.Context, read func() ([]byte, error)) (*sandbox.Module, error) {
	l.mu.Lock()
	g := l.byHash[engineKey]
	l.mu.Unlock()
	if g == nil {
		wasm, err := read()
		if err != nil {
			return nil, err
		}
		l.mu.Lock()
		if g = l.byHash[engineKey]; g == nil {
			g = &Guest{SHA256: engine.SHA256, Size: bytesize.Size(len(wasm)), loader: l, builtin: true, engine: true, wasm: wasm, users: 1}
			l.byHash[engineKey] = g
		}
		l.mu.Unlock()
	}
	return g.compile(ctx, policies.Limits{}.WithDefaults()) // a script's limits do not bind the compiler
}
