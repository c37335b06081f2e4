package files

import (
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
)

// watched returns a watch on one file, and a function that saves that.
func watched(t *testing.T) (_ *Watch, path string, save func(string)) {
	path = filepath.Join(t.TempDir(), "config.toml")
	return NewWatch(func() []string { return []string{path} }), path, func(text string) {
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Error(err)
		}
	}
}

func TestAWatchAppliesOnlyWhatWasStill(t *testing.T) {
	w, path, save := watched(t)
	var applied []string
	refresh := func(meanwhile func(read string), want ...string) {
		t.Helper()
		w.Refresh(func() func() {
			data, _ := os.ReadFile(path)
			meanwhile(string(data))
			return func() { applied = append(applied, string(data)) }
		})
		if !slices.Equal(applied, want) {
			t.Errorf("applied %q, want %q", applied, want)
		}
	}
	synctest.Test(t, func(*testing.T) {
		refresh(func(string) { t.Error("read what had not changed") })
		save("")
		refresh(func(read string) {
			if read == "" {
				save("whole")
			}
		}, "whole")
		save("x")
		refresh(func(read string) { save(read + "x") }, "whole")
		save("at last")
		refresh(func(string) {}, "whole", "at last")
	})
}

func TestAllWhoSeeAChangeWaitForOneReading(t *testing.T) {
	w, _, save := watched(t)
	save("new")
	readings := 0
	var all sync.WaitGroup
	for range 8 {
		all.Go(func() {
			if w.Refresh(func() func() { return func() { readings++ } }); readings != 1 {
				t.Errorf("went on after %d readings", readings)
			}
		})
	}
	all.Wait()
}
