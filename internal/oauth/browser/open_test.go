//go:build unix

package browser

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/mcprt/mcprt/internal/fault"
)

func TestOpenRunsBROWSERWithoutAShell(t *testing.T) {
	const address = "http://127.0.0.1/?a=%s&b=$(x);c"
	dir := t.TempDir()
	t.Setenv("PATH", dir) // no real browser can be found
	t.Setenv("RECORD", filepath.Join(dir, "record"))
	for name, script := range map[string]string{"a browser": `printf '[%s]' "$@" >"$RECORD"`, "plain": `printf '[%s]' "$@" >"$RECORD"`, "broken": "exit 3"} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte("#!/bin/sh\n"+script), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	for variable, want := range map[string]string{
		filepath.Join(dir, "a browser"): "[" + address + "]",
		"absent::plain --new":           "[--new][" + address + "]",
		"plain --url=%s --last":         "[--url=" + address + "][--last]",
	} {
		t.Setenv("BROWSER", variable)
		err := Open(t.Context(), address)
		if got, _ := os.ReadFile(os.Getenv("RECORD")); err != nil || string(got) != want {
			t.Errorf("%s: got %s, %v", variable, got, err)
		}
	}
	for _, variable := range []string{"", "absent", "broken"} {
		t.Setenv("BROWSER", variable)
		if err := Open(t.Context(), address); !errors.Is(err, fault.Config) {
			t.Errorf("%q: %v", variable, err)
		}
	}
	if err := Open(t.Context(), "--flag"); !errors.Is(err, fault.Usage) {
		t.Errorf("not an address: %v", err)
	}
}
