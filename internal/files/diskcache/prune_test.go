package diskcache

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func folders(dir string) (names string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if entry.IsDir() {
			names += entry.Name()
		}
	}
	return names
}

func TestSupersedeKeepsTheVersionBefore(t *testing.T) {
	// A version in upper case never gets a folder, as one that is half copied does not.
	for versions, want := range map[string]string{"abcd": "cd", "abab": "ab", "abba": "ab", "abCDEFGHIJKLm": "bm"} {
		dir := t.TempDir()
		for version := range strings.SplitSeq(versions, "") {
			if Supersede(dir, "owner", version); version >= "a" {
				At[int](filepath.Join(dir, version), "entry").Store(1)
			}
			Supersede(dir, "another", "Z")
		}
		if got := folders(dir); got != want {
			t.Errorf("%s left %s, want %s", versions, got, want)
		}
	}
}

func TestADamagedRecordDeletesNothingElse(t *testing.T) {
	outer := t.TempDir()
	dir := filepath.Join(outer, "cache")
	for _, folder := range []string{"outside", "cache/a", "cache/b/c"} {
		At[int](filepath.Join(outer, folder), "entry").Store(1)
	}
	Supersede(dir, "owner", "a")
	records, _ := filepath.Glob(filepath.Join(dir, "versions.*"))
	Entry[[]string](records[0]).Store([]string{"a", "", ".", "..", "../outside", "b/c", outer})
	Supersede(dir, "owner", "d")
	if got := folders(outer) + " " + folders(dir) + " " + folders(filepath.Join(dir, "b")); got != "cacheoutside ab c" {
		t.Errorf("left: %s", got)
	}
}

func TestExpire(t *testing.T) {
	dir := t.TempDir()
	old, recent := At[int](dir, "old"), At[int](dir, "recent")
	age := func(path string, days int) error {
		return os.Chtimes(path, time.Time{}, time.Now().AddDate(0, 0, -days))
	}
	for _, step := range []struct {
		lastLook int // in days
		kept     bool
	}{{2, false}, {0, true}, {2, false}} {
		old.Store(1)
		recent.Store(1)
		recent.Expire()
		if err := errors.Join(age(string(old), 31), age(string(recent), 29), age(filepath.Join(dir, ".expired"), step.lastLook)); err != nil {
			t.Fatal(err)
		}
		recent.Expire()
		_, hasOld := old.Load()
		if _, hasRecent := recent.Load(); hasOld != step.kept || !hasRecent {
			t.Errorf("%+v: old %t, recent %t", step, hasOld, hasRecent)
		}
	}
}
