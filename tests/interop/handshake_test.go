//go:build interop

package interop

import (
	"net/http"
	"strings"
	"testing"

	"github.com/mcprt/mcprt/internal/testbed/pgtest"
)

func TestAStoredHandshakeIsBounded(t *testing.T) {
	f := newFleet(t, pgtest.Start(t).Database(t), "")
	for size, want := range map[int]int{63 << 10: http.StatusOK, 64 << 10: http.StatusRequestEntityTooLarge, 3 << 20: http.StatusRequestEntityTooLarge} {
		handshake := `{"id":0,"method":"initialize","params":{"protocolVersion":"2025-11-25","clientInfo":{"name":"` + strings.Repeat("a", size) + `"}}}`
		if got := f.send("POST", f.replicas[0], f.token, "", handshake).StatusCode; got != want {
			t.Errorf("a name of %d bytes got %d, want %d", size, got, want)
		}
	}
}
