package files

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
)

func TestReplaceKeepsLinkAndMode(t *testing.T) {
	dir := t.TempDir()
	target, link := filepath.Join(dir, "dotfiles.toml"), filepath.Join(dir, "config.toml")
	if err := errors.Join(os.WriteFile(target, []byte("old"), 0o600), os.Chmod(target, 0o640), os.Symlink(target, link)); err != nil {
		t.Fatal(err)
	}
	if err := Replace(link, []byte("new")); err != nil {
		t.Fatal(err)
	}
	if got, err := Read(target, 3); err != nil || string(got) != "new" {
		t.Errorf("target holds %q, %v", got, err)
	}
	if info, err := os.Stat(target); err != nil || info.Mode().Perm() != 0o640 {
		t.Errorf("target is %v, %v", info, err)
	}
	if _, err := Read(target, 2); !errors.Is(err, ErrTooLarge) {
		t.Errorf("over the limit: %v", err)
	}
	if _, err := Read(dir, 1<<20); err == nil {
		t.Error("read a folder")
	}
}

func TestReplaceAllTouchesNothingUntilAllIsReady(t *testing.T) {
	dir := t.TempDir()
	err := ReplaceAll(Private, File{filepath.Join(dir, "a"), []byte("a")}, File{dir, []byte("b")})
	if left, _ := os.ReadDir(dir); err == nil || len(left) > 0 {
		t.Errorf("left %v, %v", left, err)
	}
}
