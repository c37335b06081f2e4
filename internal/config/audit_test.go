package config

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/mcprt/mcprt/internal/files"
)

func TestOnlyTheUserDecidesWhetherArgumentsAreRecorded(t *testing.T) {
	const on, off = "[audit]\narguments = true\n", "[audit]\narguments = false\n"
	for _, tc := range []struct {
		home, project, extra string
		want                 bool
	}{
		{"", "", "", false},
		{on, "", "[audit]\nmax_files = 3\n", true},
		{on, "", off, false},
		{"", on, "", false},
		{on, off, "", true},
	} {
		write := func(text string) string {
			dir := t.TempDir()
			if err := os.WriteFile(filepath.Join(dir, TOMLFile), []byte(text), 0o600); err != nil {
				t.Fatal(err)
			}
			return dir
		}
		folders := []Folder{{Scope: Home, Dir: write(tc.home), Read: files.Read}, {Scope: Project, Dir: write(tc.project), Read: files.Read}}
		c, err := Load(nil, folders, filepath.Join(write(tc.extra), TOMLFile))
		if err != nil || c.Audit("").Arguments != tc.want {
			t.Errorf("%+v: got %v", tc, err)
		}
	}
}
