package daemon

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/release/version"
)

// standIn listens in a daemon's place, says hello to one client, and leaves it to then.
func standIn(t *testing.T, hello string, then func(socket)) Folder {
	f := In(t.TempDir())
	p := &liveFiles{folder: f}
	if err := errors.Join(f.create(), p.listen()); err != nil {
		t.Fatal(err)
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		if conn, err := p.listener.accept(); err == nil {
			defer conn.Close()
			_, _ = io.WriteString(conn, hello)
			then(conn)
		}
	}()
	t.Cleanup(func() {
		p.listener.close()
		<-done
	})
	return f
}

func send(ctx context.Context, f Folder, input string) (taken bool, _ error) {
	conn, err := f.Dial(ctx)
	if err != nil {
		return false, err
	}
	_, taken, err = Job[string, string]{Name: "job"}.Send(ctx, conn, Caller{Log: slog.DiscardHandler}, input)
	return taken, err
}

func ownGreeting() string {
	line, _ := json.Marshal(greeting{Status{Version: version.String()}, version.Build(), settings()})
	return string(line) + "\n"
}

func TestNothingIsSentToWhatCannotBeUsed(t *testing.T) {
	for hello, want := range map[string]string{
		`{"version":"v9.0.0","build":"b","later":[]}` + "\n":                     "the daemon is version v9.0.0",
		strings.Replace(ownGreeting(), `"stopping":false`, `"stopping":true`, 1): "not running",
		"220 ready\n":                    "no mcprt daemon",
		strings.Repeat("x", maxGreeting): "no mcprt daemon",
	} {
		f := standIn(t, hello, func(conn socket) {
			if got, _ := io.ReadAll(conn); len(got) > 0 {
				t.Errorf("after %.40q it got %d bytes", hello, len(got))
			}
		})
		if taken, err := send(t.Context(), f, ""); taken || err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("after %.40q: %v, %v", hello, taken, err)
		}
	}
}

func TestAJobIsTheCallersUntilAllOfItIsSent(t *testing.T) {
	readSome := func(conn socket) { _, _ = conn.Read(make([]byte, 1)) }
	if taken, err := send(t.Context(), standIn(t, "", func(socket) {}), ""); taken || !errors.Is(err, ErrAbsent) {
		t.Errorf("with no greeting: %v, %v", taken, err)
	}
	if taken, err := send(t.Context(), standIn(t, ownGreeting(), readSome), strings.Repeat("x", 8<<20)); taken || !errors.Is(err, ErrAbsent) {
		t.Errorf("with a part sent: %v, %v", taken, err)
	}
}

func TestASilentDaemonDoesNotOutlastTheCaller(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	f := standIn(t, "", func(conn socket) { _, _ = io.ReadAll(conn) })
	if _, err := f.Dial(ctx); !errors.Is(err, fault.Timeout) || !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
}
