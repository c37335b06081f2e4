package daemon

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestTheLogIsBoundedAndKeepsItsEnd(t *testing.T) {
	path := filepath.Join(t.TempDir(), "log")
	log, err := openLog(path)
	if err != nil {
		t.Fatal(err)
	}
	defer log.close()
	var all strings.Builder
	for i := 0; all.Len() < 3*maxLog+1000; i++ {
		line := fmt.Sprintf("%1000d\n", i)
		all.WriteString(line)
		if _, err := log.Write([]byte(line)); err != nil {
			t.Fatal(err)
		}
	}
	older, _ := os.ReadFile(path + ".1")
	newer, _ := os.ReadFile(path)
	if kept := string(older) + string(newer); max(len(older), len(newer)) > maxLog || len(kept) < maxLog || !strings.HasSuffix(all.String(), kept) {
		t.Errorf("it kept %d and %d bytes", len(older), len(newer))
	}
}
