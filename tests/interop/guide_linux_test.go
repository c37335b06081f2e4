//go:build interop

package interop

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/mcprt/mcprt/internal/script/engine"
	"github.com/mcprt/mcprt/internal/testbed/mcptest"
	"github.com/mcprt/mcprt/tests/internal/harness"
)

// The README and the guides run as written, each in a new user's home. Only the addresses of npm's
// registry, the site and Linear differ, and the browser's path.
func TestTheGuides(t *testing.T) {
	t.Parallel()
	pages, err := filepath.Glob("../../docs/guides/*.md")
	check(t, err)
	for _, path := range append(pages, "../../README.md") {
		name := strings.TrimSuffix(filepath.Base(path), ".md")
		if name == "team" { // TestTheTeamsGuide has the machines that it needs
			continue
		}
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			page, err := os.ReadFile(path)
			check(t, err)
			if why := harness.CannotConfine(); why != "" && name == "guard" {
				t.Skip(why + "; tests/confine checks the refusal")
			}
			var toldOfFriday atomic.Int32
			site := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if r.URL.RawQuery == "q=Friday" {
					toldOfFriday.Add(1)
				}
				fmt.Fprint(w, "<title>Example Domain</title><h1>Example Domain</h1>")
			}))
			browser := findBrowser(t)
			local := strings.NewReplacer(
				"https://example.com", site,
				"[servers.linear]", fmt.Sprintf("[servers.linear]\nurl = %q\nallow_insecure_http = true", serve(t, mcptest.Handler([]string{"linear"}))),
				`"/usr/bin/chromium"`, fmt.Sprintf(`%q, "--no-sandbox"`, browser),
				"/usr/bin/chromium", browser+" --no-sandbox",
				"{ network = true }", fmt.Sprintf("{ network = true, read = [%q] }", browser),
			)
			home, env := newcomer(t)
			if name != "guard" { // a confined server has a home of its own
				download(t, string(page), env)
			}
			harness.Follow(t, local.Replace(string(page)), home, env)
			if told := toldOfFriday.Load(); name == "guard" && told != 1 {
				t.Errorf("the site got the notes %d times, and one call was approved", told)
			}
		})
	}
}

// download has npm get the packages that a page runs with npx, so that no timeout depends on the machine's speed.
func download(t *testing.T, page string, env []string) {
	for _, found := range regexp.MustCompile(`-y(?: |", ")(@[\w/-]+)`).FindAllStringSubmatch(page, -1) {
		cmd := exec.CommandContext(t.Context(), "npm", "exec", "--yes", "--package", found[1], "--", "true")
		cmd.Dir, cmd.Env = t.TempDir(), env
		if output, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("npm cannot get %s: %v\n%s", found[1], err, output)
		}
	}
}

func serve(t *testing.T, handler http.Handler) (url string) {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

// newcomer makes the home of someone who has a release of mcprt and a checkout, and whose npm and Go
// get packages only from this machine.
func newcomer(t *testing.T) (home string, env []string) {
	home = t.TempDir()
	checkout, err := filepath.Abs("../..")
	check(t, err)
	wasm, err := engine.Load(engineHome(t))
	check(t, err)
	check(t, build.MakeHome(filepath.Join(home, ".mcprt")))
	check(t, engine.Install(filepath.Join(home, ".mcprt"), wasm))
	check(t, os.Symlink(checkout, filepath.Join(home, "mcprt")))
	check(t, os.WriteFile(filepath.Join(home, ".npmrc"), []byte("registry="+serve(t, installedPackages(t))+"/\naudit=false\n"), 0o600))
	caches, err := exec.Command("go", "env", "GOMODCACHE", "GOCACHE").Output()
	check(t, err)
	modules, built, _ := strings.Cut(strings.TrimSpace(string(caches)), "\n")

	env = []string{
		"HOME=" + home, "PATH=" + filepath.Dir(build.Binary()) + ":" + checkout + "/tests/interop/node_modules/.bin:" + os.Getenv("PATH"),
		"GOMODCACHE=" + modules, "GOCACHE=" + built, "GOPROXY=file://" + modules + "/cache/download", "GOSUMDB=off",
	}
	t.Cleanup(func() {
		stop := exec.Command(build.Binary(), "daemon", "stop")
		stop.Env = env
		check(t, stop.Run())
	})
	return home, env
}
