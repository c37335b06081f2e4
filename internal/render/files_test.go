package render

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/mcprt/mcprt/internal/fault"
)

// endsLate is cancelled once the write has begun.
type endsLate struct {
	context.Context
	asked int
}

func (c *endsLate) Err() error {
	if c.asked++; c.asked > 1 {
		return context.Canceled
	}
	return nil
}

func TestFiles(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "a", "b")
	path := filepath.Join(dir, "one.txt")
	if err := writeFile(t.Context(), path, []byte("first")); err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]fs.FileMode{path: 0o600, dir: 0o700, filepath.Dir(dir): 0o700} {
		if info, err := os.Stat(name); err != nil || info.Mode().Perm() != want && runtime.GOOS != "windows" {
			t.Errorf("%s: %v, %v", name, info, err)
		}
	}
	if err := writeFile(t.Context(), path, []byte("second")); !errors.Is(err, fs.ErrExist) {
		t.Errorf("overwriting: %v", err)
	}
	if err := writeFile(&endsLate{Context: t.Context()}, path+"2", make([]byte, 3<<20)); !errors.Is(err, fault.Cancelled) {
		t.Errorf("cancelled: %v", err)
	}
	left, _ := os.ReadDir(dir)
	if content, _ := os.ReadFile(path); string(content) != "first" || len(left) != 1 {
		t.Errorf("left %v, holding %q", left, content)
	}
}

func TestNilWriterUsesFiles(t *testing.T) {
	dir := t.TempDir()
	_, err := Render(t.Context(), policy{Directory: dir, MaxContentBlocks: 1}, nil, []byte(result("", text("a"), text("b"))))
	if saved, _ := os.ReadDir(dir); err != nil || len(saved) != 1 {
		t.Errorf("saved %v, %v", saved, err)
	}
}
