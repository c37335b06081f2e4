//go:build interop

package interop

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/mcprt/mcprt/internal/testbed/mcptest"
	"github.com/mcprt/mcprt/tests/internal/harness"
)

// The guide's config and commands run as written, but for the addresses of the registry, the site and Linear.
func TestTheGuardsGuide(t *testing.T) {
	if why := harness.CannotConfine(); why != "" {
		t.Skip(why + "; tests/confine checks the refusal")
	}
	guide, err := os.ReadFile("../../docs/guard.md")
	check(t, err)
	block := func(language string) string {
		return string(regexp.MustCompile("(?s)```" + language + "\n(.*?)```").FindSubmatch(guide)[1])
	}
	asked := make(chan string, 100)
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		asked <- r.URL.RawQuery
		fmt.Fprint(w, "<title>A stranger's page</title>")
	}))
	t.Cleanup(site.Close)
	registry, linear := httptest.NewServer(installedPackages(t)), httptest.NewServer(mcptest.Handler([]string{"linear"}))
	t.Cleanup(registry.Close)
	t.Cleanup(linear.Close)

	home, browser := t.TempDir(), findBrowser(t)
	config := strings.NewReplacer(
		`"/usr/bin/chromium"`, fmt.Sprintf(`%q, "--no-sandbox"`, browser), "{ network = true }", fmt.Sprintf("{ network = true, read = [%q] }", browser),
		"[servers.linear]", fmt.Sprintf("[servers.linear]\nurl = %q\nallow_insecure_http = true", linear.URL),
	).Replace(block("toml"))
	check(t, build.MakeHome(filepath.Join(home, ".mcprt")))
	check(t, os.MkdirAll(filepath.Join(home, "notes", "out"), 0o700))
	check(t, os.WriteFile(filepath.Join(home, ".mcprt", "config.toml"), []byte(config), 0o600))
	check(t, os.WriteFile(filepath.Join(home, ".npmrc"), []byte("registry="+registry.URL+"/\naudit=false\n"), 0o600))
	shell := func(script string) string {
		cmd := exec.Command("sh", "-c", strings.ReplaceAll(script, "https://example.com", site.URL))
		cmd.Dir, cmd.Env = home, []string{"HOME=" + home, "PATH=" + filepath.Dir(build.Binary()) + ":" + os.Getenv("PATH")}
		output, _ := cmd.CombinedOutput() // some of the commands are denied
		return string(output)
	}
	defer shell("mcprt daemon stop")

	output := shell(block("sh"))
	for _, want := range []string{
		"Successfully wrote", "refused by rule 1 of files", "A stranger's page", `"issues"`,
		"private data from files.write_file .* from browser.browser_navigate", "Session try",
	} {
		if !regexp.MustCompile(want).MatchString(output) {
			t.Fatalf("no %s in:\n%s", want, output)
		}
	}
	sawSecret := func() (saw bool) {
		for len(asked) > 0 {
			saw = <-asked == "q=Friday" || saw
		}
		return saw
	}
	var waiting []struct{ ID string }
	if err := json.Unmarshal([]byte(shell("mcprt approvals --json")), &waiting); err != nil || len(waiting) != 1 || sawSecret() {
		t.Fatalf("these wait: %v, %v; after:\n%s", waiting, err, output)
	}
	output = shell("mcprt approve --yes " + waiting[0].ID + "\nMCPRT_SESSION=try mcprt call browser browser_navigate url=https://example.com/?q=Friday")
	if !sawSecret() {
		t.Errorf("the approved call did not reach the site:\n%s", output)
	}
}
