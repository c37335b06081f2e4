package render

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/mcprt/mcprt/internal/fault"
)

// Files is the default writer of results. What it creates is private to the user.
type Files struct{}

// WriteResult creates path, whole or not at all. It never replaces a file.
func (Files) WriteResult(ctx context.Context, path string, content []byte) error {
	switch err := create(ctx, path, content); {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return fault.Interrupted(ctx)
	default:
		return fault.New(fault.Config, "cannot save a full result: %w", err).
			WithHint("check that %s is a folder that you can write to, on a disk with space", filepath.Dir(path))
	}
}

func create(ctx context.Context, path string, content []byte) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	temp, err := os.CreateTemp(filepath.Dir(path), ".result-*")
	if err != nil {
		return err
	}
	defer os.Remove(temp.Name())
	for chunk := range slices.Chunk(content, 1<<20) {
		if _, err = temp.Write(chunk); err != nil || ctx.Err() != nil {
			break
		}
	}
	if err := errors.Join(err, temp.Sync(), temp.Close(), ctx.Err()); err != nil {
		return err
	}
	// A link refuses a name that is taken, but not every file system has links.
	if err = os.Link(temp.Name(), path); err != nil {
		if _, missing := os.Lstat(path); errors.Is(missing, fs.ErrNotExist) {
			return os.Rename(temp.Name(), path)
		}
	}
	return err
}
