// Package surface holds mcprt to what it has released: it opens the files of each
// release, and compares the Go API and the commands with golden files. Those have a
// line for each thing that users may depend on. To add lines, run:
//
//	go test ./tests/surface -update
package surface

import (
	"flag"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/mcprt/mcprt/tests/internal/harness"
)

var build harness.Build

func TestMain(m *testing.M) {
	var err error
	if build, err = harness.New(); err != nil {
		panic(err)
	}
	defer build.Remove()
	m.Run()
}

var update = flag.Bool("update", false, "add new lines to the golden files; it never removes one")

func compare(t *testing.T, name string, lines []string) {
	t.Helper()
	path := filepath.Join("testdata", name)
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	recorded := strings.FieldsFunc(string(data), func(c rune) bool { return c == '\n' })
	for _, line := range recorded {
		if !slices.Contains(lines, line) {
			t.Errorf("this was released, and is gone or has changed: %s", line)
		}
	}
	for _, line := range lines {
		if !slices.Contains(recorded, line) && !*update {
			t.Errorf("this is new; if it is meant to be kept for ever, run with -update: %s", line)
		}
	}
	if *update && !t.Failed() {
		if err := os.WriteFile(path, []byte(strings.Join(lines, "\n")+"\n"), 0o644); err != nil {
			t.Fatal(err)
		}
	}
}
