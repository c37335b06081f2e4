package gateway

import (
	"net"
	"net/http"
	"sync/atomic"

	"github.com/mcprt/mcprt/internal/telemetry"
)

// A front takes each request to the public port. It answers /readyz, and counts the answers of next.
type front struct {
	next        http.Handler
	ready       *readiness
	metrics     *telemetry.Metrics // nil if there are none
	connections atomic.Int64
}

func (f *front) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path == "/readyz" {
		f.ready.ServeHTTP(w, r)
		return
	}
	if f.metrics != nil && r.URL.Path != "/healthz" {
		counted := &countingWriter{ResponseWriter: w, metrics: f.metrics}
		defer counted.count(http.StatusOK)
		w = counted
	}
	f.next.ServeHTTP(w, r)
}

func (f *front) countConnection(_ net.Conn, state http.ConnState) {
	switch state {
	case http.StateNew:
		f.connections.Add(1)
	case http.StateClosed, http.StateHijacked:
		f.connections.Add(-1)
	}
}

// A countingWriter counts a response as it begins, since a stream may last for hours.
type countingWriter struct {
	http.ResponseWriter
	metrics *telemetry.Metrics
	counted atomic.Bool
}

func (w *countingWriter) count(status int) {
	if !w.counted.Swap(true) {
		w.metrics.CountAnswer(status)
	}
}

func (w *countingWriter) WriteHeader(status int) {
	w.count(status)
	w.ResponseWriter.WriteHeader(status)
}

func (w *countingWriter) Write(data []byte) (int, error) {
	w.count(http.StatusOK)
	return w.ResponseWriter.Write(data)
}

func (w *countingWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }
