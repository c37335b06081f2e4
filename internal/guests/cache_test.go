package guests

import (
	"log/slog"
	"os"
	"path/filepath"
	"testing"

	"github.com/mcprt/mcprt/internal/testbed/wasmtest"
	"github.com/mcprt/mcprt/policies"
)

func TestADamagedManifestInTheCacheIsOnlyAMiss(t *testing.T) {
	wasm := wasmtest.Module{
		Imports: []wasmtest.Import{{Module: "extism:host/env", Name: "alloc", Type: wasmtest.I64ToI64}},
		Funcs:   []wasmtest.Func{{Export: "op", Type: wasmtest.ToI32, Code: wasmtest.I32(0)}},
	}.Bytes()
	l := NewLoader(t.TempDir(), slog.New(slog.DiscardHandler))
	defer l.Close()
	g := l.guest(wasm, false)
	if err := os.MkdirAll(g.cacheDir(""), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(filepath.Join(g.cacheDir(""), "manifest.acme.json"), []byte("{}"), 0o600); err != nil {
		t.Fatal(err)
	}
	if m, err := g.Manifest(t.Context(), "acme", policies.Limits{}.WithDefaults(), nil); err != nil || m.Operation("op") == nil {
		t.Errorf("got %v, %v", m, err)
	}
}
