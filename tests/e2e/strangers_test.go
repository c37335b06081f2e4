//go:build unix

package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/mcprt/mcprt/internal/testbed/mcptest"
	"github.com/mcprt/mcprt/internal/testbed/oauthtest"
	"github.com/mcprt/mcprt/policies"
	"github.com/mcprt/mcprt/runtime"
)

func TestInstallAsksOnATerminal(t *testing.T) {
	u := newUser(t)
	u.add("stdio")
	for _, tc := range []struct {
		keys string
		code int
	}{{"\n", 5}, {ctrlC, 130}, {"y\n", 0}} {
		s := u.onTerminal("install", built("described.wasm"), "--name", "acme")
		s.answer("[y/N]", tc.keys)
		u.sees(s.exits(tc.code), "get your server acme")
		if _, err := os.Stat(filepath.Join(u.home, "skills", "acme.wasm")); (err == nil) != (tc.code == 0) {
			t.Errorf("after %q: %v", tc.keys, err)
		}
	}
}

func TestAProgramsGrantLetsAGuestDestroy(t *testing.T) {
	u := newUser(t)
	u.write("tools.json", `[{"name":"drop","inputSchema":{"type":"object"},"annotations":{"destructiveHint":true}}]`)
	server := httptest.NewServer(mcptest.Handler(mcptest.Options{"extra=" + filepath.Join(u.home, "tools.json"), "journal=" + u.journal}))
	t.Cleanup(server.Close)
	probe, err := os.ReadFile(built("probe.wasm"))
	u.check(err)
	drop := map[string][]string{"acme": {"drop"}}
	for _, tc := range []struct {
		grant         policies.Access
		drops, echoes bool
	}{
		{policies.Access{}, false, true},
		{policies.Access{OwnTools: []string{"drop"}}, false, false},
		{policies.Access{Servers: drop}, true, false},
		{policies.Access{Servers: drop, OwnTools: []string{"*"}}, true, true},
	} {
		rt, err := runtime.Open(&runtime.Options{
			Servers: []runtime.Server{{Name: "acme", URL: server.URL, AllowInsecureHTTP: true}}, CacheDir: filepath.Join(u.home, "cache"),
			Guests: map[string][]byte{"acme": probe}, Grants: map[string]policies.Access{"acme": tc.grant},
		})
		u.check(err)
		for tool, allowed := range map[string]bool{"drop": tc.drops, "echo": tc.echoes} {
			before := mcptest.Count(u.journal, "tools/call "+tool)
			_, err := rt.Call(t.Context(), runtime.Request{Integration: "acme", Tool: "in_turn", Arguments: json.RawMessage(`{"calls":[{"tool":"` + tool + `"}]}`)})
			denial, denied := errors.AsType[*runtime.Error](err)
			if ran := mcptest.Count(u.journal, "tools/call "+tool) > before; ran != allowed || denied == allowed ||
				denied && !strings.Contains(denial.Hint, `Options.Grants["acme"]`) {
				t.Errorf("%+v: %s ran = %t, with %#v", tc.grant, tool, ran, err)
			}
		}
		u.check(rt.Close())
	}
}

// The test is not parallel, since its commands inherit the umask of this process.
func TestFilesArePrivateWhateverTheUmask(t *testing.T) {
	for _, umask := range []int{0, 0o277} {
		t.Run(fmt.Sprintf("%03o", umask), func(t *testing.T) {
			root := t.TempDir()
			u := &user{T: t, home: filepath.Join(root, "on the way", "home"), dir: t.TempDir(), env: []string{"BROWSER=browse"}}
			issuer := oauthtest.Start(t, oauthtest.Options{Handler: mcptest.Handler(nil)})
			source := t.TempDir()
			u.check(errors.Join(os.WriteFile(filepath.Join(source, "SKILL.md"), []byte("Counts."), 0o600),
				os.WriteFile(filepath.Join(source, "a.wasm"), describedPlugin(), 0o600)))
			defer syscall.Umask(syscall.Umask(umask))

			u.run("install", source, "--name", "counter")
			u.run("install", built("suggesting.wasm"))
			u.run("grant", "counter", "--pin", "--yes")
			u.run("add", "acme", issuer.Resource, "--oauth")
			u.run("login", "acme")
			u.configureMore("[results]\nmax_text_chars = 2000\ndirectory = 'saved/results'\n[audit]\nmax_size = '1B'")
			u.run("call", "counter", "count")
			u.run("call", "acme", "big", "bytes:=10000", "--render")
			u.run("daemon", "start")
			t.Cleanup(func() { u.check(stopDaemon(u)) })
			u.run("call", "acme", "echo")
			u.sees(u.serveHTTP().call("acme__big", `{"bytes":10000}`), "^200")
			u.run("add", "local", "--project", "--", "mcptest")
			u.run("install", source, "--name", "ours", "--project")
			u.run("new", "scaffold")
			u.run("skills", "export", "exported")

			made := u.checkModes(root, 0o077)
			for _, name := range []string{
				"auth.json", "config.toml", "config.lock", "trust.json", "audit.jsonl.1", "skills/counter/SKILL.md", "skills/suggesting.wasm",
				"origins/", "cache/guests/", "cache/servers/", "daemon/socket", "daemon/log", "gateway/token", "saved/results/",
			} {
				u.sees(made, "home/"+name)
			}
			u.check(os.RemoveAll(filepath.Join(u.dir, "page"))) // the browser's
			u.sees(u.checkModes(u.dir, 0o022), ".mcprt/skills/ours/ours.wasm", "scaffold/main.go", "exported/counter/SKILL.md")
		})
	}
}

// stopDaemon works after the test's context has ended.
func stopDaemon(u *user) error {
	cmd := exec.Command(build.Binary(), "daemon", "stop")
	cmd.Env = []string{"MCPRT_HOME=" + u.home}
	return cmd.Run()
}

// checkModes checks that nothing below root has a forbidden bit, or is closed to its
// owner. It returns their paths.
func (u *user) checkModes(root string, forbidden fs.FileMode) (paths string) {
	u.check(filepath.Walk(root, func(path string, info fs.FileInfo, err error) error {
		if err != nil || path == root || strings.HasPrefix(path, filepath.Join(u.dir, "log")) { // the test's own
			return err
		}
		if paths += path + "\n"; info.Mode()&forbidden != 0 || info.Mode()&0o600 != 0o600 {
			u.Errorf("%s has mode %v", path, info.Mode())
		}
		return nil
	}))
	return paths
}
