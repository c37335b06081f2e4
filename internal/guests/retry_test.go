package guests

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/testbed/wasmtest"
	"github.com/mcprt/mcprt/policies"
)

func TestAFailedDescriptionStandsForAMinute(t *testing.T) {
	const unreachable = "\x00"
	wasm := wasmtest.Module{Pages: 1, Funcs: []wasmtest.Func{{Export: "handle", Type: wasmtest.FromI32, Code: unreachable}}}.Bytes()
	synctest.Test(t, func(t *testing.T) {
		var log strings.Builder
		l := NewLoader("", slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelDebug})))
		defer l.Close()
		g, usual := l.guest(wasm, false), policies.Limits{}.WithDefaults()
		raised := usual
		raised.ComputeTimeout *= 2
		cancelled, cancel := context.WithCancel(t.Context())
		cancel()
		if _, err := g.Manifest(cancelled, "acme", usual, nil); err == nil {
			t.Fatal("it described itself")
		}

		for _, step := range []struct {
			when   string
			after  time.Duration
			name   string
			limits policies.Limits
			runs   bool
		}{
			{"after a caller gave up", 0, "acme", usual, true},
			{"within the minute", time.Minute - time.Second, "acme", usual, false},
			{"under another name", 0, "other", usual, true},
			{"under other limits", 0, "acme", raised, true},
			{"after the minute", time.Second, "acme", usual, true},
			{"within the next", time.Minute - time.Second, "acme", usual, false},
		} {
			time.Sleep(step.after)
			synctest.Wait()
			log.Reset()
			_, err := g.Manifest(t.Context(), step.name, step.limits, nil)
			if ran := strings.Contains(log.String(), "ran a guest"); ran != step.runs || !errors.Is(err, fault.GuestFault) {
				t.Errorf("%s: ran %t, and got %v", step.when, ran, err)
			}
		}
	})
}
