package render

import (
	"context"
	"path/filepath"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/files"
)

// Files is the default writer of results. What it creates is private to the user.
type Files struct{}

// WriteResult creates path, whole or not at all. It never replaces a file.
func (Files) WriteResult(ctx context.Context, path string, content []byte) error {
	switch err := files.Create(ctx, path, content); {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return fault.Interrupted(ctx)
	default:
		return fault.New(fault.Config, "cannot save a full result: %w", err).
			WithHint("check that %s is a folder that you can write to, on a disk with space", filepath.Dir(path))
	}
}
