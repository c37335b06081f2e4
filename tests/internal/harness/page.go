package harness

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

var pageBlock = regexp.MustCompile("(?s)(?:<!-- (file|append): (\\S+) -->\n```\\w+|```console)\n(.*?)```")

// Follow does in dir what a page of the manual says. It saves each block that a comment names a file
// for, and runs each command of a console block. The output must match, with … standing for any text.
// A variable that one command exports is set for the next.
func Follow(t *testing.T, page, dir string, env []string) {
	t.Helper()
	blocks := pageBlock.FindAllStringSubmatch(page, -1)
	if len(blocks) == 0 {
		t.Fatal("the page has nothing to follow")
	}
	exports := filepath.Join(t.TempDir(), "exports")
	save(t, exports, "", false)
	for _, block := range blocks {
		how, name, text := block[1], block[2], block[3]
		if name != "" {
			save(t, filepath.Join(dir, name), text, how == "append")
			continue
		}
		for _, step := range regexp.MustCompile(`(?m)^\$ `).Split(text, -1)[1:] {
			command, want, _ := strings.Cut(step, "\n")
			cmd := exec.CommandContext(t.Context(), "sh", "-c", `. "$0"; trap 'export -p >"$0"' EXIT; `+command, exports)
			cmd.Dir, cmd.Env = dir, env
			got, err := cmd.CombinedOutput()
			pattern := `(?s)\A` + strings.ReplaceAll(regexp.QuoteMeta(want), "…", ".*") + `\z`
			if err != nil || !regexp.MustCompile(pattern).Match(got) {
				t.Fatalf("$ %s\ngot (%v):\n%s\nwant:\n%s", command, err, got, want)
			}
		}
	}
}

func save(t *testing.T, path, text string, appends bool) {
	t.Helper()
	var old []byte
	var unread error
	if appends {
		old, unread = os.ReadFile(path)
	}
	if err := errors.Join(unread, os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, append(old, text...), 0o600)); err != nil {
		t.Fatal(err)
	}
}
