package state_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/mcprt/mcprt/state"
	"github.com/mcprt/mcprt/state/statetest"
)

func TestMemoryStore(t *testing.T) {
	statetest.Run(t, func(*testing.T) func() state.Store {
		store := state.NewMemoryStore()
		return func() state.Store { return store }
	})
}

func TestFileStore(t *testing.T) {
	statetest.Run(t, func(t *testing.T) func() state.Store {
		home := t.TempDir()
		return func() state.Store { return state.NewFileStore(home) }
	})
}

func TestFilesArePrivateAndMadeOnlyByAWrite(t *testing.T) {
	home, owner := t.TempDir(), state.Owner{Integration: "../notes", Source: "home"}
	store := state.NewFileStore(home)
	_, _ = store.Load(t.Context(), owner, "")
	_ = store.Remove(t.Context(), owner)
	if made, _ := os.ReadDir(home); len(made) > 0 || store.Has(owner) {
		t.Fatalf("reading made %v", made)
	}
	if err := store.Update(t.Context(), owner, "../ada", func([]byte) ([]byte, error) { return []byte("1"), nil }); err != nil || !store.Has(owner) {
		t.Fatal(err)
	}
	_ = filepath.Walk(home, func(path string, info fs.FileInfo, _ error) error {
		if path != home && (!strings.HasPrefix(path, filepath.Join(home, "state")) || runtime.GOOS != "windows" && info.Mode()&0o077 != 0) {
			t.Errorf("%s has the mode %v", path, info.Mode())
		}
		return nil
	})
}
