//go:build interop

package interop

import (
	"archive/tar"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/mcprt/mcprt/tests/internal/harness"
)

func TestRealServersUnderConfinement(t *testing.T) {
	if why := harness.CannotConfine(); why != "" {
		t.Skip(why + "; tests/confine checks the refusal")
	}
	modules, err := filepath.Abs("node_modules")
	check(t, err)
	t.Setenv("PATH", filepath.Join(modules, ".bin")+string(filepath.ListSeparator)+os.Getenv("PATH"))
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<title>Opening hours</title>") }))
	t.Cleanup(site.Close)

	params := build.Params()
	setup, browser := params.Setup, findBrowser(t)
	params.Dir = "testdata/confine"
	params.Setup = func(env *testscript.Env) error {
		env.Setenv("HOME", filepath.Join(env.WorkDir, "me"))
		env.Setenv("CHROMIUM", browser)
		env.Setenv("SITE", site.URL)
		env.Setenv("MODULES", modules)
		return setup(env)
	}
	// registry starts an npm registry of the installed packages, and names it in ~/.npmrc. "registry stop" ends it.
	var registry *httptest.Server
	params.Cmds["registry"] = func(ts *testscript.TestScript, _ bool, args []string) {
		if len(args) > 0 {
			registry.Close()
			return
		}
		registry = httptest.NewServer(installedPackages(t))
		ts.Defer(registry.Close)
		ts.Check(os.WriteFile(ts.MkAbs("me/.npmrc"), []byte("registry="+registry.URL+"/\naudit=false\n"), 0o600))
	}
	testscript.Run(t, params)
}

// installedPackages serves each package of the lock file as a registry does.
func installedPackages(t *testing.T) http.HandlerFunc {
	var lock struct{ Packages map[string]any }
	data, err := os.ReadFile("package-lock.json")
	check(t, err)
	check(t, json.Unmarshal(data, &lock))
	return func(w http.ResponseWriter, r *http.Request) {
		if dir := r.URL.Query().Get("dir"); lock.Packages[dir] != nil && dir != "" {
			pack(w, os.DirFS(dir))
			return
		}
		versions, tags := map[string]any{}, map[string]any{}
		for dir := range lock.Packages {
			if !strings.HasSuffix(dir, "node_modules"+r.URL.Path) {
				continue
			}
			var manifest map[string]any
			if data, _ := os.ReadFile(filepath.Join(dir, "package.json")); json.Unmarshal(data, &manifest) == nil {
				manifest["dist"] = map[string]string{"tarball": "http://" + r.Host + "/package.tgz?dir=" + dir}
				versions[fmt.Sprint(manifest["version"])], tags["latest"] = manifest, manifest["version"]
			}
		}
		_ = json.NewEncoder(w).Encode(map[string]any{"name": r.URL.Path[1:], "versions": versions, "dist-tags": tags})
	}
}

// pack ignores errors, since npm reports a broken archive.
func pack(w http.ResponseWriter, dir fs.FS) {
	zipped, _ := gzip.NewWriterLevel(w, gzip.NoCompression)
	defer zipped.Close()
	archive := tar.NewWriter(zipped)
	defer archive.Close()
	_ = fs.WalkDir(dir, ".", func(path string, _ fs.DirEntry, _ error) error {
		if path == "node_modules" {
			return fs.SkipDir
		}
		if data, err := fs.ReadFile(dir, path); err == nil {
			_ = archive.WriteHeader(&tar.Header{Name: "package/" + path, Size: int64(len(data)), Mode: 0o755})
			_, _ = archive.Write(data)
		}
		return nil
	})
}
