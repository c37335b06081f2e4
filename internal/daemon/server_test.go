package daemon

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"reflect"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/mcprt/mcprt/internal/core"
	"github.com/mcprt/mcprt/internal/fault"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// serving runs a daemon in this process, and returns a function that connects to it.
func serving(t *testing.T, job Handler) (dial func() *Conn) {
	f, ended := In(t.TempDir()), make(chan error, 1)
	go func() { ended <- f.Serve(t.Context(), Options{IdleTimeout: time.Minute, Jobs: []Handler{job}}) }()
	t.Cleanup(func() {
		if err := <-ended; err != nil {
			t.Error(err)
		}
	})
	return func() *Conn {
		for deadline := time.Now().Add(time.Minute); ; time.Sleep(time.Millisecond) {
			conn, err := f.Dial(t.Context())
			if err == nil {
				return conn
			} else if !errors.Is(err, ErrAbsent) || time.Now().After(deadline) {
				t.Fatal(err)
			}
		}
	}
}

func TestEachCallerGetsItsOwnProgressQuestionAndError(t *testing.T) {
	failure := func(name string) *fault.Error {
		return &fault.Error{Kind: fault.ToolError, Message: name, Fix: fault.Fix{Advice: "\xff"}, MayHaveRun: true, Result: json.RawMessage(`{"n": 1.10}`)}
	}
	job := Job[string, json.RawMessage]{Name: "ask", Run: func(ctx context.Context, _ *core.Session, name string, screen Screen) (json.RawMessage, error) {
		screen.Progress(1, 2, name)
		screen.Console("")
		screen.Console(name)
		answer, _ := screen.Ask(ctx, core.Question{Message: name})
		return answer, failure(name)
	}}
	dial := serving(t, job)
	var callers sync.WaitGroup
	for i := range 20 {
		name, conn := fmt.Sprint(i), dial()
		callers.Go(func() {
			shown := ""
			answer, taken, err := job.Send(t.Context(), conn, Caller{
				Log: slog.DiscardHandler,
				Screen: Screen{
					Progress: func(done, total float64, message string) { shown += fmt.Sprint(done/total, " ", message) },
					Console:  func(text string) { shown += "|" + text },
					Ask:      func(_ context.Context, q core.Question) (json.RawMessage, error) { return []byte(q.Message), nil },
				},
			}, name)
			got, _ := errors.AsType[*fault.Error](err)
			if !taken || string(answer) != name || shown != "0.5 "+name+"||"+name || !reflect.DeepEqual(got, failure(name)) {
				t.Errorf("%s got %s, %v and %#v, and was shown %q", name, answer, taken, got, shown)
			}
		})
	}
	callers.Wait()
	conn := dial()
	defer conn.Close()
	if err := conn.Stop(t.Context()); err != nil {
		t.Error(err)
	}
}

func TestACallerWhoIsNotReadingHoldsNoServerUp(t *testing.T) {
	const reports = 20 * maxBacklog
	reported := make(chan struct{})
	job := Job[bool, bool]{Name: "flood", Run: func(_ context.Context, _ *core.Session, _ bool, screen Screen) (bool, error) {
		defer close(reported)
		for range reports {
			screen.Progress(1, 0, "working")
		}
		return true, nil
	}}
	shown := 0
	done, _, err := job.Send(t.Context(), serving(t, job)(), Caller{Log: slog.DiscardHandler, Screen: Screen{Progress: func(float64, float64, string) {
		<-reported
		shown++
	}}}, true)
	if !done || err != nil || shown == 0 || shown == reports {
		t.Errorf("got %v and %v, after %d reports", done, err, shown)
	}
}
