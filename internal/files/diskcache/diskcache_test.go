package diskcache

import (
	"os"
	"strings"
	"testing"
)

func TestAnEntryOverTheLimitIsAMiss(t *testing.T) {
	entry := At[string](t.TempDir(), "entry")
	if err := os.WriteFile(string(entry), []byte(`"sound"`+strings.Repeat(" ", int(maxSize))), 0o600); err != nil {
		t.Fatal(err)
	}
	if got, ok := entry.Load(); ok {
		t.Errorf("loaded %q", got)
	}
}

func TestAValueOverTheLimitLeavesNoEntry(t *testing.T) {
	entry := At[[]byte](t.TempDir(), "entry")
	entry.Store([]byte("earlier"))
	entry.Store(make([]byte, maxSize/4*3)) // which base64 and its quotes take just past it
	if info, err := os.Stat(string(entry)); err == nil {
		t.Errorf("left %d bytes", info.Size())
	}
}
