//go:build unix

package child

import (
	"io"
	"os"
	"path/filepath"
	"testing"
)

func TestARelativePathStartsAtTheWorkingDirectory(t *testing.T) {
	root := t.TempDir()
	for _, dir := range []string{".", "inner", "onpath"} {
		if err := os.MkdirAll(filepath.Join(root, dir), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(filepath.Join(root, dir, "tool"), []byte("#!/bin/sh\nprintf "+dir), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	t.Chdir(root)
	t.Setenv("PATH", filepath.Join(root, "onpath"))

	for dir, want := range map[string]string{"": ".", ".": ".", "inner": "inner", filepath.Join(root, "inner"): "inner"} {
		p, err := Start(Command{Path: "./tool", Dir: dir})
		if err != nil {
			t.Errorf("in %q: %v", dir, err)
			continue
		}
		if got, err := io.ReadAll(p.Stdout); string(got) != want || err != nil {
			t.Errorf("in %q it ran the one in %q, %v", dir, got, err)
		}
		drained := make(chan struct{})
		close(drained)
		p.Stop(drained)
	}
}
