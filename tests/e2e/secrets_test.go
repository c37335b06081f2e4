//go:build unix

package e2e

import (
	"fmt"
	"io/fs"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/mcprt/mcprt/internal/mcptest"
)

const secret = "Zq7/made+up=Kx9/not?real>Wm4"

// checkClean fails if text has any telling part of any spelling of the secret.
func (u *user) checkClean(what, text string) {
	u.Helper()
	const telling = 12
	for _, spelling := range mcptest.Spellings(secret) {
		for end := len(spelling); end >= max(telling, len(spelling)-30); end-- {
			if part := spelling[end-telling : end]; strings.Contains(text, part) {
				u.Errorf("%s holds %q, of %q", what, part, spelling)
				return
			}
		}
	}
}

func TestAnEchoedTokenReachesNothing(t *testing.T) {
	const calls = `calls:=[{"tool":"result"},{"tool":"failure"},{"tool":"error"}]`
	for _, transport := range []string{"http", "stdio"} {
		t.Run(transport, func(t *testing.T) {
			u := newUser(t)
			u.env = []string{"ACME_TOKEN=" + secret}
			server := httptest.NewServer(mcptest.Handler(mcptest.Options{"leaky=" + secret, "token=" + secret}))
			t.Cleanup(server.Close)
			for _, name := range []string{"probe", "extism"} {
				u.check(os.Symlink(built(name+".wasm"), filepath.Join(u.home, "skills", name+".wasm")))
				if transport == "http" {
					u.run("add", name, server.URL, "--bearer-token-env", "ACME_TOKEN")
				} else {
					u.run("add", name, "--", "mcptest", "leaky=${ACME_TOKEN}")
				}
			}

			// Each place is named beside the secret, which shows that its text did arrive.
			for command, places := range map[string]string{
				"call probe dump uri=test://leak " + calls: "description schema text key value failure error resource",
				"call extism relay tool=result":            "text key value",
				"call extism relay tool=error":             "error",
				"call probe result":                        "text key value",
				"call probe result --json":                 "text key value",
				"call probe failure":                       "failure",
				"call probe failure --json":                "failure",
				"call probe error":                         "error",
				"read probe test://leak":                   "resource",
				"tools probe result":                       "description schema",
			} {
				output, _ := u.command(append(strings.Fields(command), "--verbose")...).CombinedOutput()
				u.checkClean(command, string(output))
				for place := range strings.FieldsSeq(places) {
					if !strings.Contains(string(output), "leaked-"+place+" [REDACTED]") {
						t.Errorf("%s: the %s did not arrive", command, place)
					}
				}
			}

			s := u.onTerminal("call", "probe", "result")
			<-s.ended
			u.check(s.cmd.Wait())
			if u.checkClean("the terminal", s.text()); !strings.Contains(s.text(), "leaked-progress [REDACTED]") {
				t.Error("the progress did not arrive")
			}

			saved := 0
			u.check(filepath.WalkDir(u.home, func(path string, entry fs.DirEntry, err error) error {
				if err == nil && entry.Type().IsRegular() {
					content, err := os.ReadFile(path)
					saved += strings.Count(string(content), "leaked-description")
					u.checkClean(path, string(content))
					return err
				}
				return err
			}))
			if saved == 0 {
				t.Error("no saved catalogue was searched")
			}
		})
	}
}

func TestAnEchoedTokenIsNotSaved(t *testing.T) {
	u := newUser(t)
	u.env = []string{"ACME_TOKEN=" + secret}
	server := httptest.NewServer(mcptest.Handler(mcptest.Options{"leaky=" + secret, "token=" + secret}))
	t.Cleanup(server.Close)
	// Just enough for the reference, so that every result is saved.
	dir := filepath.Join(u.home, "saved")
	u.write("config.toml", fmt.Sprintf("[results]\ndirectory = %q\nmax_text_chars = %d\n", dir, 161+len(dir)))
	u.run("add", "acme", server.URL, "--bearer-token-env", "ACME_TOKEN")

	for command, places := range map[string]string{
		"call acme result":      "text key value",
		"call acme failure":     "failure",
		"read acme test://leak": "resource",
	} {
		u.check(os.RemoveAll(dir))
		output, _ := u.command(append(strings.Fields(command), "--render")...).CombinedOutput()
		u.checkClean(command, string(output))
		files, err := os.ReadDir(dir)
		if err != nil || len(files) != 1 {
			t.Fatalf("%s saved %v, %v:\n%s", command, files, err, output)
		}
		content, err := os.ReadFile(filepath.Join(dir, files[0].Name()))
		u.check(err)
		u.checkClean("the file of "+command, string(content))
		for place := range strings.FieldsSeq(places) {
			if !strings.Contains(string(content), "leaked-"+place+" [REDACTED]") {
				t.Errorf("%s: the %s was not saved", command, place)
			}
		}
	}
}
