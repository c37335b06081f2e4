package gateway

import (
	"net"
	"net/http"
	"sync/atomic"
	"time"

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
	if r.ProtoMajor >= 2 {
		w = &http2Writer{w, http.NewResponseController(w)}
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

// An http2Writer has a write deadline only while it writes. Over HTTP/2, a deadline that
// passes ends the stream, even if the stream is only silent.
type http2Writer struct {
	http.ResponseWriter
	control *http.ResponseController
}

func (w *http2Writer) Write(data []byte) (int, error) {
	defer w.limit()()
	return w.ResponseWriter.Write(data)
}

// FlushError is what an [http.ResponseController] calls to flush.
func (w *http2Writer) FlushError() error {
	defer w.limit()()
	return w.control.Flush()
}

func (w *http2Writer) limit() (lift func()) {
	_ = w.control.SetWriteDeadline(time.Now().Add(writeTimeout))
	return func() { _ = w.control.SetWriteDeadline(time.Time{}) }
}

func (w *http2Writer) Unwrap() http.ResponseWriter { return w.ResponseWriter }
