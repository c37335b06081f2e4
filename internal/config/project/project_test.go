package project

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/mcprt/mcprt/internal/config"
	"github.com/mcprt/mcprt/internal/fault"
)

func check(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func TestOnlyTrustedBytesAreLoaded(t *testing.T) {
	work := t.TempDir()
	module := filepath.Join(work, dirName, "skills", "a.wasm")
	write := func(content string, modified time.Time) {
		check(t, os.WriteFile(module, []byte(content), 0o600), os.Chtimes(module, modified, modified))
	}
	then := time.Unix(1_700_000_000, 0)
	check(t, os.MkdirAll(filepath.Dir(module), 0o700))
	write("good", then)
	places, err := Locate(t.TempDir(), work)
	check(t, err)
	scanned, err := Scan(places.Project)
	check(t, err, Trust(places.Home, scanned))

	write("good", time.Now()) // as after a checkout
	_, err = Trusted(places.Home, places.Project)
	check(t, err)

	write("evil", time.Now())
	if _, err := Trusted(places.Home, places.Project); !errors.Is(err, fault.Denied) {
		t.Errorf("a changed module: %v", err)
	}

	// The same size and time pass the quick check, but not the loading; nor does
	// an edit to the config then vouch for them.
	write("evil", then)
	check(t, places.EditProject(func(config.Folder) error { return nil }))
	trusted, err := Trusted(places.Home, places.Project)
	check(t, err)
	if data, err := trusted.Folder().Read(module, 100); !errors.Is(err, fault.Denied) {
		t.Errorf("loaded %q, %v", data, err)
	}
}

func TestADamagedOrNewerStoreIsKept(t *testing.T) {
	for _, content := range []string{`{"version":1,"proj`, `{"version":2}`} {
		home := t.TempDir()
		path := filepath.Join(home, trustFile)
		check(t, os.WriteFile(path, []byte(content), 0o600))
		err := Trust(home, &Snapshot{dir: t.TempDir()})
		if left, _ := os.ReadFile(path); !errors.Is(err, fault.Config) || string(left) != content {
			t.Errorf("%s: %v, left %s", content, err, left)
		}
	}
}
