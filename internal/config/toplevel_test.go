package config

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/mcprt/mcprt/internal/files"
	"github.com/mcprt/mcprt/policies"
)

func TestScriptLimitsLayerKeyByKey(t *testing.T) {
	home, extra := t.TempDir(), filepath.Join(t.TempDir(), "extra.toml")
	err := errors.Join(
		os.WriteFile(filepath.Join(home, TOMLFile), []byte("[scripts]\nmax_calls = 5\nmax_concurrent_calls = 2\n"), 0o600),
		os.WriteFile(extra, []byte("[scripts]\nmax_calls = 7\n"), 0o600))
	c, loadErr := Load(nil, []Folder{{Home, home, files.Read}}, extra)
	if err = errors.Join(err, loadErr); err != nil {
		t.Fatal(err)
	}
	if got, err := c.ScriptLimits(); err != nil || got != (policies.Limits{Calls: 7, ConcurrentCalls: 2}) {
		t.Errorf("got %+v, %v", got, err)
	}
}
