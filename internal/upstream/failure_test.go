package upstream

import (
	"testing"
	"time"
)

func TestATimeoutsFixAssumesNoEntryForAURL(t *testing.T) {
	for _, c := range []struct{ server, key, fix string }{
		{"acme", "tool_timeout", "raise its tool_timeout"},
		{"https://acme.example", "tool_timeout", "give --timeout"},
		{"https://acme.example", "connect_timeout", "add it with mcprt add NAME URL, and raise its connect_timeout"},
	} {
		if got := timedOut(c.server, c.key, time.Second).Hint(); got != "if the server needs longer, "+c.fix {
			t.Errorf("%s, %s: %s", c.server, c.key, got)
		}
	}
}
