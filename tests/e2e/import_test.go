//go:build unix

package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestImportWritesOnlyWhatWasAgreedTo(t *testing.T) {
	u := newUser(t)
	u.check(os.WriteFile(filepath.Join(u.dir, ".mcp.json"), []byte(`{"mcpServers": {"acme": {"command": "mcptest", "args": ["\u001b[2J"]}}}`), 0o600))

	// While the question is open, the name that it showed goes to another server.
	s := u.onTerminal("import")
	s.await("the question", func() bool { return strings.Contains(s.text(), "[y/N]") })
	u.run("add", "acme", "--", "other")
	_, err := s.keys.WriteString("y\n")
	u.check(err)
	if <-s.ended; s.cmd.Wait() == nil || !strings.Contains(s.text(), "changed in the meantime") || strings.Contains(s.text(), "\x1b[2J") {
		t.Errorf("got %q", s.text())
	}

	if shown := u.onTerminal("import").converse("Add 1 server to", "y\n"); !strings.Contains(shown, "addasacme-claude-code") || !strings.Contains(shown, "Added1server") {
		t.Errorf("got %q", shown)
	}
}
