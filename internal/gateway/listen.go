package gateway

import (
	"context"
	"log/slog"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"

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

// Listen listens at PORT, :PORT or HOST:PORT. Without a host, it is on loopback.
func Listen(address string) (net.Listener, error) {
	whole := address
	if !strings.Contains(address, ":") {
		whole = ":" + address
	}
	host, port, err := net.SplitHostPort(whole)
	if _, notNumber := strconv.ParseUint(port, 10, 16); err != nil || notNumber != nil {
		return nil, fault.New(fault.Usage, "%q is not an address to listen at", address).WithHint("write PORT or HOST:PORT, such as 8931 or 0.0.0.0:8931")
	}
	if host == "" {
		host = "127.0.0.1"
	}
	listener, err := net.Listen("tcp", net.JoinHostPort(host, port))
	if err != nil {
		return nil, fault.New(fault.Transport, "%w", err).WithHint("stop what is using that address, or give another; port 0 takes any that is free")
	}
	return listener, nil
}

// Serve serves HTTP until ctx ends. Then it takes no new call, and returns once the
// calls under way have ended or stop_timeout has passed. It closes the listener.
func (g *Gateway) Serve(ctx context.Context, listener net.Listener) error {
	defer listener.Close()
	token, _, err := g.Token()
	if err != nil {
		return err
	}
	g.mu.Lock()
	g.user.token = digestOf(token)
	g.updateClients()
	g.mu.Unlock()

	server := &http.Server{
		Handler:           &httpHandler{gateway: g, stop: ctx},
		ReadHeaderTimeout: headerTimeout, IdleTimeout: idleTimeout, MaxHeaderBytes: 64 << 10,
		ErrorLog: slog.NewLogLogger(g.log.Handler(), slog.LevelWarn),
	}
	defer server.Close()
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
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
