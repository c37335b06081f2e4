package gateway

import (
	"crypto/tls"
	"os"
	"sync/atomic"
	"time"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/files"
)

// tlsConfig serves the certificate in the files. Each handshake looks for a renewal. While the
// files do not make a pair, as in the middle of a renewal, the last good pair serves.
func (g *Gateway) tlsConfig(certFile, keyFile string) (*tls.Config, error) {
	watch := files.NewWatch(func() []string { return []string{certFile, keyFile} })
	first, err := g.loadCertificate(certFile, keyFile)
	if err != nil {
		return nil, err
	}
	var current atomic.Pointer[tls.Certificate]
	current.Store(first)
	reload := func() (apply func()) {
		renewed, err := g.loadCertificate(certFile, keyFile)
		if err != nil {
			return func() { g.warn(fault.Wrap(err, fault.Config, "keeping the last certificate")) }
		}
		return func() { current.Store(renewed) }
	}
	return &tls.Config{
		MinVersion: tls.VersionTLS12, NextProtos: []string{"h2", "http/1.1"},
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
			watch.Refresh(reload)
			return current.Load(), nil
		},
	}, nil
}

func (g *Gateway) loadCertificate(certFile, keyFile string) (*tls.Certificate, error) {
	cert, err := os.ReadFile(certFile)
	if err != nil {
		return nil, fault.New(fault.Config, "cannot read tls_cert: %w", err).WithHint("under [gateway], name a PEM file that this user may read")
	}
	key, err := os.ReadFile(keyFile)
	if err != nil {
		return nil, fault.New(fault.Config, "cannot read tls_key: %w", err).WithHint("under [gateway], name a PEM file that this user may read")
	}
	pair, err := tls.X509KeyPair(cert, key)
	if err != nil {
		return nil, fault.New(fault.Config, "%s and %s are not a certificate and its key: %w", certFile, keyFile, err).
			WithHint("give tls_cert the PEM chain, with the gateway's own certificate first, and tls_key its PEM key, without a passphrase")
	}
	if pair.Leaf != nil && time.Now().After(pair.Leaf.NotAfter) {
		g.warn(fault.New(fault.Config, "the certificate in %s expired on %s", certFile, pair.Leaf.NotAfter.Format(time.DateOnly)).WithHint("renew it; no restart is needed"))
	}
	return &pair, nil
}
