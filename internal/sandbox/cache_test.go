package sandbox

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/testbed/wasmtest"
	"github.com/mcprt/mcprt/internal/text/bytesize"
)

func TestTheCacheSavesCompilingAndABadOneCostsOnlyTime(t *testing.T) {
	all := func(pattern string, damage func(path string) error) func(string) error {
		return func(dir string) error {
			paths, err := filepath.Glob(filepath.Join(dir, pattern))
			if len(paths) == 0 {
				return errors.New("nothing was cached")
			}
			for _, path := range paths {
				err = errors.Join(err, damage(path))
			}
			return err
		}
	}
	cut := func(path string) error { return os.Truncate(path, 30) }
	for kind, code := range map[string]string{"native": i32(0) + i32(0) + ask + drop, "extism": "\x42\x00" + ask + drop} {
		for name, damage := range map[string]func(dir string) error{
			"code cut short": all("*/*", cut),
			"a wrong offset": all("*/*", func(path string) error {
				content, err := os.ReadFile(path)
				const magic = len("WAZEVO")
				content[magic+1+int(content[magic])+4] ^= 4 // after the version and the count
				return errors.Join(err, os.WriteFile(path, content, 0o600))
			}),
			"a wrong fact": all("index.json", func(path string) error {
				content, err := os.ReadFile(path)
				return errors.Join(err, os.WriteFile(path, bytes.Replace(content, []byte("global.0"), []byte("global.8"), 1), 0o600))
			}),
			"outline cut short": all(outlineFile, cut),
			"index cut short":   all("index.json", cut),
			// wazero then finds nothing under the outline's name, and compiles the outline.
			"another processor's code": func(dir string) error {
				err := all("*/*", func(path string) error { return os.Rename(path, path+"0") })(dir)
				index, _ := codeCache(dir).index().Load()
				outline, readErr := os.ReadFile(filepath.Join(dir, outlineFile))
				codeCache(dir).index().Store(codeCache(dir).describe(index.Facts, outline))
				return errors.Join(err, readErr)
			},
		} {
			dir := filepath.Join(t.TempDir(), "code")
			compiles := func() (compiled bool) {
				m, err := Compile(t.Context(), kinds[kind](code).Bytes(), Options{Functions: functions, CacheDir: dir, Compiling: func() { compiled = true }})
				if err != nil {
					t.Fatalf("%s, %s: %v", kind, name, err)
				}
				defer m.Close()
				if seen, err := invoke(t.Context(), m, limits); err != nil || len(seen) != 1 {
					t.Errorf("%s, %s: got %q, %v", kind, name, seen, err)
				}
				return compiled
			}
			got := []bool{compiles(), compiles()}
			if err := damage(string(cacheIn(dir))); err != nil {
				t.Fatal(err)
			}
			got = append(got, compiles(), compiles())
			dir = filepath.Join(string(cacheIn(dir)), outlineFile, "not a folder")
			if got = append(got, compiles()); !slices.Equal(got, []bool{true, false, true, false, true}) {
				t.Errorf("%s, %s: compiled %v", kind, name, got)
			}
		}
	}
}

func TestAnotherBuildsCodeIsKeptForAMonth(t *testing.T) {
	dir := t.TempDir()
	builtWith := func(version string, days time.Duration) string {
		path := filepath.Join(dir, compilerOf(&debug.BuildInfo{Deps: []*debug.Module{{Path: "github.com/tetratelabs/wazero", Version: version}}}))
		if err := errors.Join(os.Mkdir(path, 0o700), os.Chtimes(path, time.Time{}, time.Now().Add(-days*24*time.Hour))); err != nil {
			t.Fatal(err)
		}
		return path
	}
	recent, old := builtWith("v0.2.0", 29), builtWith("v0.1.0", 31)
	m, err := Compile(t.Context(), kinds["native"]("").Bytes(), Options{Functions: functions, CacheDir: dir})
	if err != nil {
		t.Fatal(err)
	}
	defer m.Close()
	if kept, _ := filepath.Glob(filepath.Join(dir, "*")); len(kept) != 2 || !slices.Contains(kept, recent) || slices.Contains(kept, old) {
		t.Errorf("the cache holds %q", kept)
	}
}

func TestTheMemoryLimitBoundsCompiling(t *testing.T) {
	wasm := wasmtest.Costly()["functions full of loads"](3000).Bytes()
	if _, err := Compile(t.Context(), wasm, Options{Memory: 16 * bytesize.MiB}); !errors.Is(err, fault.Limit) || !strings.Contains(err.Error(), "too large to compile") {
		t.Errorf("got %v", err)
	}
}
