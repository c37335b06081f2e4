package runtime_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/mcprt/mcprt/policies"
	"github.com/mcprt/mcprt/runtime"
)

// Code mode and scripts need the engine, so those tests are in tests/interop.

func TestACodeSetWithoutAnEngineFailsWhenItIsListed(t *testing.T) {
	bin := t.TempDir()
	ran := filepath.Join(bin, "ran")
	check(t, os.WriteFile(filepath.Join(bin, "npm"), []byte("#!/bin/sh\n: >'"+ran+"'\n"), 0o700))
	t.Setenv("PATH", bin)
	for want, opts := range map[string]*runtime.Options{"there is no script engine": {}, "the script engine is not installed": {Home: t.TempDir()}} {
		_, err := embed(t, opts).ToolSet().Code().Tools(t.Context())
		wantError(t, err, runtime.Config, want)
	}
	if _, err := os.Stat(ran); err == nil {
		t.Error("the library ran npm")
	}
}

func TestBadScriptOptionsAreRefused(t *testing.T) {
	for field, opts := range map[string]*runtime.Options{
		"Options.Engine":       {Engine: []byte("\x00asm\x01\x00\x00\x00")},
		"Options.ScriptLimits": {ScriptLimits: &policies.Limits{Calls: -1}},
	} {
		if _, err := runtime.Open(opts); !errors.Is(err, runtime.Config) || !strings.HasPrefix(err.Error(), field) {
			t.Errorf("%s: got %v", field, err)
		}
	}
}
