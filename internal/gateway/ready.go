package gateway

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"github.com/mcprt/mcprt/internal/fault"
)

const (
	// checkTimeout is under the one second that Kubernetes gives a probe by default.
	checkTimeout = 800 * time.Millisecond
	// checkLifetime is how long one check answers every probe.
	checkLifetime = time.Second
)

// readiness says whether the gateway can serve calls.
type readiness struct {
	stop  context.Context // has ended if the gateway is stopping
	check func(context.Context) error
	log   *slog.Logger

	mu      sync.Mutex // held during a check
	checked time.Time
	failing bool
}

func (g *Gateway) checkReady(ctx context.Context) error {
	if err := g.checkStorage(ctx); err != nil {
		return err
	}
	return g.adoptToken()
}

func (r *readiness) isReady() bool {
	if r.stop.Err() != nil {
		return false
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if time.Since(r.checked) < checkLifetime {
		return !r.failing
	}
	ctx, cancel := context.WithTimeout(r.stop, checkTimeout) // not the probe's context: others share the answer
	defer cancel()
	err := r.check(ctx)
	if err != nil && !r.failing && r.stop.Err() == nil {
		r.log.Warn("not ready, because the storage cannot be used", "reason", err.Error(), "hint", fault.From(err, fault.Config).Hint())
	} else if err == nil && r.failing {
		r.log.Info("ready again")
	}
	r.checked, r.failing = time.Now(), err != nil
	return !r.failing
}

// ServeHTTP answers anyone, by any name, and so gives no reason.
func (r *readiness) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	if req.ContentLength != 0 { // net/http would wait for the body
		_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(bodyTimeout))
	}
	ready := r.isReady()
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(writeTimeout))
	w.Header().Set("Cache-Control", "no-store")
	if ready {
		fmt.Fprintln(w, "ok")
	} else {
		http.Error(w, "not ready", http.StatusServiceUnavailable)
	}
}
