package runtime_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/mcprt/mcprt/runtime"
)

func TestTheCacheKeepsTwoVersionsOfASkill(t *testing.T) {
	opts := &runtime.Options{CacheDir: t.TempDir()}
	rt := open(t, "", opts)
	for i := range 5 {
		text := strings.Repeat("v", i+1)
		write(t, string(answering(text)), opts.Home, "skills", "tiny.wasm")
		answers(t, rt, text)
	}
	if kept, _ := filepath.Glob(filepath.Join(opts.CacheDir, "guests", "*", "manifest.tiny.json")); len(kept) != 2 {
		t.Errorf("it keeps %d", len(kept))
	}
}

func TestTheCacheDropsCataloguesThatNobodyRenews(t *testing.T) {
	opts := &runtime.Options{}
	rt := open(t, acme(t), opts)
	stale, longAgo := filepath.Join(opts.Home, "cache", "servers", "gone.tools.json"), time.Now().AddDate(0, -2, 0)
	write(t, "{}", stale)
	check(t, os.Chtimes(stale, longAgo, longAgo), echo(t.Context(), rt))
	if _, err := os.Stat(stale); err == nil {
		t.Error("it is still there")
	}
}
