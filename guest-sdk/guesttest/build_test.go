//go:build unix

package guesttest

import (
	"os"
	"path/filepath"
	"testing"
)

func TestTheCacheKeepsThePackagesLastModule(t *testing.T) {
	t.Setenv("TMPDIR", t.TempDir())
	first, second := digest([]byte("1")), digest([]byte("2"))
	for _, module := range []string{first, second, second} {
		home := t.TempDir()
		shareCache(home)
		if err := os.MkdirAll(filepath.Join(home, "cache", "guests", module), 0o700); err != nil {
			t.Fatal(err)
		}
		forgetEarlier(module)
	}
	for module, want := range map[string]bool{first: false, second: true} {
		if _, err := os.Stat(filepath.Join(cache(), module)); (err == nil) != want {
			t.Errorf("kept %s: %t", module, !want)
		}
	}
}

func TestACacheThatOthersCanWriteIsNotUsed(t *testing.T) {
	t.Setenv("TMPDIR", t.TempDir())
	if err := os.Chmod(cache(), 0o777); err != nil || cache() != "" {
		t.Errorf("it uses %q (%v)", cache(), err)
	}
}
