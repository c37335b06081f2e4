package guests

import (
	"context"
	"errors"
	"log/slog"

	"github.com/mcprt/mcprt/policies"
)

// Warm puts the machine code of a module in cacheDir, and that of the built-in guest,
// which serves the tools that the module passes through. It runs neither.
func Warm(ctx context.Context, cacheDir string, wasm []byte, limits policies.Limits, log *slog.Logger) error {
	l := NewLoader(cacheDir, log)
	_, err := l.guest(wasm, false).compile(ctx, limits)
	if err == nil {
		_, err = l.Builtin().compile(ctx, policies.Limits{}.WithDefaults())
	}
	return errors.Join(err, l.Close())
}
