package gateway

import (
	"net/http"
	"time"

	"github.com/mcprt/mcprt/internal/telemetry"
)

// MetricsPath is where metrics are served, at their own address.
const MetricsPath = "/metrics"

// metrics returns the metrics that the core counts in, or nil.
func (g *Gateway) metrics() *telemetry.Metrics {
	if observer := g.opts.Core.Observer; observer != nil {
		return observer.Metrics
	}
	return nil
}

// metricsServer needs no token. It refuses a Host that the gateway does not know when it is on
// loopback, where a page in a browser could otherwise read it by a name of the page's own.
func (g *Gateway) metricsServer(f *front, onLoopback bool) *http.Server {
	started, mux := time.Now(), http.NewServeMux()
	mux.HandleFunc("GET "+MetricsPath, func(w http.ResponseWriter, r *http.Request) {
		if onLoopback && !allowsHost(r, g.settings.Load().Hosts) {
			http.Error(w, "this Host is not allowed; to allow it, add it to hosts under [gateway]", http.StatusForbidden)
			return
		}
		ready := 0.0
		if f.ready.isReady() {
			ready = 1
		}
		w.Header().Set("Content-Type", telemetry.ContentType)
		_ = f.metrics.Write(w, // the reader may have gone
			telemetry.Gauge{Name: "mcprt_ready", Help: "1 if /readyz answers 200, and otherwise 0.", Value: ready},
			telemetry.Gauge{Name: "mcprt_http_connections", Help: "Open connections from clients.", Value: float64(f.connections.Load())},
			telemetry.Gauge{Name: "mcprt_server_connections", Help: "Open connections to servers.", Value: float64(len(g.core.Connections()))},
			telemetry.Gauge{Name: "process_start_time_seconds", Help: "When the gateway began to serve, in Unix time.", Value: float64(started.Unix())},
		)
	})
	server := g.newServer(mux)
	server.ReadTimeout, server.WriteTimeout = bodyTimeout, writeTimeout
	return server
}
