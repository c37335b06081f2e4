package harness

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// Follow does in dir what a page of the manual says. It saves each block that a comment names a file
// for, and runs each command of a console block. The output must match, with … standing for any text.
func Follow(t *testing.T, page, dir string, env []string) {
	t.Helper()
	blocks := regexp.MustCompile("(?s)(?:<!-- file: (\\S+) -->\n```\\w+|```console)\n(.*?)```").FindAllStringSubmatch(page, -1)
	if len(blocks) == 0 {
		t.Fatal("the page has nothing to follow")
	}
	for _, block := range blocks {
		if name := block[1]; name != "" {
			if err := os.WriteFile(filepath.Join(dir, name), []byte(block[2]), 0o600); err != nil {
				t.Fatal(err)
			}
			continue
		}
		for _, step := range regexp.MustCompile(`(?m)^\$ `).Split(block[2], -1)[1:] {
			command, want, _ := strings.Cut(step, "\n")
			cmd := exec.CommandContext(t.Context(), "sh", "-c", command)
			cmd.Dir, cmd.Env = dir, env
			got, err := cmd.CombinedOutput()
			if pattern := `(?s)\A` + strings.ReplaceAll(regexp.QuoteMeta(want), "…", ".*") + `\z`; err != nil || !regexp.MustCompile(pattern).Match(got) {
				t.Fatalf("$ %s\ngot (%v):\n%s\nwant:\n%s", command, err, got, want)
			}
		}
	}
}
