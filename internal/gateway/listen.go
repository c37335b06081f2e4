package gateway

import (
	"context"
	"crypto/tls"
	"log"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/mcprt/mcprt/internal/config"
	"github.com/mcprt/mcprt/internal/fault"
)

// Path is where MCP is served over HTTP.
const Path = "/mcp"

// How long a client may take over each step.
const (
	headerTimeout = 10 * time.Second
	bodyTimeout   = time.Minute
	writeTimeout  = time.Minute
	idleTimeout   = 2 * time.Minute
	// flushTimeout is how long the gateway waits to send the answers to cancelled calls.
	flushTimeout = 2 * time.Second
)

// A Listener is the gateway's public port, and the port for its metrics.
type Listener struct {
	net.Listener
	// IsTLS is true if the public port speaks TLS.
	IsTLS bool
	// Metrics is nil unless [gateway] has an address for them.
	Metrics net.Listener
}

// Close closes both ports.
func (l *Listener) Close() error {
	if l.Metrics != nil {
		_ = l.Metrics.Close() // its server may have closed it already
	}
	return l.Listener.Close()
}

// Listen listens at PORT, :PORT or HOST:PORT. Without a host, it is on loopback.
func (g *Gateway) Listen(address string) (_ *Listener, err error) {
	settings, l := g.settings.Load(), &Listener{}
	l.Listener, err = listen(address)
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			_ = l.Close() // nothing has been served
		}
	}()
	if settings.TLSCert != "" {
		secure, err := g.tlsConfig(settings.TLSCert, settings.TLSKey)
		if err != nil {
			return nil, err
		}
		l.Listener, l.IsTLS = tls.NewListener(l.Listener, secure), true
	}
	if settings.Metrics != "" && g.metrics() != nil {
		l.Metrics, err = listen(settings.Metrics)
		if err != nil {
			return nil, fault.Wrap(err, fault.Transport, "cannot serve metrics")
		}
	}
	return l, nil
}

func listen(address string) (net.Listener, error) {
	whole, ok := config.ListenAddress(address)
	if !ok {
		return nil, fault.New(fault.Usage, "%q is not an address to listen at", address).WithHint("write PORT or HOST:PORT, such as 8931 or 0.0.0.0:8931")
	}
	listener, err := net.Listen("tcp", whole)
	if err != nil {
		return nil, fault.New(fault.Transport, "%w", err).WithHint("stop what is using that address, or give another; port 0 takes any that is free")
	}
	return listener, nil
}

func (g *Gateway) newServer(handler http.Handler) *http.Server {
	return &http.Server{
		Handler: handler, ReadHeaderTimeout: headerTimeout, IdleTimeout: idleTimeout, MaxHeaderBytes: 64 << 10,
		HTTP2: &http.HTTP2Config{WriteByteTimeout: writeTimeout}, ErrorLog: log.New(serverLog{g.log}, "", 0),
	}
}

// A serverLog takes the messages of net/http. Anyone can fail a handshake, as each probe of the
// port does, so that is no warning.
type serverLog struct{ log *slog.Logger }

func (l serverLog) Write(line []byte) (int, error) {
	if text := strings.TrimSpace(string(line)); strings.HasPrefix(text, "http: TLS handshake error") || strings.HasPrefix(text, "http2: server") {
		l.log.Debug(text)
	} else {
		l.log.Warn(text)
	}
	return len(line), nil
}

// Serve serves HTTP until ctx ends. Then it takes no new call, and returns once the
// calls under way have ended or stop_timeout has passed. It closes the listener.
func (g *Gateway) Serve(ctx context.Context, listener *Listener) error {
	defer listener.Close()
	g.warnOfOutage()
	if err := g.adoptToken(); fault.IsRetryable(err) { // each request and each probe tries again
		g.allowed.Store(&map[tokenDigest]*client{})
	} else if err != nil {
		return err
	}

	f := &front{next: &httpHandler{gateway: g, stop: ctx}, ready: &readiness{stop: ctx, check: g.checkReady, log: g.log}, metrics: g.metrics()}
	server := g.newServer(f)
	server.ConnState = f.countConnection
	defer server.Close()
	failed := make(chan error, 2)
	go func() { failed <- server.Serve(listener.Listener) }()
	if at := listener.Metrics; at != nil {
		metrics := g.metricsServer(f, at.Addr().(*net.TCPAddr).IP.IsLoopback())
		defer metrics.Close()
		go func() { failed <- metrics.Serve(at) }()
	}
	select {
	case err := <-failed:
		return fault.New(fault.Transport, "cannot accept connections: %w", err)
	case <-ctx.Done():
	}

	// The listener stays open meanwhile, as a call may need an answer to finish.
	isIdle := func() bool { return g.busy.Load() == 0 }
	if !waitFor(g.settings.Load().StopTimeout, isIdle) {
		g.log.Warn("cancelling the calls that outlast stop_timeout", "hint", "to wait longer, raise that under [gateway]")
		for _, c := range g.clients() {
			c.cancel(errStopped)
		}
		waitFor(flushTimeout, isIdle)
	}
	for _, c := range g.clients() {
		c.disconnect(errStopped)
	}
	closing, cancel := context.WithTimeout(context.WithoutCancel(ctx), flushTimeout)
	defer cancel()
	_ = server.Shutdown(closing) // Close ends what is left
	return nil
}

// waitFor polls until done, and reports false if that takes too long.
func waitFor(timeout time.Duration, done func() bool) bool {
	for deadline := time.Now().Add(timeout); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			return false
		}
	}
	return true
}
