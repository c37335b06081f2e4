//go:build unix

package daemon

import (
	"os"
	"path/filepath"
	"testing"
)

func TestAStartThatLostToADaemonNowGoneIsMadeAgain(t *testing.T) {
	home := t.TempDir()
	const script = `if mkdir "$MCPRT_HOME/lost"; then why=$0; else why="the second start"; fi; echo "{\"error\":{\"kind\":\"usage\",\"message\":\"$why\"}}"`
	_, _, err := In(home).Start(t.Context(), []string{"/bin/sh", "-c", script, ErrRunning.Message})
	if _, missing := os.Stat(filepath.Join(home, "lost")); missing != nil || err == nil || err.Error() != "the second start" {
		t.Errorf("got %v, %v", err, missing)
	}
}
