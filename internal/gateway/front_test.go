package gateway

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

func TestReadinessFollowsTheStorageAndSharesItsChecks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		checks, failure := 0, func(context.Context) error { return nil }
		ready := &readiness{stop: t.Context(), log: slog.New(slog.DiscardHandler), check: func(ctx context.Context) error { checks++; return failure(ctx) }}
		probe := func(want string) {
			w := httptest.NewRecorder()
			(&front{ready: ready}).ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/readyz", nil))
			if w.Body.String() != want || (w.Code == http.StatusOK) != (want == "ok\n") {
				t.Errorf("got %d %q, want %q", w.Code, w.Body, want)
			}
		}
		var flood sync.WaitGroup
		for range 100 {
			flood.Go(func() { probe("ok\n") })
		}
		flood.Wait()
		if checks != 1 {
			t.Errorf("100 probes made %d checks", checks)
		}
		for _, failure = range []func(context.Context) error{
			func(context.Context) error { return errors.New("db.acme.example is down") },
			func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() },
		} {
			time.Sleep(checkLifetime)
			probe("not ready\n")
		}
		failure = func(context.Context) error { return nil }
		time.Sleep(checkLifetime)
		probe("ok\n")
	})
}

type deadlineRecorder struct {
	*httptest.ResponseRecorder
	deadline, whileFlushing time.Time
}

func (w *deadlineRecorder) SetWriteDeadline(t time.Time) error { w.deadline = t; return nil }
func (w *deadlineRecorder) Flush()                             { w.whileFlushing = w.deadline }

func TestASilentStreamHasNoDeadline(t *testing.T) {
	under := &deadlineRecorder{ResponseRecorder: httptest.NewRecorder()}
	w := &timedWriter{under, http.NewResponseController(under)}
	_, _ = w.Write([]byte(":\n\n"))
	_ = http.NewResponseController(w).Flush()
	if under.whileFlushing.IsZero() || !under.deadline.IsZero() {
		t.Errorf("the deadline was %v in the flush, and %v after it", under.whileFlushing, under.deadline)
	}
}
